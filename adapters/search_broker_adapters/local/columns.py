"""Counting the values of fields, which tantivy holds only as hashes.

A row's values are read when a count first meets the row, and kept. Rows never change, so what has
been read serves every later commit of the generation.
"""

import heapq
import sys
import threading
from array import array
from collections.abc import Sequence
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search_broker.plugin import Counting, Counts, Value, elements, value_at
from search_broker_adapters.local.rows import Rows, numbers, pages

# Callers choose the paths, so what is kept between searches is bounded.
_MOST_COLUMNS, _MOST_BYTES = 128, 128 << 20
_BYTES_A_VALUE = 150  # beside the value itself

_Key = tuple[bool, bool, Value]
"""True equals 1, and is another value. Keys sort as the broker sorts values that tie."""


class _Column:
    def __init__(self, path: str) -> None:
        self._path = path
        self._is_read = np.zeros(0, np.bool_)
        self._rows, self._codes = array("I"), array("I")
        self._keys: list[_Key] = []
        self._code_of: dict[_Key, int] = {}
        self._value_bytes = 0

    @property
    def size(self) -> int:
        return len(self._is_read) + 8 * len(self._rows) + self._value_bytes

    def lacks(self, matching: NDArray[np.bool_]) -> NDArray[np.bool_]:
        self._is_read = _padded(self._is_read, len(matching))
        return matching & ~self._is_read[: len(matching)]

    def add(self, rows: Sequence[int], documents: Sequence[dict[str, Any]]) -> None:
        were_read = self._is_read[rows].tolist()
        for row, fields, was_read in zip(rows, documents, were_read, strict=True):
            if not was_read:
                values = elements(value_at(fields, self._path))
                for code in {self._code(value) for value in values if type(value) is not dict}:
                    self._rows.append(row)
                    self._codes.append(code)
        self._is_read[rows] = True

    def most_frequent(self, matching: NDArray[np.bool_], limit: int) -> list[tuple[Value, int]]:
        is_counted = _padded(matching, len(self._is_read))[np.array(self._rows)]
        counts = np.bincount(np.array(self._codes)[is_counted], minlength=limit)
        least = max(int(np.partition(counts, -limit)[-limit]), 1)
        above = sorted((-int(counts[code]), self._keys[code]) for code in numbers(counts > least))
        tied = (self._keys[code] for code in numbers(counts == least))
        last = [(-least, key) for key in heapq.nsmallest(limit - len(above), tied)]
        return [(key[-1], -count) for count, key in above + last]

    def _code(self, value: Value) -> int:
        key = type(value) is str, type(value) is bool, value
        if (code := self._code_of.get(key)) is None:
            code = self._code_of[key] = len(self._keys)
            self._keys.append(key)
            self._value_bytes += sys.getsizeof(value) + _BYTES_A_VALUE
        return code


class Columns:
    """Those of one generation, for any number of threads."""

    def __init__(self) -> None:
        self._by_path: dict[str, _Column] = {}
        """The most lately used come last."""
        self._lock = threading.Lock()

    def count(
        self, stored: Rows, matching: NDArray[np.bool_], counting: Counting, until: float
    ) -> Counts:
        """Reading stops at the `monotonic` time `until`, and the next count goes on from there."""
        with self._lock:
            columns = {p: self._by_path.pop(p, _Column(p)) for p in counting.facets}
            self._by_path |= columns
            unread = {path: column.lacks(matching) for path, column in columns.items()}
        unread = {path: rows for path, rows in unread.items() if rows.any()}
        problem = None
        for page in pages(numbers(np.any([*unread.values()], axis=0)) if unread else ()):
            documents = [entry.fields() for entry in stored.entries(page)]
            with self._lock:
                for path in unread:
                    columns[path].add(page, documents)
            if monotonic() > until:
                break
        facets = {}
        with self._lock:
            for path, column in columns.items():
                if column.lacks(matching).any():
                    problem = "there was no time to read the facets' values: ask again"
                else:
                    facets[path] = column.most_frequent(matching, counting.limit)
            self._evict()
        return Counts(int(np.count_nonzero(matching)), True, facets, problem)

    def _evict(self) -> None:
        kept = self._by_path = {p: c for p, c in self._by_path.items() if c.size <= _MOST_BYTES}
        while len(kept) > _MOST_COLUMNS or sum(each.size for each in kept.values()) > _MOST_BYTES:
            del kept[next(iter(kept))]


def _padded(mask: NDArray[np.bool_], length: int) -> NDArray[np.bool_]:
    return np.pad(mask, (0, length - len(mask))) if length > len(mask) else mask
