import asyncio
import gc
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import aclosing
from pathlib import Path

import numpy as np
import pytest
from fastembed import TextEmbedding
from huggingface_hub import try_to_load_from_cache

from search_broker.plugin import BackendError, ConfigError
from search_broker_adapters.embedders.local import LocalEmbedder
from search_broker_adapters.embedders.local.batching import Batcher
from search_broker_adapters.embedders.local.model import Model
from tests.fakes import Fake, broker_of
from tests.support.sidecar import until
from tests.support.stub import Stub, reply

EMBED = """
import asyncio
import gc
from search_broker_adapters.embedders.local import LocalEmbedder
try:
    print(len(asyncio.run(LocalEmbedder(LocalEmbedder.Settings(type="local")).embed(["a"]))[0]))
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


async def test_a_folder_is_known_by_its_weights(default, tmp_path):
    cached = Path(try_to_load_from_cache(default.model, "tokenizer.json")).parent
    copy = shutil.copytree(cached, tmp_path / "copy")
    assert embedder(path=copy).model == embedder(path=cached).model != default.model
    assert embedder(path=copy, model="all-MiniLM-L6-v2").model == default.model
    async with aclosing(embedder(path=copy)) as from_folder:
        assert np.allclose(await from_folder.embed(["a"]), await default.embed(["a"]), atol=1e-6)

    (copy / "onnx/model.onnx").write_bytes(b"damaged")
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


async def test_a_query_is_embedded_as_one_even_beside_documents(default, monkeypatch):
    monkeypatch.setattr(TextEmbedding, "query_embed", lambda _, texts: np.zeros((len(texts), 1)))
    calls = default.embed(["a"]), default.embed_queries(["a"]), default.embed(["b"])
    assert [len(vector) for [vector] in await asyncio.gather(*calls)] == [384, 1, 384]


async def test_equal_settings_share_a_model_and_the_last_to_close_frees_it(default):
    def models():
        return sum(type(each) is Model for each in gc.get_objects())

    gc.collect()
    before = models()
    old, new = embedder(max_tokens=9), embedder(max_tokens=9)
    vectors = await old.embed(["a"])
    await new.prepare()
    assert models() == before + 1
    await old.aclose()
    assert await new.embed(["a"]) == vectors
    await new.aclose()
    await until(lambda: models() <= before)


async def test_mistakes_are_named(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match=r"no model\.onnx"):
        embedder(path=tmp_path)
    async with aclosing(embedder(model="nope")) as unknown:
        with pytest.raises(BackendError, match="no model 'nope'"):
            await unknown.embed(["a"])
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ConfigError, match=r"pip install 'search-broker\[local\]'"):
        embedder()


async def embed_in_a_new_process(**variables):
    command, env = [sys.executable, "-c", EMBED], os.environ | variables
    return await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True)


async def test_the_hub_is_needed_only_once_and_its_failure_is_quiet(default, tmp_path):
    async with Stub(reply({}, status=503)) as hub:
        cached = await embed_in_a_new_process(HF_ENDPOINT=hub.url)
        assert (cached.stdout, cached.stderr, hub.requests) == ("384\n", "", [])
        fresh = await embed_in_a_new_process(HF_ENDPOINT=hub.url, HF_HUB_CACHE=str(tmp_path))
    assert fresh.stdout.startswith("BackendError the model") and not fresh.stderr


async def test_callers_who_wait_share_a_batch_and_a_cancelled_one_is_left_out():
    batches, started, release = [], threading.Event(), threading.Event()

    def embed(texts):
        batches.append(texts)
        started.set()
        release.wait(30)
        return [[ord(text)] for text in texts]

    batcher = Batcher(embed, size=8)
    a = asyncio.create_task(batcher.embed(["a"]))
    await asyncio.to_thread(started.wait)
    b, c, d = (asyncio.create_task(batcher.embed(list(texts))) for texts in ("b", "c", "de"))
    await asyncio.sleep(0)
    a.cancel()
    c.cancel()
    await asyncio.wait([a, c])
    release.set()
    assert (await b, await d) == ([[98]], [[100], [101]])
    assert batches == [["a"], ["b", "d", "e"]]
    batcher.close()


async def test_a_search_embeds_its_text_as_a_query(default, monkeypatch):
    monkeypatch.setattr(TextEmbedding, "query_embed", lambda _, texts: np.ones((len(texts), 1)))
    fake = Fake("v", needs_vector=True)
    settings = {"embedders": {"e": {"type": "local"}}}
    async with broker_of(settings, a={"adapter": fake, "embedder": "e"}) as broker:
        await broker.search("q")
    assert fake.queries[0].vector == [1]
