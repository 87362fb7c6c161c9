"""Large batches, whose tantivy index is finished while the next ones are written."""

import asyncio
import errno
import json
import threading
from contextlib import aclosing

import pytest

from search_broker.model.filters import OneOf
from search_broker_adapters.local import building, editor
from tests.local.indexes import backend, contents, ids, record

BATCH = editor.LARGE_BATCH


@pytest.fixture(autouse=True)
def every_second_batch_starts_a_draft(monkeypatch):
    monkeypatch.setattr(editor, "_MAX_LOADED", (BATCH + 1, 8 << 20))


@pytest.fixture
async def store(adapter):
    async with aclosing(adapter.writer()) as store:
        yield store


async def load(store, *batches):
    for batch in batches:
        numbers = range(batch * BATCH, (batch + 1) * BATCH)
        await store.apply([record(n, f"pump w{n}q", odd=n % 2) for n in numbers], [])


async def odd(adapter):
    return sorted(map(int, await ids(adapter, limit=10_000, filter=OneOf("odd", (1,)))))


def indexed(path):
    return json.loads(next(path.glob("*.json")).read_text())["written"]["indexed"]


async def test_writes_and_searches_go_on_meanwhile(adapter, store, path, monkeypatch):
    await load(store, 0)
    may_finish = threading.Event()
    monkeypatch.setattr(building, "_return_freed_memory", lambda: may_finish.wait(30))
    await load(store, 1)
    await store.apply([record(n, odd=0) for n in range(1000, 1000 + BATCH)], ["1"])
    expected = list(range(3, 2 * BATCH, 2))
    assert (await odd(adapter), indexed(path)) == (expected, 0)
    may_finish.set()
    await store.commit()
    assert (await odd(adapter), indexed(path)) == (expected, 3 * BATCH)
    assert len(list(path.glob("*/terms-*"))) == 1


async def test_two_loaders_that_take_turns_both_get_indexed(adapter, store, kind, path):
    async with aclosing(backend(kind, path).writer()) as other:
        for batch in range(8):
            await load((store, other)[batch % 2], batch)
            assert indexed(path) >= (batch - 2) * BATCH
            assert await odd(adapter) == list(range(1, (batch + 1) * BATCH, 2))


@pytest.mark.parametrize("lost", ["*.idx", "meta.json"])
async def test_a_draft_that_is_not_whole_is_made_again(adapter, store, path, lost):
    await load(store, 0, 1)
    await asyncio.to_thread(store.editor.finishing.wait)
    next(store.editor.finishing.path.glob(lost)).unlink()
    await store.commit()
    assert (await odd(adapter), indexed(path)) == (list(range(1, 2 * BATCH, 2)), 2 * BATCH)


async def test_a_draft_that_fails_is_made_again(adapter, store, path, monkeypatch):
    failures = [OSError(errno.ENOSPC, "No space left")]

    def fail_once():
        if failures:
            raise failures.pop()

    await load(store, 0)
    monkeypatch.setattr(building, "_return_freed_memory", fail_once)
    await load(store, 1)
    await store.commit()
    assert not failures
    assert (await odd(adapter), indexed(path)) == (list(range(1, 2 * BATCH, 2)), 2 * BATCH)


async def test_a_load_that_is_never_committed_loses_nothing(adapter, store, kind, path):
    async with aclosing(backend(kind, path).writer()) as other:
        await load(other, 0, 1)
    assert await odd(adapter) == list(range(1, 2 * BATCH, 2))
    await store.apply([record("next")], [])
    assert (indexed(path), len(list(path.glob("*/terms-*")))) == (2 * BATCH + 1, 1)


@pytest.mark.parametrize("is_same_writer", [True, False])
async def test_erasing_reaches_a_draft(adapter, store, kind, path, is_same_writer):
    await store.apply([record("secret", "zqxjkv")], [])
    await load(store, 0, 1)
    generation = store.editor.finishing.path.parent
    async with aclosing(backend(kind, path).writer()) as other:
        eraser = store if is_same_writer else other
        await eraser.apply([], ["secret"])
        await eraser.erase()
    await store.commit()
    assert not generation.exists()
    assert not any(b"zqxjkv" in data for data in contents(path).values())
    assert await odd(adapter) == list(range(1, 2 * BATCH, 2))
