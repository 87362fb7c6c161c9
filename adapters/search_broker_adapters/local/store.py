"""What the two embedded backends share when they are written."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager

import msgspec
from msgspec.structs import replace

from search_broker.plugin import (
    BackendError,
    Fault,
    FieldKind,
    Plan,
    Record,
    Selection,
    Store,
    Vector,
    split_key,
)
from search_broker_adapters.local.editor import LARGE_BATCH, NO_PLAN, Editor, Pending
from search_broker_adapters.local.folder import Layout
from search_broker_adapters.local.integrity import Damaged
from search_broker_adapters.local.kinds import akin, kinds_in, settled
from search_broker_adapters.local.matrix import Floats
from search_broker_adapters.local.rows import Entry, pages
from search_broker_adapters.local.snapshot import Reader, Recent, meets
from search_broker_adapters.local.threads import Threads
from search_broker_adapters.local.transaction import pending_for, transaction

# tantivy drops longer terms, which format 1 could not have replaced.
_MAX_ID_BYTES = 65_000


class LocalStore(Store):
    transaction = staticmethod(transaction)  # type: ignore[assignment]

    def __init__(self, reader: Reader) -> None:
        self.editor = Editor(reader, self._layout)
        self.thread = Threads(1, reader.folder.path, "the index cannot be written")
        self._reading = Threads(2, reader.folder.path, "the index cannot be read")
        self._reader = reader
        self._plan = NO_PLAN
        self._is_loading = False

    @abstractmethod
    def _layout(self, stored: Layout | None, plan: Plan) -> Layout:
        """What the plan needs, or a `BackendError` if it cannot go on from what is stored."""

    def _vectors(self, records: Sequence[Record], layout: Layout) -> Sequence[Floats | None]:
        return [None] * len(records)

    async def check(self, plan: Plan) -> None:
        await self._reading.run(self._check, plan)

    async def begin(self, plan: Plan) -> None:
        async with self._change() as pending:
            pending.layout = await self.thread.run(self._planned, pending, plan)
        self._plan = plan

    async def apply(self, records: Sequence[Record], deleted: Sequence[str]) -> None:
        if records or deleted:
            async with self._change() as pending:
                await self.thread.run(self._apply, pending, records, deleted)
                self._is_loading |= len(pending.documents) >= LARGE_BATCH

    async def commit(self) -> None:
        """What is durable is searchable already, but large batches slowly until this."""
        if self._is_loading:
            self._is_loading = False
            async with self._change():
                pass

    async def erase(self) -> None:
        if self._reader.folder.path.exists():
            async with self._change() as pending:
                pending.erase = True

    async def find(
        self, selection: Selection, *, fields: bool = True, vectors: bool = False
    ) -> AsyncGenerator[Sequence[Record], None]:
        pending = pending_for(self)
        changed = dict(pending.documents) if pending else {}

        def found() -> Iterator[list[Record]]:
            if snapshot := self._reader.latest():
                stored = snapshot.rows
                for rows in pages(snapshot.select(selection)):
                    stored.require_readable()
                    yield [
                        _record(entry, stored.vector(row) if vectors else None, fields)
                        for row, entry in stored.read(rows)
                        if entry.id not in changed
                    ]
            for page in pages(filter(None, changed.values())):
                yield [
                    _record(entry, vector if vectors else None, fields)
                    for entry, vector in page
                    if _is_selected(selection, entry)
                ]

        rest = filter(None, found())
        while page := await self._reading.run(next, rest, None):
            yield page

    async def stored_vectors(self, records: Sequence[Record]) -> Mapping[str, Vector]:
        try:
            return await super().stored_vectors(records)
        except Damaged:
            async with self._change():  # Entering it mends the index.
                return await super().stored_vectors(records)

    async def kinds(self) -> Mapping[str, FieldKind]:
        try:
            return await self._reading.run(self._kinds)
        except Damaged:
            async with self._change():
                return await self._reading.run(self._kinds)

    def notes(self) -> list[str]:
        repairs, self.editor.repairs = self.editor.repairs, []
        return [note for repair in repairs for note in repair.notes()]

    async def aclose(self) -> None:
        if finishing := self.editor.finishing:  # Nothing may write to the folder afterwards.
            await asyncio.to_thread(finishing.wait)
        self._reading.close()
        self.thread.close()  # The work of a cancelled change still ends, and frees the lock.

    @asynccontextmanager
    async def _change(self) -> AsyncIterator[Pending]:
        async with transaction([] if pending_for(self) else [self]):
            pending = pending_for(self)
            assert pending
            yield pending

    def _check(self, plan: Plan) -> None:
        self._reader.folder.require_ours()
        try:
            self.editor.planned_layout(plan)
        except BackendError as error:
            raise BackendError(error.reason, Fault.REJECTED, detail=error.detail) from error

    def _planned(self, pending: Pending, plan: Plan) -> Layout:
        if pending.layout:
            return self._layout(pending.layout, plan)
        return self.editor.planned_layout(plan)

    def _kinds(self) -> Mapping[str, FieldKind]:
        snapshot = self._reader.latest()
        return settled(snapshot.rows.kinds()) if snapshot else {}

    def _apply(self, pending: Pending, records: Sequence[Record], deleted: Sequence[str]) -> None:
        if records:
            layout = pending.layout or self._planned(pending, NO_PLAN)
            entries, vectors = list(map(_entry, records)), self._vectors(records, layout)
            size = next((len(each) for each in vectors if each is not None), layout.dimensions)
            pending.layout = replace(layout, dimensions=size)
            held = kinds_in(record.fields for record in records)
            pending.kinds |= held | akin(self._plan.kinds.items(), held)
            pending.documents |= {each[0].id: each for each in zip(entries, vectors, strict=True)}
        pending.documents |= dict.fromkeys(deleted)
        for repair in self.editor.repairs:
            repair.missing.difference_update(pending.documents)


def _is_selected(selection: Selection, entry: Entry) -> bool:
    return (
        (selection.keys is None or entry.id in selection.keys)
        and (selection.ids is None or split_key(entry.id)[0] in selection.ids)
        and meets(selection, Recent(entry, Layout()))
    )


def _record(entry: Entry, vector: Floats | None, has_fields: bool) -> Record:
    return Record(
        id=entry.id,
        fields=entry.fields() if has_fields else {},
        digest=entry.digest,
        chunk_of=entry.chunk_of,
        vector=None if vector is None else vector.tolist(),
        origin=entry.origin,
        scope_fields=entry.scope_fields,
    )


def _entry(record: Record) -> Entry:
    try:
        if len(record.id.encode()) > _MAX_ID_BYTES:
            raise ValueError(f"its id is longer than {_MAX_ID_BYTES} bytes")
        json = msgspec.Raw(msgspec.json.encode(dict(record.fields)))
        about = record.digest, record.chunk_of, record.origin, tuple(record.scope_fields)
        msgspec.json.encode(about)
    except (TypeError, ValueError) as error:
        raise BackendError(
            f"document {record.id[:100]!r} cannot be stored: {error}", Fault.REJECTED
        ) from error
    return Entry(record.id, json, *about)
