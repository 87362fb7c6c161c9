"""Maximal marginal relevance (Carbonell and Goldstein, SIGIR 1998)."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from search_broker.ranking.adjusting import worth

Matrix = NDArray[np.float32]

_DUPLICATE = 0.95
# Some models give unrelated texts a cosine of 0, and some 0.7. Higher, they are all alike.
_HIGHEST_BASELINE = 0.7
# Scripts without spaces are compared by pairs of characters.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]+|[\u0e00-\u0eff\u2e80-\ud7ff]{1,2}")


def likeness(texts: Sequence[str], vectors: Mapping[int, Sequence[float]]) -> Matrix:
    """From 0 to 1 for each pair: the closer of their words and, where both have one, vectors."""
    columns: dict[str, int] = {}
    words = [[columns.setdefault(w, len(columns)) for w in _WORD.findall(t.lower())] for t in texts]
    present = np.zeros((len(texts), len(columns)), np.float32)
    for row, own in enumerate(words):
        present[row, own] = 1
    alike = _cosines(present)
    if vectors:
        cosines, pairs = _cosines(np.array(list(vectors.values()), np.float32)), list(vectors)
        baseline = np.clip(cosines.min(), 0, _HIGHEST_BASELINE)
        among = np.ix_(pairs, pairs)
        alike[among] = np.maximum(alike[among], (cosines - baseline) / (1 - baseline))
    return alike


def diversified(alike: Matrix, strength: float, fixed: int) -> dict[int, float]:
    """Positions in their new order, each with its likeness to the nearest one before it.

    The first `fixed` stay, and are not returned. Nor are near-duplicates.
    """
    relevance = (1 - strength) * np.array([worth(at) for at in range(len(alike) - fixed)])
    nearest = alike[:fixed, fixed:].max(axis=0, initial=0)
    chosen: dict[int, float] = {}
    while (is_left := nearest < _DUPLICATE).any():
        best = int(np.where(is_left, relevance - strength * nearest, -np.inf).argmax())
        chosen[fixed + best] = float(nearest[best])
        nearest = np.maximum(nearest, alike[fixed + best, fixed:])
        nearest[best] = 1
    return chosen


def _cosines(rows: Matrix) -> Matrix:
    units = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    return np.asarray(np.nan_to_num(units @ units.T), np.float32)
