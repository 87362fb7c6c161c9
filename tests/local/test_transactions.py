"""Two indexes in separate folders agree, whoever else writes and however a writer ends."""

import asyncio
import json
import shutil
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest

from search_broker.plugin import BackendError
from search_broker_adapters.local.editor import Editor
from search_broker_adapters.local.folder import Folder
from tests.local.indexes import ADAPTERS, backend, change, contents, ids, pair, record, shown
from tests.local.writer_process import CHANGES, count

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
WRITER = [sys.executable, "-m", "tests.local.writer_process"]

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")


async def agreed(folder):
    keyword, vector = [await shown(folder, kind) for kind in ADAPTERS]
    assert keyword == vector, folder
    return keyword


async def outcomes(tmp_path, start, mode, name, *more):
    """Hinder a change in many copies of `start`, and check each. Returns whether each was made."""
    folder = tmp_path / "copies"
    (folder / "start").mkdir(parents=True)
    if start == "format 2":
        async with pair(folder / "start") as stores:
            await change(stores, [record(n) for n in range(100)])
    elif start == "format 1":
        for kind in ADAPTERS:
            shutil.copytree(HERE / "format_1", folder / "start" / kind)
    before = await agreed(folder / "start")
    records, deleted = CHANGES[name]
    after = {id: fields for id, fields in before.items() if id not in deleted}
    after |= {each.id: each.fields for each in records}
    subprocess.run([*WRITER, mode, folder, name, *more], cwd=ROOT, check=True, timeout=300)

    made = []
    for copy in sorted(folder.rename(tmp_path / "moved").glob("[0-9]*"), key=lambda p: int(p.name)):
        files = contents(copy)
        state = await agreed(copy)
        assert contents(copy) == files
        assert state in (before, after), copy
        assert state == after or not (copy / "acknowledged").exists()
        assert state == before or not (copy / "refused").exists()
        made.append(state == after)
        async with pair(copy) as stores:
            for store in stores:  # Each alone, and the one that decided first.
                await store.apply([record("later")], [])
                await store.erase()
                assert store.notes() == []
        assert await agreed(copy) == state | {"later": {"text": "pump"}}
        assert any(b"zqxjkv" in data for data in contents(copy).values()) == made[-1]
        assert len(list(copy.glob("*/*/terms-*"))) == 2
    return made


@needs_posix
@pytest.mark.parametrize(
    ("start", "name", "stride"),
    [
        ("format 2", "small", 1),
        ("format 2", "large", 3),
        ("nothing", "small", 5),
        ("format 1", "small", 7),
    ],
)
async def test_a_kill_makes_the_change_in_both_or_neither(tmp_path, start, name, stride):
    made = await outcomes(tmp_path, start, "kill", name, str(stride))
    assert made == sorted(made) and made.count(False) > 2 and made.count(True) > 2


@needs_posix
@pytest.mark.parametrize("start", ["nothing", "format 1", "format 2"])
async def test_a_file_that_cannot_grow_fails_the_change_in_both_or_neither(tmp_path, start):
    sizes = [0, 100, 300, 700, 1500, 3000, 5000, 5600, 6000, 7000, 100_000]
    made = await outcomes(tmp_path, start, "fill", "small", *map(str, sizes))
    assert not made[0] and made[-1]


@pytest.mark.parametrize("gone", ADAPTERS)
async def test_either_folder_can_be_deleted_in_the_middle_of_a_commit(path, gone, monkeypatch):
    async with pair(path) as stores:
        await change(stores, [record(n) for n in range(100)])
        monkeypatch.setattr(Editor, "tidy", lambda *_: None)  # The second never publishes.
        await change(stores, [record("unfinished")])
        monkeypatch.undo()
    assert len(await agreed(path)) == 101
    shutil.rmtree(path / gone)
    async with pair(path) as stores:
        await change(stores, [record("later")])
    (kept,) = ADAPTERS.keys() - {gone}
    assert (await shown(path, kept)).keys() - {"unfinished"} == {*map(str, range(100)), "later"}
    assert list(await shown(path, gone)) == ["later"]


async def test_a_small_change_appends_little_and_only_that_is_read(path, monkeypatch):
    readers = [backend(kind, path / kind) for kind in ADAPTERS]
    async with pair(path) as stores:
        await change(stores, [record(n) for n in range(5000)])
        for store in stores:
            await store.commit()
        for reader in readers:
            await reader.prepare()
        before, verified, crc32 = contents(path), [], zlib.crc32
        monkeypatch.setattr(zlib, "crc32", lambda *a: verified.append(len(a[0])) or crc32(*a))
        await change(stores, [record(7, "valve", (0, 1))])
    for reader in readers:
        assert await ids(reader, "valve", (0, 1), limit=1) == ["7"]
    assert 0 < sum(verified) < 20_000
    for file, data in contents(path).items():
        if file.suffix != ".json":
            assert file.suffix == ".f32" or data.startswith(before[file])
            assert len(data) - len(before[file]) < 200


async def test_a_block_that_raises_changes_neither(path):
    async with pair(path) as stores:
        await change(stores, [record(1)])
        before = contents(path)
        with pytest.raises(BackendError, match="no direction"):
            await change(stores, [record(2, vector=(0, 0))], ["1"])
        assert contents(path) == before


async def test_tasks_threads_and_processes_take_turns_while_readers_see_every_commit(path):
    reader, seen = backend("vector", path / "vector"), [0]
    async with pair(path) as stores:
        await change(stores, [*map(record, range(100)), record("count", n=0)])
    command = [*WRITER, "count", path, "10"]
    processes = [await asyncio.create_subprocess_exec(*command, cwd=ROOT) for _ in range(2)]
    writers = asyncio.gather(
        *(process.wait() for process in processes),
        *(count(path, 10) for _ in range(2)),
        *(asyncio.to_thread(asyncio.run, count(path, 10)) for _ in range(2)),
    )
    while not writers.done():
        (stored,) = await reader.diagnostician().find(None, ["count"], 2)
        seen.append(json.loads(bytes(stored.fields))["n"])
        await asyncio.sleep(0.002)
    assert not any(await writers)
    assert seen == sorted(seen)
    assert (await agreed(path))["count"]["n"] == 60


async def test_locks_are_taken_in_one_order(path):
    async with pair(path) as one, pair(path) as other:
        turns = [change(stores, [record(n)]) for n, stores in enumerate([one, other[::-1]] * 3)]
        await asyncio.wait_for(asyncio.gather(*turns), 60)
    assert len(await agreed(path)) == 6


async def test_two_backends_of_one_type_cannot_share_a_path(path):
    async with pair(path) as one, pair(path) as other:
        with pytest.raises(BackendError, match="give each its own"):
            await change([one[0], other[0]], [record(1)])


async def test_a_writer_that_is_waiting_can_be_cancelled(path):
    async with pair(path) as holder, pair(path) as waiter:
        async with holder[1].transaction(holder[1:]):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(change(waiter, [record("cancelled")]), 0.05)
        await change(holder, [record(1)])
    assert list(await agreed(path)) == ["1"]


async def test_a_commit_whose_caller_is_cancelled_keeps_the_locks_until_it_ends(path, monkeypatch):
    started, release, publish = threading.Event(), threading.Event(), Folder.publish
    monkeypatch.setattr(Folder, "publish", lambda f: (started.set(), release.wait(), publish(f)))
    async with pair(path) as stores:
        first = asyncio.create_task(change(stores, [record(1)]))
        await asyncio.to_thread(started.wait)
        first.cancel()
        await asyncio.wait([first])
    async with pair(path) as stores:
        second = asyncio.create_task(change(stores, [record(2)]))
        assert not (await asyncio.wait([second], timeout=0.05))[0]
        release.set()
        await second
    assert list(await agreed(path)) == ["1", "2"]
