"""`tune` on real embedded indexes, with functions for rerankers."""

import json
import random

import numpy as np
import pytest

from search_broker.plugin import BackendError
from search_broker_adapters.local.vector import LocalVectorAdapter

QUERIES, DOCUMENTS = 30, 40
PAIRS = []


def noisy(query, texts):
    PAIRS.extend((query, text) for text in texts)
    return [random.Random(query + t).gauss(0, 1) + 2 * knows(query, t) for t in texts]


def knows(query, text):
    return text.startswith(f"d{query.split()[0][1:]} ")


def oracle(query, texts):
    return [float(knows(query, text)) for text in texts]


def indifferent(query, texts):
    return [0.0] * len(texts)


def first_document(query):
    return ["0"]


@pytest.fixture
def run(command, beir, tmp_path):
    """Query n wants document n, which is somewhat near it. Every tenth document has no text."""
    rng, chance = random.Random(0), np.random.default_rng(0)
    words = [" ".join(rng.choices("bcdefghj", k=5)) for _ in range(DOCUMENTS)]
    texts = [f"d{n} {each}" if n % 10 < 9 else "" for n, each in enumerate(words)]
    lines = (json.dumps({"id": str(n), "text": text}) for n, text in enumerate(texts))
    (corpus := tmp_path / "corpus.jsonl").write_text("\n".join(lines))
    vectors = chance.normal(size=(DOCUMENTS, 8))
    np.save(tmp_path / "corpus.npy", vectors)
    np.save(tmp_path / "q.npy", vectors[:QUERIES] + 2.5 * chance.normal(size=(QUERIES, 8)))
    folder = beir({f"q{n} {words[n][0]}": {n: 1} for n in range(QUERIES)})
    backends = {
        "keyword": {"type": "local-keyword", "path": "keyword"},
        "semantic": {"type": "local-vector", "path": "semantic"},
    }
    (file := tmp_path / "b.yaml").write_text(json.dumps({"backends": backends}))
    assert command("index", "-c", file, corpus, "--vectors", tmp_path / "corpus.npy")[0] == 0

    def run(verb, *layers):
        settings = {"backends": backends, "depth": 20}
        for layer in layers:
            settings = merged(settings, layer)
        file.write_text(json.dumps(settings))
        status, out, err = command(
            verb, folder, "-c", file, "--json", "--vectors", tmp_path / "q.npy"
        )
        assert status == 0, err
        report = json.loads(out)
        return report if verb == "tune" else report["systems"]["fused"]["ndcg@10"]

    return run


def merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


def reranker(function, **settings):
    return {"rerank": {"function": f"{__name__}:{function.__name__}", "window": 8, **settings}}


STEPS = {
    "feedback off": {"feedback": False},
    "rerank off": {"rerank": None},
    "blend 0.5": {"rerank": {"blend": 0.5}},
    "blend false": {"rerank": {"blend": False}},
    "method dbsf": {"fusion": {"method": "dbsf"}},
}


@pytest.mark.parametrize(
    "more",
    [
        {"backends": {"keyword": {"weight": 0.5}}},
        {
            "backends": {"sku": {"adapter": f"{__name__}:first_document", "pin": True}},
            "rerank": {"min_score": 0},
        },
        {"backends": {"keyword": {"corpus": "a"}, "semantic": {"corpus": "b"}}},
    ],
    ids=["weights", "pins", "corpora"],
)
def test_each_step_scores_what_a_search_would_and_no_pair_is_scored_twice(run, more):
    layers = reranker(noisy), {"feedback": True}, more
    PAIRS.clear()
    advice = run("tune", *layers)
    if "corpus" not in str(more):  # There, each text is two documents.
        assert len(PAIRS) == len(set(PAIRS)) > 8 * QUERIES
    assert advice["current"] == pytest.approx(run("eval", *layers))
    for name, change in STEPS.items():
        assert advice["steps"][name]["ndcg"] == pytest.approx(run("eval", *layers, change)), name
    assert 0 < advice["steps"]["rerank off"]["p50_ms"] < advice["current_ms"]


def test_a_good_model_is_given_more_say(run):
    current = reranker(oracle, blend=0.01, window=20)
    advice = run("tune", current)
    assert advice["verdict"] == "change"
    assert run("eval", current, advice["settings"]) >= advice["tuned"] - 1e-9
    assert advice["tuned"] > advice["current"] + 0.2
    assert run("tune", current, advice["settings"])["earns_its_time"]["rerank"] is True


def test_a_model_that_gains_nothing_is_dropped(run):
    advice = run("tune", reranker(indifferent))
    assert (advice["verdict"], advice["earns_its_time"]["rerank"]) == ("change", False)
    assert advice["settings"]["rerank"] is None
    assert run("eval", reranker(indifferent), advice["settings"]) >= advice["current"] - 1e-9


def test_what_was_left_out_is_noted(run, monkeypatch):
    async def refuse(*arguments):
        raise BackendError("no vectors")

    monkeypatch.setattr(LocalVectorAdapter, "stored_vectors", refuse)
    advice = run("tune", {"diversity": 0.3})
    assert not advice["degraded"] and not advice["earns_its_time"]
    assert "tuned with diversity off" in advice["notes"][0]
    assert "feedback was left out" in advice["notes"][1]
