"""Finding the hits in a reply. A reply of the wrong shape is an error, never zero hits."""

import math
from types import NoneType
from typing import Any

import jmespath

from search_broker.plugin import BackendError, Candidate, CandidateList, values_at
from search_broker_adapters.http.settings import ReplySettings


class ReplyReader:
    def __init__(self, paths: ReplySettings) -> None:
        self._paths = paths
        hits = paths.hits
        self._hits = jmespath.compile(hits) if isinstance(hits, str) else _ParallelArrays(hits)
        self._partial = jmespath.compile(paths.partial) if paths.partial else None
        self._empty = jmespath.compile(paths.empty) if paths.empty else None
        self._error = jmespath.compile(paths.error) if paths.error else None

    def read(self, reply: Any) -> CandidateList:
        hits = self._hits.search(reply)
        error = self._error and self._error.search(reply)
        if error and not hits:
            raise BackendError("the backend reported an error", detail=str(error))
        if hits is None and self._empty and self._empty.search(reply):
            hits = []
        if not isinstance(hits, list):
            raise _wrong_shape(f"no list at {self._paths.hits!r}")
        is_partial = error or (self._partial and self._partial.search(reply))
        return CandidateList(
            self._candidates(hits),
            "the backend says that its answer is incomplete" if is_partial else None,
        )

    def _candidates(self, hits: list[Any]) -> list[Candidate]:
        """Read and checked a column at a time, which is far quicker than a hit at a time."""
        paths = self._paths
        ids, documents = _column(hits, paths.id), _column(hits, paths.fields)
        if not set(map(type, ids)) <= {str, int}:
            raise _wrong_shape(f"a hit has no text or whole number at {paths.id!r}")
        if not set(map(type, documents)) <= {dict, NoneType}:
            raise _wrong_shape(f"a hit has no object at {paths.fields!r}")
        scores = [
            score if score is None or type(score) is float else self._score(score)
            for score in _column(hits, paths.score)
        ]
        return list(map(Candidate, ids, scores, documents))

    def _score(self, value: Any) -> float | None:
        try:
            # Weaviate sends scores as text, and Vespa sends "-Infinity" for none.
            score = float(value)
        except (TypeError, ValueError, OverflowError):
            raise _wrong_shape(f"a hit has no number at {self._paths.score!r}") from None
        return score if math.isfinite(score) else None


class _ParallelArrays:
    """Makes a hit of the first item of each array, another of the second, and so on."""

    def __init__(self, arrays: dict[str, str]) -> None:
        # Sorted, so that `fields.text` goes inside `fields` and is not replaced by it.
        self._arrays = {path: jmespath.compile(arrays[path]) for path in sorted(arrays)}

    def search(self, reply: Any) -> list[Any] | None:
        arrays = {path: expression.search(reply) for path, expression in self._arrays.items()}
        if all(array is None for array in arrays.values()):
            return None
        for path, array in arrays.items():
            if not isinstance(array, list):
                raise _wrong_shape(f"no list at {self._arrays[path].expression!r}")
        if len(set(map(len, arrays.values()))) > 1:
            raise _wrong_shape("its parallel arrays differ in length")
        hits: list[Any] = [None] * len(next(iter(arrays.values())))
        for path, array in arrays.items():
            hits = [_with(hit, path, item) for hit, item in zip(hits, array, strict=True)]
        return hits


def _with(outer: Any, path: str, value: Any) -> Any:
    if value is None:
        return outer
    if not isinstance(outer, dict | None):
        raise _wrong_shape(f"a hit has no object to hold {path!r}")
    outer = outer or {}
    key, _, rest = path.partition(".")
    return outer | {key: _with(outer.get(key), rest, value) if rest else value}


def _column(hits: list[Any], path: str | None) -> list[Any]:
    if path is None:
        return [None] * len(hits)
    return hits if path == "@" else values_at(hits, path)


def _wrong_shape(problem: str) -> BackendError:
    return BackendError(f"reply has the wrong shape: {problem}")
