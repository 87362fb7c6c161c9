"""`$search` and `$vectorSearch`, on the stand-in that atlas.py describes."""

from random import Random

import pytest
from bson import ObjectId

from search_broker import Broker
from search_broker.diagnosis.run import check
from search_broker.plugin import BackendError, BackendQuery, matches, parse_filter
from search_broker.settings.load import load_dict
from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import BEST_FIRST, RECORDS, VECTOR
from search_broker.testing.filters import RandomFilters
from tests.fakes import ids
from tests.mongodb.atlas import Atlas

DOCUMENTS = [{"_id": each.id, "embedding": each.vector, **each.fields} for each in RECORDS]
WORDS, VECTORS = (
    {"search_index": "default"},
    {"search_index": "vectors", "vector_field": "embedding"},
)
QUERY = BackendQuery(text="pump", vector=VECTOR, limit=10)


@pytest.fixture(autouse=True)
def atlas(monkeypatch):
    return Atlas(monkeypatch)


@pytest.fixture(scope="module")
def docs(fill):
    return fill(DOCUMENTS)


class TestSearchContract(AdapterContract):
    @pytest.fixture
    async def adapter(self, docs, open_adapter):
        return await open_adapter(docs | WORDS)

    @pytest.fixture
    async def broken(self, docs, open_adapter):
        return await open_adapter(docs | {"search_index": "missing"})


async def test_a_vector_search_gives_cosines_and_leaves_the_vectors_behind(docs, open_adapter):
    found = await (await open_adapter(docs | VECTORS)).search(QUERY)
    assert [hit.id for hit in found.candidates] == BEST_FIRST
    cosines = [found.to_cosine(hit.score) for hit in found.candidates]
    assert cosines == pytest.approx([1, 0.96, 0.8, 0.6])
    assert not any("embedding" in hit.fields for hit in found.candidates)


async def test_a_vector_search_keeps_what_any_filter_keeps(docs):
    values = {"tenant": ("acme", "Acme", "acme corp"), "year": (2019, 2024)}
    filters, rng = RandomFilters(values, (2020,), ("2024-03-01",), ("x", 1, True)), Random(0)
    by_id = {record.id: record.fields for record in RECORDS}
    async with Broker.from_dict({"backends": {"docs": docs | VECTORS}}) as broker:
        for source in (filters.draw(rng) for _ in range(100)):
            response = await broker.search("pump", vector=VECTOR, filter=source, fields=["text"])
            wanted = [id for id in BEST_FIRST if matches(parse_filter(source), by_id[id])]
            assert ids(response) == wanted, source


@pytest.mark.parametrize("kind", [WORDS, VECTORS])
async def test_a_small_tenant_is_found_in_one_call(fill, atlas, kind):
    owner = ObjectId()
    crowd = [DOCUMENTS[2] | {"_id": n} for n in range(300)]
    settings = fill([*crowd, DOCUMENTS[1] | {"tenant": owner}]) | kind
    vector = {"vector": VECTOR} if kind is VECTORS else {}
    async with Broker.from_dict({"backends": {"docs": settings}}) as broker:
        assert ids(await broker.search("pump", scope={"tenant": str(owner)}, **vector)) == ["b"]
    [asked] = atlas.asked
    assert repr(owner) in repr(asked)


@pytest.mark.parametrize("kind", [WORDS, VECTORS])
async def test_a_dropped_index_is_not_no_matches(docs, atlas, open_adapter, kind):
    adapter = await open_adapter(docs | kind)
    await adapter.search(QUERY)
    del atlas.indexes[kind["search_index"]]
    with pytest.raises(BackendError, match=f"has no search index '{kind['search_index']}'"):
        await adapter.search(QUERY)


async def test_a_vector_of_another_size(docs, open_adapter):
    with pytest.raises(BackendError, match="has 3 dimensions, but the index has 2"):
        await (await open_adapter(docs | VECTORS)).search(
            BackendQuery(text="", vector=[1, 0, 0], limit=1)
        )


async def test_check(docs, atlas):
    async def problems(change):
        findings = await check(load_dict({"backends": {"docs": docs | change}}))
        return " ".join(f"{f.key}: {f.message} {f.fix}" for f in findings if f.level == "problem")

    assert await problems(WORDS) == await problems(VECTORS) == ""
    assert "vector_field: search index 'vectors' is for" in await problems(
        {"search_index": "vectors"}
    )
    assert "embedding" in await problems(VECTORS | {"vector_field": "vec"})
    atlas.is_ready = False
    assert "cannot be searched yet Its status is BUILDING" in await problems(WORDS)
