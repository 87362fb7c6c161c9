from contextlib import aclosing

import pytest
from qdrant_client import models

from search_broker import SearchFailed
from search_broker.plugin import BackendQuery
from tests.engines.test_writers import adapter
from tests.fakes import Fake, broker_of, ids
from tests.support.stub import Stub, hang

POINTS = {1: [1.0, 0.0], 2: [0.8, 0.6], 3: [0.0, 1.0]}


@pytest.fixture
def create(qdrant, unique_name):
    def create(distance="Cosine", name=None, points=POINTS):
        vectors = models.VectorParams(size=2, distance=distance)
        qdrant.create_collection(unique_name, {name: vectors} if name else vectors)
        structs = [
            models.PointStruct(
                id=id, vector={name: v} if name else v, payload={"key": f"k{id}", "n": 0}
            )
            for id, v in points.items()
        ]
        qdrant.upsert(unique_name, structs)

    return create


@pytest.fixture
def search(qdrant_url, unique_name):
    async def search(vector=(1, 0), text="q", fields=None, others=None, **settings):
        backend = {"type": "qdrant", "url": qdrant_url, "collection": unique_name, **settings}
        async with broker_of(**(others or {}), qdrant=backend) as broker:
            return await broker.search(text, vector=vector, fields=fields)

    return search


@pytest.mark.parametrize(
    ("distance", "min_score"), [("Cosine", 0.5), ("Dot", 0.5), ("Euclid", 1), ("Manhattan", 1)]
)
async def test_every_distance_ranks_and_cuts_the_right_way(create, search, distance, min_score):
    create(distance)
    assert ids(await search()) == ["1", "2", "3"]
    assert ids(await search(min_score=min_score)) == ["1", "2"]


async def test_a_named_vector_with_parameters_fields_and_id_field(create, search):
    create(name="dense")
    params = {"exact": True, "hnsw_ef": 64}
    response = await search(fields=["n"], vector_name="dense", params=params, id_field="key")
    assert (ids(response), response.hits[0].fields) == (["k1", "k2", "k3"], {"n": 0})


async def test_a_uuid_merges_with_its_other_spelling(create, search):
    uuid = "DD897599443E59D890494A56C809D37D"
    create(points={uuid: [1.0, 0.0]})
    (hit,) = (await search(others={"words": Fake(uuid)})).hits
    assert (hit.id, len(hit.sources)) == (uuid, 2)


async def test_server_side_bm25(qdrant, unique_name, search):
    sparse = {"words": models.SparseVectorParams(modifier="idf")}
    qdrant.create_collection(unique_name, {}, sparse_vectors_config=sparse)
    points = [
        models.PointStruct(id=id, vector={"words": models.Document(text=text, model="qdrant/bm25")})
        for id, text in enumerate(["running shoes", "winter boots"])
    ]
    qdrant.http.points_api.upsert_points(
        unique_name, wait=True, point_insert_operations=models.PointsList(points=points)
    )
    assert ids(await search(None, "boot: (", vector_name="words", text_model="qdrant/bm25")) == [
        "1"
    ]


async def test_only_the_first_search_waits_for_the_metric(monkeypatch):
    def server(request):
        if request.method == "POST":
            return {"result": {"points": []}}
        vectors = {"size": 2, "distance": "Euclid"}
        return (
            hang if stub.requests[2:] else {"result": {"config": {"params": {"vectors": vectors}}}}
        )

    async def no_waiting(*_, **__):
        pytest.fail("a search waited")

    monkeypatch.setattr("search_broker_adapters.qdrant.collection._SCHEMA_SECONDS", 0)
    query = BackendQuery(text="q", vector=[1, 0], limit=3)
    async with (
        Stub(server) as stub,
        aclosing(adapter({"type": "qdrant", "url": stub.url, "collection": "c"})) as qdrant,
    ):
        await qdrant.search(query)
        with monkeypatch.context() as patch:
            patch.setattr("asyncio.wait", no_waiting)
            await qdrant.search(query)
        assert qdrant.scores_are_distances


async def test_a_missing_collection_is_named_and_not_created(qdrant, unique_name, search):
    with pytest.raises(SearchFailed, match=f"collection '{unique_name}' not found"):
        await search()
    assert not qdrant.collection_exists(unique_name)


@pytest.mark.parametrize(("vector", "message"), [([1, 0, 0], "dimension"), ([0, 0], "zeros")])
async def test_an_unusable_vector_is_explained(create, search, vector, message):
    create()
    with pytest.raises(SearchFailed, match=message):
        await search(vector)


@pytest.mark.parametrize("name", [None, "dense"])
@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid", "Manhattan"])
async def test_the_collection_says_what_its_scores_are(create, collection, distance, name):
    create(distance, name)
    async with aclosing(adapter(collection)) as qdrant:
        found = await qdrant.search(BackendQuery(text="q", vector=[2, 0], limit=3))
    scores = [point.score for point in found.candidates]
    assert scores == sorted(scores, reverse=not qdrant.scores_are_distances)
    cosines = found.to_cosine and list(map(found.to_cosine, scores))
    assert cosines == (pytest.approx([1, 0.8, 0]) if distance == "Cosine" else None)
