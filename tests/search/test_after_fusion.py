"""Blending, boosts, pins and diversity."""

import time
from datetime import UTC, datetime, timedelta
from random import Random

import anyio
import pytest

from search_broker import ConfigError, Effect, InvalidQuery
from search_broker.plugin import Candidate, Reranker
from tests.fakes import Fake, broker_of, ids

METHODS = ("rrf", "minmax", "dbsf")


def listing(*documents, **traits):
    """Ids count from 1, and scores fall ever more slowly."""
    rows = (each if isinstance(each, dict) else {"text": each} for each in documents)
    return Fake(*(Candidate(n, 1 / n, row) for n, row in enumerate(rows, 1)), **traits)


def by_number(query, texts):
    return [float(text) if text != "?" else None for text in texts]


async def reranked(*texts, **settings):
    rerank = {"function": by_number, **settings}
    return await broker_of({"rerank": rerank}, a=listing(*texts)).search("q")


async def test_the_model_is_blended_with_the_fused_order():
    texts = ("5", "0", "0", "0", "5.1")
    response = await reranked(*texts)
    assert ids(response) == ["1", "5", "2", "3", "4"]
    assert response.hits[1].stages == {"rerank": Effect(before=5, after=2, value=5.1)}
    assert ids(await reranked(*texts, blend=False)) == ["5", "1", "2", "3", "4"]
    assert ids(await reranked(*texts, blend=0)) == ["1", "2", "3", "4", "5"]


async def test_min_score_drops_low_and_unscored_hits():
    response = await reranked("1", "-1", "0", "9", min_score=0, window=3)
    assert (ids(response), response.degraded, response.next_cursor) == (["1", "3"], False, None)
    assert not (await reranked("-1", min_score=0)).hits
    assert ids(await reranked("?", "1", min_score=0)) == ["2"]


@pytest.mark.parametrize("text", ["?", "not a number"])
async def test_a_reranker_that_fails_is_not_taken_for_no_answer(text):
    response = await reranked(text, min_score=0)
    assert (ids(response), response.degraded) == (["1"], True)


async def test_a_search_can_leave_the_reranker_out():
    broker = broker_of({"rerank": by_number}, a=listing("1", "2"))
    assert ids(await broker.search("q")) == ["2", "1"]
    assert ids(await broker.search("q", rerank=False)) == ["1", "2"]


class Slow(Reranker):
    is_embedded, batch_size = True, 2

    async def score(self, query, texts):
        await anyio.sleep(0.3)
        return by_number(query, texts)


async def test_an_embedded_reranker_scores_the_best_that_it_has_time_for(fake_clock):
    broker = broker_of({"rerank": Slow(), "timeout": "800ms"}, a=listing(*"123456"))
    response = await broker.search("q")
    assert (ids(response), response.took_ms) == (list("432156"), 600)
    assert (str(response.stages["rerank"]), response.degraded) == ("scored 4 of 6 hits", True)
    assert (await broker.search("q", timeout=0.2)).stages["rerank"].status == "timeout"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("rank", "after"), [(6, 1), (7, 2), (19, 10), (49, 30)])
async def test_a_factor_means_the_same_under_every_method(method, rank, after):
    backend = listing(*({"new": n == rank} for n in range(1, 51)))
    boost = [{"filter": {"new": True}, "factor": 1.5}]
    response = await broker_of({"boost": boost}, a=backend).search(
        "q", fusion={"method": method}, limit=50, fields=[]
    )
    [hit] = [each for each in response.hits if each.id == str(rank)]
    assert (hit.stages, hit.fields) == ({"boost": Effect(rank, after, 1.5)}, {})


@pytest.mark.parametrize(
    "spell", [datetime.isoformat, datetime.timestamp, lambda at: int(at.timestamp() * 1000)]
)
async def test_recent_hits_rise_without_burying_old_answers(spell):
    ages = [1400, 200, *[2000] * 40, 100]
    rows = [{"at": spell(datetime.now(UTC) - timedelta(days=age))} for age in ages]
    boost = [{"recency": "at", "half_life": "100d"}]
    response = await broker_of(a=listing(*rows, {})).search("q", boost=boost)
    assert ids(response)[:2] == ["2", "1"]
    assert response.hits[0].stages["boost"].value == pytest.approx(2)


async def test_a_date_in_the_future_counts_as_now():
    backend = listing({"at": time.time() - 1}, {"at": "2999-01-01"})
    boost = [{"recency": "at", "half_life": "1d"}]
    assert ids(await broker_of(a=backend).search("q", boost=boost)) == ["1", "2"]


async def test_a_recency_field_that_no_hit_has_is_reported():
    boost = [{"recency": "typo", "half_life": "1d"}]
    response = await broker_of(a=listing("x")).search("q", boost=boost)
    assert str(response.stages["boost"]) == "no hit has a date in 'typo'"


async def test_boosts_and_pins_hold_when_a_backend_takes_all_the_time(fake_clock):
    boost = [{"filter": {"id": 2}, "factor": 2}]
    sku = {"adapter": Fake("sku"), "pin": True}
    broker = broker_of({"boost": boost}, a=listing("x", "y"), hung=Fake(delay=9), sku=sku)
    assert ids(await broker.search("q")) == ["sku", "2", "1"]
    assert ids(await broker.search("q", boost=[])) == ["sku", "1", "2"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"boost": [{"factor": 2}]}, "boost.0: needs `filter` and `factor`"),
        ({"boost": [{"filter": {"a": 1}, "factor": 0}]}, "boost.0.factor"),
        ({"boost": [{"filter": {"a": {"$x": 1}}, "factor": 2}]}, "unknown operator"),
        ({"boost": [{"recency": "at", "half_life": 30}]}, "a duration with a unit"),
        ({"boost": {"factor": 2}}, "boost: .*list"),
        ({"diversity": 2}, "from 0 to 1"),
        ({"rerank": True}, "no reranker"),
        ({"feedback": True}, "feedback needs"),
    ],
)
async def test_bad_arguments_are_refused(arguments, problem):
    with pytest.raises(InvalidQuery, match=problem):
        await broker_of(a=Fake()).search("q", **arguments)


def test_bad_settings_are_refused():
    with pytest.raises(ConfigError, match="or false"):
        broker_of({"rerank": {"function": by_number, "blend": True}}, a=Fake())
    with pytest.raises(ConfigError, match=r"must take `\(query, texts\)`"):
        broker_of({"rerank": lambda texts: []}, a=Fake())


async def test_like_hits_give_way_and_near_duplicates_go():
    pump = "the pump is loud when the tank is empty"
    backend = listing(pump, pump.upper() + "!", pump + " and dry air gets in", "a fan rattles")
    response = await broker_of(a=backend).search("q", diversity=0.3)
    assert ids(response) == ["1", "4", "3"]
    assert response.hits[2].stages["diversity"].value == pytest.approx(0.76, abs=0.01)


async def test_stored_vectors_tell_what_words_cannot(tmp_path):
    async with broker_of(v={"type": "local-vector", "path": tmp_path}) as broker:
        documents = [{"id": text, "text": text} for text in ("car", "auto", "boat")]
        await broker.upsert(documents, vectors=[[1, 0], [1, 0.01], [1, 2]])
        response = await broker.search("q", vector=[1, 0], diversity=0.1, timeout=60)
    assert (ids(response), response.degraded) == (["car", "boat"], False)


async def test_pins_stay_first_and_pages_never_repeat_under_any_stages():
    rng = Random(0)
    for _ in range(60):
        rows = [
            Candidate(
                n, -n, {"text": str(rng.randrange(25)), "new": rng.random() < 0.3, "at": n + 1}
            )
            for n in range(30)
        ]
        pinned = rng.sample(rows, rng.randrange(5))
        stages = {
            "rerank": {"function": by_number, "window": 12, "min_score": rng.choice([None, 5])},
            "boost": [
                {"filter": {"new": True}, "factor": 50},
                {"recency": "at", "half_life": "5s"},
            ],
            "diversity": rng.random(),
            "stages": [lambda query, hits: hits[::-2]],
            "fusion": {"method": rng.choice(METHODS)},
        }
        broker = broker_of(
            dict(rng.sample(sorted(stages.items()), rng.randrange(6))),
            a=Fake(*rng.sample(rows, 20)),
            b={"adapter": Fake(*rng.sample(rows, 20)), "corpus": rng.choice([None, "b"])},
            sku={"adapter": Fake(*pinned), "pin": True, "weight": rng.choice([0, 1])},
        )
        async with broker:
            shown, cursor = [], None
            while not shown or cursor:
                page = await broker.search("q", limit=rng.randrange(1, 9), cursor=cursor)
                shown, cursor = shown + [(h.corpus, h.id) for h in page.hits], page.next_cursor
            whole = await broker.search("q", limit=50)
        assert shown == [(hit.corpus, hit.id) for hit in whole.hits]
        assert len(set(shown)) == len(shown)
        assert ids(whole)[: len(pinned)] == [str(each.id) for each in pinned]
        assert ["pin" in hit.stages for hit in whole.hits].count(True) == len(pinned)
