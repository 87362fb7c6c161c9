"""Putting backends' own scores on one scale, for score fusion."""

import math
from collections.abc import Sequence
from operator import ge, le


def usable(scores: Sequence[float | None], k: float) -> Sequence[float]:
    """The scores, or 1 / (k + rank) in their place if they do not explain the list's order."""
    known = [float(score) for score in scores if score is not None]
    if len(known) == len(scores) and all(map(math.isfinite, known)):
        following = known[1:]
        if all(map(ge, known, following)) or all(map(le, known, following)):
            return known
    return [1 / (k + rank) for rank in range(1, len(scores) + 1)]


def minmax(scores: Sequence[float]) -> list[float]:
    """From 1 for the first to 0 for the last (Lee, SIGIR 1997), be they scores or distances."""
    best, worst = scores[0] / 2, scores[-1] / 2  # halved, so that their difference is finite
    if best == worst:
        return [1.0] * len(scores)
    return [(score / 2 - worst) / (best - worst) for score in scores]


def dbsf(scores: Sequence[float]) -> list[float]:
    """0 and 1 are three standard deviations either side of the mean, as in Qdrant's DBSF."""
    values = minmax(scores)
    mean = math.fsum(values) / len(values)
    spread = math.hypot(*(value - mean for value in values))
    if not spread:
        return [0.5] * len(values)
    six_sigma = 6 * spread / math.sqrt(len(values) - 1)
    # Never below zero: being in a list must not be worse than being absent from it.
    return [max(0.5 + (value - mean) / six_sigma, 0.0) for value in values]
