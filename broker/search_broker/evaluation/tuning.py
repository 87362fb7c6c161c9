"""Choosing fusion settings offline, and finding out whether the choice holds on other queries."""

from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from search_broker.evaluation.measures import Difference, Grades, difference, ndcg
from search_broker.evaluation.rankings import Ranking, fuse_rankings
from search_broker.ranking.corpora import merge

FEWEST_QUERIES = 20
FOLDS, REPEATS = 5, 20
# Folds share their training queries, so a 95% interval would be right less often than it says.
_CONFIDENCE = 0.99
# Tie-breaking alone moves nDCG by this much.
_LEAST_GAIN = 0.005

_KS = (5.0, 20.0, 60.0)
# The finest that fits is used: each further candidate is one more chance to fit noise.
_LADDERS = ((1.0, 0.8, 0.6, 0.4, 0.25, 0.1, 0.0), (1.0, 0.5, 0.25, 0.0), (1.0, 0.5, 0.0), (1.0,))
_MOST_WEIGHTINGS = 81

Judged = tuple[Sequence[Ranking], Grades]
"""One query's lists, in the order of the backends, and its judgments."""
Scores = Mapping[str, Sequence[float]]


class Corpora(Struct, frozen=True):
    """What it takes to merge corpora as a search does."""

    of_lists: Sequence[str]
    scores: Sequence[Scores]
    """For each query and corpus, the scores that place its hits. Fusion does not change them."""
    are_named: bool
    """If not, they are merged only while all weights are equal."""

    def keeps_all(self, fusion: "Fusion") -> bool:
        heard = zip(self.of_lists, fusion.weights, strict=True)
        return {corpus for corpus, weight in heard if weight} == set(self.of_lists)


class Fusion(Struct, frozen=True):
    method: str
    k: float
    weights: tuple[float, ...]

    def ndcg(self, query: Judged) -> float:
        rankings, grades = query
        return ndcg(fuse_rankings(rankings, self.weights, self.method, self.k)[0], grades)

    def ndcgs(self, queries: Sequence[Judged], corpora: Corpora | None) -> list[float]:
        if not corpora or not (corpora.are_named or len(set(self.weights)) == 1):
            return list(map(self.ndcg, queries))
        return [
            ndcg(self._merged(rankings, corpora.of_lists, scores), grades)
            for (rankings, grades), scores in zip(queries, corpora.scores, strict=True)
        ]

    def _merged(
        self, rankings: Sequence[Ranking], corpora: Sequence[str], scores: Scores
    ) -> list[str]:
        orders, values = {}, {}
        for corpus in dict.fromkeys(corpora):
            own = [at for at, each in enumerate(corpora) if each == corpus]
            lists, weights = [rankings[at] for at in own], [self.weights[at] for at in own]
            orders[corpus] = fuse_rankings(lists, weights, self.method, self.k)[0]
            values[corpus] = scores.get(corpus, ()) if any(weights) else ()
        return merge(orders, values)[0]


class Advice(Struct):
    """The attribute names are also the JSON names. Scores are nDCG."""

    verdict: Literal["change", "keep", "alone"]
    settings: dict[str, Any] | None
    """What to merge into the configuration, if the verdict is `change`."""
    best_backend: str
    backends: dict[str, float]
    current: float
    tuned: float
    """What tuning scored on queries that it had not seen."""
    gain: Difference
    candidates: int
    queries: int


def tune(
    queries: Sequence[Judged],
    backends: Sequence[str],
    current: Fusion,
    corpora: Corpora | None = None,
) -> Advice:
    """With several corpora, no advice leaves one of them unsearched."""
    candidates = [
        each
        for each in _candidates(current)
        if not corpora or each is current or corpora.keeps_all(each)
    ]
    fused = np.array([fusion.ndcgs(queries, corpora) for fusion in candidates])
    alone = np.array([[ndcg(ranking, grades) for ranking in lists] for lists, grades in queries]).T
    now, tuned, best_alone = fused[0].tolist(), _held_out(fused), _held_out(alone)
    gain = difference(tuned, now, _CONFIDENCE)

    # One backend is simpler and cheaper, so fusion has to beat it as well as the current settings.
    alone_wins = _is_real(difference(best_alone, now)) and not _is_real(
        difference(tuned, best_alone)
    )
    best = candidates[int(fused.mean(axis=1).argmax())]
    verdict: Literal["change", "keep", "alone"] = "keep"
    if alone_wins and not corpora:
        verdict = "alone"
    elif _is_real(gain):
        verdict = "change" if np.count_nonzero(best.weights) > 1 else "alone"
    scores = dict(zip(backends, alone.mean(axis=1).tolist(), strict=True))
    return Advice(
        verdict,
        _as_settings(best, backends) if verdict == "change" else None,
        max(scores, key=scores.__getitem__),
        scores,
        fmean(now),
        fmean(tuned),
        gain,
        len(candidates),
        len(queries),
    )


def _is_real(gain: Difference) -> bool:
    return gain.is_gain and gain.mean >= _LEAST_GAIN


def _candidates(current: Fusion) -> list[Fusion]:
    """The current settings come first, and so win a tie."""
    count = len(current.weights)
    ladder = next(ladder for ladder in _LADDERS if len(ladder) ** count <= _MOST_WEIGHTINGS)
    weightings = [current.weights, *(w for w in product(ladder, repeat=count) if max(w) == 1)]
    for one in range(count):
        weightings.append(tuple(float(other == one) for other in range(count)))
        weightings.append(tuple(float(other != one) for other in range(count)))
    methods = [*(("rrf", k) for k in _KS), ("minmax", current.k), ("dbsf", current.k)]
    grid = (Fusion(method, k, weights) for weights in weightings for method, k in methods)
    return list(dict.fromkeys([current, *grid]))


def _held_out(scores: NDArray[np.float64]) -> list[float]:
    """Each query's score under the row that the other folds liked best, over many shuffles."""
    shuffler = np.random.default_rng(0)
    held_out = np.zeros(scores.shape[1])
    for _ in range(REPEATS):
        for fold in np.array_split(shuffler.permutation(len(held_out)), FOLDS):
            chosen = np.delete(scores, fold, axis=1).sum(axis=1).argmax()
            held_out[fold] += scores[chosen, fold]
    return [total / REPEATS for total in held_out.tolist()]


def _as_settings(fusion: Fusion, backends: Sequence[str]) -> dict[str, Any]:
    k: Mapping[str, float] = {"k": fusion.k} if fusion.method == "rrf" else {}
    weights = zip(backends, fusion.weights, strict=True)
    return {
        "fusion": {"method": fusion.method, **k},
        "backends": {name: {"weight": weight} for name, weight in weights},
    }
