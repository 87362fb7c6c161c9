"""Searching Qdrant.

Queries go straight to the REST API: qdrant-client would build a model of every point, and takes
seconds to import.
"""

from typing import Any, TypeVar

import msgspec
from yarl import URL

from search_broker.plugin import (
    Adapter,
    BackendError,
    BackendQuery,
    Candidate,
    CandidateList,
    Fault,
)
from search_broker_adapters.qdrant.settings import QdrantSettings
from search_broker_adapters.transport import StatusError, Transport

T = TypeVar("T")


class _Point(Candidate, rename={"fields": "payload"}, gc=False):
    id: int | str
    score: float | None = None
    fields: msgspec.Raw = msgspec.Raw()


class _Points(msgspec.Struct):
    points: list[_Point]


class _Reply(msgspec.Struct):
    result: _Points


class _Status(msgspec.Struct):
    error: str


class _ErrorReply(msgspec.Struct):
    status: _Status


_REPLY = msgspec.json.Decoder(_Reply)


class QdrantAdapter(Adapter):
    Settings = QdrantSettings
    # Only the collection knows whether its scores are distances.
    applies_min_score = True

    def __init__(self, settings: QdrantSettings) -> None:
        self.needs_vector = settings.text_model is None
        self._settings = settings
        self._http = Transport(settings, settings.authorization())
        self._query_url = self._http.at("collections", settings.collection, "points", "query")
        options = {
            "using": settings.vector_name or None,
            "score_threshold": settings.min_score,
            "params": settings.params and settings.params.model_dump(exclude_none=True),
        }
        self._options = {key: value for key, value in options.items() if value is not None}

    async def search(self, query: BackendQuery) -> CandidateList:
        body = {
            "query": query.vector or {"text": query.text, "model": self._settings.text_model},
            "limit": query.limit,
            "with_payload": _payload(query),
            **self._options,
        }
        points = (await self._post(self._query_url, body, _REPLY)).result.points
        if query.vector and not any(query.vector) and _all_score_zero(points):
            raise BackendError("a vector of zeros has no direction", Fault.REJECTED)
        return CandidateList(points)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _post(self, url: URL, body: Any, reply: msgspec.json.Decoder[T]) -> T:
        try:
            return await self._http.post(url, body, reply)
        except StatusError as error:
            if error.status == 404:
                raise BackendError(f"collection {self._settings.collection!r} not found") from None
            if error.detail:
                error.detail = _message(error.body) or error.detail
            raise


def _payload(query: BackendQuery) -> Any:
    # Vectors live outside the payload, and are not sent unless asked for.
    return True if query.fields is None else list(query.fields) or False


def _all_score_zero(points: list[_Point]) -> bool:
    """Under cosine or dot product, a zero vector returns arbitrary points and no error."""
    return len(points) > 1 and not any(point.score for point in points)


def _message(body: bytes) -> str | None:
    try:
        return msgspec.json.decode(body, type=_ErrorReply).status.error
    except ValueError:
        return None
