"""Totals and facets on a real OpenSearch, against counting the documents one by one."""

import random
from collections import Counter
from contextlib import aclosing

import pytest

from search_broker.model.filter_syntax import parse_filter
from search_broker.plugin import BackendQuery, Counting, Deferral, elements, matches, value_at
from search_broker_adapters.opensearch import facets
from tests.elasticsearch.fronts import Front, Refusal
from tests.engines.test_opensearch import load
from tests.engines.test_writers import adapter
from tests.fakes import broker_of

KEYWORD = {"type": "keyword"}
MAPPINGS = {
    "key": KEYWORD,
    "code": KEYWORD,
    "mixed": KEYWORD,
    "cents": {"type": "scaled_float", "scaling_factor": 100},
    "folded": {**KEYWORD, "normalizer": "lowercase"},
    "short": {**KEYWORD, "ignore_above": 3},
    "words": {"type": "text"},
    "items": {"type": "nested", "properties": {"sku": KEYWORD}},
}
EXACT = ("tags", "flag", "n", "price", "cents", "day", "time", "code", "meta.colour", "absent")
INEXACT = ("folded", "short", "words", "items.sku", "mixed", "long", "list", "meta", "tags.keyword")


def document(n, rng):
    return {
        "key": f"k{n}",
        "text": "valve" if n % 50 == 0 else "pump",
        "tags": rng.choices(["Red", "red", "a b", "42", *map(str, range(300))], k=n % 3),
        "flag": rng.choice([True, False, None]),
        "n": rng.choice([-1, 0, 2**60 + 1]),
        "price": rng.choice([9.99, 0.1, 3.0]) if n else 0.1,
        "cents": rng.choice([9.99, 0.07, 3]),
        "day": f"2024-03-0{n % 9 + 1}",
        "time": f"2024-03-01T0{n % 9}:00:00Z",
        "code": n % 7,
        "meta": {"colour": rng.choice(["blue", "Blue"])},
        "weight": rng.choice([0.1, 0.1 + 1e-10, 5.5]),
        **dict.fromkeys(("folded", "words"), "Ab"),
        "short": "abcd" if n == 9001 else "a",
        "long": "x" * 300 if n == 9001 else "a",
        "list": ["a", "x" * 300],
        "mixed": rng.choice([1, "a"]),
        **({"items": {"sku": "x"}} if n < 9 else {}),
    }


@pytest.fixture(scope="module")
def documents():
    rng = random.Random(0)
    return [document(n, rng) for n in range(10_400)]


@pytest.fixture(scope="module")
def foreign(opensearch, opensearch_url, new_name, documents):
    name = new_name()
    body = {"settings": {"number_of_shards": 3}, "mappings": {"properties": MAPPINGS}}
    opensearch.indices.create(index=name, body=body)
    load(opensearch, name, {each["key"]: each for each in documents})
    return {"type": "opensearch", "url": opensearch_url, "index": name}


async def search(backend, paths=(), filter=None, text="pump", most=1000, **more):
    counting, filter = Counting(paths, most), filter and parse_filter(filter)
    query = BackendQuery(text=text, limit=5, counting=counting, filter=filter, **more)
    async with aclosing(adapter(backend)) as engine:
        assert engine.can_count
        found = await engine.search(query)
    assert found.candidates
    return found


def typed(value):
    return isinstance(value, bool), value


def require_exact(counts, documents, paths, filter=None):
    kept = [each for each in documents if each["text"] == "pump"]
    kept = [each for each in kept if not filter or matches(parse_filter(filter), each)]
    assert (counts.total, counts.is_exact, list(counts.facets)) == (len(kept), True, list(paths))
    for path in paths:
        values = (set(map(typed, elements(value_at(each, path)))) for each in kept)
        found = {typed(value): count for value, count in counts.facets[path]}
        assert found == Counter(value for each in values for value in each), path


@pytest.mark.parametrize("deferral", [None, Deferral("key")])
@pytest.mark.parametrize(
    "filter", [None, {"flag": True}, {"weight": 0.1}, {"weight": {"$lte": 0.1}}], ids=str
)
async def test_counts_are_exact(foreign, documents, filter, deferral):
    found = await search(foreign, EXACT, filter, deferral=deferral)
    assert found.counts.problem is None
    require_exact(found.counts, documents, EXACT, filter)
    assert found.is_thin == bool(deferral) or "weight" in filter


async def test_a_facet_that_would_be_wrong_is_left_out_and_named(foreign, documents):
    counts = (await search(foreign, (*INEXACT, "flag"))).counts
    require_exact(counts, documents, ["flag"])
    assert all(repr(path) in counts.problem for path in INEXACT)


async def test_the_most_frequent_values_over_shards(foreign, monkeypatch):
    everything = (await search(foreign, ("tags",))).counts.facets["tags"]
    assert (await search(foreign, ("tags",), most=3)).counts.facets["tags"] == everything[:3]
    monkeypatch.setattr(facets, "_VALUES_FROM_A_SHARD", 5)
    counts = (await search(foreign, ("tags",), most=3)).counts
    assert not counts.facets and "too many values" in counts.problem


async def test_too_many_to_recheck_gives_a_lower_bound(foreign):
    counts = (await search(foreign, ("flag",), {"list": "x" * 300})).counts
    assert (counts.is_exact, counts.facets) == (False, {}) and "cannot tell" in counts.problem


async def test_our_own_widened_fields(index):
    first = [{"id": "a", "n": 1, "when": "2024-03-01", "day": "2024-03-01 10:00", "ok": True}]
    later = [{"id": "b", "n": 2.5, "when": "soon", "day": "2024-03-01T10:00:00Z", "ok": False}]
    documents = [each | {"text": "pump", "title": "A pump"} for each in first + later]
    async with broker_of(a=index) as broker:
        for each in documents:
            await broker.upsert([each])
    paths = ("n", "when", "day", "ok", "title", "absent")
    found = await search(index, paths, deferral=Deferral(None))
    assert found.is_thin
    require_exact(found.counts, documents, paths)


class Refusing(Front):
    refused = b"nothing"

    async def answer(self, request):
        if self.refused in request.body:
            raise Refusal("no")
        return await self.forward(request)


async def test_counting_takes_one_request_and_never_fails_the_search(foreign):
    async with Refusing(foreign["url"]) as server:
        backend = foreign | {"url": server.url}
        total = (await search(backend, ("flag",), {"flag": True})).counts.total
        assert sum(request.path.endswith("_search") for request in server.requests) == 1
        server.refused = b"top_hits"
        counts = (await search(backend, ("flag",), {"flag": True})).counts
        assert (counts.total, counts.facets) == (total, {}) and "facets" in counts.problem
        server.refused = b'"track_total_hits":true'
        assert (await search(backend, ("flag",))).counts.total is None


async def test_a_shortened_query_gives_a_lower_bound(foreign):
    text = "pump " + " ".join(f"w{n}" for n in range(2000))
    counts = (await search(foreign, ("flag",), text=text)).counts
    assert (counts.is_exact, counts.facets) == (False, {})
