"""What `search-broker check` needs of a backend. Without it, real searches are the only test."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from search_broker.model.contracts import Candidate, Vector
from search_broker.model.errors import Unenforceable, UnusableIndex
from search_broker.model.filters import Exists, Filter, OneOf
from search_broker.model.readings import readings


class Finding(Struct, frozen=True, omit_defaults=True):
    level: Literal["ok", "warning", "problem"]
    key: str
    """Where in the YAML. A diagnostician gives it relative to its backend's section."""
    message: str
    fix: str | None = None
    change: Mapping[str, Any] | None = None
    """Settings to merge into the YAML."""


class Inventory(Struct, frozen=True, kw_only=True):
    """What a backend holds."""

    count: int = 0
    """How many documents. If there are none, or no index, a finding must say so."""
    dimensions: int | None = None
    findings: Sequence[Finding] = ()


class Stored(Candidate):
    """A document with the id and fields that a search would give it, and its dense vector."""

    vector: Vector | None = None


class Diagnostician(ABC):
    """Reads one replica, and never writes. Failures are `BackendError`s.

    Paths are the backend's own. A look-up that the engine does not allow is `Fault.REJECTED`.
    """

    @abstractmethod
    async def inspect(self) -> Inventory:
        """Compare the settings with what exists, by calls that need the credentials."""

    @abstractmethod
    async def sample(self, limit: int, having: str | None = None) -> Sequence[Stored]:
        """Any documents, or any that have a value at the path `having`."""

    @abstractmethod
    async def find(self, path: str | None, values: Sequence[str], limit: int) -> Sequence[Stored]:
        """The documents with these values at the path, or with these ids. Extras do no harm."""

    async def aclose(self) -> None:  # noqa: B027 (closing is optional)
        """Release what the adapter does not own."""


class ListingDiagnostician(Diagnostician):
    """For an engine that can list the documents within a filter."""

    @abstractmethod
    async def inventory(self) -> Inventory:
        """As `inspect`, but it may raise `UnusableIndex`."""

    @abstractmethod
    async def listing(self, filter: Filter | None, limit: int) -> Sequence[Stored]:
        """Any documents that pass one test, or any at all."""

    async def id_path(self) -> str:
        """Where the engine keeps its own id."""
        return "id"

    async def inspect(self) -> Inventory:
        try:
            return await self.inventory()
        except UnusableIndex as error:
            return unusable(error.key, error.reason, error.fix or f"Correct `{error.key}`.")

    async def sample(self, limit: int, having: str | None = None) -> Sequence[Stored]:
        return await self.listing(Exists(having) if having else None, limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> Sequence[Stored]:
        """A typed field takes the values as text or as numbers, and may refuse the other."""
        tests = [test for test in holding(path or await self.id_path(), values) if test.values]
        found: dict[object, Stored] = {}
        refusals = []
        for test in tests:
            try:
                found |= {stored.id: stored for stored in await self.listing(test, limit)}
            except Unenforceable as refusal:
                refusals.append(refusal)
        if refusals and len(refusals) == len(tests):
            raise refusals[0]
        return list(found.values())


@runtime_checkable
class Diagnosable(Protocol):
    def diagnostician(self) -> Diagnostician: ...


def holding(path: str, ids: Sequence[str]) -> tuple[OneOf, OneOf]:
    """Tests for the ids as text and as numbers: fusion does not tell the two apart."""
    numbers = (number for id in ids for number in readings(id)[1:])
    return OneOf(path, tuple(ids)), OneOf(path, tuple(numbers))


def unusable(key: str, message: str, fix: str) -> Inventory:
    """The inventory of a backend that cannot be examined any further."""
    return Inventory(findings=[Finding("problem", key, message, fix)])


def empty(key: str, what: str, *, writable: bool = True) -> Inventory:
    fill = "Run `search-broker index`" if writable else "Fill it"
    return unusable(key, f"{what} is empty", f"{fill}, or correct `{key}`.")
