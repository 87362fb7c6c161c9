"""Writes to a broker that has several corpora, or shards."""

import json

import anyio
import pytest
from typer.testing import CliRunner

from search_broker import InvalidQuery, SearchFailed, WriteFailed
from search_broker.cli import app
from search_broker.plugin import BackendError, Fault
from tests.fakes import broker_of
from tests.support.memory_store import Memory
from tests.support.patience import long_deadline  # noqa: F401

ACME, GLOBEX = {"tenant": "acme"}, {"tenant": "globex"}


def note(id, text="pump", **fields):
    return {"id": id, "text": text, **fields}


def outage():
    return [BackendError("down", Fault.BROKEN) for _ in range(20)]


def in_memory(**more):
    eu, us = Memory(), Memory()
    shards = {n: {"adapter": each, "shard_of": "all"} for n, each in (("eu", eu), ("us", us))}
    return eu, us, broker_of(**shards, **more)


@pytest.fixture(params=["local-keyword", "opensearch", "qdrant"])
async def broker(request, tmp_path, unique_name):
    def shard(name):
        own = {"path": tmp_path / name}
        if request.param == "opensearch":
            own = {"url": request.getfixturevalue("opensearch_url"), "index": unique_name + name}
        elif request.param == "qdrant":
            own = {"url": request.getfixturevalue("qdrant_url"), "collection": unique_name + name}
            own |= {"text_model": "qdrant/bm25", "vector_name": "bm25"}
        return {"type": request.param, "shard_of": "all", "cache": True, **own}

    async with broker_of(eu=shard("eu"), us=shard("us")) as broker:
        yield broker


async def test_a_document_that_is_written_to_another_shard_moves(broker):
    await broker.upsert([note(7, "old pump", **ACME), note(8)], backends=["eu"])
    await broker.upsert([note(7, "their pump")], scope=GLOBEX, backends=["eu"])
    assert (await broker.search("old", backends=["eu"])).hits
    done = await broker.upsert([note(7, "new pump")], scope=ACME, backends=["us"])
    assert list(done.backends) == ["us"]
    assert not (await broker.search("old", backends=["eu"])).hits
    texts = sorted(each.fields["text"] for each in await broker.get([7, 8]))
    assert texts == ["new pump", "pump", "their pump"]
    assert (await broker.delete(filter={"tenant": {"$exists": True}}, backends=["all"])).count == 2
    assert [hit.id for hit in (await broker.search("pump")).hits] == ["8"]


@pytest.mark.parametrize("backends", [None, ["eu", "us"], ["all"]])
async def test_an_upsert_must_name_one_shard(backends):
    eu, us, broker = in_memory()
    with pytest.raises(InvalidQuery, match="`backends` must say which"):
        await broker.upsert([note(7)], backends=backends)
    assert not eu.records | us.records


async def test_a_move_that_fails_loses_nothing_and_is_finished_by_repeating_it():
    eu, us, broker = in_memory()
    await broker.upsert([note(7)], backends=["eu"])
    for failing, holders in ((us, (1, 0)), (eu, (1, 1))):
        failing.faults["apply"] = outage()
        with pytest.raises(WriteFailed):
            await broker.upsert([note(7)], backends=["us"])
        failing.faults.clear()
        assert (len(eu.records), len(us.records)) == holders
    assert len(await broker.get([7])) == 1
    await broker.upsert([note(7)], backends=["us"])
    assert (list(eu.records), list(us.records)) == ([], ["7"])


async def test_a_move_takes_nothing_that_the_writer_could_not_replace():
    eu, us, broker = in_memory()
    await broker.upsert([note(7, groups=["eng", "ops"])], backends=["eu"])
    with pytest.raises(InvalidQuery, match="shared outside"):
        await broker.upsert([note(7, groups=["eng"])], within={"groups": ["eng"]}, backends=["us"])
    assert (list(eu.records), list(us.records)) == (["7"], [])


async def test_a_shard_that_is_down_never_reads_as_a_missing_document():
    _, us, broker = in_memory()
    chunks = [note(f"a.md#{n}", parent="a.md") for n in range(3)]
    await broker.upsert(chunks[:2], backends=["eu"])
    await broker.upsert(chunks[2:], backends=["us"])

    async def around_the_middle():
        response = await broker.search("pump", neighbours=1)
        [hit] = [hit for hit in response.hits if hit.id == "a.md#1"]
        return [each.offset for each in hit.neighbours], response.stages["neighbours"].status

    assert await around_the_middle() == ([-1, 1], "ok")
    us.faults["find"] = outage()
    assert await around_the_middle() == ([-1], "partial")
    assert len(await broker.get(["a.md#0"])) == 1
    with pytest.raises(SearchFailed, match="a shard did not answer"):
        await broker.get(["a.md#2"])


async def test_sync_refuses_shards():
    whole, copy = Memory(), Memory()
    *_, broker = in_memory(whole=whole, copy=copy)
    await broker.upsert([note(7)], backends=["whole"])
    for source, backends in (("whole", None), ("eu", ["copy"]), ("all", None), ("whole", ["us"])):
        with pytest.raises(InvalidQuery, match="is a shard"):
            await broker.sync(source, backends=backends)
    await broker.sync("whole", backends=["copy"])
    assert list(copy.records) == ["7"]


async def test_prefixes_that_share_a_corpus_never_get_each_others_writes():
    stores = {name: Memory() for name in ("shop", "copy", "help")}
    prefixes = {"shop": "s:", "copy": "s:", "help": "h:"}
    broker = broker_of(
        **{n: {"adapter": stores[n], "corpus": "all", "id_prefix": p} for n, p in prefixes.items()}
    )
    for corpus in (None, "all"):
        with pytest.raises(InvalidQuery, match=r"corpus must be one of \['s:', 'h:'\]"):
            await broker.upsert([note(7)], corpus=corpus)
        with pytest.raises(InvalidQuery, match="corpus must be"):
            await broker.delete([7], corpus=corpus)
    await broker.upsert([note(f"a#{n}", "shop", parent="a") for n in (0, 1)], backends=["shop"])
    await broker.upsert([note(f"a#{n}", "help", parent="a") for n in (1, 2)], corpus="h:")
    await broker.sync("shop", corpus="all")
    assert (list(stores["copy"].records), list(stores["help"].records)) == (
        ["a#0", "a#1"],
        ["a#1", "a#2"],
    )
    for hit in (await broker.search("q", neighbours=1)).hits:
        assert [each.fields["text"] for each in hit.neighbours] == [hit.fields["text"]]


async def test_the_commands_move_a_file_between_shards_of_a_named_corpus(tmp_path):
    def local(name, **more):
        return {"type": "local-keyword", "path": name, **more}

    backends = {name: local(name, corpus="docs", shard_of="all") for name in ("eu", "us")}
    config, page, other = tmp_path / "b.yaml", tmp_path / "a.md", tmp_path / "b.md"
    config.write_text(json.dumps({"backends": backends | {"shop": local("shop", corpus="shop")}}))

    async def run(*words):
        arguments = [*map(str, words), "-c", str(config)]
        return await anyio.to_thread.run_sync(CliRunner().invoke, app, arguments)

    page.write_text("# One\n\nOld pump.\n\n# Two\n\nOld valve.\n")
    other.write_text("Another pump.\n")
    assert "--backend" in str((await run("index", page, "--corpus=docs")).exception)
    assert "3 chunks" in (await run("index", page, other, "--backend=eu")).output
    assert (await run("index", page, "--corpus=shop")).exit_code == 0
    page.write_text("# One\n\nNew pump.\n")
    assert (await run("index", page, "--backend=us", "--prune")).exit_code == 0
    ids = "a.md#0", "a.md#1", "b.md#0"
    found = (await run("get", *ids, "--corpus=docs")).stdout.splitlines()
    assert [json.loads(line)["fields"]["text"].split()[-2] for line in found] == ["New", "Another"]
    assert "2 documents from eu, us" in (await run("delete", *ids, "--corpus=docs")).output
    assert len((await run("get", *ids, "--corpus=shop")).stdout.splitlines()) == 2
