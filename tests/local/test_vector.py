from contextlib import aclosing

import numpy as np
import pytest

from search_broker.model.filters import OneOf
from search_broker.plugin import BackendError, Fault, Plan
from search_broker_adapters.local import nearest
from tests.local.indexes import PLAN, ids, index, record, search


@pytest.fixture
def kind():
    return "vector"


async def test_ranks_by_exact_cosine(adapter):
    query, *vectors = np.random.default_rng(0).normal(size=(501, 24))
    await index(adapter, [record(n, vector=vector) for n, vector in enumerate(vectors)])
    cosines = vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)
    best = np.argsort(-cosines)[:20]
    found = await search(adapter, vector=query.tolist(), limit=20)
    assert [int(hit.id) for hit in found] == best.tolist()
    assert [hit.score for hit in found] == pytest.approx(cosines[best], abs=1e-6)


async def test_more_rows_than_one_aggregation_can_hold_are_all_searched(adapter, monkeypatch):
    monkeypatch.setattr("search_broker_adapters.local.terms._ROWS_PER_SUM", 106)
    await index(adapter, [record(n, odd=n % 2) for n in range(319)])
    assert await ids(adapter) == [str(n) for n in range(319)]
    assert await ids(adapter, filter=OneOf("odd", (1,))) == [str(n) for n in range(1, 319, 2)]


@pytest.mark.parametrize("vector", [(1, 0, 0), (0, 0), (float("nan"), 1), (float("inf"), 1), ()])
async def test_an_unusable_vector_is_rejected(adapter, vector):
    await index(adapter, [record(1)])
    with pytest.raises(BackendError, match="the query") as searching:
        await search(adapter, vector=vector)
    with pytest.raises(BackendError, match="document 'bad'") as writing:
        await index(adapter, [record("bad", vector=vector)])
    assert searching.value.fault is writing.value.fault is Fault.REJECTED


async def test_another_model_or_size_is_refused(adapter):
    await index(adapter, [record(1)], Plan(kinds={}, model="one", dimensions=2))
    await index(adapter, [record(2)])  # Ready vectors name no model, and must not erase it.
    assert await ids(adapter, model="one") == ["1", "2"]
    with pytest.raises(BackendError, match="'one'"):
        await search(adapter, model="two")
    async with aclosing(adapter.writer()) as writer:
        with pytest.raises(BackendError, match="'one'"):
            await writer.check(Plan(kinds={}, model="two"))
        with pytest.raises(BackendError, match="2 dimensions"):
            await writer.check(Plan(kinds={}, dimensions=3))


async def test_a_new_vector_replaces_the_old_for_the_same_text(adapter):
    await index(adapter, [record(1), record(2)])
    await index(adapter, [record(1, vector=(0, 1))])
    assert await ids(adapter) == ["2", "1"]


async def test_a_writer_offers_the_vectors_of_unchanged_text(adapter):
    await index(adapter, [record(1, vector=(0, 2)), record(2)])
    async with aclosing(adapter.writer()) as writer:
        await writer.begin(PLAN)
        offered = await writer.stored_vectors([record(1), record(2, "changed"), record(3)])
    assert offered == {"1": [0, 1]}


async def test_vectors_are_fetched_by_id_or_field_within_a_filter(adapter):
    first, second = record("a", n=7, owner="x"), record("b", vector=(0, 1), n="7", owner="y")
    await index(adapter, [first, second])
    only_y = OneOf("owner", ("y",))
    assert await adapter.stored_vectors(None, ["a", "b", "c"], only_y) == {"b": [0, 1]}
    assert await adapter.stored_vectors("n", ["7", "007"], None) == {"7": [1, 0]}
    assert await adapter.stored_vectors("n", ["7"], only_y) == {"7": [0, 1]}


async def test_blank_records_can_come_before_the_size_of_a_vector_is_known(adapter):
    await index(adapter, [record(n, vector=None) for n in range(40)])
    assert await ids(adapter) == []
    await index(adapter, [record(1), record("blank", vector=None)])
    assert await ids(adapter) == ["1"]
    assert await adapter.stored_vectors(None, ["1", "2", "blank"], None) == {"1": [1, 0]}


@pytest.mark.parametrize("spread", [1, 0.02, 1e-4, 0])
@pytest.mark.parametrize("width", [1, 3, 67, 384])
def test_the_rough_pass_never_changes_a_ranking(spread, width, monkeypatch):
    monkeypatch.setattr(nearest, "_ROUNDED_A_SEARCH", 300 * width)
    monkeypatch.setattr(nearest, "_NUMBERS_AT_ONCE", 64 * width)
    rng, finder = np.random.default_rng(width), nearest.Nearest()
    vectors = rng.normal(size=width) + spread * rng.standard_t(2, size=(2030, width))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    vectors[1000:1100], vectors[7] = vectors[:100], 0  # Ties, and a blank row.
    for turn, direction in enumerate(vectors[2000:]):
        # The index grows, and some searches still have an earlier commit.
        matrix = vectors[: rng.integers(50, 100 + 65 * turn)]
        rows = np.flatnonzero(rng.random(len(matrix)) < rng.choice([0.2, 0.6, 1]))
        limit = rng.choice([1, 10, 200])
        exact = (matrix[:, np.newaxis] @ direction)[rows, 0]
        order = np.argsort(-exact, kind="stable")[:limit]
        best, scores = finder.best(matrix, rows, direction, limit)
        assert (best.tolist(), scores.tolist()) == (rows[order].tolist(), exact[order].tolist())


def test_a_row_that_rounding_puts_behind_another_is_still_found():
    ahead, behind = [127] + [0.49] * 99, [127] + [0.51] * 60 + [0] * 39
    matrix = np.array([behind, ahead]) / np.linalg.norm([behind, ahead], axis=1, keepdims=True)
    direction = np.full(100, 0.1, np.float32)
    best, _ = nearest.Nearest().best(matrix.astype(np.float32), np.arange(2), direction, 1)
    assert best.tolist() == [1]
