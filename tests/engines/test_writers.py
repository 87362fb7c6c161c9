import asyncio
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager

import pytest
from qdrant_client import models

from search_broker.plugin import BackendError, BackendQuery, Plan, Record
from search_broker_adapters.opensearch import OpenSearchAdapter
from search_broker_adapters.qdrant import QdrantAdapter
from tests.fakes import broker_of, ids
from tests.support.qdrant_front import private_qdrant

BM25 = {"vector_name": "bm25", "text_model": "qdrant/bm25"}


def record(id, text="running shoes", chunk_of=None, vector=(1.0, 0.0), **fields):
    fields = {"text": text, **fields}
    return Record(id=id, fields=fields, digest=text, chunk_of=chunk_of, vector=vector)


def plan(model="one", dimensions=2, **kinds):
    return Plan(kinds={"text": "text", **kinds}, model=model, dimensions=dimensions)


def adapter(backend):
    cls = OpenSearchAdapter if backend["type"] == "opensearch" else QdrantAdapter
    return cls(cls.Settings(**backend))


@asynccontextmanager
async def store_of(backend):
    async with aclosing(adapter(backend)) as owner, aclosing(owner.writer()) as store:
        yield store


async def write(backend, *records, plan=plan(), trim=None):  # noqa: B008
    async with store_of(backend) as writer:
        await writer.check(plan)
        await writer.begin(plan)
        reusable = await writer.stored_vectors(records)
        await writer.write(records)
        await writer.trim(trim or {})
        await writer.commit()
    return reusable


async def search(backend, text="shoe", **options):
    async with broker_of({"timeout": "30s"}, only=backend) as broker:
        return await broker.search(text, vector=[1, 0], **options)


async def test_ids_and_fields_come_back_and_a_second_run_replaces(backend):
    await write(backend, record("007", "old shoes"))
    await write(backend, record("007", **{"shoe size": 9}), plan=plan(**{"shoe size": "integer"}))
    (hit,) = (await search(backend)).hits
    assert (hit.id, hit.fields) == ("007", {"text": "running shoes", "shoe size": 9})
    assert ids(await search(backend, fields=[])) == ["007"]


async def test_stale_chunks_go_and_other_files_stay(backend):
    chunks = [record(f"{file}#{n}", chunk_of=(file, n)) for file in "ab" for n in range(2)]
    await write(backend, *chunks, trim={"a": 1, **{f"f{n}": 0 for n in range(1100)}})
    assert sorted(ids(await search(backend))) == ["a#0", "b#0", "b#1"]


async def test_id_field_gets_the_id_but_never_loses_a_value(backend):
    backend["id_field"] = "meta.id"
    await write(backend, record("a"))
    assert (await search(backend)).hits[0].fields["meta"] == {"id": "a"}
    with pytest.raises(BackendError, match="'other' in id_field"):
        await write(backend, record("b", meta={"id": "other"}))


async def test_a_changed_kind_is_refused(backend):
    await write(backend, record("a", price=1), plan=plan(price="integer"))
    with pytest.raises(BackendError, match=r"'price' as \w+, but this input has it as keyword"):
        await write(backend, record("b", price="low"), plan=plan(price="keyword"))


async def test_someone_elses_index_needs_writable_every_time(backend, request, unique_name):
    if "index" in backend:
        request.getfixturevalue("opensearch").indices.create(index=unique_name)
    else:
        vectors = models.VectorParams(size=2, distance="Dot")
        request.getfixturevalue("qdrant").create_collection(unique_name, vectors)
    await write(backend | {"writable": True}, record("a"))
    with pytest.raises(BackendError, match="writable: true"):
        await write(backend, record("b"))
    assert ids(await search(backend)) == ["a"]


@pytest.mark.parametrize("name", ["docs-*", "a,b"])
async def test_several_indexes_are_refused(backend, name):
    with pytest.raises(BackendError, match="name one"):
        await write(backend | {"index" if "index" in backend else "collection": name})


async def test_opensearch_matches_long_keywords_and_every_iso_date(index, opensearch, unique_name):
    times = ["", "10:30", "10:30:15", "10:30:15.5", "10:30:15.1234", "10:30:15.123456789"]
    zones = ["", "Z", "+02", "+0200", "-02:30"]
    dates = {"2024-03-01"} | {
        f"2024-03-01{gap}{time}{zone}" for gap in "T " for time in times[1:] for zone in zones
    }
    records = [record(date, day=date, tag="Long tag " * 500) for date in dates]
    await write(index, *records, plan=plan(day="date", tag="keyword"))
    tests = [
        {"term": {"tag": "Long tag " * 500}},
        {"range": {"day": {"gte": "2024-03-01T00:00:00Z", "lt": "2024-03-01T13:01:00Z"}}},
    ]
    found = opensearch.count(index=unique_name, body={"query": {"bool": {"filter": tests}}})
    assert found["count"] == len(dates)


async def test_opensearch_names_every_refused_document(index):
    records = [record("a", n="x"), record("b", n=1), record("c", n="y")]
    with pytest.raises(BackendError, match=r"refused 2 of 3.*'a'.*'c'"):
        await write(index, *records, plan=plan(n="integer"))


async def test_opensearch_analyses_whatever_is_searched_in_its_language(index):
    index |= {"language": "german", "search_fields": ["name^2"]}
    await write(index, record("a", name="Alte Häuser"), plan=plan(name="keyword"))
    assert ids(await search(index, "haus")) == ["a"]


async def test_qdrant_bm25_has_headings_and_names(collection):
    backend, chunk = collection | BM25, record("a", headings=["Trips"], names=["Lisbon"])
    await write(backend, chunk, record("b"), plan=plan(None, None))
    assert [ids(await search(backend, text)) for text in ("trips", "lisbon")] == [["a"], ["a"]]


async def test_qdrant_offers_the_vectors_of_unchanged_text(collection):
    await write(collection, record("a"), record("b"))
    assert await write(collection, record("a"), record("b", "new"), record("c")) == {"a": [1, 0]}


async def test_qdrant_refuses_another_model(collection):
    await write(collection, record("a"))
    with pytest.raises(BackendError, match="vectors from 'one'"):
        await write(collection, record("b"), plan=plan("two"))
    with pytest.raises(BackendError, match="2 dimensions, not 3"):
        await write(collection, record("b"), plan=plan(dimensions=3))
    async with aclosing(adapter(collection)) as searcher:
        with pytest.raises(BackendError, match="vectors from 'one'"):
            await searcher.search(BackendQuery(text="", limit=1, vector=[1, 0], model="two"))


@pytest.mark.parametrize("order", [1, -1])
async def test_dense_and_bm25_share_a_collection_behind_a_key(order):
    with private_qdrant(api_key="sesame") as server:
        shared = {"type": "qdrant", "url": server.url, "collection": "docs", "api_key": "sesame"}
        dense, words = shared | {"vector_name": "dense"}, shared | BM25
        runs = [write(dense, record("a")), write(words, record("a", vector=None))]
        await asyncio.gather(*runs[::order])
        assert ids(await search(dense)) == ids(await search(words)) == ["a"]

        await write(words, record("a", "boots", vector=None))
        assert await write(dense, record("a", "boots")) == {}
        assert ids(await search(words, "boot")) == ["a"]

        with pytest.raises(BackendError, match="has the dense vector 'dense'"):
            await write(shared | {"vector_name": "second"}, record("a"))
        with pytest.raises(BackendError, match="credentials refused"):
            await write(dense | {"api_key": "wrong"}, record("a"))


def test_searching_and_writing_do_not_import_qdrant_client():
    code = "import sys, search_broker_adapters.qdrant.store; print('qdrant_client' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
