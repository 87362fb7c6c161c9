"""Elasticsearch, and OpenSearch's k-NN plug-in, against the stand-ins in `fronts`."""

import math
from contextlib import aclosing

import pytest

from search_broker import Broker, ConfigError, SearchFailed, WriteFailed
from search_broker.diagnosis.run import check
from search_broker.plugin import BackendQuery, Counting
from search_broker.settings.load import load_dict
from search_broker_adapters.elasticsearch import ElasticsearchAdapter
from search_broker_adapters.opensearch import OpenSearchAdapter
from search_broker_adapters.opensearch.vectors import plain_knn_field
from tests.elasticsearch.fronts import Elasticsearch, OpenSearchKnn
from tests.fakes import broker_of, ids
from tests.support.process import CHECKOUT

RARE = ["97", "98", "99"]
SEMANTIC = {"type": "semantic_text", "model_settings": {"task_type": "text_embedding"}}


@pytest.fixture
def type():
    return "elasticsearch"


either = pytest.mark.parametrize("type", ["elasticsearch", "opensearch"])


@pytest.fixture
async def server(type, opensearch_url):
    front = Elasticsearch if type == "elasticsearch" else OpenSearchKnn
    async with front(opensearch_url, embedding=front.mapping()) as server:
        yield server


@pytest.fixture
def backend(type, server, index):
    return {"type": type, "url": server.url, "index": index}


async def problems(embedders, **backend):
    findings = await check(load_dict({**embedders, "backends": {"a": backend}}))
    return {each.key: f"{each.message} {each.fix}" for each in findings if each.level == "problem"}


@either
async def test_an_embedder_is_enough_and_a_scope_applies_first(backend, server, embedders):
    async with broker_of(embedders, a=backend | {"embedder": "e"}) as broker:
        assert ids(await broker.search("q", limit=3)) == ["0", "1", "2"]
        assert ids(await broker.search("q", scope={"tenant": "rare"})) == RARE


@either
async def test_the_caller_may_bring_the_vector(backend):
    async with broker_of(a=backend | {"vector_field": "embedding"}) as broker:
        assert ids(await broker.search("q", vector=[0, 1], limit=1)) == ["63"]


@either
async def test_vectors_that_cannot_be_told_apart_are_named(backend, server, embedders):
    backend["embedder"] = "e"
    server.vectors["other"] = server.mapping()
    async with broker_of(embedders, a=backend) as broker:
        with pytest.raises(SearchFailed, match="several vector fields: set `vector_field`"):
            await broker.search("q")
    assert "other" in (await problems(embedders, **backend))["backends.a.vector_field"]
    found = await problems(embedders, **backend, vector_field="embeding")
    assert "embedding" in found["backends.a.vector_field"]
    server.vectors.clear()
    async with broker_of(embedders, a=backend) as broker:
        with pytest.raises(SearchFailed, match=r"has no \w+_vector field"):
            await broker.search("q")


@either
async def test_check_passes_and_reads_the_stored_vectors(backend):
    assert not await problems({}, **backend, vector_field="embedding")
    assert not await problems({}, **backend)
    cls = ElasticsearchAdapter if backend["type"] == "elasticsearch" else OpenSearchAdapter
    async with aclosing(cls(cls.Settings(**backend, embedder="e")).diagnostician()) as reader:
        assert (await reader.inspect()).dimensions == 2


async def test_words_are_filtered_and_highlighted_beside_a_dense_vector(backend, server):
    async with broker_of(a=backend) as broker:
        response = await broker.search("pump", filter={"tenant": "rare"}, highlight=True)
    assert sorted(ids(response)) == RARE and all(hit.highlights for hit in response.hits)
    assert not any(b"max_analyzer_offset" in request.body for request in server.requests)


async def test_elasticsearch_still_works_as_type_opensearch(backend, embedders):
    knn = {"knn": {"field": "embedding", "query_vector": "{vector}", "k": "{limit}"}}
    backend |= {"type": "opensearch", "embedder": "e", "query": knn}
    async with broker_of(embedders, a=backend) as broker:
        assert ids(await broker.search("pump", scope={"tenant": "rare"}, highlight=True)) == RARE


async def test_a_match_on_semantic_text_is_filtered_first(backend, server):
    server.vectors["embedding"] = SEMANTIC
    query = {"bool": {"should": [{"match": {"embedding": "{query}"}}]}}
    async with broker_of(a=backend | {"query": query}) as broker:
        assert ids(await broker.search("q", scope={"tenant": "rare"})) == RARE
    found = await problems({}, **backend, search_fields=["embedding"])
    assert "query: {match" in found["backends.a.search_fields"]


async def test_text_is_written_and_vectors_are_refused(backend, embedders, unique_name):
    backend["index"] = unique_name
    async with broker_of(embedders, a=backend | {"embedder": "e"}) as broker:
        with pytest.raises(WriteFailed, match="vectors are not written to Elasticsearch"):
            await broker.upsert([{"id": "a", "text": "pumps"}])
    async with broker_of(a=backend) as broker:
        await broker.upsert([{"id": "a", "text": "pumps"}])
        assert ids(await broker.search("pump")) == ["a"]


def test_a_query_and_a_vector_field_exclude_each_other():
    backend = {"type": "elasticsearch", "url": "http://localhost", "index": "i"}
    with pytest.raises(ConfigError, match="choose one of"):
        broker_of(a=backend | {"vector_field": "v", "query": {"match": {"t": "{query}"}}})


@pytest.mark.parametrize("type", ["opensearch"])
async def test_the_knn_recipe(server, index, embedders, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENSEARCH_URL", server.url)
    monkeypatch.setenv("EMBED_URL", embedders["embedders"]["e"]["url"])
    recipe = (CHECKOUT / "config" / "recipes" / "opensearch-knn.yaml").read_text()
    text = recipe.replace("index: docs", f"index: {index}") + "timeout: 30s"
    (tmp_path / "broker.yaml").write_text(text)
    async with Broker.from_yaml(tmp_path / "broker.yaml") as broker:
        response = await broker.search("pump", scope={"tenant": "rare"})
        assert {hit.id: len(hit.sources) for hit in response.hits} == dict.fromkeys(RARE, 2)
        server.vectors["embedding"] = server.mapping("nmslib")
        response = await broker.search("pump", scope={"tenant": "usual"})
        assert "use faiss or lucene" in response.backends["semantic"].reason


@pytest.mark.parametrize(
    ("type", "options", "is_known"),
    [
        ("elasticsearch", {}, True),
        ("elasticsearch", {"similarity": "dot_product"}, True),
        ("elasticsearch", {"similarity": "dot_product", "element_type": "byte"}, False),
        ("elasticsearch", {"similarity": "l2_norm"}, False),
        ("opensearch", {"engine": "faiss"}, True),
        ("opensearch", {"engine": "nmslib"}, False),
        ("opensearch", {"space_type": "innerproduct"}, False),
    ],
)
async def test_the_mapping_says_whether_scores_are_cosines(backend, server, options, is_known):
    server.vectors["embedding"] = server.mapping(**options)
    cls = ElasticsearchAdapter if backend["type"] == "elasticsearch" else OpenSearchAdapter
    async with aclosing(cls(cls.Settings(**backend, vector_field="embedding"))) as adapter:
        found = await adapter.search(BackendQuery(text="q", vector=[3, 0], limit=41))
    cosine = found.to_cosine and found.to_cosine(found.candidates[40].score)
    assert cosine == (pytest.approx(math.cos(1), abs=1e-5) if is_known else None)


@pytest.mark.parametrize("more", [{}, {"boost": 2}])
def test_only_an_unboosted_knn_clause_keeps_its_scale(more):
    ours = {"knn": {"v": {"vector": "{vector}", **more}}}
    theirs = {"knn": {"field": "v", "query_vector": "{vector}", **more}}
    assert plain_knn_field(ours) == plain_knn_field(theirs) == (None if more else "v")
    assert plain_knn_field({"bool": {"should": [ours]}}) is None


async def test_neighbours_are_not_counted(backend, server):
    server.vectors["embedding"] = SEMANTIC
    settings = ElasticsearchAdapter.Settings(**backend, query={"match": {"embedding": "{query}"}})
    async with aclosing(ElasticsearchAdapter(settings)) as adapter:
        found = await adapter.search(BackendQuery(text="q", limit=3, counting=Counting()))
    assert (len(found.candidates), found.counts.total) == (3, None)
