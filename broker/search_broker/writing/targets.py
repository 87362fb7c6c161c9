"""A backend as the object of writes."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import Vector
from search_broker.model.errors import BackendError, Fault
from search_broker.model.filter_syntax import Scope, restricted
from search_broker.model.filters import Filter
from search_broker.model.keys import split_key
from search_broker.model.writing import FieldKind, Plan, Record, Selection, Store, Writable, Writer
from search_broker.search.backend.backend import Backend
from search_broker.writing.embedding import DocumentEmbedder
from search_broker.writing.patience import Patience, Retrier, within
from search_broker.writing.records import batches, content_of
from search_broker.writing.same_model import TRUSTED_FOR, Verdict, judge_for_writing, sample_of

T = TypeVar("T")

_IDS_AT_ONCE = 1000


class Target:
    def __init__(
        self, backend: Backend, embedder: DocumentEmbedder | None, patience: Patience
    ) -> None:
        assert isinstance(backend.adapter, Writable)
        self.name, self.backend, self.embedder = backend.name, backend, embedder
        self.needs_vector = backend.adapter.needs_vector
        writer = backend.adapter.writer()
        self.can_find = isinstance(writer, Store)
        self.store = writer if isinstance(writer, Store) else _Loader(writer, backend.adapter)
        self._patience, self._retrier = patience, Retrier(patience)
        self._testing = asyncio.Lock()
        self._is_same_model, self._tested_at = False, -math.inf
        self._failure: BackendError | None = None

    @property
    def model(self) -> str | None:
        """The name for a plan: none, if the vectors have shown that the model is the same."""
        return self.embedder.plugin.model if self.embedder and not self._is_same_model else None

    async def test_model(self) -> None:
        """Refuse an embedder that did not make the stored vectors."""
        assert self.embedder
        earlier = self._failure
        async with self._testing:
            if now() > self._tested_at + TRUSTED_FOR:
                if self._failure and self._failure is not earlier:  # Those who waited share it.
                    raise self._failure
                try:
                    await self.do(self.store.kinds)  # A damaged store repairs itself at this.
                    (verdict := await self.judge(self.embedder)).require_no_mismatch()
                except BackendError as error:
                    self._failure = error
                    raise
                self._is_same_model, self._tested_at = verdict.is_same, now()

    async def judge(self, embedder: DocumentEmbedder) -> Verdict:
        sample = await self.do(partial(sample_of, self.store, embedder.prefix))
        return await judge_for_writing(sample, embedder)

    def distrust_model(self) -> None:
        self._is_same_model, self._tested_at = False, -math.inf

    def stored(self, name: str) -> str:
        return self.backend.documents.naming.stored(name)

    def restricted(self, filter: Filter | None, scope: Scope) -> Filter | None:
        """Without the fields that the index's name alone enforces."""
        unfiltered = self.backend.engine.unfiltered
        return restricted(filter, {k: v for k, v in scope.items() if k not in unfiltered})

    def with_tenant(self, record: Record) -> Record:
        """For telling whose it is, where the index's name says so and its fields need not."""
        if not self.backend.engine.unfiltered:
            return record
        return replace(record, fields={**record.fields, **self.backend.tenant})

    async def do(self, step: Callable[[], Awaitable[T]]) -> T:
        """Make a call to the store, and again if its failure may pass."""
        return await self._retrier.call(step)

    async def find(
        self, selection: Selection, read: Callable[[Record], T], *, fields: bool = True
    ) -> list[T]:
        """What `read` makes of each record, so that a long list need not be held whole."""
        parts = [selection]
        if (ids := selection.ids) is not None:
            starts = range(0, len(ids), _IDS_AT_ONCE)
            parts = [replace(selection, ids=ids[at : at + _IDS_AT_ONCE]) for at in starts]
        found: list[T] = []
        for part in parts:
            async with aclosing(self.store.find(part, fields=fields)) as pages:
                async for page in pages:
                    found += map(read, page)
        return found

    async def scan(
        self, filter: Filter | None = None, *, fields: bool = True
    ) -> AsyncGenerator[list[Record], None]:
        """Every record, in batches. A listing cannot be resumed, so only its start is retried."""

        async def start() -> tuple[AsyncGenerator[Sequence[Record], None], Sequence[Record] | None]:
            pages = self.store.find(Selection(filter=filter), fields=fields)
            return pages, await anext(pages, None)

        pages, page = await self.do(start)
        async with aclosing(pages):
            while page is not None:
                for batch in batches(page, content_of):
                    yield batch
                page = await within(self._patience.call, anext(pages, None))


class _Loader(Store):
    """A plain `Writer`, which serves one run: each commit closes it, and opens the next."""

    def __init__(self, writer: Writer, adapter: Writable) -> None:
        self._writer, self._adapter = writer, adapter
        self._notes: list[str] = []
        self._has_begun = False

    async def check(self, plan: Plan) -> None:
        try:
            if not self._has_begun:
                await self._writer.check(plan)
        except BackendError as error:
            if error.fault is Fault.BROKEN:  # Only a store must mark its refusals as such.
                raise BackendError(error.reason, Fault.REJECTED, detail=error.detail) from error
            raise

    async def begin(self, plan: Plan) -> None:
        if not self._has_begun:
            await self._writer.begin(plan)
            self._has_begun = True

    async def find(
        self, selection: Selection, *, fields: bool = True, vectors: bool = False
    ) -> AsyncGenerator[Sequence[Record], None]:
        yield []

    async def kinds(self) -> Mapping[str, FieldKind]:
        return {}

    async def stored_vectors(self, records: Sequence[Record]) -> Mapping[str, Vector]:
        return await self._writer.stored_vectors(records) if self._has_begun else {}

    async def apply(self, records: Sequence[Record], deleted: Sequence[str]) -> None:
        if records:
            await self._writer.write(list(map(_with_owned_file, records)))

    async def trim(self, chunk_counts: Mapping[str, int]) -> None:
        """Each file's name has its owner after it, as in a key."""
        await self._writer.trim(chunk_counts)

    async def commit(self) -> None:
        if self._has_begun:
            async with aclosing(self._writer) as done:
                try:
                    await done.commit()
                    self._notes += getattr(done, "notes", list)()
                finally:
                    self._writer, self._has_begun = self._adapter.writer(), False

    def notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    async def aclose(self) -> None:
        await self._writer.aclose()


def _with_owned_file(record: Record) -> Record:
    """A plain writer trims by a file's name alone, which two scopes may share."""
    if not record.chunk_of:
        return record
    file, number = record.chunk_of
    return replace(record, chunk_of=(file + split_key(record.id)[1], number))
