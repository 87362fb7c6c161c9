import pytest
from haystack import Document, Pipeline
from haystack.core.errors import SerializationError
from haystack.utils.filters import document_matches_filter

from search_broker import Broker, InvalidQuery
from search_broker.integrations.haystack import BrokerRetriever
from tests.fakes import Fake, broker_of
from tests.integrations.corpus import DOCUMENTS, corpus_broker


def where(field, operator, value):
    return {"field": field, "operator": operator, "value": value}


RECENT, ACME = where("meta.year", ">=", 2024), where("tenant", "in", ["acme"])


@pytest.mark.parametrize(
    "filters",
    [
        *({"operator": name, "conditions": [RECENT, ACME]} for name in ("AND", "OR", "NOT")),
        where("meta.year", "==", None),
        where("meta.year", "not in", [2020]),
        where("content", "!=", "beta"),
        *(where("meta.at", operator, "2024-03-01") for operator in (">", "<=", "==")),
    ],
)
def test_filters_keep_what_haystack_keeps(filters):
    found = BrokerRetriever(broker=corpus_broker()).run("q", filters=filters)["documents"]
    documents = [Document(id=id, content=meta["text"], meta=meta) for id, meta in DOCUMENTS.items()]
    assert [d.id for d in found] == [d.id for d in documents if document_matches_filter(filters, d)]


@pytest.mark.parametrize(
    "filters", [where("id", "!=", "a"), where("year", "~", 1), {"field": "year"}, [RECENT]]
)
def test_other_filters_are_refused(filters):
    with pytest.raises(InvalidQuery):
        BrokerRetriever(broker=corpus_broker()).run("q", filters=filters)


async def test_a_pipeline_adds_a_runs_filters_to_the_constructors():
    pipeline = Pipeline()
    pipeline.add_component("find", BrokerRetriever(broker=corpus_broker(), filters=RECENT))
    inputs = {"find": {"query": "q", "filters": ACME}}
    for outputs in (await pipeline.run_async(inputs), pipeline.run(inputs)):
        (document,) = outputs["find"]["documents"]
        assert (document.id, document.content) == ("b", "beta")


def test_an_outage_shows_without_hits():
    outputs = BrokerRetriever(broker=broker_of(empty=Fake(), down=Fake(error=OSError()))).run("q")
    assert (outputs["documents"], outputs["degraded"]) == ([], True)
    assert outputs["backends"]["down"]["status"] == "error"


def test_a_saved_pipeline_keeps_its_scope_and_no_secret(tmp_path, service_url):
    file = tmp_path / "broker.yaml"
    backend = f"type: http, url: '{service_url}', filters: true, headers: {{key: hunter2}}"
    file.write_text(f"backends: {{one: {{{backend}}}}}")
    pipeline = Pipeline()
    pipeline.add_component("find", BrokerRetriever(Broker.from_yaml(file), scope={"tenant": "x"}))
    saved = pipeline.dumps()
    assert "hunter2" not in saved
    loaded = Pipeline.loads(saved, allowed_modules=["search_broker.integrations.haystack"])
    assert loaded.run({"query": "q"})["find"]["documents"][0].meta["filter"] == {
        "tenant": {"$in": ["x"]}
    }
    with pytest.raises(SerializationError, match="from_yaml"):
        BrokerRetriever(corpus_broker()).to_dict()
