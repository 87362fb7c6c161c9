"""The chunks on either side of a hit."""

import pytest

from search_broker import InvalidQuery
from search_broker.integrations.llamaindex import BrokerRetriever
from search_broker.plugin import BackendError
from tests.fakes import Fake, broker_of
from tests.support.memory_store import Memory
from tests.support.patience import long_deadline  # noqa: F401

ACME, GLOBEX = {"tenant": "acme"}, {"tenant": "globex"}


def chunks(*texts, parent="a#b.md"):
    return [
        {"id": f"{parent}#{n}", "parent": parent, "text": text, "draft": text == "draft"}
        for n, text in enumerate(texts)
    ]


@pytest.fixture(params=["local-keyword", "opensearch", "qdrant"])
async def broker(request, tmp_path, unique_name):
    if request.param == "local-keyword":
        own = {"path": tmp_path}
    elif request.param == "opensearch":
        own = {"url": request.getfixturevalue("opensearch_url"), "index": unique_name}
    else:
        own = {"url": request.getfixturevalue("qdrant_url"), "collection": unique_name}
        own |= {"text_model": "qdrant/bm25", "vector_name": "bm25"}
    async with broker_of(a={"type": request.param, "id_prefix": "kb:", **own}) as broker:
        yield broker


async def test_they_keep_the_order_the_owner_and_the_filter(broker):
    await broker.upsert(chunks("one", "pump", "draft", "four", "five"), scope=ACME)
    await broker.upsert(chunks("their pump", "two"), scope=GLOBEX)
    both = {"scope": {"tenant": ["acme", "globex"]}, "neighbours": 2}
    for group_by in (None, "parent"):
        response = await broker.search("pump", filter={"draft": False}, group_by=group_by, **both)
        passages = {hit.fields["tenant"]: hit.passage().split("\n\n") for hit in response.hits}
        assert passages == {"acme": ["one", "pump", "four"], "globex": ["their pump", "two"]}
        assert (response.degraded, response.hits[0].stages) == (False, {})
    response = await broker.search("pump", scope=ACME, neighbours=1, fields=["text"])
    assert response.to_dict()["hits"][0]["neighbours"] == [
        {"id": "kb:a#b.md#0", "fields": {"text": "one"}, "offset": -1},
        {"id": "kb:a#b.md#2", "fields": {"text": "draft"}, "offset": 1},
    ]


async def test_records_whose_ids_only_look_like_chunks_have_none():
    broker = broker_of(a=Memory())
    await broker.upsert([{"id": id, "text": "t"} for id in ("ticket#4", "ticket#5", "6")])
    response = await broker.search("q", neighbours=1)
    assert ([hit.neighbours for hit in response.hits], response.degraded) == ([[]] * 3, False)


async def test_the_next_backend_is_asked_and_a_failure_leaves_the_hits():
    a, b = Memory(), Memory()
    broker = broker_of(a=a, b=b)
    await broker.upsert(chunks("one", "two"))
    a.faults["find"] = [BackendError("down")] * 2
    assert (await broker.search("q", neighbours=1)).hits[0].passage() == "one\n\ntwo"
    b.faults["find"] = [BackendError("down")]
    response = await broker.search("q", neighbours=1)
    assert (response.hits[0].passage(), response.stages["neighbours"].reason) == ("one", "b: down")
    assert (await broker_of(a=Fake("x#1")).search("q", neighbours=1)).degraded


@pytest.mark.parametrize("neighbours", [-1, 11, True, "1"])
async def test_a_bad_number_is_refused(neighbours):
    with pytest.raises(InvalidQuery, match="neighbours"):
        await broker_of(a=Fake()).search("q", neighbours=neighbours)


async def test_a_llamaindex_node_names_its_source_and_holds_the_passage():
    async with broker_of(a=Memory()) as broker:
        await broker.upsert(chunks("one", "two", parent="guide.md"))
        retriever = BrokerRetriever(broker, search_kwargs={"neighbours": 1})
        node = (await retriever.aretrieve("q"))[0].node
    assert (node.ref_doc_id, node.get_content()) == ("guide.md", "one\n\ntwo")
