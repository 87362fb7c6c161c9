"""The rows that are nearest to a direction, exactly, without reading most of their floats.

Each vector is also kept rounded to a byte a number, with the length of what rounding took from it.
By Cauchy-Schwarz, that length and the query's bound how far the product of the rounded vectors is
from the true one. Only the rows that could then be among the best are scored in full.
"""

import threading
from collections.abc import Callable
from typing import Any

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


_Rounded = tuple[NDArray[Any], ...]
"""Codes, steps and errors. A vector is its codes times its step, to within its error."""


class Nearest:
    """For one generation, whose rows never change, and for any number of threads."""

    def __init__(self) -> None:
        self._rounded: _Rounded = (np.empty(0),) * 3
        self._count = 0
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
        scores = _scores(matrix, rows, lambda part: (part[:, np.newaxis] @ direction)[:, 0])
        leaders = np.flatnonzero(scores >= _nth_highest(scores, limit))
        best = leaders[np.argsort(-scores[leaders], kind="stable")[:limit]]
        return rows[best], scores[best]

    def _contenders(self, rows: Positions, direction: Floats, limit: int) -> Positions:
        codes, steps, errors = self._rounded
        query, (step,), (error,) = _round(direction[np.newaxis])
        rough = _scores(codes, rows, lambda part: np.asarray(numkong.dot(part, query)).ravel())
        rough *= steps[rows] * step
        # The last term covers the rounding of floats, here and in the full scores.
        margins = errors[rows] * (1 + error) + (error + (len(direction) + 16) * 2.0**-22)
        return rows[np.flatnonzero(rough + margins >= _nth_highest(rough - margins, limit))]

    def _round_more(self, matrix: Floats) -> None:
        if self._count >= len(matrix) or not self._lock.acquire(blocking=False):
            return
        try:
            width = matrix.shape[1]
            if len(self._rounded[0]) < len(matrix):
                room = len(matrix) * 5 // 4
                grown = (np.empty((room, width), np.int8), *np.empty((2, room), FLOAT))
                for new, old in zip(grown, self._rounded, strict=True) if self._count else ():
                    new[: self._count] = old[: self._count]
                self._rounded = grown
            rest = matrix[self._count :][: _ROUNDED_A_SEARCH // width]
            for start in range(0, len(rest), at_once := _NUMBERS_AT_ONCE // width):
                part = rest[start : start + at_once]
                for whole, made in zip(self._rounded, _round(part), strict=True):
                    whole[self._count : self._count + len(part)] = made
                self._count += len(part)
        finally:
            self._lock.release()


def _round(vectors: Floats) -> _Rounded:
    steps = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-9) / _LARGEST_CODE
    codes = np.rint(vectors / steps)
    lost = vectors - codes * steps
    return (codes.astype(np.int8), steps[:, 0], np.sqrt(np.einsum("ij,ij->i", lost, lost)))


def _scores(
    matrix: NDArray[Any], rows: Positions, score: Callable[[NDArray[Any]], NDArray[Any]]
) -> Floats:
    """Rows that lie close together are scored in place, and others are copied out in parts."""
    first, last = rows[0], rows[-1]
    if len(rows) * _COST_OF_COPYING > last - first:
        return np.asarray(score(matrix[first : last + 1])[rows - first], FLOAT)
    if len(rows) * matrix.shape[1] <= _NUMBERS_AT_ONCE:
        return np.asarray(score(matrix.take(rows, axis=0)), FLOAT)
    return np.concatenate([_scores(matrix, half, score) for half in np.array_split(rows, 2)])


def _nth_highest(scores: Floats, n: int) -> float:
    cut = max(0, len(scores) - n)
    return float(np.partition(scores, cut)[cut])
