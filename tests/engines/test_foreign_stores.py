"""Reading, replacing and deleting documents that something else wrote."""

import pytest
from msgspec.structs import replace

from search_broker import InvalidQuery, WriteFailed
from search_broker.model.keys import owner_of
from search_broker.plugin import Selection, Unenforceable, parse_filter
from tests.engines.stores import ACME, broker_on, found, records, upsert
from tests.engines.test_stores import call
from tests.engines.test_writers import record, store_of, write
from tests.fakes import broker_of


def load(backend, documents, query=""):
    if "index" in backend:
        for id, document in documents.items():
            call(backend, "PUT", f"/_doc/{id}?refresh=true{query}", document)
    else:
        call(backend, "PUT", "", {"vectors": {"size": 2, "distance": "Dot"}})
        points = [{"id": id, "vector": [1, 0], "payload": each} for id, each in documents.items()]
        call(backend, "PUT", "/points?wait=true", {"points": points})


async def test_get_works_under_a_layout_and_a_write_is_refused(backend):
    text = "text" if "index" in backend else "page_content"
    load(backend, {1: {text: "pump", "metadata": {"sku": 42, **ACME}}, 2: {text: "fan"}})
    async with broker_on(backend | {"layout": "langchain", "id_field": "sku"}) as broker:
        [document] = await broker.get(["42", "1"], scope=ACME)
        assert (document.id, document.fields) == ("42", {"text": "pump", "sku": 42, **ACME})
        assert await broker.get(["42"], scope={"tenant": "other"}) == []
        with pytest.raises(WriteFailed, match="`layout`"):
            await broker.delete(["42"])


async def test_without_id_field_the_engines_id_is_replaced_and_deleted(backend):
    load(backend, {1: {"text": "pump old"}, 2: {"text": "pump"}, 3: {"text": "pump"}})
    async with broker_on(backend | {"writable": True}) as broker:
        await upsert(broker, {"id": "1"})
        assert (await broker.delete(["2", "9"])).count == 1
        assert [each.fields for each in await broker.get(["1", "2"])] == [{"text": "pump"}]
        assert len((await broker.search("pump", vector=[1, 0])).hits) == 2


async def test_with_id_field_every_namesake_is_replaced_and_no_other(backend):
    skus = {1: "a", 2: "a", 3: "b", 4: "c"}
    load(backend, {id: {"text": "pump old", "sku": sku} for id, sku in skus.items()})
    async with broker_on(backend | {"writable": True, "id_field": "sku"}) as broker:
        await upsert(broker, {"id": "a"})
        await broker.delete(["b"])
        if "index" in backend:
            with pytest.raises(WriteFailed, match="'4' is the engine's own id for document 'c'"):
                await upsert(broker, {"id": "4"})
        else:
            await upsert(broker, {"id": "4"})
            await broker.delete(["4"])
        documents = await broker.get(["a", "b", "c", "4"])
        assert [(d.id, d.fields["text"]) for d in documents] == [("a", "pump"), ("c", "pump old")]


@pytest.mark.parametrize("by_alias", [False, True])
async def test_several_indices_can_be_read(index, by_alias):
    name = index["index"]
    for n in (1, 2):
        load(part := index | {"index": f"{name}-{n}"}, {n: {"text": "pump"}})
        call(part, "PUT", f"/_alias/{name}")
    several = index | {"index": name if by_alias else f"{name}-*"}
    async with store_of(several) as store:
        for selection in (Selection(keys=["1", "2"]), Selection(ids=["1", "2"]), Selection()):
            stored = await records(store, selection)
            assert sorted((each.id, each.digest) for each in stored) == [("1", ""), ("2", "")]


async def test_routed_documents_are_deleted(index):
    call(index, "PUT", "", {"settings": {"number_of_shards": 4}})
    load(index, {id: {"text": "pump"} for id in "abcd"}, "&routing=x")
    async with broker_on(index | {"writable": True}) as broker:
        await broker.delete(list("abc"))
        assert await found(broker) == ["d"]


async def test_a_lossy_mapping_is_rechecked_or_refused(index):
    call(index, "PUT", "", {"mappings": {"properties": {"note": {"type": "text"}}}})
    load(index, {"a": {"n": 0.1}, "b": {"n": 0.10000000001}})
    async with store_of(index) as store:
        stored = await records(store, Selection(filter=parse_filter({"n": 0.1})), fields=False)
        assert [each.id for each in stored] == ["a"]
        with pytest.raises(Unenforceable, match="no exact copy"):
            await records(store, Selection(filter=parse_filter({"note": "x"})))


async def test_a_strict_mapping_takes_every_note(index):
    call(index, "PUT", "", {"mappings": {"dynamic": "strict"}})
    chunk = replace(record("f#0", chunk_of=("f", 0)), origin="docs", scope_fields=("tenant",))
    await write(index | {"writable": True}, replace(chunk, id=chunk.id + owner_of(ACME)))
    assert call(index, "GET", "/_count")["count"] == 1


async def test_a_write_replaces_only_its_own_tenants_namesakes(backend):
    owners = {1: "acme", 2: "globex"}
    load(backend, {n: {"text": "pump old", "sku": "a", "tenant": t} for n, t in owners.items()})
    writable = backend | {"writable": True, "id_field": "sku"}
    async with broker_of({"scope": {"required": ["tenant"]}}, only=writable) as broker:
        with pytest.raises(InvalidQuery, match="is taken"):
            await upsert(broker, {"id": "a", "tenant": "acme"})
        await upsert(broker, {"id": "a"}, scope={"tenant": "acme"})
        found = await broker.get(["a"], scope={"tenant": ["acme", "globex"]})
    texts = sorted((each.fields["tenant"], each.fields["text"]) for each in found)
    assert texts == [("acme", "pump"), ("globex", "pump old")]
