"""The documents of an index at one commit, by row."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from search_broker_adapters.local.integrity import Stamps, stamps
from search_broker_adapters.local.kinds import Kinds
from search_broker_adapters.local.matrix import Floats

T = TypeVar("T")

_PAGE = 512
_FIELDS = msgspec.json.Decoder(dict[str, Any])


class Entry(msgspec.Struct, array_like=True, gc=False):
    """All that is stored of a document but its vector: enough to index it again."""

    id: str
    """Its key."""
    json: msgspec.Raw
    digest: str
    chunk_of: tuple[str, int] | None
    origin: str | None = None
    scope_fields: tuple[str, ...] = ()

    def fields(self) -> dict[str, Any]:
        return _FIELDS.decode(self.json)


class Rows(ABC):
    """Verified, and open for reading from any number of threads. Later commits do not change it."""

    path: Path
    stamps: Stamps
    keys: Sequence[str] | None = None
    """Of each row, if they are known without opening the documents."""
    live: NDArray[np.bool_]
    has_vector: NDArray[np.bool_]
    """Live, and not blank."""
    matrix: Floats

    @abstractmethod
    def entries(self, rows: Sequence[int]) -> list[Entry]: ...

    @abstractmethod
    def rows_of(self, names: Collection[str], *, plain: bool = False) -> list[int]:
        """The live rows that have these keys, or these plain ids."""

    @abstractmethod
    def kinds(self) -> Kinds: ...

    @abstractmethod
    def require_readable(self) -> None:
        """A mapped file can be read after it is removed, but not after it is cut short."""

    def is_untouched(self) -> bool:
        return stamps(self.path, self.stamps) == self.stamps

    def vector(self, row: int) -> Floats | None:
        return self.matrix[row] if self.has_vector[row] else None

    def read(self, rows: Iterable[int]) -> Iterator[tuple[int, Entry]]:
        for page in pages(rows):
            yield from zip(page, self.entries(page), strict=True)


def numbers(mask: NDArray[np.bool_], start: int = 0) -> list[int]:
    """The rows, from `start` on, for which the mask is set."""
    found: list[int] = (np.flatnonzero(mask[start:]) + start).tolist()
    return found


def pages(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while page := list(islice(rest, _PAGE)):
        yield page
