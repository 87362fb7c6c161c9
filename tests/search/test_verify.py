"""`filters: verify`: the broker tests the hits of a backend that cannot filter."""

from datetime import UTC, datetime
from decimal import Decimal
from random import Random

import pytest

from search_broker import ConfigError
from search_broker.plugin import Candidate, matches, parse_filter, to_syntax
from search_broker.testing.filters import RandomFilters
from tests.fakes import Fake, broker_of, ids, statuses
from tests.support.stub import Stub

ROWS = [{"id": str(n), "tenant": f"t{n % 20}", "year": 2000 + n % 7} for n in range(3000)]


def verifying(adapter, settings=None, **more):
    return broker_of(settings, a={"adapter": adapter, "filters": "verify", **more})


def fake(rows=ROWS, **traits):
    return Fake(*(Candidate(row["id"], None, row) for row in rows), **traits)


async def test_it_asks_deeper_until_the_list_is_full():
    backend = fake()
    response = await verifying(backend).search("q", scope={"tenant": "t3"}, fields=["year"])
    assert ids(response) == [str(3 + 20 * n) for n in range(10)]
    assert (response.degraded, response.backends["a"].count) == (False, 50)
    assert response.hits[0].fields == {"year": 2003}
    assert [query.limit for query in backend.queries] == [50, 400, 1500]
    assert {(query.filter, query.fields) for query in backend.queries} == {
        (None, ("year", "tenant"))
    }


async def test_a_backend_that_has_no_more_is_complete():
    response = await verifying(fake(ROWS[:70])).search("q", scope={"tenant": "t3"})
    assert (ids(response), response.degraded) == (["3", "23", "43", "63"], False)


async def test_a_list_that_stays_short_is_partial(fake_clock):
    broker = verifying(fake(delay=0.4), {"timeout": "1s"})
    response = await broker.search("q", scope={"tenant": "t3"})
    assert ids(response) == ["3", "23", "43"]
    assert response.backends["a"].reason == "found only 3 matches before time ran short"
    assert statuses(response) == {"a": "partial"}


@pytest.mark.parametrize(
    ("hits", "reason"),
    [
        (["1"], "1 of 1 hits have no fields to verify"),
        ([Candidate("1", 1, {"text": "x"})], "its hits lack 'tenant', so none can pass the scope"),
    ],
)
async def test_a_hit_that_cannot_be_tested_never_passes_and_is_reported(hits, reason):
    response = await verifying(Fake(*hits)).search("q", scope={"tenant": "t3"})
    assert (response.hits, response.backends["a"].reason) == ([], reason)


async def test_a_negation_does_not_pass_what_cannot_be_seen():
    hidden = {"status": {"$ne": "hidden"}}
    assert not (await verifying(Fake("1")).search("q", filter=hidden)).hits
    broker = broker_of(
        a={"adapter": fake(), "filters": "verify", "returns": ["tenant"]},
        b=Fake(enforces_filters=True),
    )
    assert statuses(await broker.search("q", filter=hidden))["a"] == "skipped"
    assert statuses(await broker.search("q", filter={"tenant": "t1"}))["a"] == "ok"


async def test_a_cached_list_stays_with_its_scope():
    broker = verifying(fake(), cache=True)
    for tenant in (1, 2, 1):
        assert ids(await broker.search("q", scope={"tenant": f"t{tenant}"}))[0] == str(tenant)


async def test_a_functions_own_types_and_names_are_understood():
    def rows(query):
        day = datetime(2024, 3, 1, tzinfo=UTC)
        return [{"id": n, "meta": {"cost": Decimal(n) / 2}, "day": day} for n in range(1, 5)]

    broker = verifying(rows, field_map={"price": "meta.cost"})
    filter = {"price": {"$gt": 0.5}, "day": "2024-03-01", "id": {"$ne": 3}}
    assert ids(await broker.search("q", filter=filter)) == ["2", "4"]


async def test_random_filters_keep_what_matches_keeps():
    rng = Random(1)
    values = {"tag": ("a", "A", "b", 1, True), "year": (2019, 2020.0, "2020")}
    filters = RandomFilters(values, numbers=(2019, 2020), times=("2024-03-01",), others=("", 0))
    rows = [
        {"id": str(n)} | {key: rng.choice(each) for key, each in values.items() if n % 5}
        for n in range(120)
    ]
    broker = verifying(fake(rows))
    for _ in range(100):
        filter = parse_filter(source := filters.draw(rng))
        expected = [row["id"] for row in rows if matches(filter, row)][:10]
        assert ids(await broker.search("q", filter=source)) == expected, source


def test_returns_alone_is_refused():
    with pytest.raises(ConfigError, match="needs `filters: verify`"):
        broker_of(a={"adapter": Fake(), "returns": ["tenant"]})


def test_a_function_is_given_no_not_that_its_caller_did_not_write():
    source = {"a": {"$ne": 1}, "$not": {"$or": [{"b": {"$exists": True}}, {"c": {"$ne": "x"}}]}}
    assert to_syntax(parse_filter(source)) == {
        "$and": [
            {"$and": [{"b": {"$exists": False}}, {"c": {"$in": ["x"]}}]},
            {"a": {"$nin": [1]}},
        ]
    }


async def test_an_http_backend_is_verified_up_to_its_own_limit():
    hits = [{"id": row["id"], "fields": row} for row in ROWS]
    async with Stub(lambda request: {"hits": hits[: request.json["limit"]]}) as stub:
        api = {"type": "http", "url": stub.url, "filters": "verify", "max_limit": 120}
        async with broker_of(api=api) as broker:
            wide = await broker.search("q", filter={"year": {"$ne": 2000}})
            narrow = await broker.search("q", scope={"tenant": "t3"})
    assert (ids(wide)[:2], wide.degraded) == (["1", "2"], False)
    assert narrow.backends["api"].reason == "the backend gives at most 120 hits"
    assert ids(narrow) == [str(3 + 20 * n) for n in range(6)]
    assert all(set(request.json) == {"query", "limit"} for request in stub.requests)
