"""Feedback on each engine that stores vectors. The keyword backend is scripted."""

import json
import math
import re

import pytest
from qdrant_client import models

from search_broker.indexing.run import IndexOptions, index_files
from search_broker.plugin import Candidate
from search_broker.settings.load import load_dict
from tests.fakes import Fake, broker_of, ids
from tests.support.stub import Stub

# The query points at 0°. "near" and "far" hardly turn it. With "word" as well, which only keywords
# find, it turns to about 11°, and "like-word" becomes the nearest.
ANGLES = {"near": 5, "far": -10, "like-word": 14, "word": 90}
UNMOVED, STEERED = ["near", "far"], ["like-word", "near"]


def at(degrees, length=1):
    return [length * math.cos(math.radians(degrees)), length * math.sin(math.radians(degrees))]


@pytest.fixture
async def embedders():
    """A text points as many degrees round as the number in it."""

    def embed(request):
        return [at(int(re.sub(r"[^-0-9]", "", text) or 0)) for text in request.json["inputs"]]

    async with Stub(embed) as stub:
        yield {"angles": {"type": "tei", "url": stub.url}}


@pytest.fixture(params=["qdrant", "local-vector"])
async def indexed(request, tmp_path, unique_name, embedders):
    """A backend that `index` has written."""
    backend = {"type": request.param}
    if request.param == "qdrant":
        backend |= {"url": request.getfixturevalue("qdrant_url"), "collection": unique_name}
    else:
        backend |= {"path": tmp_path / "index"}
    file = tmp_path / "records.jsonl"
    file.write_text("\n".join(json.dumps({"id": id, **fields_of(id)}) for id in ANGLES))
    backends = {"semantic": backend | {"embedder": "angles"}}
    settings = load_dict({"embedders": embedders, "backends": backends})
    await index_files(settings, [file], IndexOptions())
    return backend


def fields_of(id):
    return {
        "text": f"degrees {ANGLES[id]}",
        "sku": f"sku-{id}",
        "number": 100 + ANGLES[id],
        "parent": f"file-{id}",
        "tenant": "other" if id == "word" else "acme",
    }


def keyword(id="word", **fields):
    return Fake(Candidate(id, fields=fields_of("word") | fields), enforces_filters=True)


def steering(semantic, words=None, **settings):
    settings = {"feedback": True, "depth": 2, "timeout": "30s", **settings}
    return broker_of(settings, keyword=words or keyword(), semantic=semantic)


async def search(broker, **options):
    response = await broker.search("0", **{"vector": at(0), "limit": 2, **options})
    assert not response.degraded, response
    return response


async def semantic_list(broker, **options):
    """What the vector backend found in the end, best first, and how many hits steered it."""
    first = await search(broker, **options)
    rest = await search(broker, **options, cursor=first.next_cursor) if first.next_cursor else None
    hits = [hit for hit in first.hits + (rest.hits if rest else []) if "semantic" in hit.sources]
    hits.sort(key=lambda hit: hit.sources["semantic"].rank)
    return [hit.id for hit in hits], first.stages["feedback"].count


async def test_a_hit_that_only_keywords_found_steers_the_vector(indexed):
    async with steering(indexed) as broker:
        assert await semantic_list(broker, backends=["semantic"]) == (UNMOVED, 2)
        assert await semantic_list(broker) == (STEERED, 3)
        assert await semantic_list(broker, fields=[]) == (STEERED, 3)


@pytest.mark.parametrize("field", ["sku", "number"])
async def test_hits_are_looked_up_by_id_field(indexed, field):
    words = keyword(str(fields_of("word")[field]))
    async with steering(indexed | {"id_field": field}, words) as broker:
        expected = [str(fields_of(id)[field]) for id in STEERED]
        assert await semantic_list(broker, fields=[]) == (expected, 3)


async def test_a_group_is_stood_for_by_its_best_chunk(indexed):
    async with steering(indexed, group_by="parent") as broker:
        assert await semantic_list(broker) == ([f"file-{id}" for id in STEERED], 3)


async def test_a_backends_own_chunk_is_used_when_others_cut_theirs_differently(indexed):
    async with steering(indexed, keyword("page-7", parent="file-far"), group_by="parent") as broker:
        assert await semantic_list(broker) == (["file-near", "file-far"], 2)


async def test_an_equal_id_in_an_unrelated_corpus_does_not_steer(indexed):
    async with steering(indexed | {"id_prefix": "v:"}) as broker:
        assert await semantic_list(broker) == (["v:near", "v:far"], 2)


async def test_under_id_hash_only_the_backends_own_finds_steer(indexed):
    async with steering(indexed | {"id_hash": "text"}) as broker:
        response = await search(broker)
    assert (response.hits[1].fields["sku"], response.stages["feedback"].count) == ("sku-near", 2)


@pytest.mark.parametrize("argument", ["filter", "scope"])
async def test_what_is_ruled_out_neither_steers_nor_is_found(indexed, argument):
    async with steering(indexed) as broker:
        assert await semantic_list(broker, **{argument: {"tenant": "acme"}}) == (UNMOVED, 2)
        allowed = {"sku": ["sku-near", "sku-far", "sku-word"]}
        if argument == "filter":
            allowed = {"sku": {"$in": allowed["sku"]}}
        assert await semantic_list(broker, **{argument: allowed}) == (UNMOVED, 3)


async def test_the_cache_keeps_the_two_lists_apart(indexed):
    async with steering(indexed | {"cache": True}) as broker:
        for _ in range(2):
            assert await semantic_list(broker) == (STEERED, 3)
            assert await semantic_list(broker, backends=["semantic"]) == (UNMOVED, 2)


async def test_a_backend_with_min_score_is_not_steered(indexed):
    settings = {"feedback": True, "depth": 2, "timeout": "30s"}
    strict = indexed | {"min_score": at(12)[0]}
    async with broker_of(settings, keyword=keyword(), semantic=strict, other=indexed) as broker:
        found, _ = await semantic_list(broker, weights={"keyword": 3})
    assert found == UNMOVED


async def test_variants_keep_their_votes(indexed, embedders):
    semantic = indexed | {"embedder": "angles"}
    async with steering(semantic, embedders=embedders) as broker:
        response = await search(broker, vector=None, variants=["80"])
    assert ids(response) == ["word", "like-word"]
    assert response.hits[1].score == pytest.approx(1 / 61 + 1 / 62)


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid", "Manhattan"])
@pytest.mark.parametrize("method", ["rrf", "minmax", "dbsf"])
async def test_someone_elses_collection(qdrant, qdrant_url, unique_name, distance, method):
    qdrant.create_collection(unique_name, {"dense": models.VectorParams(size=2, distance=distance)})
    points = [
        models.PointStruct(id=number, vector={"dense": at(angle, 20)}, payload={"meta": {"id": id}})
        for number, (id, angle) in enumerate(ANGLES.items())
    ]
    qdrant.upsert(unique_name, points)
    semantic = {"type": "qdrant", "url": qdrant_url, "collection": unique_name}
    async with steering(semantic | {"id_field": "meta.id"}, fusion={"method": method}) as broker:
        assert await semantic_list(broker, vector=at(0, 20)) == (STEERED, 3)
