"""The broker's writes on indexes that it made."""

import asyncio
import json
from contextlib import aclosing
from pathlib import Path

import httpx
import pytest
from aiohttp import web

from search_broker import WriteFailed
from search_broker.model.keys import owner_of
from search_broker.plugin import BackendError, Fault, Selection, matches, parse_filter
from tests.engines.stores import ACME, GLOBEX, broker_on, found, records, relayed, upsert
from tests.engines.test_writers import BM25, plan, record, store_of, write

# Read back from the servers after `index` of commit 9009832 had loaded a file and two records.
FORMAT_1 = json.loads(Path(__file__).with_name("format_1.json").read_text())
STRICT = {"enabled": True, "unindexed_filtering_retrieve": False, "max_query_limit": 100}


def call(backend, method, path="", body=None):
    name = backend.get("index") or f"collections/{backend['collection']}"
    reply = httpx.request(method, f"{backend['url']}/{name}{path}", json=body, timeout=60)
    return reply.raise_for_status().json()


def restore_format_1(backend):
    if "index" in backend:
        call(backend, "PUT", "", {"mappings": FORMAT_1["index"]["mappings"]})
        for id, document in FORMAT_1["index"]["documents"].items():
            id = id.replace("/", "%2F").replace("#", "%23")
            call(backend, "PUT", f"/_doc/{id}?refresh=true", document)
    else:
        old = FORMAT_1["collection"]
        call(backend, "PUT", "", old["config"] | {"strict_mode_config": STRICT})
        for key, type in old["indexes"].items():
            call(backend, "PUT", "/index?wait=true", {"field_name": key, "field_schema": type})
        call(backend, "PUT", "/points?wait=true", {"points": old["points"]})


@pytest.mark.parametrize("extra", [{}, {"id_field": "doc_id"}], ids=len)
async def test_format_1_opens_whole_and_takes_the_new_writes(backend, extra):
    restore_format_1(backend)
    async with store_of(backend) as store:
        assert (await store.kinds()).items() >= {"year": "integer", "day": "date"}.items()
        [chunk] = await records(store, Selection(files=["docs/guide.md"]))
        assert (chunk.id, chunk.chunk_of) == ("docs/guide.md#0", ("docs/guide.md", 0))
        assert await records(store, Selection(origins=["docs"])) == []
    async with broker_on(backend) as broker:
        assert [each.fields["year"] for each in await broker.get(["7", "8"])] == [2024, 2020]
    async with broker_on(backend | extra) as broker:
        await upsert(broker, {"id": "7", "year": 1999, "day": "2020-01-01"}, scope=ACME)
        await upsert(broker, {"id": "7", "year": 1998}, scope=GLOBEX)
        assert sorted(each.fields["year"] for each in await broker.get(["7"])) == [1998, 1999]
    async with broker_on(backend) as broker:
        await broker.delete(["8"], scope=GLOBEX)
        assert await found(broker) == ["7", "7", "docs/guide.md#0"]


async def test_a_mapping_that_cannot_widen_names_the_field_and_the_remedy(index):
    restore_format_1(index)
    async with broker_on(index) as broker:
        for field, value in (("year", 1.5), ("day", "soon")):
            with pytest.raises(WriteFailed, match=f"has '{field}' as .* rename the field"):
                await upsert(broker, {"id": "9", field: value})


@pytest.mark.parametrize(
    "values",
    [
        [1, 1.5, 2, -0.0, 2**53, 2**53 + 1, 2**53 + 2],
        ["short", "long " * 200, "short"],
        ["2024-03-01", "soon", "2024", "2024-03", "2024-03-02 10:00", "long " * 200, "2024-02-30"],
    ],
    ids=["numbers", "texts", "dates"],
)
async def test_a_field_widens_one_document_at_a_time_and_filters_stay_exact(backend, values):
    tests = [
        {"$exists": True},
        {"$gte": "2024-01-01"} if isinstance(values[0], str) else {"$gt": 1},
    ]
    tests += [{op: value} for value in values for op in ("$eq", "$ne")]
    if "index" in backend:
        tests += [{op: 2**53 + n} for op in ("$gt", "$lte") for n in (0, 1)] + [{"$lte": 1}]
    documents = [{"id": str(n), "v": value} for n, value in enumerate(values)]
    async with broker_on(backend) as broker:
        for document in documents:
            await upsert(broker, document)
        for test in tests:
            kept = [each["id"] for each in documents if matches(parse_filter({"v": test}), each)]
            assert await found(broker, {"v": test}) == kept, test


async def test_kinds_follow_what_was_written(backend):
    async with store_of(backend) as store:
        for kinds in ({"n": "integer", "d": "date"}, {"n": "number", "d": "keyword"}):
            await store.begin(plan(**kinds))
            assert (await store.kinds()).items() >= kinds.items()
        await store.begin(plan(n="integer", d="date"))
        assert (await store.kinds()).items() >= kinds.items()


async def test_a_write_makes_three_requests_and_no_refresh_unless_it_waits(backend):
    async with relayed(backend) as (behind, calls), broker_on(behind) as broker:
        await upsert(broker, {"id": "a", **ACME}, wait=False)
        for scope in (None, ACME):
            calls.clear()
            await upsert(broker, {"id": "b" if scope else "c", **ACME}, scope=scope, wait=False)
            assert len(calls) == 3, calls
        assert len(await broker.get(["a", "b", "c"])) == 3
        assert "POST _refresh" not in calls


async def test_a_deleted_index_is_made_again_and_a_remade_one_is_refused(backend):
    async with broker_on(backend) as broker:
        await upsert(broker, {"id": "a", **ACME})
        call(backend, "DELETE")
        assert await broker.get(["a"]) == []
        await upsert(broker, {"id": "b", **ACME})
        assert await found(broker, ACME) == ["b"]
        assert '"created_by_us": true' in json.dumps(call(backend, "GET"))
        call(backend, "DELETE")
        vectors = {"vectors": {"size": 2, "distance": "Dot"}}
        call(backend, "PUT", "", {} if "index" in backend else vectors)
        with pytest.raises(WriteFailed, match="writable: true"):
            await upsert(broker, {"id": "c", **ACME})
        assert await broker.get(["c"]) == []


async def test_a_new_index_and_a_new_field_are_searchable_at_once(backend):
    async with broker_on(backend) as broker:
        with pytest.raises(Exception, match=r"no index|not found"):
            await found(broker, ACME)
        await upsert(broker, {"id": "a", **ACME})
        assert await found(broker, {"size.x": 1}) == []
        await upsert(broker, {"id": "b", "size": {"x": 1}})
        await broker.delete(["a"])
        assert await found(broker, {"size.x": 1}) == ["b"]
        await upsert(broker, {"id": "c", "size": [{"x": 1}]})
        assert await found(broker, {"size.x": 1}) == ["b", "c"]


async def test_writers_that_create_one_index_at_once_all_succeed(backend):
    async def create(id):
        async with broker_on(backend) as broker:
            await upsert(broker, {"id": id, id: 1})

    # Each has a loop of its own, so they share no lock.
    await asyncio.gather(*(asyncio.to_thread(asyncio.run, create(id)) for id in "abcd"))
    async with broker_on(backend) as broker:
        assert await found(broker) == list("abcd")


@pytest.mark.parametrize(("status", "fault"), [(429, Fault.THROTTLED), (503, Fault.UNAVAILABLE)])
async def test_a_busy_server_is_a_passing_fault(backend, status, fault):
    answers = []

    def intercept(call):
        return answers.pop() if answers and call in ("POST _bulk", "PUT points") else None

    async with relayed(backend, intercept) as (behind, _), broker_on(behind) as broker:
        answers.append(web.Response(status=status, headers={"retry-after": "7"}))
        with pytest.raises(BackendError) as raised:
            await write(behind, record("a"))
        assert (raised.value.fault, raised.value.retry_after) == (fault, 7)
        answers.append(web.Response(status=status))
        if "index" in backend:  # The shape of a bulk reply when a shard's write queue is full.
            error = {"type": "rejected_execution_exception", "reason": "rejected execution"}
            item = {"index": {"_id": "a", "status": status, "error": error}}
            answers.append(web.json_response({"errors": True, "items": [item]}))
        await upsert(broker, {"id": "a"})
        assert (answers, await found(broker)) == ([], ["a"])


async def test_a_refused_document_is_named_by_its_plain_id(index):
    with pytest.raises(BackendError, match="'a': ") as raised:
        await write(index, record("a" + owner_of(ACME), n="x"), plan=plan(n="integer"))
    assert owner_of(ACME)[1:] not in str(raised.value)
    assert raised.value.fault is Fault.REJECTED


async def test_scrolls_are_ended(index):
    await write(index, *(record(str(n)) for n in range(600)))
    async with relayed(index) as (behind, calls), store_of(behind) as store:
        async with aclosing(store.find(Selection())) as pages:
            await anext(pages)
        assert calls[-1] == "DELETE scroll"


async def test_the_models_name_is_kept_and_does_not_decide_reuse(collection):
    await write(collection, record("a"))
    assert await write(collection, record("a"), record("b"), plan=plan(None)) == {"a": [1, 0]}
    points = call(collection, "POST", "/points/scroll", {})["result"]["points"]
    assert [point["payload"]["_broker"]["model"] for point in points] == ["one", "one"]


async def test_a_shared_collection_keeps_each_backends_vector_and_digest(collection):
    dense, words = collection | {"vector_name": "dense"}, collection | BM25
    await write(dense, record("a"), record("b"))
    await write(words, record("a", vector=None), record("b", vector=None))
    await write(dense, record("b", "blank", vector=None))
    for backend, expected in (
        (dense, {"a": ("running shoes", [1, 0]), "b": ("blank", None)}),
        (words, {"a": ("running shoes", None), "b": ("running shoes", None)}),
    ):
        async with store_of(backend) as store:
            stored = await records(store, Selection(), vectors=True)
        assert {each.id: (each.digest, each.vector) for each in stored} == expected
