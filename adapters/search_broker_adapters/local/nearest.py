"""The rows that are nearest to a direction, exactly, without reading most of their floats.

Each vector is also kept rounded to a byte a number. By Cauchy-Schwarz, the lengths of what rounding
took from a row and from the query bound how far the product of the rounded vectors is from the true
one. Only the rows that could then be among the best are scored in full.
"""

import threading
from collections.abc import Callable

import numkong
import numpy as np
from numpy.typing import NDArray

from search_broker_adapters.local.matrix import FLOAT, Floats

Positions = NDArray[np.intp]

# No search pays for rounding a whole index: each adds this many numbers, a few milliseconds' work.
_ROUNDED_A_SEARCH = 1 << 21
_NUMBERS_AT_ONCE = 1 << 18
_LARGEST_CODE = 127
# The products of longer vectors could overflow 32 bits.
_MOST_DIMENSIONS = 1 << 16
# Copying a row out to score it takes about this many times as long as scoring it in place.
_COST_OF_COPYING = 3


class Nearest:
    """For one generation, whose rows never change, and for any number of threads."""

    def __init__(self) -> None:
        self._codes, self._steps = np.empty((0, 0), np.int8), np.empty(0, FLOAT)
        self._error = 0.0
        """No vector is further than this from its codes times its step."""
        self._count = 0
        """How many rows are rounded. It is raised last, so searches need no lock."""
        self._lock = threading.Lock()

    def best(
        self, matrix: Floats, rows: Positions, direction: Floats, limit: int
    ) -> tuple[Positions, Floats]:
        """Of `rows`, which ascend, the best and their scores. The earliest wins a tie."""
        if len(rows) > limit and len(direction) <= _MOST_DIMENSIONS:
            self._round_more(matrix)
            known = np.searchsorted(rows, self._count)
            if known > limit:
                rows = np.append(self._contenders(rows[:known], direction, limit), rows[known:])
        # A dot product for each row, not one matrix product: BLAS would spread that over threads
        # that fight with other searches, and round equal rows differently by their position.
        scores = _scores(
            rows, len(direction), lambda at: (matrix[at, np.newaxis] @ direction)[:, 0]
        )
        leaders = np.flatnonzero(scores >= _nth_highest(scores, limit))
        best = leaders[np.argsort(-scores[leaders], kind="stable")[:limit]]
        return rows[best], scores[best]

    def _contenders(self, rows: Positions, direction: Floats, limit: int) -> Positions:
        query, (step,), error = _round(direction[np.newaxis])

        def score(at: slice | Positions) -> Floats:
            products = np.asarray(numkong.dot(self._codes[at], query), FLOAT)
            return products.ravel() * self._steps[at]

        rough = _scores(rows, len(direction), score)
        # The last term covers the rounding of floats, here and in the full scores.
        margin = self._error * (1 + error) + error + (len(direction) + 16) * 2.0**-22
        return rows[np.flatnonzero(rough >= _nth_highest(rough, limit) - 2 * margin / step)]

    def _round_more(self, matrix: Floats) -> None:
        if self._count >= len(matrix) or not self._lock.acquire(blocking=False):
            return
        try:
            count, width = self._count, matrix.shape[1]
            if len(self._codes) < len(matrix):
                codes = np.empty((len(matrix) * 5 // 4, width), np.int8)
                codes[:count] = self._codes[:count].reshape(count, width)
                self._codes, self._steps = codes, np.resize(self._steps, len(codes))
            end = min(len(matrix), count + _ROUNDED_A_SEARCH // width)
            for start in range(count, end, at_once := _NUMBERS_AT_ONCE // width):
                part = slice(start, min(start + at_once, end))
                self._codes[part], self._steps[part], error = _round(matrix[part])
                self._error, self._count = max(self._error, error), part.stop
        finally:
            self._lock.release()


def _round(vectors: Floats) -> tuple[NDArray[np.int8], Floats, float]:
    steps = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-9) / _LARGEST_CODE
    codes = np.rint(vectors / steps)
    lost = vectors - codes * steps
    return (
        codes.astype(np.int8),
        steps[:, 0],
        float(np.einsum("ij,ij->i", lost, lost).max()) ** 0.5,
    )


def _scores(rows: Positions, width: int, score: Callable[[slice | Positions], Floats]) -> Floats:
    """Rows that lie close together are scored in place, and others are copied out in parts."""
    first, span = rows[0], rows[-1] + 1 - rows[0]
    if len(rows) * _COST_OF_COPYING >= span:
        scores = score(slice(first, first + span))
        return scores if len(rows) == span else scores[rows - first]
    if len(rows) * width <= _NUMBERS_AT_ONCE:
        return score(rows)
    return np.concatenate([_scores(half, width, score) for half in np.array_split(rows, 2)])


def _nth_highest(scores: Floats, n: int) -> float:
    cut = max(0, len(scores) - n)
    return float(np.partition(scores, cut)[cut])
