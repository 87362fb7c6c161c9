"""Fields whose values are names, such as a tenant: they keep their spelling, and have one type.

A scope matches by type, so a field that held both 42 and "42" would show each scope half.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from search_broker.files.problems import Findings, quoted
from search_broker.indexing.reading.cells import HELD_BY, misfit
from search_broker.indexing.reading.documents import Document
from search_broker.indexing.reading.literals import spelt_by
from search_broker.indexing.stamp import Stamp
from search_broker.model.filters import Value, elements
from search_broker.model.keys import spelling
from search_broker.model.kinds import leaves
from search_broker.model.paths import value_at
from search_broker.model.writing import FieldKind
from search_broker.writing.kinds import widest

_TYPED = ("integer", "number", "boolean")
_DECIMAL = re.compile(r"-?\d+\.\d+")


class ExactFields:
    def __init__(self, stamp: Stamp, stored: Mapping[str, FieldKind]) -> None:
        self.paths = {*stamp.required, *stamp.paths}
        self._columns = self.paths - stamp.paths
        self._stored = stored
        self._seen: dict[str, set[FieldKind]] = defaultdict(set)
        self._misfits: dict[str, tuple[str, str]] = {}
        self._typed: set[str] = set()
        self._notes: dict[str, str] = {}

    def observe(self, document: Document) -> None:
        for path in self.paths:
            stored = self._stored.get(path)
            is_cell = document.source.format == "table" and path in self._columns
            for value in elements(value_at(document.metadata, path)):
                if isinstance(value, dict):
                    continue
                if isinstance(value, str) and (stored in _TYPED or is_cell):
                    value = spelt_by(value)
                if is_cell and isinstance(value, str) and _DECIMAL.fullmatch(value):
                    note = f"{quoted(value)} is text in {quoted(path)}, so a scope must spell it so"
                    self._notes.setdefault(path, f"{document.place}: {note}")
                ((_, kind),) = leaves(path, value)
                self._seen[path].add(kind)
                if stored in _TYPED and kind not in HELD_BY[stored]:
                    self._misfits.setdefault(path, (document.place, spelling(value)))

    def settle(self, findings: Findings) -> dict[str, set[FieldKind]]:
        for path, (place, text) in self._misfits.items():
            findings.problem(place, misfit(path, self._stored[path], text))
        findings.notes += self._notes.values()
        kinds = {}
        for path, seen in self._seen.items():
            kinds[path] = {kind := widest(seen)}
            if kind in _TYPED and self._stored.get(path, kind) in _TYPED:
                self._typed.add(path)
            elif kind in _TYPED:
                kinds[path] = {"keyword"}
        return kinds

    def convert(self, path: str, value: Value) -> Value:
        if path not in self._typed:
            return spelling(value)
        return spelt_by(value) if isinstance(value, str) else value
