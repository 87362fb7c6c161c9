"""The local reranker on fastembed and ONNX Runtime, with a toy model that the tests build."""

import asyncio
import sys
import threading
from contextlib import aclosing

import pytest
from fastembed.rerank.cross_encoder import TextCrossEncoder

from search_broker import Broker
from search_broker.plugin import BackendError, Candidate, ConfigError
from search_broker_adapters.local_models import library
from search_broker_adapters.rerankers.local import LocalReranker
from tests.fakes import Fake, broker_of, ids
from tests.support.cross_encoder import MAX_TOKENS, write_cross_encoder
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.sidecar import until


@pytest.fixture
def folder(tmp_path):
    return write_cross_encoder(tmp_path / "toy")


def reranker(**settings):
    return aclosing(LocalReranker(LocalReranker.Settings(type="local", **settings)))


def expected(*scores):
    return pytest.approx(scores, abs=1e-4)


def cats(count):
    return Fake(*(Candidate(n, None, {"text": "cat " * (n + 1)}) for n in range(count)))


@pytest.fixture
def held(monkeypatch):
    """The model stops before each text that has `held.word`, until `held.release` is set."""
    rerank = TextCrossEncoder.rerank

    def holding(model, query, texts):
        holding.texts += texts
        if holding.word in texts[0]:
            holding.release.wait(30)
        return rerank(model, query, texts)

    holding.texts, holding.word, holding.release = [], "dog", threading.Event()
    monkeypatch.setattr(TextCrossEncoder, "rerank", holding)
    yield holding
    holding.release.set()


async def test_a_score_is_the_same_beside_any_texts_and_callers(folder):
    texts = ["cat", "dog cat cat", "", "cat", "fish " * 20]
    async with reranker(model=folder, threads=3) as local:
        together = await asyncio.gather(*(local.score("cat", texts) for _ in range(20)))
        assert together == [expected(0.995, 1.993, -0.004, 0.995, -0.024)] * 20
        assert [(await local.score("cat", [text]))[0] for text in texts] == together[0]


@pytest.mark.parametrize("limit", [None, 9, 5000])
async def test_long_and_broken_texts_are_cut(folder, limit):
    tokens, huge = min(limit or MAX_TOKENS, MAX_TOKENS), "cat " * 1_000_000
    async with reranker(model=folder, max_tokens=limit) as local:
        assert await local.score("cat", [huge]) == expected(tokens - 4 - tokens / 1000)
        assert await local.score(huge, ["cat"]) == expected(1 - tokens / 1000)
        assert await local.score(huge, [huge]) == pytest.approx([(tokens - 3) / 2], abs=0.6)
        assert await local.score("cat \ud800", ["cat\0"]) == pytest.approx([0.5], abs=0.6)


async def test_a_folder_is_found_beside_the_file(folder):
    file = folder.parent / "broker.yaml"
    file.write_text(
        "backends: {a: {type: local-keyword, path: index}}\n"
        "rerank: {type: local, model: toy, blend: false, min_score: 0}\n"
    )
    async with Broker.from_yaml(file) as broker:
        await broker.upsert([{"id": str(n), "text": "cat " * n + "dog"} for n in (1, 3, 2)])
        assert ids(await broker.search("cat")) == ["3", "2", "1"]


async def test_a_late_model_gives_what_it_has_and_abandoned_pairs_never_run(folder, held):
    texts = ["cat", "cat cat", "cat dog", "dog", "fish", "fish fish"]
    backend = Fake(*(Candidate(n, None, {"text": text}) for n, text in enumerate(texts)))
    rerank = {"type": "local", "model": folder, "threads": 1, "blend": False}
    async with broker_of({"rerank": rerank}, a=backend) as broker:
        await broker.prepare()
        late = await broker.search("cat", timeout=1)
        assert (ids(late), late.degraded) == (["1", "0", "2", "3", "4", "5"], True)
        queued = await asyncio.gather(*(broker.search("cat", timeout=0.1) for _ in range(3)))
        assert all(each.degraded and len(each.hits) == 6 for each in queued)
        held.release.set()
        await until(lambda: "cat dog" in held.texts)
        whole = await broker.search("cat")
    assert not whole.degraded
    assert sorted(held.texts) == sorted(["", *texts[:3], *texts])


async def test_the_newest_caller_is_served_first(folder, held):
    async with reranker(model=folder, threads=1) as local:
        await local.prepare()
        calls = [asyncio.create_task(local.score("cat", ["dog"]))]
        await until(lambda: "dog" in held.texts)
        calls += [asyncio.create_task(local.score("cat", [text])) for text in ("old", "new")]
        await asyncio.sleep(0)
        held.release.set()
        await asyncio.gather(*calls)
    assert held.texts == ["", "dog", "new", "old"]


@pytest.mark.parametrize(
    ("settings", "repository", "file"),
    [
        ({}, "cross-encoder/ms-marco-MiniLM-L6-v2", "onnx/model.onnx"),
        ({"model": "a/b", "weights": "onnx/small.onnx"}, "a/b", "onnx/small.onnx"),
        (
            {"model": "baai/bge-reranker-v2-m3-int8"},
            "onnx-community/bge-reranker-v2-m3-ONNX",
            "onnx/model_int8.onnx",
        ),
    ],
)
async def test_a_name_is_read_from_the_hubs_cache(
    tmp_path, monkeypatch, settings, repository, file
):
    cached, commit = tmp_path / f"models--{repository.replace('/', '--')}", "0" * 40
    write_cross_encoder(cached / "snapshots" / commit, file)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setattr(library, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    async with reranker(**settings) as local:
        assert await local.score("cat", ["cat"]) == expected(0.995)
    async with reranker(model="not/cached") as missing:
        with pytest.raises(BackendError, match="'not/cached' could not be downloaded"):
            await missing.prepare()


async def test_a_damaged_model_leaves_the_fused_order(folder):
    (folder / "onnx/model.onnx").write_bytes(b"damaged")
    async with broker_of({"rerank": {"type": "local", "model": folder}}, a=cats(3)) as broker:
        response = await broker.search("cat")
    assert (ids(response), response.degraded) == (["0", "1", "2"], True)
    assert "could not be loaded" in response.stages["rerank"].reason


async def test_mistakes_are_named(folder, monkeypatch):
    async with reranker(model=write_cross_encoder(folder, labels=2)) as classifier:
        with pytest.raises(BackendError, match="not a cross-encoder with one score"):
            await classifier.prepare()
    with pytest.raises(ConfigError, match=r"nowhere has no model\.onnx"):
        reranker(model="./nowhere")
    with pytest.raises(ConfigError, match=r"has no small\.onnx"):
        reranker(model=folder, weights="small.onnx")
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ConfigError, match=r"pip install 'search-broker\[local\]'"):
        reranker()
