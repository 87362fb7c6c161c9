import pytest
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import MetadataMode, QueryBundle
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

from search_broker import InvalidQuery
from search_broker.integrations.llamaindex import BrokerRetriever
from tests.fakes import Fake, broker_of
from tests.integrations.corpus import DOCUMENTS, corpus_broker


def where(*tests, condition="and"):
    filters = [MetadataFilter(key=key, operator=op, value=value) for key, op, value in tests]
    return MetadataFilters(filters=filters, condition=condition)


@pytest.mark.parametrize(
    "filters",
    [
        where(),
        where(("year", ">", 2020), ("tenant", "!=", "bolt")),
        where(("year", "<=", 2020), ("tenant", "in", ["bolt"]), condition="or"),
        where(("year", "==", 2020), ("tenant", "==", "bolt"), condition="not"),
        where(("year", "nin", [2020])),
        where(("tags", "all", ["x", "y"])),
        where(("tags", "any", ["x", "y"])),
        where(("tags", "contains", "x")),
        where(("tags", "is_empty", None)),
        where(("at", ">", "2024-03-01")),
    ],
)
def test_filters_keep_what_llamaindex_keeps(filters):
    nodes = BrokerRetriever(broker=corpus_broker(), filters=filters).retrieve("q")
    keeps = build_metadata_filter_fn(DOCUMENTS.get, filters)
    assert [node.node_id for node in nodes] == list(filter(keeps, DOCUMENTS))


def test_a_filter_with_no_equivalent_is_refused():
    with pytest.raises(InvalidQuery, match="text_match"):
        BrokerRetriever(broker=corpus_broker(), filters=where(("tenant", "text_match", "ac")))


async def test_a_narrowed_copy_leaves_the_original_alone_and_nodes_hash_alike():
    retriever = BrokerRetriever(broker=corpus_broker(), scope={"tenant": "acme"})
    (only,) = await retriever.narrowed(filters=where(("year", "==", 2024))).aretrieve("q")
    _, second = retriever.retrieve("q")
    assert (only.score, second.score) == pytest.approx((1 / 61, 1 / 62))
    assert only.node.hash == second.node.hash


def test_bookkeeping_reaches_no_model():
    retriever = BrokerRetriever(broker=corpus_broker())
    answer = RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query("q")
    embedded = answer.source_nodes[0].node.get_content(MetadataMode.EMBED)
    for text in (str(answer), embedded):
        assert "alpha" in text
        assert "degraded" not in text


async def test_an_outage_shows_without_hits_and_a_bundles_vector_is_used():
    dense = Fake(needs_vector=True)
    retriever = BrokerRetriever(broker=broker_of(dense=dense, down=Fake(error=OSError())))
    query = QueryBundle("q", embedding=[1.0])
    assert retriever.retrieve(query).degraded
    assert (await retriever.aretrieve(query)).degraded
    assert dense.queries[0].vector == [1.0]
