"""What the broker returns. The attribute names are also the JSON names."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import fields, replace

from search_broker.model.paths import value_at

Status = Literal["ok", "partial", "timeout", "error", "skipped", "pending"]
MergedBy = Literal["similarity", "estimate", "turns"]
# Without this, TypeScript generators take `object` for one that has no keys.
JsonObject = Annotated[dict[str, Any], Meta(extra_json_schema={"additionalProperties": True})]


class Source(Struct, omit_defaults=True, gc=False):
    """One backend's vote for a hit."""

    rank: int
    """Position in that backend's list, from 1."""
    score: float | None
    """The backend's own score, unchanged."""
    contribution: float
    """This backend's share of the hit's fused score."""
    chunk: str | None = None
    """Under `group_by`, the id of this backend's best chunk of the document."""


class Neighbour(Struct):
    """A chunk near a hit, in the same document."""

    id: str
    fields: JsonObject
    offset: int
    """-1 for the chunk just before the hit, 1 for the one just after, and so on."""


class Effect(Struct, omit_defaults=True, gc=False):
    """What one stage did to a hit. Ranks are in the whole order, from 1."""

    before: int | None
    """None if the stage brought it in."""
    after: int
    value: float | None = None
    """The reranker's score, the boost's factor, or for diversity its likeness to a hit above."""


class Hit(Struct, omit_defaults=True):
    """One document in the fused ranking."""

    id: str
    score: float
    fields: JsonObject
    sources: dict[str, Source]
    highlights: dict[str, list[str]] = {}
    """If asked for, fragments by field: escaped HTML, with each match in `<mark>`."""
    rerank_score: float | None = None
    """The reranker's own score. `score` stays the fused one, whatever the stages do."""
    neighbours: list[Neighbour] = []
    """If asked for, the chunks on either side of it, in reading order."""
    corpus: str | None = None
    """Which corpus it is from, if its backends name one."""
    stages: dict[str, Effect] = {}
    """What each stage did to it, in the order that they ran."""

    def passage(self, field: str = "text") -> str:
        """Its text with its neighbours', in reading order."""
        chunks = sorted(
            [*self.neighbours, Neighbour(self.id, self.fields, 0)], key=lambda each: each.offset
        )
        texts = (value_at(chunk.fields, field) for chunk in chunks)
        return "\n\n".join(text for text in texts if isinstance(text, str))


class Report(Struct, omit_defaults=True, kw_only=True, gc=False):
    """How one backend or stage fared."""

    status: Status
    count: int | None = None
    """How many documents it contributed, if it answered."""
    reason: str | None = None
    """Why the status is not `ok`."""
    detail: str | None = None
    """The service's own words, with secrets removed."""
    took_ms: float

    def __str__(self) -> str:
        return (self.reason or self.status) + (f" ({self.detail})" if self.detail else "")


class Total(Struct):
    """How many documents match."""

    value: int
    is_exact: bool
    """If not, there are at least so many."""


class FacetValue(Struct):
    """One value of a field, and how many of the matching documents have it."""

    value: str | bool | int | float
    count: int


class _Json(Struct):
    """A result that a web framework can send."""

    def to_json(self) -> bytes:
        """What the sidecar sends. It leaves out each report's `detail`, which is for operators."""
        names = {"backends", "stages"}.intersection(self.__struct_fields__)
        public = {name: without_details(getattr(self, name)) for name in names}
        return msgspec.json.encode(replace(self, **public))

    def to_dict(self) -> dict[str, Any]:
        """`to_json`, as plain Python values."""
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    # `dict(response)` is how FastAPI reads what a route returns.

    def keys(self) -> list[str]:
        return [f.name for f in fields(self) if f.required or getattr(self, f.name)]

    def __getitem__(self, name: str) -> Any:
        value = getattr(self, name)
        public = without_details(value) if name in ("backends", "stages") else value
        return msgspec.json.decode(msgspec.json.encode(public))

    __iter__ = None

    # These two serve a route that declares a response as its return type.

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        from pydantic_core import core_schema

        as_dict = core_schema.plain_serializer_function_ser_schema(cls.to_dict)
        return core_schema.is_instance_schema(cls, serialization=as_dict)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> Any:
        (root,), parts = msgspec.json.schema_components([cls], ref_template="{name}")
        return _inlined(root, parts)


class Document(_Json):
    """A stored document, as `get` returns it."""

    id: str
    fields: JsonObject


class WriteResponse(_Json):
    """A write that reached every backend."""

    count: int
    """How many documents were written or deleted."""
    backends: dict[str, Report]
    took_ms: float


class Synced(Struct):
    """What `sync` did to one backend, in documents."""

    copied: int = 0
    deleted: int = 0
    surplus: int = 0
    """Those that it still has and the source lacks."""


class SyncResponse(WriteResponse):
    """A `sync` that reached every backend. `count` is how many documents the source has."""

    changes: dict[str, Synced]
    embedded: int
    reused: int
    """How many vectors were taken from a backend, and so not embedded."""


class SearchResponse(_Json, omit_defaults=True):
    """The fused hits, and an account of every backend."""

    hits: list[Hit]
    degraded: bool
    """True when something that should have contributed did not do so in full."""
    backends: dict[str, Report]
    next_cursor: str | None
    took_ms: float
    is_final: bool
    """False for a streamed response that a later one will replace."""
    stages: dict[str, Report] = {}
    """How `fetch`, `count`, the ranking stages and the application's own fared, where they ran."""
    total: Total | None = None
    """If it was asked for, and could be counted."""
    facets: dict[str, list[FacetValue]] = {}
    """Those that were asked for and could be counted, each with its most frequent value first."""
    merged_by: dict[str, MergedBy] = {}
    """If several corpora had hits, what placed each among the others."""


def without_details(reports: dict[str, Report]) -> dict[str, Report]:
    """A service's own words can hold addresses and other tenants' data."""
    return {name: replace(report, detail=None) for name, report in reports.items()}


def _inlined(schema: Any, parts: dict[str, Any]) -> Any:
    if not isinstance(schema, dict):
        return schema
    schema = parts[schema["$ref"]] if "$ref" in schema else schema
    return {key: _inlined(value, parts) for key, value in schema.items()}
