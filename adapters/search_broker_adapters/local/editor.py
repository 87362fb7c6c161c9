"""Changing one index. All of it blocks, and all but `planned_layout` needs the index's lock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from search_broker.plugin import BackendError, Plan
from search_broker_adapters.local.building import Draft, flushed, new_generation
from search_broker_adapters.local.finishing import Finishing
from search_broker_adapters.local.folder import Layout, Manifest
from search_broker_adapters.local.integrity import META, Damaged, is_bad_data
from search_broker_adapters.local.kinds import Kinds
from search_broker_adapters.local.log import APPENDED, Log, append, cut_back
from search_broker_adapters.local.matrix import MATRIX, Floats, likely_dimensions
from search_broker_adapters.local.remains import Remains
from search_broker_adapters.local.repair import Repair, SoundLines, logged_layout
from search_broker_adapters.local.rows import Entry, numbers
from search_broker_adapters.local.snapshot import Reader, Snapshot

NO_PLAN = Plan(kinds={})

# Dead rows take space and still count in BM25's statistics.
_MAX_DEAD_SHARE = 0.2
# Every search pays for the rows that tantivy lacks, and they are scored by its mean lengths.
_MAX_RECENT_ROWS = 64
_MAX_RECENT_BYTES = 1 << 20
_MAX_RECENT_SHARE = 1 / 16
# More large batches usually follow one, so they gather up to these limits, or until `commit`.
LARGE_BATCH = 256
_MAX_LOADED = 4096, 8 << 20  # Rows and bytes.
# Normalising a vector that was read back from the index can move its last bit.
_ROUNDING = 2e-7


@dataclass
class Pending:
    """What a transaction is to do to one index. Nothing is on disk before it ends."""

    layout: Layout | None = None
    """None leaves it as it is, and creates no index."""
    documents: dict[str, tuple[Entry, Floats | None] | None] = field(default_factory=dict)
    """By key. None is a deletion."""
    kinds: Kinds = frozenset()
    erase: bool = False


class Editor:
    def __init__(self, reader: Reader, layout_for: Callable[[Layout | None, Plan], Layout]) -> None:
        self.reader = reader
        self.folder = reader.folder
        self.layout_for = layout_for
        self.repairs: list[Repair] = []
        self.finishing: Finishing | None = None

    def planned_layout(self, plan: Plan) -> Layout:
        manifest, generation = self.folder.current()
        stored = manifest.layout if manifest else None
        if generation and not (manifest and manifest.checksums):  # Nothing vouches for it.
            stored = logged_layout(generation) or stored or Layout()
            if _is_format_1(generation, manifest) and (generation / MATRIX).exists():
                stored = replace(
                    stored, dimensions=likely_dimensions(generation, stored.dimensions)
                )
        return self.layout_for(stored, plan)

    def ready(self) -> None:
        """Clear up after any crash, mend damage, and bring an old format up to date."""
        self._settle()
        damage = None
        try:
            snapshot = self.reader.latest(thorough=True)
            if snapshot is None or snapshot.manifest.written:
                return
        except Damaged as error:
            damage = error
        manifest, generation = self.folder.current()
        assert generation
        layout = self.planned_layout(NO_PLAN)
        salvage = (
            Remains(
                generation, manifest.checksums if manifest else {}, self.folder.new_generation()
            )
            if _is_format_1(generation, manifest)
            else SoundLines(generation, manifest)
        )
        documents = salvage.documents(None if layout.fields else layout.dimensions or 0)
        self._commit(new_generation(self.folder, layout, documents, frozenset()))
        kept = self.reader.current().rows.keys or ()
        if (repair := Repair(damage, salvage, salvage.ids().difference(kept))).notes():
            self.repairs.append(repair)

    def prepare(self, pending: Pending) -> Manifest | None:
        """Write the change where no reader looks yet. None if it changes nothing."""
        snapshot = current = self.reader.latest()
        layout = pending.layout or (snapshot.layout if snapshot else None)
        if layout is None:
            return None
        if snapshot is None or _needs_rewrite(snapshot, layout):
            snapshot = Snapshot(self.folder.path, self._rewritten(snapshot, layout))
        rows, changes, dead = snapshot.rows, dict(pending.documents), {}
        for row, stored in rows.read(rows.rows_of(changes)):
            if (new := changes[stored.id]) and new[0] == stored and _same(new[1], rows.vector(row)):
                del changes[stored.id]
            else:
                dead[stored.id] = row
        written = [each for each in changes.values() if each]
        if not (written or dead or layout != snapshot.layout):
            return None if snapshot is current else snapshot.manifest
        deleted = [key for key in dead if not changes[key]]
        self.folder.announce()
        manifest = replace(snapshot.manifest, layout=layout)
        kinds = pending.kinds - rows.kinds()
        manifest = append(rows.path, manifest, written, kinds, list(dead.values()), deleted)
        return flushed(rows.path, manifest)

    def tidy(self, pending: Pending, has_succeeded: bool) -> None:
        """After every transaction. Unless it was to erase, a failure here loses nothing."""
        try:
            self._settle()
            try:
                if has_succeeded and (snapshot := self.reader.latest()):
                    self._maintain(snapshot, pending)
            finally:
                self._settle()
                left = self.folder.sweep(self.finishing.path if self.finishing else None)
            if left and pending.erase:
                raise BackendError("old files could not be removed", detail=str(left[0]))
        except BaseException as error:
            if pending.erase or not (
                isinstance(error, OSError | BackendError) or is_bad_data(error)
            ):
                raise

    def _maintain(self, snapshot: Snapshot, pending: Pending) -> None:
        is_loading = len(pending.documents) >= LARGE_BATCH and not pending.erase
        if finishing := self.finishing:
            is_due = finishing.is_done() or _is_full(snapshot, finishing.base.rows, *_MAX_LOADED)
            if is_loading and not is_due:
                return
            self.finishing = None
            if manifest := finishing.added_to(snapshot.manifest, snapshot.terms):
                self._commit(manifest)
                snapshot = self.reader.current()
            else:  # Make it under the lock, or two writers might remove each other's for ever.
                is_loading = False
        log, terms = snapshot.rows, snapshot.terms
        assert isinstance(log, Log)
        if pending.erase:
            cut_back(log.path, log.manifest)
        dead = len(log.live) - np.count_nonzero(log.live)
        if dead > (0 if pending.erase else len(log.live) * _MAX_DEAD_SHARE):
            self._commit(self._rewritten(snapshot, snapshot.layout))
        elif not is_loading:
            rows = min(_MAX_RECENT_ROWS, terms.rows * _MAX_RECENT_SHARE)
            if _is_full(snapshot, terms.rows, rows, _MAX_RECENT_BYTES):
                self._commit(Draft(log, terms).finished())
        elif _is_full(snapshot, terms.rows, *_MAX_LOADED):
            self.finishing = Finishing(Draft(log, terms))

    def _rewritten(self, snapshot: Snapshot | None, layout: Layout) -> Manifest:
        if snapshot is None:
            return new_generation(self.folder, layout, (), frozenset())
        rows = snapshot.rows
        documents = ((entry, rows.vector(row)) for row, entry in rows.read(numbers(rows.live)))
        return new_generation(self.folder, layout, documents, rows.kinds())

    def stage(self, manifest: Manifest, commit: str, decider: str | None, *others: str) -> None:
        """What was decided here is carried on: another index may not have acted on it yet."""
        current, _ = self.folder.current()
        decided = (current.head.decided if current else {}) | dict.fromkeys(others, commit)
        self.folder.stage(manifest.with_head(commit=commit, decider=decider, decided=decided))

    def _commit(self, manifest: Manifest) -> None:
        self.stage(manifest, "", None)
        self.folder.publish()
        self.reader.latest()  # So that no search has to open it.

    def _settle(self) -> None:
        """Finish a change that was decided, and drop any other."""
        if self.folder.decided():
            self.folder.publish()
        elif self.folder.is_changing():
            manifest, generation = self.folder.current()
            if manifest and manifest.written and generation:
                cut_back(generation, manifest)
            self.folder.withdraw()


def _is_full(snapshot: Snapshot, indexed: int, rows: float, size: int) -> bool:
    """Whether more than that has gathered after the `indexed` rows."""
    log = snapshot.rows
    assert isinstance(log, Log)
    return len(log.live) - indexed + snapshot.stale > rows or log.size_from(indexed) > size


def _is_format_1(generation: Path, manifest: Manifest | None) -> bool:
    if manifest and manifest.generation == generation.name:
        return not manifest.written
    has_logs = any((generation / name).exists() for name in APPENDED if name != MATRIX)
    return (generation / META).exists() or not has_logs


def _needs_rewrite(snapshot: Snapshot, layout: Layout) -> bool:
    """A model can be named later. A size of vector can too, but the blank rows must be filled."""
    return replace(snapshot.layout, model=layout.model) != layout


def _same(one: Floats | None, other: Floats | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(np.abs(one - other).max() <= _ROUNDING)
