"""Other tests trust the front, so it is tested too. With QDRANT_URL, these check our imitation."""

import uuid

import httpx
import pytest
from qdrant_client import QdrantClient, models

from tests.support.qdrant_front import private_qdrant

PAYLOADS = {
    1: {"tag": "a", "public": True, "n": 1, "at": "2024-03-01T12:00:00Z", "text": "running shoes"},
    2: {"tag": ["a", "b"], "public": False, "n": 5, "at": "2025-01-01T00:00:00Z", "text": "boots"},
    3: {"tag": None, "n": 9.5, "text": "a hat"},
}
VECTORS = {1: [1.0, 0.0], 2: [0.8, 0.6], 3: [0.0, 1.0]}
IS_PUBLIC = {"key": "public", "match": {"value": True}}


def bm25(text):
    return models.Document(text=text, model="qdrant/bm25")


@pytest.fixture(scope="module")
def client(qdrant_url):
    client = QdrantClient(qdrant_url, cloud_inference=True, check_compatibility=False)
    yield client
    client.close()


@pytest.fixture(scope="module")
def shop(client, new_name):
    name = new_name()
    client.create_collection(
        name,
        {"dense": models.VectorParams(size=2, distance="Cosine")},
        {"words": models.SparseVectorParams(modifier="idf")},
    )
    points = [
        models.PointStruct(
            id=key, vector={"dense": VECTORS[key], "words": bm25(payload["text"])}, payload=payload
        )
        for key, payload in PAYLOADS.items()
    ]
    client.upsert(name, points)
    return name


def ids(points):
    return [point.id for point in points]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (IS_PUBLIC, [1]),
        ({"must_not": [IS_PUBLIC]}, [2, 3]),
        ({"should": [IS_PUBLIC, {"has_id": [3]}]}, [1, 3]),
        ({"key": "tag", "match": {"any": ["b"]}}, [2]),
        ({"key": "tag", "match": {"any": []}}, []),
        ({"key": "tag", "match": {"except": ["a"]}}, [2]),
        ({"key": "tag", "values_count": {"gte": 2}}, [2]),
        ({"key": "n", "range": {"gt": 1}}, [2, 3]),
        ({"key": "at", "range": {"lt": "2024-12-31T00:00:00Z"}}, [1]),
        ({"is_empty": {"key": "at"}}, [3]),
        ({"is_null": {"key": "tag"}}, [3]),
    ],
)
def test_filters(client, shop, condition, expected):
    where = models.Filter(must=[condition])
    found = client.query_points(shop, [1.0, 0.0], using="dense", query_filter=where)
    assert ids(found.points) == expected
    assert client.count(shop, where).count == len(expected)


def test_text_is_stemmed_and_ranked_by_the_server(client, shop):
    [hit] = client.query_points(shop, bm25("run"), using="words", with_vectors=True).points
    assert hit.id == 1
    sparse = hit.vector["words"]
    assert ids(client.query_points(shop, sparse, using="words").points) == [1]


def test_paging_threshold_and_payload_selection(client, shop):
    selector = models.PayloadSelectorExclude(exclude=["tag", "public", "at", "text"])
    found = client.query_points(
        shop, [1.0, 0.0], using="dense", offset=1, score_threshold=0.5, with_payload=selector
    )
    assert [point.payload for point in found.points] == [{"n": 5}]
    page, next_offset = client.scroll(shop, limit=2)
    assert (ids(page), next_offset) == ([1, 2], 3)


def test_a_point_joins_a_group_for_each_value(client, shop):
    found = client.query_points_groups(shop, "tag", [1.0, 0.0], using="dense")
    assert {group.id: ids(group.hits) for group in found.groups} == {"a": [1, 2], "b": [2]}


@pytest.mark.parametrize("distance", list(models.Distance))
def test_writes(client, unique_name, distance):
    name, other = unique_name, str(uuid.uuid4())
    client.create_collection(
        name, models.VectorParams(size=2, distance=distance), metadata={"a": 1}
    )
    client.upsert(name, models.Batch(ids=[1, 2, other], vectors=list(VECTORS.values())))
    assert ids(client.query_points(name, [1.0, 0.0]).points) == [1, 2, other]

    client.overwrite_payload(name, {"public": True}, [1, 2])
    client.set_payload(name, {"n": 1}, models.Filter(must=[IS_PUBLIC]))
    [record] = client.retrieve(name, [1, 404], with_vectors=True)
    assert (record.payload, record.vector) == ({"public": True, "n": 1}, [1.0, 0.0])

    client.delete(name, [other])
    client.delete(name, models.Filter(must=[{"has_id": [2]}]))
    client.update_collection(name, metadata={"b": 2})
    info = client.get_collection(name)
    assert (info.points_count, info.config.metadata) == (1, {"a": 1, "b": 2})
    assert client.delete_collection(name)
    assert not client.collection_exists(name)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"limit": 0}, 422),
        ({"query": [1.0], "using": "dense"}, 400),
        ({"query": [1.0, 0.0], "using": "absent"}, 400),
        ({"filter": {"must": [{"key": "n", "match": {"value": 1.5}}]}}, 400),
        ({"filter": {"must": [{"has_id": ["doc-1"]}]}}, 400),
        ({"filter": {"mustnt": []}}, 400),
    ],
)
def test_refusals(qdrant_url, shop, body, status):
    response = httpx.post(f"{qdrant_url}/collections/{shop}/points/query", json=body)
    assert response.status_code == status
    assert response.json()["status"]["error"]


def test_strict_mode_wants_an_index(client, unique_name):
    strict = models.StrictModeConfig(enabled=True, unindexed_filtering_retrieve=False)
    sparse_only = {"words": models.SparseVectorParams()}
    client.create_collection(unique_name, {}, sparse_only, strict_mode_config=strict)
    where = models.Filter(must=[IS_PUBLIC])
    with pytest.raises(Exception, match="Index required but not found"):
        client.count(unique_name, where)
    client.create_payload_index(unique_name, "public", "bool")
    assert client.count(unique_name, where).count == 0
    assert client.get_collection(unique_name).payload_schema["public"].data_type == "bool"


def test_the_key_guards_everything_but_health():
    with private_qdrant(api_key="sesame") as server, httpx.Client(base_url=server.url) as http:
        assert http.get("/readyz").status_code == 200
        assert http.get("/collections").status_code == 401
        assert http.get("/collections", headers={"api-key": "sesame"}).status_code == 200
