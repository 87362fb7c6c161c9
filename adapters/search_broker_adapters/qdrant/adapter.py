"""Searching Qdrant.

Queries go straight to the REST API: qdrant-client would build a model of every point, and takes
seconds to import.
"""

from typing import Any, TypeVar

import msgspec
from yarl import URL

from search_broker.plugin import (
    RESERVED,
    Adapter,
    BackendError,
    BackendQuery,
    Candidate,
    CandidateList,
    Fault,
    Writer,
    require_same_model,
)
from search_broker_adapters.qdrant.errors import explained
from search_broker_adapters.qdrant.settings import QdrantSettings
from search_broker_adapters.transport import StatusError, Transport, decode

T = TypeVar("T")


class _Point(Candidate, rename={"fields": "payload"}, gc=False):
    id: int | str
    score: float | None = None
    fields: msgspec.Raw = msgspec.Raw()


class _Points(msgspec.Struct):
    points: list[_Point]


class _Reply(msgspec.Struct):
    result: _Points


class _Notes(msgspec.Struct, gc=False):
    id: str
    model: str | None = None


class _Payload(msgspec.Struct, rename={"notes": RESERVED}, gc=False):
    notes: _Notes | None = None


_REPLY = msgspec.json.Decoder(_Reply)
_PAYLOAD = msgspec.json.Decoder(_Payload | None)
_NOTES = (f"{RESERVED}.id", f"{RESERVED}.model")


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
        for model in _restore_ids(points):
            require_same_model(model, query.model)
        return CandidateList(points)

    def writer(self) -> Writer:
        from search_broker_adapters.qdrant.writer import QdrantWriter

        return QdrantWriter(self._settings)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _post(self, url: URL, body: Any, reply: msgspec.json.Decoder[T]) -> T:
        try:
            return await self._http.post(url, body, reply)
        except StatusError as error:
            if error.status == 404:
                raise BackendError(f"collection {self._settings.collection!r} not found") from None
            raise explained(error) from None


def _payload(query: BackendQuery) -> Any:
    # Vectors live outside the payload, and are not sent unless asked for.
    return True if query.fields is None else [*query.fields, *_NOTES]


def _restore_ids(points: list[_Point]) -> set[str | None]:
    """Give the points that `index` wrote their documents' ids, and return their models."""
    models = set()
    for point in points:
        # Ours are version 5 UUIDs, so the payloads of most other collections are never opened.
        if type(point.id) is str and point.id[14:15] == "5" and point.fields:
            payload = decode(point.fields, _PAYLOAD)
            if payload and payload.notes:
                point.id = payload.notes.id
                models.add(payload.notes.model)
    return models


def _all_score_zero(points: list[_Point]) -> bool:
    """Under cosine or dot product, a zero vector returns arbitrary points and no error."""
    return len(points) > 1 and not any(point.score for point in points)
