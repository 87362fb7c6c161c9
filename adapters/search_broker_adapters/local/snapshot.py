"""An index at one commit, and keeping up with the latest."""

import threading
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from tantivy import Occur, Query

from search_broker.plugin import BackendError, Selection, matches
from search_broker_adapters.local.columns import Columns
from search_broker_adapters.local.filtering import any_of, having_fact, restricted
from search_broker_adapters.local.folder import Folder, Layout, Manifest
from search_broker_adapters.local.format_1 import StoredRows
from search_broker_adapters.local.integrity import Damaged
from search_broker_adapters.local.log import Log
from search_broker_adapters.local.nearest import Nearest
from search_broker_adapters.local.rows import Entry, Rows, numbers
from search_broker_adapters.local.terms import Terms, word_texts

# Up to this many documents, opening each is quicker than asking tantivy about all.
_FEW = 512


class Recent:
    """A document that tantivy has not indexed yet."""

    def __init__(self, entry: Entry, layout: Layout) -> None:
        self.entry = entry
        self._layout = layout

    @cached_property
    def fields(self) -> dict[str, Any]:
        return self.entry.fields()

    @cached_property
    def words(self) -> dict[str, tuple[Counter[str], int]]:
        """For each `words_*` field that it has, how often it has each term, and its length."""
        found = {field: terms.split() for field, terms in word_texts(self._layout, self.fields)}
        return {field: (Counter(terms), len(terms)) for field, terms in found.items()}


class Snapshot:
    def __init__(self, folder: Path, manifest: Manifest, earlier: "Snapshot | None" = None) -> None:
        """What an earlier commit of the generation has read is not read again."""
        self.manifest = manifest
        self.layout = manifest.layout
        generation = folder / manifest.generation
        self.terms: Terms
        self._opened: dict[int, Recent]
        if earlier and earlier.manifest.head.terms == manifest.head.terms:
            self.terms, self._opened = earlier.terms, earlier._opened
        else:
            self.terms = Terms(generation, manifest, earlier.terms.stamps if earlier else {})
            self._opened = {}
        log = earlier.rows if earlier and isinstance(earlier.rows, Log) else None
        self.rows: Rows = (
            Log(generation, manifest, log) if manifest.written else StoredRows(self.terms, manifest)
        )
        self.columns: Columns = earlier.columns if earlier and log else Columns()
        self.nearest: Nearest = earlier.nearest if earlier and log else Nearest()
        indexed = int(np.count_nonzero(self.rows.live[: self.terms.rows]))
        self.stale = self.terms.searcher.num_docs - indexed
        """How many dead rows tantivy can still return."""

    @cached_property
    def recent(self) -> dict[int, Recent]:
        """By row, the live documents that `terms` lacks."""
        rows = numbers(self.rows.live, self.terms.rows)
        for row, entry in self.rows.read(row for row in rows if row not in self._opened):
            self._opened[row] = Recent(entry, self.layout)
        return {row: self._opened[row] for row in rows}

    def matching(self, selection: Selection) -> NDArray[np.bool_]:
        """For each row, whether it is live and has the filter, origin and file asked for."""
        index, parts = self.terms.index, []
        if selection.files is not None:
            parts.append(any_of(index.schema, "file", selection.files))
        if selection.origins is not None:
            parts.append(having_fact(index, "origin", selection.origins))
        if not parts and selection.filter is None:
            return self.rows.live
        query = Query.boolean_query([(Occur.Must, part) for part in parts or [Query.all_query()]])
        recent = [row for row, each in self.recent.items() if meets(selection, each)]
        return self.live_among(restricted(query, selection.filter, index), recent)

    def live_among(self, query: Query, recent: list[int]) -> NDArray[np.bool_]:
        """For each row, whether it is live, and matches in tantivy or is one of `recent`."""
        found = np.zeros(self.manifest.rows, np.bool_)
        found[: self.terms.rows] = self.terms.rows_matching(query)
        found[recent] = True
        return found & self.rows.live

    def select(self, selection: Selection) -> list[int]:
        """The rows, in order of writing."""
        named = [
            set(self.rows.rows_of(names, plain=plain))
            for names, plain in ((selection.keys, False), (selection.ids, True))
            if names is not None
        ]
        if not named:
            return numbers(self.matching(selection))
        rows = sorted(set.intersection(*named))
        if replace(selection, keys=None, ids=None) == Selection():
            return rows
        if len(rows) > _FEW:
            allowed = self.matching(selection)
            return [row for row in rows if allowed[row]]
        read = self.rows.read(rows)
        return [row for row, entry in read if meets(selection, Recent(entry, self.layout))]


def meets(selection: Selection, document: Recent) -> bool:
    """All its conditions but `keys` and `ids`."""
    entry, files, origins = document.entry, selection.files, selection.origins
    return (
        (files is None or (entry.chunk_of is not None and entry.chunk_of[0] in files))
        and (origins is None or entry.origin in origins)
        and (selection.filter is None or matches(selection.filter, document.fields))
    )


class Reader:
    """Shared by an adapter and its stores. Work under way keeps the snapshot that it began with."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._snapshot: Snapshot | None = None
        self._lock = threading.Lock()

    def latest(self, thorough: bool = False) -> Snapshot | None:
        """None if there is no index. `thorough` looks for damage however lately that was done."""
        with self._lock:
            known, self._snapshot = self._snapshot, None
            manifest = self.folder.manifest()
            while manifest and not self._snapshot:
                try:
                    self._snapshot = self._at(manifest, known, thorough)
                except (OSError, Damaged):
                    # A writer may have just removed those files.
                    tried, manifest, known = manifest, self.folder.manifest(), None
                    if manifest == tried:
                        raise
            return self._snapshot

    def current(self, thorough: bool = False) -> Snapshot:
        if snapshot := self.latest(thorough):
            return snapshot
        raise BackendError(
            "there is no index yet: run `search-broker index`", detail=str(self.folder.path)
        )

    def close(self) -> None:
        self._snapshot = None

    def _at(self, manifest: Manifest, known: Snapshot | None, thorough: bool) -> Snapshot:
        if known and known.manifest == manifest:
            if known.rows.is_untouched() and known.terms.is_untouched(thorough):
                return known
            if self.folder.is_changing() or self.folder.manifest() != manifest:
                known.rows.require_readable()
                return known
        elif known and _follows(manifest, known.manifest):
            with suppress(Damaged):  # Perhaps a copy with another history took its place.
                return self._at(manifest, Snapshot(self.folder.path, manifest, known), thorough)
        return Snapshot(self.folder.path, manifest)


def _follows(manifest: Manifest, earlier: Manifest) -> bool:
    is_same = manifest.written and manifest.generation == earlier.generation
    return bool(is_same) and manifest.head.changes.size >= earlier.head.changes.size
