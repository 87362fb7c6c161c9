"""What `search-broker index` needs of a backend. Writing is optional for an adapter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from search_broker.model.contracts import Vector

FieldKind = Literal["text", "keyword", "integer", "number", "boolean", "date"]

RESERVED = "_broker"
"""The stored field under which a writer keeps its own notes. It never appears in a hit."""


class Record(Struct, frozen=True, kw_only=True):
    """One document, or one chunk of a file."""

    id: str
    fields: Mapping[str, Any]
    """JSON values: what a hit shows and a filter tests."""
    digest: str
    """A hash of the text that gets embedded. While it is the same, so is the vector."""
    chunk_of: tuple[str, int] | None = None
    """For a chunk, its file and its number there, from 0."""
    vector: Vector | None = None
    """Set exactly when the adapter has `needs_vector`."""


class Plan(Struct, frozen=True, kw_only=True):
    """What a run will write, known from reading all of its input once."""

    kinds: Mapping[str, FieldKind]
    """The kind of each field, or of its elements, by dotted path."""
    model: str | None = None
    """The model that makes the vectors, if there are vectors and it is known."""
    dimensions: int | None = None


class Writer(ABC):
    """One run's changes to one backend. Failures are `BackendError`s that say what to do.

    The order of calls is `check`, `begin`, any of the next three, `commit`; and always `aclose`.
    """

    @abstractmethod
    async def check(self, plan: Plan) -> None:
        """Refuse an index that is someone else's or has another model's vectors. Change nothing."""

    @abstractmethod
    async def begin(self, plan: Plan) -> None:
        """Create the index if there is none, and mark it as ours."""

    async def stored_vectors(self, records: Sequence[Record]) -> Mapping[str, Vector]:
        """By id, the vectors already stored for those records whose digest has not changed."""
        return {}

    @abstractmethod
    async def write(self, records: Sequence[Record]) -> None:
        """Add the records, each replacing any that has its id."""

    @abstractmethod
    async def trim(self, chunk_counts: Mapping[str, int]) -> None:
        """For each file, remove the chunks whose number is its count or more."""

    @abstractmethod
    async def commit(self) -> None:
        """Make everything written searchable."""

    @abstractmethod
    async def aclose(self) -> None:
        """Release everything. An embedded index discards what was not committed."""


@runtime_checkable
class Writable(Protocol):
    def writer(self) -> Writer:
        """A writer for this backend, or a `BackendError` if its settings rule writing out."""
