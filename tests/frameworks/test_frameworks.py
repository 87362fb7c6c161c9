import os

import httpx
import pytest

from search_broker.model.filter_syntax import parse_filter
from search_broker.model.filters import matches
from tests.fakes import broker_of, ids
from tests.frameworks import writers

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"

CHUNKS = [
    writers.Chunk(
        key=f"k{n}",
        text=f"inverter fault number {n}",
        vector=[1.0, n / 10],
        metadata={
            "key": f"k{n}",
            "tenant": ("Acme Ltd", "acme")[n % 2],
            "year": 2015 + n,
            "date": f"2024-03-{n + 1:02}T12:00:00Z",
            "tags": ["red", "green", "blue"][n % 3 :],
        }
        | ({"parent": "mine"} if n < 2 else {}),
        source=f"doc-{n // 3}" if n < 9 else None,
    )
    for n in range(12)
]
FIELDS = {
    chunk.id: {"text": chunk.text}
    | ({"parent": chunk.source} if chunk.source else {})
    | chunk.metadata
    for chunk in CHUNKS
}
QUERY = {"vector": [1, 0], "limit": 20}
STORES = ("keyword", "semantic")


@pytest.fixture(scope="module")
def write(opensearch_url, qdrant_url, new_name):
    def write(layout, **options):
        name = new_name()
        getattr(writers, layout)(CHUNKS, opensearch_url, qdrant_url, name, **options)
        httpx.post(f"{opensearch_url}/{name}/_refresh").raise_for_status()
        return {
            "keyword": {"type": "opensearch", "url": opensearch_url, "index": name},
            "semantic": {"type": "qdrant", "url": qdrant_url, "collection": name},
        }

    return write


@pytest.fixture(
    scope="module",
    params=[
        f"{layout}-{kind}"
        for layout in ("langchain", "llamaindex", "haystack")
        for kind in ("dense", "hybrid")
    ],
)
def backends(request, write):
    layout, kind = request.param.split("-")
    return having(write(layout, hybrid=kind == "hybrid"), layout=layout)


@pytest.fixture(scope="module")
def without_ids(write):
    return having(write("langchain", hybrid=False, with_ids=False), layout="langchain")


@pytest.fixture
async def broker(backends):
    async with broker_of(**backends) as broker:
        yield broker


def having(backends, **settings):
    return {name: backend | settings for name, backend in backends.items()}


def found_by_both(response):
    assert not response.degraded, response.backends
    assert all(len(hit.sources) == 2 for hit in response.hits), response.hits
    return set(ids(response))


async def test_both_stores_find_the_same_documents(broker):
    assert found_by_both(await broker.search("inverter", **QUERY)) == set(FIELDS)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("names", [None, ["text", "parent"], ["year"]])
async def test_a_hit_has_the_same_fields_from_either_store(broker, store, names):
    response = await broker.search("inverter", backends=[store], fields=names, **QUERY)
    assert {hit.id: hit.fields for hit in response.hits} == {
        id: {name: value for name, value in fields.items() if not names or name in names}
        for id, fields in FIELDS.items()
    }


@pytest.mark.parametrize(
    "filter",
    [
        {"tenant": "acme"},
        {"year": {"$gte": 2020, "$lt": 2024}},
        {"date": {"$lte": "2024-03-04"}},
        {"$or": [{"tags": "red"}, {"key": {"$in": ["k1", "k2"]}}]},
        {"parent": "doc-0"},
        {"parent": {"$nin": ["mine", "None"]}},
        {"parent": {"$exists": False}},
    ],
)
@pytest.mark.parametrize("scope", [{}, {"tenant": "Acme Ltd"}])
async def test_filters_and_scopes(broker, filter, scope):
    response = await broker.search("inverter", filter=filter, scope=scope, **QUERY)
    both = parse_filter({"$and": [filter, scope or filter]})
    assert found_by_both(response) == {id for id in FIELDS if matches(both, FIELDS[id])}


@pytest.mark.parametrize("fields", [None, ["year"]])
async def test_chunks_without_a_parent_are_groups_of_their_own(broker, fields):
    response = await broker.search("inverter", group_by="parent", fields=fields, **QUERY)
    assert found_by_both(response) == {each.get("parent", id) for id, each in FIELDS.items()}


async def test_pages_reach_every_hit_once(broker):
    seen, cursor = [], None
    for _ in range(3):
        response = await broker.search("inverter", vector=[1, 0], limit=5, cursor=cursor)
        seen += ids(response)
        cursor = response.next_cursor
    assert (sorted(seen), cursor) == (sorted(FIELDS), None)


@pytest.mark.parametrize(
    "join", [{"id_field": "key"}, {"id_field": "metadata.key"}, {"id_hash": "text"}]
)
async def test_langchain_without_ids_joins_on_a_field_or_a_hash(without_ids, join):
    async with broker_of(**having(without_ids, **join)) as broker:
        assert len(found_by_both(await broker.search("inverter", **QUERY))) == len(CHUNKS)
