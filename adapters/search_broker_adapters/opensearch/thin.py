"""Ranking on ids alone, read from doc values, so that the engine opens no stored document.

`_source: false` would not do: `_id` is a stored field too, and sits in the same compressed block.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from search_broker.plugin import Deferral, now
from search_broker.plugin.remote_store import KEY, OWNER, Renewable
from search_broker_adapters.opensearch.reply import Reply, ThinHit
from search_broker_adapters.opensearch.schema import Schema

# A stale schema is harmless: a reply without the values is noticed, and the search is redone.
_MAX_AGE = 300.0
_MAX_DEFERRALS = 64  # callers choose `group_by`


class NotThin(Exception):
    """This search needs whole documents after all."""


class _Only(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """Doc values come as a list, which must hold exactly one."""

    value: str


class Columns:
    """The keyword fields that stand for a deferral's paths. The first is the id's."""

    def __init__(self, deferral: Deferral, names: Sequence[str]) -> None:
        # The owner is asked for even where it was not mapped, since it may be by now.
        self.names = names if names[0] == KEY else (*names, OWNER)
        self._other_paths = deferral.other_paths
        # Typed down to each value, so that a hit makes nothing for the garbage collector to track.
        slots = {f"column{position}": name for position, name in enumerate(names)}
        columns: list[Any] = [*((slot, _Only) for slot in slots), ("owner", _Only | None, None)]
        values = msgspec.defstruct("Values", columns, rename=slots | {"owner": OWNER}, gc=False)
        members = [("column", str, names[0]), ("values", values | None, None)]
        # Only a hit that is rechecked needs its index, and that is never a thin one.
        members.append(("index", str, ""))
        names_read = {"values": "fields", "index": "unread"}
        hit = msgspec.defstruct("Hit", members, bases=(ThinHit,), rename=names_read, gc=False)
        self._row_of = attrgetter(*(f"{slot}.value" for slot in slots))
        self._reply = msgspec.json.Decoder(Reply[hit])  # type: ignore[valid-type]

    def read(self, content: bytes) -> Reply[ThinHit]:
        """Each hit gets its id, and looks as if its document held only the other paths."""
        try:
            reply: Reply[ThinHit] = self._reply.decode(content)
        except (ValueError, RecursionError):
            raise NotThin from None  # a value is missing, too long to be kept, or a list
        rows = []
        for hit in reply.hits.hits:
            # Freed now, while in the CPU's cache, they cost less than at the search's end.
            values, hit.values = hit.values, None
            if hit.matched_queries or not values:  # A filter may need the document too.
                raise NotThin
            id, owner = values.column0.value, values.owner
            hit.id = id + owner.value if owner else id
            if self._other_paths:
                rows.append(self._row_of(values))
        if rows:
            self._fill_fields(reply.hits.hits, rows)
        return reply

    def _fill_fields(self, hits: Sequence[ThinHit], rows: Sequence[tuple[str, ...]]) -> None:
        # The fetch brings each id's best document, which must be the one that was ranked.
        if len(set(rows)) > len({hit.id for hit in hits}):
            raise NotThin
        for hit, row in zip(hits, rows, strict=True):
            hit.fields = dict(zip(self._other_paths, row[1:], strict=True))  # type: ignore[assignment]


class ColumnFinder:
    def __init__(self, schema: Renewable[Schema]) -> None:
        self._schema = schema
        self._columns = lru_cache(maxsize=_MAX_DEFERRALS)(Columns)
        self._given_up: dict[Deferral, float] = {}

    async def find(self, deferral: Deferral, deadline: float) -> Columns | None:
        """None if the mapping does not allow ranking on ids, or cannot be had."""
        if now() < self._given_up.get(deferral, -math.inf):
            return None
        known = self._schema.current
        schema = known.peek(_MAX_AGE) or await known.get_or_none(deadline)
        paths = (deferral.id_path or KEY, *deferral.other_paths)
        names = tuple(name for path in paths if schema and (name := schema.exact_keyword(path)))
        return self._columns(deferral, names) if len(names) == len(paths) else None

    def possible(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        """Those of the paths that a document may hold, as far as is already known."""
        schema = self._schema.current.peek(_MAX_AGE)
        return schema.possible(paths) if schema else paths

    def give_up(self, deferral: Deferral) -> None:
        """For a while, rather than pay for two searches every time."""
        if len(self._given_up) >= _MAX_DEFERRALS:
            self._given_up.clear()
        self._given_up[deferral] = now() + _MAX_AGE
