"""Ranking on ids and fetching the winners gives what loading every document gives."""

import asyncio

import httpx
import pytest
from qdrant_client import models

from tests.engines.test_opensearch import load
from tests.fakes import broker_of
from tests.support.stub import Stub, reply

# Three chunks share each `doc`, and the best of them is not the first.
CHUNKS = {
    f"c{n}": {
        "doc": f"d{n // 3}",
        "chunk": f"c{n}",
        "book": f"b{n // 12}",
        "tenant": "ab"[n % 2],
        "price": n / 7,
        "title": f"Chunk {n}",
        "text": "solar " * (1 + n * 7 % 5) + "panel " * (n % 11) + "filler " * 400,
    }
    for n in range(120)
}
VECTOR = [1.0, 0.3]


@pytest.fixture(scope="module")
def engines(opensearch, qdrant, opensearch_url, qdrant_url, new_name):
    name = load(opensearch, new_name(), CHUNKS)
    qdrant.create_collection(name, models.VectorParams(size=2, distance="Cosine"))
    points = [
        models.PointStruct(id=n, vector=[1.0, n * 37 % 120 / 50], payload=chunk)
        for n, chunk in enumerate(CHUNKS.values())
    ]
    qdrant.upsert(name, points)
    return {
        "keyword": {"type": "opensearch", "url": opensearch_url, "index": name},
        "semantic": {"type": "qdrant", "url": qdrant_url, "collection": name},
    }


def both(engines, **settings):
    backends = {name: backend | {"id_field": "doc"} | settings for name, backend in engines.items()}
    return broker_of({"timeout": "20s"}, **backends)


@pytest.mark.parametrize("id_field", ["doc", "chunk"])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"limit": 100},
        {"fields": ["title"]},
        {"highlight": True},
        {"scope": {"tenant": "a"}, "filter": {"price": {"$gt": 2}}},
        {"group_by": "book"},
        {"group_by": "tenant"},
        {"variants": ["panel"]},
        {"backends": ["semantic"]},
    ],
    ids=str,
)
async def test_hits_and_fields_are_the_same_either_way(engines, id_field, arguments):
    responses = []
    for late_fetch in (False, True):
        async with both(engines, late_fetch=late_fetch, id_field=id_field) as broker:
            responses.append(await broker.search("solar", vector=VECTOR, **arguments))
    eager, late = responses
    assert late.hits == eager.hits and all(hit.fields["title"] for hit in late.hits)
    assert (late.degraded, list(eager.stages)) == (False, [])
    assert "fetch" in late.stages or (id_field, arguments) == ("doc", {"group_by": "tenant"})


async def test_it_is_chosen_once_documents_are_seen_to_be_large(engines):
    async with both(engines) as broker:
        searches = [{}, {}, {"limit": 40}]
        responses = [await broker.search("solar", vector=VECTOR, **each) for each in searches]
    assert ["fetch" in response.stages for response in responses] == [False, True, False]


@pytest.mark.parametrize("id_field", [None, "text"])
async def test_an_id_without_doc_values_is_loaded_as_usual(engines, id_field):
    async with both({"keyword": engines["keyword"]}, late_fetch=True, id_field=id_field) as broker:
        response = await broker.search("solar")
    assert (response.degraded, response.stages) == (False, {})
    assert response.hits[0].fields["title"]


def relay(url, on_fetch):
    def handle(request):
        if b'"terms"' in request.body and (behaviour := on_fetch()):
            return behaviour
        headers = {"content-type": "application/json"}
        return reply(
            httpx.request(
                request.method, url + request.path, content=request.body, headers=headers
            ).content
        )

    return Stub(handle)


async def test_a_failed_fetch_costs_no_fields(engines):
    async with relay(engines["keyword"]["url"], lambda: reply({}, 500)) as stub:
        keyword = engines["keyword"] | {"url": stub.url}
        async with both({"keyword": keyword}, late_fetch=True) as broker:
            response = await broker.search("solar")
    async with both({"keyword": engines["keyword"]}, late_fetch=False) as broker:
        assert response.hits == (await broker.search("solar")).hits
    assert (response.degraded, response.stages["fetch"].status) == (False, "ok")


async def test_a_document_that_left_the_scope_meanwhile_is_not_fetched(
    opensearch, opensearch_url, unique_name
):
    load(opensearch, unique_name, {"1": CHUNKS["c0"], "2": CHUNKS["c4"]})
    searches = []

    def move_before_the_fetch():
        if searches:
            load(opensearch, unique_name, {"1": CHUNKS["c0"] | {"tenant": "b"}})
        searches.append(None)

    async with relay(opensearch_url, move_before_the_fetch) as stub:
        keyword = {"type": "opensearch", "url": stub.url, "index": unique_name}
        async with both({"keyword": keyword}, late_fetch=True) as broker:
            response = await broker.search("solar", scope={"tenant": ["a", "z"]})
    assert {hit.id: "title" in hit.fields for hit in response.hits} == {"d0": False, "d1": True}
    assert response.degraded and "gone" in response.stages["fetch"].reason


@pytest.mark.parametrize("id_field", ["doc", "chunk"])
async def test_searches_at_once_each_get_their_own_chunks(engines, id_field):
    texts, found = ["solar", "panel", "solar panel", "chunk 7"] * 4, []
    for late_fetch in (False, True):
        async with both(engines, late_fetch=late_fetch, id_field=id_field) as broker:
            searches = (broker.search(text, vector=[1, n / 8]) for n, text in enumerate(texts))
            found.append([response.hits for response in await asyncio.gather(*searches)])
    assert found[0] == found[1]
