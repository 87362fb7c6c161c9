"""Searching Qdrant.

Queries go straight to the REST API: qdrant-client would build a model of every point, and takes
seconds to import.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from search_broker.plugin import (
    RESERVED,
    BackendError,
    BackendQuery,
    Candidate,
    CandidateList,
    Fault,
    Filter,
    HttpClient,
    IndexAdapter,
    Store,
    Vector,
    decode,
    require_same_model,
)
from search_broker_adapters.qdrant.collection import Collection
from search_broker_adapters.qdrant.filters import all_of
from search_broker_adapters.qdrant.ids import point_ids
from search_broker_adapters.qdrant.keys import payload_selector
from search_broker_adapters.qdrant.settings import QdrantSettings
from search_broker_adapters.qdrant.store import QdrantStore
from search_broker_adapters.qdrant.vectors import stored_vectors

if TYPE_CHECKING:
    from search_broker_adapters.qdrant.diagnosis import QdrantDiagnostician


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


class QdrantAdapter(IndexAdapter[QdrantSettings, HttpClient]):
    Settings = QdrantSettings
    # Only the collection knows whether its scores are distances, so a search learns it.
    applies_min_score = True
    enforces_filters = True
    shares_fetches = True

    def __init__(self, settings: QdrantSettings, client: HttpClient | None = None) -> None:
        client = client or HttpClient(settings, settings.authorization(), direct=True)
        super().__init__(settings, client)
        self.needs_vector = settings.text_model is None
        self._collection = self.closing(Collection(settings, client))
        options = {
            "score_threshold": settings.min_score,
            "params": settings.params and settings.params.model_dump(exclude_none=True),
        }
        self._options = {key: value for key, value in options.items() if value is not None}

    async def search(self, query: BackendQuery) -> CandidateList:
        points = await self._collection.attempt(lambda: self._nearest(query), query.filter)
        if query.vector and not any(query.vector) and _all_score_zero(points):
            raise BackendError("a vector of zeros has no direction", Fault.REJECTED)
        for model in _restore_ids(points):
            require_same_model(model, query.model)
        params = (
            {} if self.settings.uses_bm25 else await self._collection.vector_params(query.deadline)
        )
        self.scores_are_distances = params.get("distance") in ("Euclid", "Manhattan")
        # A multivector's score is a sum of cosines.
        is_cosine = params.get("distance") == "Cosine" and not params.get("multivector_config")
        to_cosine = float if is_cosine else None
        return CandidateList(points, is_thin=query.deferral is not None, to_cosine=to_cosine)

    async def fetch(
        self, query: BackendQuery, candidates: Sequence[Candidate]
    ) -> Sequence[Candidate | None]:
        ids = [each for candidate in candidates for each in point_ids(str(candidate.id))]
        points = await self._collection.attempt(lambda: self._these(ids, query), query.filter)
        _restore_ids(points)
        found = {point.id: point for point in points}
        return [found.get(candidate.id) for candidate in candidates]

    async def stored_vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None
    ) -> dict[str, Vector]:
        """The dense vectors of the documents within the filter, by id or by a stored field."""
        if self.settings.uses_bm25:
            return {}
        return await stored_vectors(self._collection, field, ids, filter)

    def diagnostician(self) -> "QdrantDiagnostician":
        from search_broker_adapters.qdrant.diagnosis import QdrantDiagnostician

        return QdrantDiagnostician(self.settings, self._collection)

    def writer(self) -> Store:
        return QdrantStore(self.settings, self.client, self._collection.renew)

    async def _nearest(self, query: BackendQuery) -> list[_Point]:
        collection = self._collection
        body: dict[str, Any] = {
            "query": query.vector or self.settings.document(query.text),
            "limit": query.limit,
            "with_payload": _payload(_ranked_on(query)),
            **self._options,
        }
        if collection.vector_name:
            body["using"] = collection.vector_name
        if query.filter is not None:
            body["filter"] = await collection.condition(query.filter, query.deadline)
        return (await collection.post(collection.query_url, body, _REPLY)).result.points

    async def _these(self, ids: Sequence[int | str], query: BackendQuery) -> list[_Point]:
        """By query, since retrieving points by id would ignore the scope."""
        collection = self._collection
        conditions: list[Any] = [{"has_id": ids}]
        if query.filter is not None:
            conditions.append(await collection.condition(query.filter, query.deadline))
        body = {
            "filter": all_of(conditions),
            "limit": len(ids),
            "with_payload": _payload(query.fields),
        }
        return (await collection.post(collection.query_url, body, _REPLY)).result.points


def _ranked_on(query: BackendQuery) -> tuple[str, ...] | None:
    if (deferral := query.deferral) is None:
        return query.fields
    return (deferral.id_path, *deferral.other_paths) if deferral.id_path else deferral.other_paths


def _payload(paths: tuple[str, ...] | None) -> tuple[str, ...] | bool:
    """Vectors live outside the payload, and are not sent unless asked for."""
    return paths is None or payload_selector((*paths, RESERVED))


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
