"""Ranking on ids alone, read from doc values, so that the engine opens no stored document.

`_source: false` would not do: `_id` is a stored field too, and sits in the same compressed block.
"""

from collections.abc import Sequence
from typing import Any

import anyio
import msgspec

from search_broker.model.clock import now
from search_broker.plugin import RESERVED, BackendError, Candidate, Deferral, Fault
from search_broker_adapters.opensearch.reply import ThinHit
from search_broker_adapters.opensearch.schema import Schema, SchemaCache

_OWN_ID = f"{RESERVED}.id"
# Stale knowledge is harmless: a reply without the values is noticed, and the search is redone.
_LIFETIME = 300.0


class NotThin(Exception):
    """This search needs whole documents after all."""


class Columns:
    """The keyword fields that stand for a deferral's paths. The first is the id's."""

    def __init__(self, deferral: Deferral, names: Sequence[str]) -> None:
        self.names = names
        self._id = names[0]
        self._id_path = deferral.id_path
        self._others = list(zip(deferral.other_paths, names[1:], strict=True))

    def fill(self, hits: Sequence[ThinHit]) -> None:
        """Make each hit look as if its document held these fields and no others."""
        try:
            for hit in hits:
                if hit.matched_queries:  # the filter must be checked against the document
                    raise NotThin
                (hit.id,), hit.column = hit.values[self._id], self._id
                fields = {self._id_path: hit.id} if self._id_path else {}
                for path, name in self._others:
                    (fields[path],) = hit.values[name]
                hit.fields = fields  # type: ignore[assignment]
        except (KeyError, ValueError, TypeError):
            raise NotThin from None  # a value is missing, too long to be kept, or a list
        if self._others and _splits_an_id(hits):
            raise NotThin


def _splits_an_id(hits: Sequence[Candidate]) -> bool:
    """The fetch brings each id's best document, which must then be the one that was ranked."""
    seen: dict[Any, Any] = {}
    return any(seen.setdefault(hit.id, hit.fields) != hit.fields for hit in hits)


class ColumnFinder:
    def __init__(self, schemas: SchemaCache) -> None:
        self._schemas = schemas
        self._schema: Schema | None = None
        self._columns: dict[Deferral, Columns | None] = {}
        self._expires = 0.0
        self._learning = anyio.Lock()

    async def find(self, deferral: Deferral) -> Columns | None:
        """None if the mapping does not allow ranking on ids, or may not be read."""
        if now() >= self._expires:
            await self._learn()
        if deferral not in self._columns:
            if len(self._columns) > 64:  # callers choose `group_by`
                self._columns.clear()
            paths = (deferral.id_path or _OWN_ID, *deferral.other_paths)
            names = [
                name for p in paths if self._schema and (name := self._schema.exact_keyword(p))
            ]
            self._columns[deferral] = Columns(deferral, names) if len(names) == len(paths) else None
        return self._columns[deferral]

    def possible(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        """Those of the paths that a document may hold, as far as is already known."""
        return self._schema.possible(paths) if self._schema and now() < self._expires else paths

    def give_up(self, deferral: Deferral) -> None:
        """For a while, rather than pay for two searches every time."""
        self._columns[deferral] = None

    async def _learn(self) -> None:
        async with self._learning:
            if now() < self._expires:
                return
            try:
                self._schema = await self._schemas.get()
            except (KeyError, TypeError, AttributeError, msgspec.ValidationError):
                self._schema = None  # something other than OpenSearch answered
            except BackendError as error:
                if error.fault in (Fault.UNAVAILABLE, Fault.THROTTLED):
                    raise
                self._schema = None
            self._columns.clear()
            self._expires = now() + _LIFETIME
