"""What writing needs of a backend. It is optional for an adapter.

A `Writer` can be loaded by `index` and `upsert`. A `Store` can also be read and deleted from.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from search_broker.model.contracts import Vector
from search_broker.model.filters import Filter

FieldKind = Literal["text", "keyword", "integer", "number", "boolean", "date"]

CONTEXT_FIELDS = ("headings", "names")
"""Where a chunk is from. They are searched with `title` and `text`, unless fields are chosen."""

RESERVED = "_broker"
"""The stored field under which a writer keeps its own notes. It never appears in a hit."""


class Record(Struct, frozen=True, kw_only=True):
    """One document, or one chunk of a file."""

    id: str
    """Its key, which a search must return as the candidate's id. `split_key` has the plain id."""
    fields: Mapping[str, Any]
    """JSON values: what a hit shows and a filter tests."""
    digest: str
    """A hash of the text that gets embedded. While it is the same, so is the vector."""
    chunk_of: tuple[str, int] | None = None
    """For a chunk, its file and its number there, from 0."""
    vector: Vector | None = None
    """Set only if the adapter has `needs_vector`. For a `Store`, a blank record has none."""
    origin: str | None = None
    """The path that was named to `index` when it loaded this record."""
    scope_fields: tuple[str, ...] = ()
    """The fields of the scope that it was written under."""


class Plan(Struct, frozen=True, kw_only=True):
    """What is about to be written."""

    kinds: Mapping[str, FieldKind]
    """The kind of each field, or of its elements, by dotted path."""
    model: str | None = None
    """The model that makes the vectors, if it is known and was not verified otherwise."""
    dimensions: int | None = None


class Selection(Struct, frozen=True, kw_only=True):
    """The records that meet every condition that is not None."""

    keys: Sequence[str] | None = None
    ids: Sequence[str] | None = None
    """Plain ids, whoever owns them. If the settings name a field for the id, its values."""
    filter: Filter | None = None
    """In stored paths. One that cannot be applied exactly raises `Unenforceable`."""
    origins: Sequence[str] | None = None
    files: Sequence[str] | None = None
    """The chunks of these files."""


class Writer(ABC):
    """Changes to one backend. Failures are `BackendError`s that say what to do.

    The order of calls is `check`, `begin`, any of the next three, `commit`; and always `aclose`.
    """

    @abstractmethod
    async def check(self, plan: Plan) -> None:
        """Refuse an index that is someone else's or has another model's vectors. Change nothing."""

    @abstractmethod
    async def begin(self, plan: Plan) -> None:
        """Create the index if there is none, and mark it as ours."""

    async def stored_vectors(self, records: Sequence[Record]) -> Mapping[str, Vector]:
        """By key, the vectors already stored for those records whose digest has not changed."""
        return {}

    @abstractmethod
    async def write(self, records: Sequence[Record]) -> None:
        """Add the records, each replacing any that has its key."""

    @abstractmethod
    async def trim(self, chunk_counts: Mapping[str, int]) -> None:
        """For each file, remove the chunks whose number is its count or more."""

    @abstractmethod
    async def commit(self) -> None:
        """Make everything written searchable."""

    @abstractmethod
    async def aclose(self) -> None:
        """Release everything."""


class Store(Writer):
    """A writer that lives as long as its broker, and whose calls may overlap.

    `check` and `begin` come before every change, so they must be cheap when nothing is new. A
    refusal to write belongs in `check`, with `Fault.REJECTED`: `find` must work regardless.
    Every call must be harmless to repeat. The broker retries; a store does not.
    """

    takes_arrays: bool = False
    """Whether a record's vector may be a NumPy array, which saves making a list of it."""

    @abstractmethod
    def find(
        self, selection: Selection, *, fields: bool = True, vectors: bool = False
    ) -> AsyncGenerator[Sequence[Record], None]:
        """Pages of records, in any order, and none if there is no index yet.

        It sees every change made through this store, committed or not. `digest` is empty for a
        record that something else wrote. Without `fields`, they may be left empty.
        """

    @abstractmethod
    async def apply(self, records: Sequence[Record], deleted: Sequence[str]) -> None:
        """Write the records, and delete those keys. No key occurs twice.

        The change is durable when this returns or, in a transaction, when that ends.
        """

    @abstractmethod
    async def kinds(self) -> Mapping[str, FieldKind]:
        """The kinds of the stored fields, as far as they are known and settled."""

    async def erase(self) -> None:
        """Leave nothing of deleted and replaced records in files that the broker itself keeps."""

    def notes(self) -> list[str]:
        """What the user must be told, such as what a repair lost. Each is returned once."""
        return []

    @staticmethod
    def transaction(stores: Sequence[Any]) -> AbstractAsyncContextManager[object]:
        """Entered around each change, with all its stores that share this very function.

        An override keeps other writers out meanwhile. It commits what the stores were given to
        `apply` when the block ends, in all of them or in none; and in none if the block raises.
        """
        return nullcontext()

    async def stored_vectors(self, records: Sequence[Record]) -> Mapping[str, Vector]:
        digests = {record.id: record.digest for record in records}
        return {
            stored.id: stored.vector
            async for page in self.find(Selection(keys=list(digests)), fields=False, vectors=True)
            for stored in page
            if stored.vector is not None and stored.digest == digests[stored.id]
        }

    async def write(self, records: Sequence[Record]) -> None:
        await self.apply(list({record.id: record for record in records}.values()), ())

    async def trim(self, chunk_counts: Mapping[str, int]) -> None:
        stale = [
            stored.id
            async for page in self.find(Selection(files=list(chunk_counts)), fields=False)
            for stored in page
            if stored.chunk_of and stored.chunk_of[1] >= chunk_counts[stored.chunk_of[0]]
        ]
        await self.apply((), stale)


@runtime_checkable
class Writable(Protocol):
    def writer(self) -> Writer:
        """A writer for this backend, which the caller closes. It must not touch the network."""
