import json
import random
from statistics import mean

import numpy as np
import pytest
import pytrec_eval
from scipy import stats

from search_broker.evaluation.dataset import read_dataset
from search_broker.evaluation.measures import difference
from search_broker.evaluation.retrieval import Degraded, Options, Searcher
from search_broker.evaluation.scoring import evaluate, write_runs
from search_broker.files.problems import BadInput
from search_broker.plugin import BackendError, Candidate, CandidateList
from search_broker.settings.load import load_dict
from tests.fakes import Fake, broker_of, ids
from tests.support.stub import refused_url


class ByQuery(Fake):
    def __init__(self, lists, failures=0):
        super().__init__()
        self.lists, self.failures = lists, failures

    async def search(self, query):
        self.queries.append(query)
        if len(self.queries) <= self.failures:
            raise BackendError("is restarting")
        return CandidateList(self.lists.get(query.text, [])[: query.limit])


def searched(folder, backends, settings=None, **options):
    settings = load_dict({**(settings or {}), "backends": backends})
    return Searcher(settings, read_dataset(folder), Options(**options)).retrieve()


@pytest.mark.parametrize("method", ["rrf", "minmax"])
async def test_scores_and_written_runs_agree_with_trec_eval(beir, tmp_path, method):
    chance, documents = random.Random(1), [f"d{number}" for number in range(60)]
    judgments = {
        f"q{number}": {id: chance.randint(-1, 3) for id in chance.sample(documents, 14)}
        for number in range(40)
    } | {"nothing-relevant": {"d1": 0}}

    def backend(score):
        samples = {query: chance.sample(documents, 30) for query in list(judgments)[2:]}
        return ByQuery(
            {q: [Candidate(id, score(n)) for n, id in enumerate(s)] for q, s in samples.items()}
        )

    backends = {"tied": backend(lambda n: 2.0 - n // 4), "far": backend(float)}
    backends["unscored"] = backend(lambda n: None)
    settings = {"depth": 20, "fusion": {"method": method}}
    retrieved = await searched(beir(judgments, ["unjudged"]), backends, settings)
    write_runs(retrieved, tmp_path)
    assert [len(backend.queries) for backend in backends.values()] == [41] * 3

    oracle = pytrec_eval.RelevanceEvaluator(judgments, {"ndcg_cut.10", "recall.20", "recip_rank"})
    for name, ours in evaluate(retrieved).systems.items():
        run = pytrec_eval.parse_run((tmp_path / f"{name}.trec").read_text().splitlines())
        scored = oracle.evaluate(run).values()
        expected = {
            "ndcg@10": sum(query["ndcg_cut_10"] for query in scored),
            "recall@20": sum(query["recall_20"] for query in scored),
            "mrr@10": sum(query["recip_rank"] for query in scored if query["recip_rank"] >= 0.1),
        }
        for measure, total in expected.items():
            assert ours[measure] == pytest.approx(total / 41, abs=1e-9)

    async with broker_of(settings, **backends) as broker:
        for outcome in retrieved.outcomes:
            assert list(outcome.fused.ranking)[:10] == ids(await broker.search(outcome.query.text))


@pytest.mark.parametrize("count", [5, 30, 300])
@pytest.mark.parametrize("confidence", [0.95, 0.99])
def test_the_interval_is_students(count, confidence):
    ours, theirs = np.random.default_rng(count).random((2, count)).tolist()
    low, high = stats.ttest_rel(ours, theirs).confidence_interval(confidence)
    interval = difference(ours, theirs, confidence).interval
    assert mean(interval) == pytest.approx(mean([low, high]))
    assert interval[1] - interval[0] == pytest.approx(high - low, rel=0.01)


async def test_a_passing_fault_is_retried(beir, fake_clock):
    backends = {"a": ByQuery({"q": [Candidate("d")]}, failures=2), "b": Fake("x")}
    evaluation = evaluate(await searched(beir({"q": {"d": 1}}), backends))
    assert (evaluation.systems["a"]["ndcg@10"], evaluation.degraded) == (1, False)
    assert "retried 1 degraded answer" in evaluation.notes[-1]


async def test_a_lasting_fault_is_refused_or_marked(beir, fake_clock, tmp_path):
    folder, backends = beir({"q": {"d": 1}}), {"a": ByQuery({}, failures=99), "b": Fake("d")}
    with pytest.raises(Degraded, match="a: is restarting"):
        await searched(folder, backends)
    retrieved = await searched(folder, backends, allow_degraded=True)
    assert evaluate(retrieved).degraded_queries == {"q": ["a: is restarting"]}
    write_runs(retrieved, tmp_path)
    assert (tmp_path / "fused.trec").read_text().endswith(" fused-degraded\n")


async def test_a_backend_named_fused_keeps_its_own_row(beir):
    backends = {"fused": Fake("x", "y", "d"), "fused-backend": Fake("d")}
    systems = evaluate(await searched(beir({"q": {"d": 1}}), backends)).systems
    scores = {name: measures["ndcg@10"] for name, measures in systems.items()}
    assert scores == {"fused-backend-backend": 0.5, "fused-backend": 1, "fused": 1}


async def test_a_uuid_matches_however_it_is_spelt(beir):
    folder = beir({"q": {"AB" * 16: 1}})
    retrieved = await searched(folder, {"a": Fake("abababab-abab-abab-abab-abababababab")})
    assert evaluate(retrieved).systems["fused"]["ndcg@10"] == 1


@pytest.mark.parametrize(
    ("id", "fields", "advice"),
    [
        ("d#0", {"parent": "d"}, "group_by: parent"),
        ("17", {"meta": {"doc": "d"}}, "id_field: meta.doc"),
        ("17", {}, "Check backends.a.id_field"),
    ],
)
async def test_ids_that_never_match_get_a_cause(beir, id, fields, advice):
    folder, wrong = beir({"q": {"d": 1}}), Fake(Candidate(id, 1.0, fields))
    with pytest.raises(BadInput, match=advice):
        await searched(folder, {"a": wrong})
    assert advice in (await searched(folder, {"a": wrong, "b": Fake("d")})).notes[0]


async def test_saved_vectors_go_by_row_and_never_displace_an_embedder(beir, fake_clock):
    folder, dense = beir({"q": {"d": 1}}, ["unjudged"]), Fake("d", needs_vector=True)
    with pytest.raises(BadInput, match="--vectors"):
        await searched(folder, {"a": dense})
    (folder / "vectors").mkdir()
    np.save(saved := folder / "vectors/queries.npy", np.eye(2))
    await searched(folder, {"a": dense})
    assert dense.queries[0].vector == [0, 1]

    embedded = {"a": {"adapter": dense, "embedder": "down"}}
    settings = {"embedders": {"down": {"type": "tei", "url": refused_url()}}}
    with pytest.raises(Degraded, match="embedder 'down'"):
        await searched(folder, embedded, settings)
    assert not (await searched(folder, embedded, settings, vectors=saved)).degraded


@pytest.fixture
def indexed(tmp_path, command):
    """Feedback from the keyword hit turns the query's vector from `near` to `far`."""
    documents = {"near": [1, 0.1], "far": [0.8, 0.6], "up": [0, 1], "upper": [0.1, 1]}
    lines = (
        json.dumps({"id": id, "text": "q" if "up" in id else id, "tenant": id[0]})
        for id in documents
    )
    (corpus := tmp_path / "corpus.jsonl").write_text("\n".join(lines))
    np.save(tmp_path / "corpus.npy", np.array(list(documents.values())))
    np.save(tmp_path / "queries.npy", np.array([[1.0, 0.0]] * 20))
    (config := tmp_path / "broker.yaml").write_text("""
        timeout: 30s
        feedback: true
        backends:
          keyword: {type: local-keyword, path: keyword}
          semantic: {type: local-vector, path: semantic}
    """)
    assert command("index", "-c", config, corpus, "--vectors", tmp_path / "corpus.npy")[0] == 0
    (tmp_path / "q.csv").write_text("id,text\n" + "".join(f"{n},q\n" for n in range(20)))
    (tmp_path / "qrels").write_text("".join(f"{n} 0 near 1\n" for n in range(20)))
    files = ["--qrels", tmp_path / "qrels", "--vectors", tmp_path / "queries.npy"]
    return ["-c", config, tmp_path / "q.csv", *files]


def test_a_backend_alone_has_no_feedback_but_the_fused_result_has(command, indexed, tmp_path):
    systems = json.loads(command("eval", *indexed, "--json", "--runs", tmp_path)[1])["systems"]
    assert (systems["semantic"]["mrr@10"], systems["fused"]["mrr@10"]) == (1, 1 / 4)
    assert (tmp_path / "semantic.trec").read_text().startswith("0 Q0 near 1 ")


@pytest.mark.parametrize("option", ["--scope", "--filter"])
def test_every_query_can_be_restricted(command, indexed, option):
    status, out, _ = command("eval", *indexed, option, '{"tenant": "n"}')
    assert status == 0
    assert out.splitlines()[3].split()[:4] == ["fused", "1.0000", "1.0000", "1.0000"]


def test_tune_finds_that_feedback_does_harm(command, indexed):
    status, out, _ = command("tune", *indexed)
    assert status == 0
    assert "semantic alone is better" in out
    assert "weight" not in out
    assert "feedback does not earn its time" in out
    assert "and turn feedback off" in out
