import asyncio
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import aclosing
from pathlib import Path

import numpy as np
import onnx
import pytest
from fastembed import TextEmbedding
from huggingface_hub import try_to_load_from_cache

from search_broker import Broker
from search_broker.indexing.run import IndexOptions, index_files
from search_broker.plugin import BackendError, ConfigError
from search_broker.settings.load import load_dict
from search_broker.writing.same_model import SAME_VECTOR
from search_broker_adapters.embedders.local import LocalEmbedder
from search_broker_adapters.embedders.local import model as model_module
from search_broker_adapters.embedders.local.model import Model
from search_broker_adapters.embedders.local.workers import Workers
from tests.fakes import Fake, broker_of, ids
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.sidecar import until
from tests.support.stub import Stub, reply

EIGHT_BIT, FULL = "onnx/model_quantized.onnx", "onnx/model.onnx"
EMBED = """
import asyncio
from search_broker_adapters.embedders.local import LocalEmbedder
try:
    print(asyncio.run(LocalEmbedder(LocalEmbedder.Settings(type="local")).embed(["a"]))[0])
except Exception as error:
    print(type(error).__name__, error)
"""


def embedder(**settings):
    return LocalEmbedder(LocalEmbedder.Settings(type="local", **settings))


@pytest.fixture(scope="module")
async def default():
    async with aclosing(embedder()) as default:
        await default.prepare()
        yield default


@pytest.fixture(scope="module")
async def full():
    async with aclosing(embedder(full_precision=True)) as full:
        await full.prepare()
        yield full


@pytest.fixture
def cached(default, full):
    return Path(try_to_load_from_cache(default.model, "tokenizer.json")).parent


def copy_of(cached, folder, weights, name=None):
    """The default model's folder, with only these of its weights."""
    shutil.copytree(cached, folder, ignore=shutil.ignore_patterns("*.onnx"))
    shutil.copy(cached / weights, folder / (name or weights))
    return folder


@pytest.fixture
def listed(cached, tmp_path):
    """Settings under which fastembed runs the default model's weights as a model that it lists."""
    folder = copy_of(cached, tmp_path / "listed", EIGHT_BIT, FULL)
    return {"model": "snowflake/snowflake-arctic-embed-xs", "path": folder}


async def test_the_default_has_8_bit_weights_and_is_near_the_full_model(default, full):
    texts = ["about", "N/A", "مرحبا بالعالم", "How do vaccines train the immune system?"]
    cosines = np.multiply(await default.embed(texts), await full.embed(texts)).sum(axis=1)
    assert all(SAME_VECTOR < cosine < 0.999 for cosine in cosines)
    assert default.model == full.model


def test_the_8_bit_weights_cannot_saturate_a_cpu_without_vnni(cached):
    """There, each two products of an unsigned byte and a weight are added in 16 bits."""
    graph = onnx.load(cached / EIGHT_BIT).graph
    names = {node.input[1] for node in graph.node if node.op_type == "MatMulInteger"}
    weights = [onnx.numpy_helper.to_array(each) for each in graph.initializer if each.name in names]
    assert len(weights) == 36
    assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in weights) < 2**15


async def test_a_vector_is_the_same_beside_any_texts_and_callers(default):
    texts = ["a", "How do vaccines train the immune system?", "", "!!! 漢字 " * 9, "a"]
    alone = [(await default.embed([text]))[0] for text in texts]
    async with aclosing(embedder(threads=3)) as other:
        calls = [call(texts) for call in (other.embed, other.embed_queries) * 3]
        assert await asyncio.gather(*calls) == [alone] * 6
        assert await other.embed([]) == []


@pytest.mark.parametrize("pooling", ["mean", "cls"])
async def test_a_folder_gives_the_vectors_that_fastembed_does(listed, pooling):
    name = {"mean": "jinaai/jina-embeddings-v2-small-en", "cls": listed["model"]}[pooling]
    texts = ["A car", "[MASK] Ünï 漢字", "", "cat dog " * 40]
    async with (
        aclosing(embedder(**listed | {"model": name}, max_tokens=30)) as theirs,
        aclosing(embedder(path=listed["path"], pooling=pooling, max_tokens=30)) as ours,
    ):
        assert np.allclose(await ours.embed(texts), await theirs.embed(texts), atol=1e-6)
        for tokenizer in (await ours.tokenizer(), await theirs.tokenizer()):
            assert [*map(tokenizer.count, texts), tokenizer.limit] == [4, 7, 2, 30, 30]


@pytest.mark.parametrize(
    ("megabytes", "cores", "threads"), [(23, 8, 1), (90, 8, 2), (90, 1, 1), (1300, 8, 8)]
)
def test_a_larger_model_gives_a_text_more_threads(monkeypatch, megabytes, cores, threads):
    monkeypatch.setattr(Model, "__abstractmethods__", ())
    monkeypatch.setattr(model_module, "Workers", int)
    model = Model(megabytes * 1e6, cores)
    assert (model.threads_per_text, model.workers) == (threads, cores - threads + 1)


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 8)])
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(model_module, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert model_module.available_cores() == cores


async def test_meaning_is_closer_than_spelling(default):
    car, automobile, carpet = await default.embed(["a car", "an automobile", "a carpet"])
    assert np.dot(car, automobile) > np.dot(car, carpet)
    assert np.linalg.norm(car) == pytest.approx(1)


async def test_texts_are_cut_at_256_tokens(default):
    texts = ["cat " * 253 + "dog", "cat " * 254 + "dog", "cat " * 5_000_000, "\ud800"]
    inside, outside, huge, broken = await default.embed(texts)
    assert outside == pytest.approx(huge, abs=1e-6)
    assert inside != pytest.approx(huge, abs=1e-3)
    assert len(broken) == 384


@pytest.mark.parametrize("weights", [EIGHT_BIT, FULL])
async def test_a_copy_of_the_default_runs_the_weights_that_it_has(
    default, full, cached, tmp_path, weights
):
    copy = copy_of(cached, tmp_path / "copy", weights)
    expected = await (full if weights == FULL else default).embed(["a"])
    for settings in ({}, {"model": "all-MiniLM-L6-v2"}):
        async with aclosing(embedder(path=copy, **settings)) as from_folder:
            assert await from_folder.embed(["a"]) == expected


async def test_a_folder_is_known_by_its_weights(default, cached, tmp_path):
    copy = copy_of(cached, tmp_path / "copy", FULL)
    from_folder = embedder(path=copy)
    assert from_folder.model == embedder(path=cached).model != default.model
    assert embedder(path=copy, model="all-MiniLM-L6-v2").model == default.model

    (copy / FULL).write_bytes(b"damaged")
    async with aclosing(embedder(path=copy)) as damaged:
        assert damaged.model != from_folder.model
        with pytest.raises(BackendError, match="could not be loaded"):
            await damaged.embed(["a"])


@pytest.mark.parametrize(
    ("config", "pooling"),
    [
        ({"pooling_mode": "cls", "include_prompt": True}, "cls"),
        ({"pooling_mode": ["lasttoken"]}, "last_token"),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "cls"),
        ({"pooling_mode_mean_tokens": True, "word_embedding_dimension": 384}, "mean"),
        ({}, "mean"),
        ({"pooling_mode": "max"}, None),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}, None),
        ([], None),
    ],
)
def test_a_folders_pooling_is_followed_or_refused(tmp_path, config, pooling):
    (tmp_path / "model.onnx").touch()
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
    if pooling:
        assert embedder(path=tmp_path).model.endswith(f"-{pooling}")
    else:
        with pytest.raises(ConfigError, match=r"(?i)pooling"):
            embedder(path=tmp_path)


async def test_a_query_is_embedded_as_one_even_beside_documents(listed, monkeypatch):
    monkeypatch.setattr(TextEmbedding, "query_embed", lambda _, texts: np.zeros((len(texts), 1)))
    async with aclosing(embedder(**listed)) as local:
        calls = local.embed(["a"]), local.embed_queries(["a"]), local.embed(["b"])
        assert [len(vector) for [vector] in await asyncio.gather(*calls)] == [384, 1, 384]


async def test_equal_settings_share_a_model_and_the_last_to_close_frees_it(default):
    old, new = embedder(max_tokens=9), embedder(max_tokens=9)
    vectors = await old.embed(["a"])
    model = weakref.ref(await old._loader.get())
    assert await new._loader.get() is model()
    await old.aclose()
    assert await new.embed(["a"]) == vectors
    await new.aclose()
    await until(lambda: model() is None)


async def test_mistakes_are_named(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match=r"no model\.onnx"):
        embedder(path=tmp_path)
    with pytest.raises(ConfigError, match="only for the default model"):
        embedder(model="BAAI/bge-small-en", full_precision=True)
    async with aclosing(embedder(model="nope")) as unknown:
        with pytest.raises(BackendError, match="no model 'nope'"):
            await unknown.embed(["a"])
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ConfigError, match=r"pip install 'search-broker\[local\]'"):
        embedder()


async def embed_in_a_new_process(**variables):
    command, env = [sys.executable, "-c", EMBED], os.environ | variables
    return await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True)


async def printed(local):
    return f"{(await local.embed(['a']))[0]}\n"


async def test_the_hub_is_needed_only_once_and_its_failure_is_quiet(default, tmp_path):
    async with Stub(reply({}, status=503)) as hub:
        cached = await embed_in_a_new_process(HF_ENDPOINT=hub.url)
        assert (cached.stdout, cached.stderr, hub.requests) == (await printed(default), "", [])
        fresh = await embed_in_a_new_process(HF_ENDPOINT=hub.url, HF_HUB_CACHE=str(tmp_path))
    assert fresh.stdout.startswith("BackendError the model") and not fresh.stderr


@pytest.mark.parametrize("hub_is", ["off", "silent"])
async def test_offline_the_full_model_is_used_if_only_it_is_cached(full, cached, tmp_path, hub_is):
    repository = tmp_path / cached.parents[1].name
    copy_of(cached, repository / "snapshots" / cached.name, FULL)
    shutil.copytree(cached.parents[1] / "refs", repository / "refs")
    with socket.create_server(("127.0.0.1", 0)) as hub:
        done = await embed_in_a_new_process(
            HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}",
            HF_HUB_CACHE=str(tmp_path),
            HF_HUB_OFFLINE=str(int(hub_is == "off")),
        )
    assert (done.stdout, done.stderr) == (await printed(full), "")


async def test_an_index_of_the_full_model_stays_in_use(full, tmp_path, caplog):
    """Single words are where the two sets of weights agree least."""
    records = [{"id": word, "text": word} for word in ("about", "cause", "of")]
    (file := tmp_path / "words.jsonl").write_text("\n".join(map(json.dumps, records)))
    np.save(tmp_path / "full.npy", await full.embed([each["text"] for each in records]))

    def settings(**model):
        backend = {"type": "local-vector", "path": tmp_path / "index", "embedder": "e"}
        return {"embedders": {"e": {"type": "local", **model}}, "backends": {"v": backend}}

    async def index(options, **model):
        summary = await index_files(load_dict(settings(**model)), [file], options)
        return summary.embedded, summary.notes

    assert await index(IndexOptions(), full_precision=True) == (3, [])
    assert await index(IndexOptions()) == (0, [])
    assert await index(IndexOptions(vectors=tmp_path / "full.npy")) == (0, [])
    async with Broker.from_dict(settings()) as broker:
        await broker.upsert([{"id": "new", "text": "reason"}])
        response = await broker.search("cause")
    assert (ids(response)[:2], response.degraded) == (["cause", "new"], False)
    assert not [each for each in caplog.records if each.levelno >= logging.WARNING]


async def test_callers_take_turns_and_a_cancelled_one_is_left_out():
    run, started, release = [], threading.Event(), threading.Event()

    def embed(text):
        run.append(text)
        started.set()
        release.wait(30)
        return [ord(text)]

    workers = Workers(1)
    first = asyncio.create_task(workers.map(embed, "ab"))
    await asyncio.to_thread(started.wait)
    write, gone, query = (asyncio.create_task(workers.map(embed, t)) for t in ("ABC", "x", "q"))
    await asyncio.sleep(0)
    first.cancel()
    gone.cancel()
    await asyncio.wait([first, gone])
    release.set()
    assert (await write, await query) == ([[65], [66], [67]], [[113]])
    assert "".join(run) == "aAqBC"


async def test_a_text_that_fails_fails_only_its_caller():
    workers = Workers(2)
    calls = (workers.map(lambda text: [float(text)], texts) for texts in ("1xy", "23"))
    failed, served = await asyncio.gather(*calls, return_exceptions=True)
    assert (type(failed), served) == (ValueError, [[2], [3]])


async def test_a_search_embeds_its_text_as_a_query(listed, monkeypatch):
    monkeypatch.setattr(TextEmbedding, "query_embed", lambda _, texts: np.ones((len(texts), 1)))
    fake = Fake("v", needs_vector=True)
    settings = {"embedders": {"e": {"type": "local", **listed}}}
    async with broker_of(settings, a={"adapter": fake, "embedder": "e"}) as broker:
        await broker.prepare()
        await broker.search("q")
    assert fake.queries[0].vector == [1]
