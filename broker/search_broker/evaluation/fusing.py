"""Fusing saved runs, a query at a time."""

from collections.abc import Iterator, Mapping, Sequence

from search_broker.evaluation.rankings import Ranking, fuse_rankings
from search_broker.evaluation.trec import Hits, run_lines
from search_broker.ranking.identity import first_of_each, keys_of

Run = Mapping[str, Hits]


def fused_lines(
    runs: Sequence[Run], weights: Sequence[float], method: str, k: float, top: int | None
) -> Iterator[str]:
    """Each query's lines. A run that lacks a query gives it no votes."""
    for query in dict.fromkeys(query for run in runs for query in run):
        rankings: list[Ranking] = []
        spelling: dict[str, str] = {}
        for run in runs:
            ids, scores = run.get(query, Hits()).best_first()
            keys = keys_of(ids)
            best = first_of_each(keys, scores)
            rankings.append({key: best[key] for key in keys})
            spelling = first_of_each(keys, ids) | spelling
        order, totals = fuse_rankings(rankings, weights, method, k)
        order = order[:top]
        ids, scores = [spelling[key] for key in order], [totals[key] for key in order]
        yield run_lines(query, ids, scores, method)
