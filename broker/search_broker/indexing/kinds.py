"""The kind of each field, decided over a whole run and by what is stored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from search_broker.files.problems import Findings, Unreadable, quoted, some_of
from search_broker.indexing.exact import ExactFields
from search_broker.indexing.job import IndexOptions
from search_broker.indexing.reading.cells import CellTypes, readings_for
from search_broker.indexing.reading.documents import PART_FIELDS, Document
from search_broker.indexing.stamp import Stamp
from search_broker.model.filters import elements
from search_broker.model.kinds import WHOLE_NUMBERS, leaves
from search_broker.model.paths import outer_paths
from search_broker.model.writing import FieldKind
from search_broker.writing.kinds import widest

_MOST_FIELDS = 10_000

_Seen = defaultdict[str, set[FieldKind]]


class Fields:
    """Observes every document, and can then give each its stored fields."""

    def __init__(
        self, options: IndexOptions, stored: Mapping[str, FieldKind], stamp: Stamp
    ) -> None:
        self._stored = stored
        self._exact = ExactFields(stamp, stored)
        self._cells = CellTypes(readings_for(options), stored)
        self._seen: _Seen = defaultdict(set)
        self._seen_in_cells: _Seen = defaultdict(set)
        """The kinds that columns have if they turn out to be text."""
        self._too_large: dict[str, str] = {}
        self._wrapped: dict[str, str] = {}

    def observe(self, document: Document) -> None:
        cells = self._cells_of(document)
        self._cells.observe(((n, c) for n in cells for c in elements(cells[n])), document.place)
        self._exact.observe(document)
        for name, value in document.metadata.items():
            seen = self._seen_in_cells if name in cells else self._seen
            for path, kind in leaves(name, value):
                if path not in seen and len(seen) == _MOST_FIELDS:
                    raise Unreadable(f"takes the input past {_MOST_FIELDS:,} different fields")
                # A heading that is a date must not make a date field of all the others.
                is_label = document.source.is_prose and path in ("headings", "names", "anchor")
                seen[path].add("keyword" if is_label and kind == "date" else kind)
            if _has_huge_number(value):
                self._too_large.setdefault(name, document.place)

    def settle(self, findings: Findings) -> dict[str, FieldKind]:
        seen = self._seen
        self._cells.report_misfits(findings)
        self._cells.keep_stored_text(findings)
        self._cells.report_doubts(findings)
        self._cells.report_dates(findings)
        typed = self._cells.kinds()
        for name, as_text in self._seen_in_cells.items():
            seen[name] |= {typed[name]} if name in typed else as_text
        seen |= (exact := self._exact.settle(findings))
        findings.notes += [
            f"{place}: whole numbers beyond 64 bits in {quoted(path)} are stored as text"
            for path, place in self._too_large.items()
        ]
        if mixed := [path for path in seen if self._is_mixed(path)]:
            findings.notes.append(
                f"values of several kinds, on which a range filter may not work: {some_of(mixed)}"
            )
        # A backend may keep the kinds of only so many fields, and these matter most.
        kinds = {path: widest(seen[path]) for path in (*exact, *seen)}
        self._wrap_clashes(kinds, findings)
        return {"title": "text", "text": "text", **kinds}

    def of(self, document: Document) -> dict[str, Any]:
        metadata, convert = dict(document.metadata), self._cells.convert
        for name, cell in self._cells_of(document).items():
            is_merged = isinstance(cell, list)
            metadata[name] = [convert(name, c) for c in cell] if is_merged else convert(name, cell)
        stored = {name: self._storable(name, value) for name, value in metadata.items()}
        return document.fields(stored)

    def _cells_of(self, document: Document) -> dict[str, Any]:
        """Only a table's values have no types of their own."""
        if document.source.format != "table":
            return {}
        typed = self._exact.paths | (PART_FIELDS if document.chunk_of else set())
        items = document.metadata.items()
        return {k: v for k, v in items if isinstance(v, str | list) and k not in typed}

    def _is_mixed(self, path: str) -> bool:
        kinds = self._seen[path] | set(filter(None, [self._stored.get(path)]))
        is_one = len(kinds) == 1 or kinds <= {"integer", "number"} or kinds <= {"keyword", "text"}
        return not is_one and path not in self._exact.paths

    def _wrap_clashes(self, kinds: dict[str, FieldKind], findings: Findings) -> None:
        """OpenSearch rejects a plain value where another document has an object."""
        outer = _outer_paths(kinds) | (_outer_paths(self._stored) - self._stored.keys())
        for path in sorted(outer & kinds.keys()):
            if path in self._exact.paths:
                findings.problem(quoted(path), "holds both objects and plain values: rename one")
            key = "value"
            while (inner := f"{path}.{key}") in kinds or inner in outer:
                key += "_"
            self._wrapped[path] = key
            kinds[inner] = kinds.pop(path)
            findings.notes.append(
                f"{quoted(path)} also holds objects, so its plain values are in {quoted(inner)}"
            )

    def _storable(self, path: str, value: Any) -> Any:
        match value:
            case list():
                return [self._storable(path, item) for item in value]
            case dict() if value:
                return {key: self._storable(f"{path}.{key}", item) for key, item in value.items()}
            case None | dict():  # An empty object has no kind, and would clash with any.
                return None
            case _ if path in self._exact.paths:
                value = self._exact.convert(path, value)
            case int() if value not in WHOLE_NUMBERS:  # An engine would round it, or refuse it.
                value = str(value)
        return {self._wrapped[path]: value} if path in self._wrapped else value


def _has_huge_number(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_has_huge_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and value not in WHOLE_NUMBERS


def _outer_paths(paths: Iterable[str]) -> set[str]:
    return {outer for path in paths for outer in outer_paths(path)}
