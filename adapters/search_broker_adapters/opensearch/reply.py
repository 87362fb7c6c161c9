"""What the server answers to a search."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from search_broker.plugin import Candidate

MAX_HITS = 10_000
_NAMES = {
    "id": "_id",
    "index": "_index",
    "score": "_score",
    "fields": "_source",
    "highlights": "highlight",
    "values": "fields",
}


class Hit(Candidate, rename=_NAMES, gc=False):
    id: str
    score: float | None = None
    fields: msgspec.Raw = msgspec.Raw()
    highlights: Mapping[str, Sequence[str]] | None = None
    index: str = ""
    matched_queries: tuple[str, ...] = ()
    values: Any = None
    """Doc values by field, where they were asked for."""


class ThinHit(Hit, gc=False):
    id: str = ""
    column: str = ""
    """The field that `id` was read from."""


H = TypeVar("H", bound=Hit, covariant=True)


class _Total(msgspec.Struct):
    value: int
    relation: str = "eq"


class _Hits(msgspec.Struct, Generic[H]):
    hits: Sequence[H]
    total: _Total | int | None = None


class _Shards(msgspec.Struct):
    total: int | None = None
    failed: int = 0


class Reply(msgspec.Struct, Generic[H], rename={"shards": "_shards"}):
    hits: _Hits[H]
    shards: _Shards = msgspec.field(default_factory=_Shards)
    timed_out: bool = False
    aggregations: dict[str, Any] = {}

    def shortfall(self) -> str | None:
        if self.shards.failed:
            return f"{self.shards.failed} of {self.shards.total} shards failed"
        return "the engine ran out of time" if self.timed_out else None


REPLY = msgspec.json.Decoder(Reply[Hit])
