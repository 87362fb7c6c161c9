import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import ConfigurableField
from langchain_tests.integration_tests import RetrieversIntegrationTests

from search_broker import BlockingBroker, InvalidQuery
from search_broker.integrations.langchain import BrokerRetriever
from tests.fakes import Fake, broker_of
from tests.integrations.corpus import corpus_broker


class TestStandardSuite(RetrieversIntegrationTests):
    retriever_constructor = BrokerRetriever
    retriever_query_example = "q"

    @property
    def retriever_constructor_params(self):
        return {"broker": corpus_broker()}


def found(retriever, **arguments):
    return "".join(document.id for document in retriever.invoke("q", **arguments))


def test_documents_keep_their_own_metadata_beside_the_brokers():
    a, *_, d = BrokerRetriever(broker=BlockingBroker(corpus_broker())).invoke("q")
    assert (a.page_content, a.metadata["score"]) == ("alpha", "own")
    assert a.metadata["search_broker"]["sources"]["corpus"]["rank"] == 1
    assert d.metadata["search_broker"] == "own"
    assert d.metadata["_search_broker"]["score"] == pytest.approx(1 / 64)


def test_a_request_only_narrows():
    scope = {"tenant": ["acme", "bolt"]}
    retriever = BrokerRetriever(broker=corpus_broker(), filter={"year": 2024}, scope=scope)
    assert found(retriever, filter={}, scope={}) == found(retriever, scope=None) == "bc"
    assert found(retriever, filter={"year": 2020}) == ""
    assert found(retriever, scope={"tenant": ["bolt", "cord"]}) == "c"
    with pytest.raises(InvalidQuery, match="outside"):
        found(retriever, scope={"tenant": "cord"})


def test_unknown_arguments_are_refused():
    with pytest.raises(ValueError, match="filters"):
        BrokerRetriever(broker=corpus_broker(), filters={"year": 2024})
    with pytest.raises(TypeError, match="filters"):
        found(BrokerRetriever(broker=corpus_broker()), filters=None)


def test_search_kwargs_and_configurable_fields():
    retriever = BrokerRetriever(broker=corpus_broker(), search_kwargs={"k": 1})
    configurable = retriever.configurable_fields(scope=ConfigurableField(id="scope"))
    assert found(configurable, config={"configurable": {"scope": {"tenant": "bolt"}}}) == "c"
    assert found(retriever) == "a"


def test_an_outage_shows_without_hits():
    seen = []

    class Handler(BaseCallbackHandler):
        def on_retriever_end(self, documents, **rest):
            seen.append(documents)

    broker = broker_of(empty=Fake(), down=Fake(error=OSError()))
    retriever = BrokerRetriever(broker=broker, on_response=seen.append)
    documents = retriever.invoke("q", {"callbacks": [Handler()]})
    assert documents == []
    assert [each.degraded for each in (documents, *seen)] == [True] * 3
