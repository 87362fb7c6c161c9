"""`eval` and `tune` rank corpora and shards as a search does."""

import json
import random

import numpy as np
import pytest

from search_broker.plugin import Adapter, BackendSettings, Candidate, CandidateList

QUERIES = [f"q{number}" for number in range(30)]


class Seeded(Adapter):
    """Each corpus has the ids 0 to 39, and `skill` lifts the one that a query's number names."""

    class Settings(BackendSettings):
        seed: str
        skill: float = 0
        half: int | None = None

    def __init__(self, settings):
        self.settings, self.needs_vector = settings, settings.seed.endswith("v")

    async def search(self, query):
        own = self.settings
        rng, best = random.Random(own.seed + query.text), int(query.text[1:])
        scores = {id: (rng.random() + own.skill * (id == best)) / 3 for id in range(40)}
        ids = [id for id in sorted(scores, key=scores.get)[::-1] if own.half in (None, id % 2)]
        return CandidateList([Candidate(id, scores[id]) for id in ids], to_cosine=float)


@pytest.fixture
def run(command, beir, tmp_path):
    np.save(tmp_path / "v.npy", np.ones((len(QUERIES), 2), np.float32))

    def run(verb, backends, judged="shop:{}", **settings):
        folder = beir({query: {judged.format(query[1:]): 1} for query in QUERIES})
        backends = {name: {"type": f"{__name__}:Seeded", **b} for name, b in backends.items()}
        (file := tmp_path / "b.yaml").write_text(json.dumps({"backends": backends, **settings}))
        status, out, err = command(
            verb, folder, "-c", file, "--json", "--vectors", tmp_path / "v.npy"
        )
        assert status == 0, err
        return json.loads(out)

    return run


def federation():
    shard = {"seed": "shopv", "skill": 0.7, "corpus": "shop", "shard_of": "semantic"}
    return {
        "noise": {"seed": "noise", "corpus": "shop", "weight": 3},
        "eu": shard | {"half": 0},
        "us": shard | {"half": 1},
        "help": {"seed": "helpv", "corpus": "help"},
    }


def test_shards_are_one_system_and_another_corpus_gets_no_credit(run):
    evaluation = run("eval", federation())
    assert evaluation["notes"] == []
    systems = evaluation["systems"]
    assert list(systems) == ["noise", "semantic", "help", "fused"]
    assert systems["help"]["recall@50"] == 0
    whole = run("eval", {"whole": {"seed": "shopv", "skill": 0.7}}, "{}")["systems"]["whole"]
    assert systems["semantic"]["ndcg@10"] == whole["ndcg@10"]


def test_judgments_that_leave_the_corpus_open_are_noted(run):
    assert "CORPUS:ID" in " ".join(run("eval", federation(), "{}")["notes"])


def test_tune_scores_settings_as_eval_does_and_its_advice_loads(run):
    def fused(backends, **settings):
        return run("eval", backends, **settings)["systems"]["fused"]["ndcg@10"]

    advice = run("tune", backends := federation())
    assert advice["current"] == pytest.approx(fused(backends))
    weights = advice["settings"]["backends"]
    assert weights["eu"] == weights["us"]
    assert weights["help"]["weight"] > 0
    tuned = {name: backends[name] | weights[name] for name in backends}
    assert fused(tuned, fusion=advice["settings"]["fusion"]) >= advice["tuned"] - 1e-9
