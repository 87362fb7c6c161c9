"""What a search returns. The attribute names are also the JSON names."""

from typing import Any, Literal

from msgspec import Struct

Status = Literal["ok", "partial", "timeout", "error", "skipped"]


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


class Hit(Struct, omit_defaults=True):
    """One document in the fused ranking."""

    id: str
    score: float
    fields: dict[str, Any]
    sources: dict[str, Source]
    highlights: dict[str, list[str]] = {}
    """If asked for, fragments by field: escaped HTML, with each match in `<mark>`."""
    rerank_score: float | None = None
    """The reranker's score, which then decides the order. `score` stays the fused one."""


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


class SearchResponse(Struct, omit_defaults=True):
    """The fused hits, and an account of every backend."""

    hits: list[Hit]
    degraded: bool
    """True when something that should have contributed did not do so in full."""
    backends: dict[str, Report]
    next_cursor: str | None
    took_ms: float
    stages: dict[str, Report] = {}
    """How `feedback`, `fetch` and `rerank` fared, where they ran."""
