"""The kind of each field, decided over a whole run."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from search_broker.indexing.job import IndexOptions
from search_broker.indexing.problems import Findings, Unreadable, some_of
from search_broker.indexing.reading.cells import WHOLE_NUMBERS, CellTypes
from search_broker.indexing.reading.documents import Document
from search_broker.model.filters import instant
from search_broker.model.writing import FieldKind

_LONGEST_KEYWORD = 256
_DEEPEST = 16
_MOST_FIELDS = 10_000


class Fields:
    """Observes every document, and can then give each its stored fields."""

    def __init__(self, options: IndexOptions) -> None:
        self._cell_types = CellTypes(options)
        self._in_json: defaultdict[str, set[FieldKind]] = defaultdict(set)
        self._in_tables: defaultdict[str, set[FieldKind]] = defaultdict(set)

    def observe(self, document: Document) -> None:
        seen = self._in_json
        if document.source.format == "table":
            seen = self._in_tables
            self._cell_types.observe(document.metadata, document.place)
        for name, value in document.metadata.items():
            for path, kind in _leaves(name, value):
                if path not in seen and len(seen) == _MOST_FIELDS:
                    raise Unreadable(f"takes the input past {_MOST_FIELDS:,} different fields")
                seen[path].add(kind)

    def settle(self, findings: Findings) -> dict[str, FieldKind]:
        self._cell_types.report_doubts(findings)
        typed = self._cell_types.kinds()
        seen = self._in_json
        for name, as_text in self._in_tables.items():
            seen[name] |= {typed[name]} if name in typed else as_text
        if mixed := [path for path, kinds in seen.items() if _is_mixed(kinds)]:
            findings.notes.append(
                f"values of several kinds, on which a range filter may not work: {some_of(mixed)}"
            )
        return {"title": "text", "text": "text"} | {p: _widest(k) for p, k in seen.items()}

    def of(self, document: Document) -> dict[str, Any]:
        metadata = document.metadata
        if document.source.format == "table":
            metadata = self._cell_types.convert(metadata)
        return {"title": document.title, "text": document.text, **_with_codes_as_text(metadata)}


def _leaves(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, FieldKind]]:
    if depth > _DEEPEST:
        raise Unreadable(f"is nested more than {_DEEPEST} deep")
    match value:
        case str() if len(value) > _LONGEST_KEYWORD:
            yield path, "text"
        case str():
            yield path, "date" if instant(value) else "keyword"
        case bool():
            yield path, "boolean"
        case int():
            yield path, "integer" if value in WHOLE_NUMBERS else "keyword"
        case float():
            yield path, "number"
        case list():
            for item in value:
                yield from _leaves(path, item, depth + 1)
        case dict():
            for key, item in value.items():
                yield from _leaves(f"{path}.{key}", item, depth + 1)


def _with_codes_as_text(value: Any) -> Any:
    """An engine would round a whole number of more than 64 bits, or refuse it."""
    match value:
        case int() if value not in WHOLE_NUMBERS:
            return str(value)
        case list():
            return list(map(_with_codes_as_text, value))
        case dict():
            return {key: _with_codes_as_text(item) for key, item in value.items()}
    return value


def _is_mixed(kinds: set[FieldKind]) -> bool:
    return len(kinds) > 1 and not (kinds <= {"integer", "number"} or kinds <= {"keyword", "text"})


def _widest(kinds: set[FieldKind]) -> FieldKind:
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds == {"integer", "number"}:
        return "number"
    return "text" if "text" in kinds else "keyword"
