"""Each system's scores, and its run file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

import numpy as np
from msgspec import Struct

from search_broker.evaluation.dataset import Query
from search_broker.evaluation.measures import (
    TOP,
    Difference,
    difference,
    ndcg,
    recall,
    reciprocal_rank,
)
from search_broker.evaluation.rankings import Ranking
from search_broker.evaluation.retrieval import Result, Retrieved
from search_broker.evaluation.trec import one_word, run_lines, write_run

FUSED = "fused"

Results = Sequence[tuple[Query, Result]]


class Evaluation(Struct):
    """The attribute names are also the JSON names."""

    systems: dict[str, dict[str, float | None]]
    best_backend: str
    difference: Difference
    """In nDCG: fused, minus the best backend."""
    queries: int
    degraded: bool
    degraded_queries: dict[str, list[str]]
    notes: list[str]


def evaluate(retrieved: Retrieved) -> Evaluation:
    systems = _systems(retrieved)
    ndcgs = {
        name: [ndcg(result.ranking, query.grades) for query, result in results]
        for name, results in systems.items()
    }
    best = max((name for name in systems if name != FUSED), key=lambda name: fmean(ndcgs[name]))
    return Evaluation(
        {name: _measures(results, retrieved.depth) for name, results in systems.items()},
        best,
        difference(ndcgs[FUSED], ndcgs[best]),
        len(retrieved.outcomes),
        bool(retrieved.degraded),
        retrieved.degraded,
        retrieved.notes,
    )


def write_runs(retrieved: Retrieved, folder: Path) -> None:
    for name, results in _systems(retrieved).items():
        tag = one_word(name) + ("-degraded" if retrieved.degraded else "")
        write_run(folder / f"{quote(name, safe='')}.trec", _lines(results, tag))


def _systems(retrieved: Retrieved) -> dict[str, Results]:
    outcomes = retrieved.outcomes
    systems: dict[str, Results] = {}
    for backend in (backends := outcomes[0].backends):
        name = backend
        # Whatever its case, since a file is named after it.
        while name.casefold() == FUSED or (name != backend and name in backends):
            name += "-backend"
        systems[name] = [(outcome.query, outcome.backends[backend]) for outcome in outcomes]
    return systems | {FUSED: [(outcome.query, outcome.fused) for outcome in outcomes]}


def _measures(results: Results, depth: int) -> dict[str, float | None]:
    measures = {f"ndcg@{TOP}": ndcg, f"mrr@{TOP}": reciprocal_rank, f"recall@{depth}": recall}
    scores: dict[str, float | None] = {
        name: fmean(measure(result.ranking, query.grades) for query, result in results)
        for name, measure in measures.items()
    }
    times = [result.took_ms for _, result in results if result.took_ms is not None]
    for percent in (50, 95):
        scores[f"p{percent}_ms"] = round(float(np.percentile(times, percent)), 2) if times else None
    return scores


def _lines(results: Results, tag: str) -> Iterator[str]:
    for query, result in results:
        ids = map(one_word, result.ranking)
        yield run_lines(one_word(query.id), ids, _falling(result.ranking), tag)


def _falling(ranking: Ranking) -> list[float]:
    """Scores that make trec_eval keep this order.

    It sorts by score in single precision and breaks ties by id, so a tie steps down by the least
    that it can see. Where scores do not explain the order, the ranks are counted down instead.
    """
    scores = [float(score) for score in ranking.values() if score is not None and abs(score) < 1e38]
    if len(scores) < len(ranking) or scores != sorted(scores, reverse=True):
        return list(range(len(ranking), 0, -1))
    for at in range(1, len(scores)):
        below = np.nextafter(np.float32(scores[at - 1]), np.float32(-math.inf))
        scores[at] = min(scores[at], float(below))
    return scores
