from random import Random

import pytest

from search_broker import ConfigError, InvalidQuery
from search_broker.plugin import BackendError
from tests.fakes import Fake, broker_of, ids, statuses
from tests.search.federating import Scored


def sharded(settings=None, others=None, /, **shards):
    backends = {name: {"adapter": each, "shard_of": "whole"} for name, each in shards.items()}
    return broker_of(settings, **backends, **others or {})


@pytest.mark.parametrize("method", ["rrf", "minmax", "dbsf"])
async def test_shards_rank_as_the_whole_index_does(method):
    rng = Random(method)
    settings = {"depth": 20, "fusion": {"method": method}}
    for _ in range(20):
        scores = {f"d{n}": 100.0 - n - rng.random() for n in range(rng.randrange(1, 60))}
        other = {"other": Fake(*rng.sample(sorted(scores), len(scores) // 2))}
        home = {id: rng.randrange(4) for id in scores}
        parts = {
            f"s{n}": Scored(**{i: s for i, s in scores.items() if home[i] == n}) for n in range(4)
        }
        split = await sharded(settings, other, **parts).search("q", limit=20)
        whole = await broker_of(settings, whole=Scored(**scores), **other).search("q", limit=20)
        assert split.hits == whole.hits


@pytest.mark.parametrize("traits", [{"scores_are_distances": True}, {}])
async def test_distances_are_merged_ascending(traits):
    broker = sharded(a=Scored(traits, p=0.1, r=0.5), b=Scored(traits, q=0.2))
    assert ids(await broker.search("q")) == ["p", "q", "r"]


async def test_shards_without_scores_take_turns():
    assert ids(await sharded(a=Fake("p", "r"), b=Fake("q")).search("q")) == ["p", "q", "r"]


async def test_a_missing_shard_is_named():
    response = await sharded(a=Scored(p=1), b=Fake(error=BackendError("down"))).search("q")
    assert statuses(response) == {"a": "ok", "b": "error", "whole": "partial"}
    assert (response.backends["whole"].reason, response.degraded) == ("missing shards: b", True)


async def test_the_list_is_weighted_and_chosen_by_its_name():
    broker = sharded(None, {"other": Fake("o")}, a=Scored(p=1), b=Scored(q=2))
    assert ids(await broker.search("q", weights={"whole": 0.5})) == ["o", "q", "p"]
    assert ids(await broker.search("q", backends=["whole"])) == ["q", "p"]
    assert ids(await broker.search("q", backends=["a"])) == ["p"]
    with pytest.raises(InvalidQuery, match="'a' is unknown"):
        await broker.search("q", weights={"a": 2})


async def test_each_phrasing_merges_its_own_lists():
    response = await sharded(a=Scored(p=1), b=Scored(q=2)).search("q", variants=["v"])
    assert [hit.score for hit in response.hits] == pytest.approx([2 / 61, 2 / 62])


def test_shards_must_agree():
    with pytest.raises(ConfigError, match="a and b are shards of s: give them one weight"):
        broker_of(
            a={"adapter": Fake(), "shard_of": "s"},
            b={"adapter": Fake(), "shard_of": "s", "weight": 2},
        )
