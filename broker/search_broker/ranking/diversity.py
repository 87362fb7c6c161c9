"""Maximal marginal relevance (Carbonell and Goldstein, SIGIR 1998)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count, filterfalse

import numpy as np
from numpy.typing import NDArray

from search_broker.ranking.adjusting import worth

Matrix = NDArray[np.float32]

_DUPLICATE = 0.95
# Some models give unrelated texts a cosine of 0, and some 0.7. Higher, they are all alike.
_HIGHEST_BASELINE = 0.7
# Scripts without spaces are compared by pairs of characters.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]+|[\u0e00-\u0eff\u2e80-\ud7ff]{1,2}")
_ASCII_BREAKS = bytes(b if b > 127 or _WORD.match(chr(b)) else ord(" ") for b in range(256))


def likeness(texts: Sequence[str], vectors: Mapping[int, Sequence[float]]) -> Matrix:
    """From 0 to 1 for each pair: the closer of their words and, where both have one, vectors."""
    alike = _overlaps([_words(text) for text in texts])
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


def _words(text: str) -> set[str]:
    """The pattern is slow, so it is given only what splitting at ASCII's marks leaves in doubt."""
    pieces = set(text.lower().encode(errors="replace").translate(_ASCII_BREAKS).decode().split())
    doubtful = list(filterfalse(str.isascii, pieces))
    pieces.difference_update(doubtful)
    pieces.update(_WORD.findall(" ".join(doubtful)))
    return pieces


def _overlaps(words: Sequence[set[str]]) -> Matrix:
    """The cosine of each pair of sets. Most words are in only one, and need no column."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns = np.fromiter(map(numbers.__getitem__, chain.from_iterable(words)), np.intp)
    sizes = np.fromiter(map(len, words), np.intp)
    present = np.zeros((len(words), len(numbers)), np.bool_)
    present[np.repeat(np.arange(len(words)), sizes), columns] = True
    shared = _products(present[:, np.bincount(columns) > 1].astype(np.float32, order="C"))
    np.fill_diagonal(shared, sizes)
    return np.asarray(shared / np.sqrt(np.maximum(np.outer(sizes, sizes), 1)), np.float32)


def _cosines(rows: Matrix) -> Matrix:
    units = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    return np.asarray(np.nan_to_num(_products(units)), np.float32)


def _products(rows: Matrix) -> Matrix:
    """Pair by pair: for one matrix product BLAS wakes threads, which then spin for far longer."""
    return np.asarray(rows[:, None, None, :] @ rows[None, :, :, None], np.float32)[:, :, 0, 0]
