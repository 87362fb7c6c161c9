from collections import Counter
from random import Random

import pytest

from search_broker import FacetValue, Total
from search_broker.plugin import BackendError, Counts
from search_broker.search.federation.counts import summed
from tests.fakes import Fake, broker_of
from tests.search.federating import counting

ALL = {"total": True, "facets": ["brand"]}


async def test_the_first_backend_of_each_corpus_counts_and_shards_add_up():
    second = counting(99)
    broker = broker_of(
        first={"adapter": Fake("1"), "corpus": "a"},
        eu={
            "adapter": counting(3, {"brand": [("x", 2), (True, 1)]}),
            "corpus": "a",
            "shard_of": "s",
        },
        us={"adapter": counting(4, {"brand": [("y", 3), (1, 1)]}), "corpus": "a", "shard_of": "s"},
        second={"adapter": second, "corpus": "a"},
        b={"adapter": counting(5, {"m": [("x", 5)]}), "corpus": "b", "field_map": {"brand": "m"}},
    )
    response = await broker.search("q", variants=["v"], **ALL)
    assert (response.total, response.degraded) == (Total(12, True), False)
    assert repr(response.facets["brand"]) == repr(
        [FacetValue("x", 7), FacetValue("y", 3), FacetValue(1, 1), FacetValue(True, 1)]
    )
    assert second.queries[0].counting is None
    assert response.to_dict()["total"] == dict(response)["total"] == {"value": 12, "is_exact": True}


async def test_nothing_is_counted_unless_asked_even_from_a_cache():
    broker = broker_of(a={"adapter": counting(3), "cache": True})
    assert [(await broker.search("q", total=each)).total for each in (False, True, False)] == [
        None,
        Total(3, True),
        None,
    ]


async def test_a_count_that_lacks_a_part_is_absent_and_reported():
    for other, reason in (
        (Fake("1"), "no backend of 'b' can count"),
        (counting(1, error=BackendError("down")), "b: down"),
    ):
        broker = broker_of(
            a={"adapter": counting(3, {"brand": []}), "corpus": "a"},
            b={"adapter": other, "corpus": "b"},
        )
        response = await broker.search("q", **ALL)
        assert (response.total, response.facets, response.degraded) == (None, {}, True)
        assert response.stages["count"].reason == reason


async def test_one_facet_that_fails_leaves_the_rest():
    broker = broker_of(a=counting(3, {"brand": [("x", 3)]}))
    response = await broker.search("q", total=True, facets=["text", "brand"])
    assert (response.total.value, list(response.facets)) == (3, ["brand"])
    assert str(response.stages["count"]) == "a: it did not count 'text'"


async def test_a_count_that_fell_short_is_not_cached():
    backend = counting(3)
    backend.more = {"counts": Counts(3, problem="there was no time for 'brand'")}
    broker = broker_of(a={"adapter": backend, "cache": True})
    assert not (await broker.search("q", **ALL)).facets
    backend.more = {"counts": Counts(3, facets={"brand": [("x", 3)]})}
    assert (await broker.search("q", **ALL)).facets == {"brand": [FacetValue("x", 3)]}


async def test_a_backend_that_the_user_has_verified_counts_only_without_a_filter():
    broker = broker_of(a={"adapter": counting(3), "filters": "verify"})
    assert (await broker.search("q", total=True)).total == Total(3, True)
    assert (await broker.search("q", total=True, scope={"text": "a"})).total is None


@pytest.mark.parametrize("narrowing", [{"pin": True}, {"min_score": 0.5}])
async def test_a_backend_that_lists_only_its_best_matches_does_not_count(narrowing):
    strict = {"adapter": counting(3), **narrowing}
    response = await broker_of(a=strict).search("q", total=True)
    assert (response.total, response.stages["count"].status) == (None, "skipped")
    assert (await broker_of(a=strict, b=counting(2)).search("q", total=True)).total.value == 2


async def test_a_partial_list_gives_only_a_lower_bound():
    broker = broker_of(a=counting(3, {"brand": [("x", 3)]}, partial="a shard failed"))
    response = await broker.search("q", **ALL)
    assert (response.total, response.facets) == (Total(3, False), {})


def test_sums_of_cut_lists_are_never_wrong():
    rng, whole = Random(0), 0
    for _ in range(300):
        shards = [Counter(int(rng.paretovariate(0.7)) for _ in range(60)) for _ in range(3)]
        true = sum(shards, Counter())
        found, is_whole = summed([shard.most_common(6) for shard in shards], 6, 4)
        assert all(true[each.value] == each.count for each in found)
        assert [each.count for each in found] == [n for _, n in true.most_common(len(found))]
        assert is_whole == (len(found) == 4)
        whole += is_whole
    assert 0 < whole < 300
