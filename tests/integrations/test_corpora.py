"""Equal ids in two corpora stay two documents in every framework."""

from haystack.components.joiners import DocumentJoiner
from mcp import Client

from search_broker.integrations import haystack, langchain, llamaindex
from search_broker.integrations.mcp import server_for
from search_broker.integrations.memory import Memory
from tests.fakes import broker_of
from tests.support import memory_store


def same(query):
    return [{"id": "7", "text": "Returns"}]


def two_corpora():
    return broker_of(**{name: {"adapter": same, "corpus": name} for name in ("shop", "help")})


def test_frameworks_do_not_merge_them():
    broker = two_corpora()
    documents = langchain.BrokerRetriever(broker=broker).invoke("q")
    assert [each.id for each in documents] == ["shop:7", "help:7"]
    kept = documents[1].metadata["search_broker"]
    assert (kept["corpus"], kept["id"]) == ("help", "7")

    nodes = llamaindex.BrokerRetriever(broker).retrieve("q")
    assert len({each.node.hash for each in nodes}) == len({each.node_id for each in nodes}) == 2

    found = haystack.BrokerRetriever(broker).run("q")["documents"]
    assert len(DocumentJoiner().run([found, found])["documents"]) == 2


def test_an_id_that_is_unique_already_is_left_alone():
    prefixed = broker_of(**{name: {"adapter": same, "id_prefix": f"{name}/"} for name in "ab"})
    single = broker_of(a={"adapter": same, "corpus": "shop"})
    for broker, ids in ((prefixed, ["a/7", "b/7"]), (single, ["7"])):
        assert [each.id for each in langchain.BrokerRetriever(broker=broker).invoke("q")] == ids


async def test_an_agent_sees_and_chooses_corpora_and_forgets_only_in_its_own():
    notes = memory_store.Memory()
    broker = broker_of(a={"adapter": notes, "corpus": "notes"}, b={"adapter": same, "corpus": "kb"})
    async with Client(server_for(broker, None, "Finds.", Memory(broker, None, "notes"))) as client:
        await client.call_tool("remember", {"id": "7", "text": "Mine"})
        for chosen, found in (({}, ["notes", "kb"]), ({"corpora": ["kb"]}, ["kb"])):
            result = await client.call_tool("search", {"query": "q", **chosen})
            assert [hit["corpus"] for hit in result.structured_content["hits"]] == found
        for wrong in ({"corpora": ["other"]}, {"scope": {}}):
            assert (await client.call_tool("search", {"query": "q", **wrong})).is_error
        assert (await client.call_tool("forget", {"ids": ["7"], "corpus": "kb"})).is_error
        assert list(notes.records) == ["7"]
        await client.call_tool("forget", {"ids": ["7"], "corpus": "notes"})
        assert not notes.records
