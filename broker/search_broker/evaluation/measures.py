"""Measures as trec_eval defines them, and an interval on the difference between two systems."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from statistics import NormalDist, fmean, stdev

from msgspec import Struct

Grades = Mapping[str, int]
"""One query's judgments, by document. Above zero is relevant."""

TOP = 10
_FEWEST_FOR_INTERVAL = 5


def ndcg(ranking: Iterable[str], grades: Grades) -> float:
    """The gain is the grade itself (Järvelin and Kekäläinen, TOIS 2002)."""
    ideal = _dcg(sorted(grades.values(), reverse=True))
    return _dcg(grades.get(id, 0) for id in ranking) / ideal if ideal else 0.0


def _dcg(gains: Iterable[int]) -> float:
    top = enumerate(islice(gains, TOP), 1)
    return sum(gain / math.log2(rank + 1) for rank, gain in top if gain > 0)


def reciprocal_rank(ranking: Iterable[str], grades: Grades) -> float:
    top = enumerate(islice(ranking, TOP), 1)
    return next((1 / rank for rank, id in top if grades.get(id, 0) > 0), 0.0)


def recall(ranking: Iterable[str], grades: Grades) -> float:
    relevant = {id for id, grade in grades.items() if grade > 0}
    return len(relevant.intersection(ranking)) / len(relevant) if relevant else 0.0


class Difference(Struct):
    mean: float
    confidence: float
    interval: tuple[float, float] | None
    """None if there are too few queries to say."""

    @property
    def is_gain(self) -> bool:
        return self.interval is not None and self.interval[0] > 0

    @property
    def is_loss(self) -> bool:
        return self.interval is not None and self.interval[1] < 0

    def __str__(self) -> str:
        if self.interval is None:
            return f"{self.mean:+.4f} (too few queries for an interval)"
        low, high = self.interval
        return f"{self.mean:+.4f} ({self.confidence:.0%} interval {low:+.4f} to {high:+.4f})"


def difference(
    scores: Sequence[float], baseline: Sequence[float], confidence: float = 0.95
) -> Difference:
    """Student's paired interval, over queries."""
    gains = [ours - theirs for ours, theirs in zip(scores, baseline, strict=True)]
    mean, count = fmean(gains), len(gains)
    if count < _FEWEST_FOR_INTERVAL:
        return Difference(mean, confidence, None)
    margin = _t_quantile((1 + confidence) / 2, count - 1) * stdev(gains) / math.sqrt(count)
    return Difference(mean, confidence, (mean - margin, mean + margin))


def _t_quantile(probability: float, freedom: int) -> float:
    """The Cornish-Fisher expansion: within 1% from four degrees of freedom, without SciPy."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return math.fsum(term / freedom**power for power, term in enumerate(terms))
