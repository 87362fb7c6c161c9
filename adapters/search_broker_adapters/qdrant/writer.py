"""Writing to Qdrant. Each batch stays once it is sent, and sending it again is harmless.

A collection may hold one dense vector and any number of BM25 ones, each written by its own
backend. A point's `digest` and `model` describe its dense vector.
"""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import anyio
from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from search_broker.plugin import RESERVED, Plan, Record, Vector, Writer, require_same_model
from search_broker_adapters.qdrant.client import as_backend_errors, connect
from search_broker_adapters.qdrant.ids import own_point_id
from search_broker_adapters.qdrant.layout import dense_vectors, missing_indexes, vector_names
from search_broker_adapters.qdrant.settings import QdrantSettings
from search_broker_adapters.remote_index import (
    CHUNK,
    FILE,
    MARK,
    admitted_mark,
    new_mark,
    refusal,
    request_sized,
    stored_document,
    trim_batches,
)

# Backends that share a collection take turns, since each carries over the other's vectors.
_turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

_Stored = tuple[dict[str, Any], dict[str, Any]]


class QdrantWriter(Writer):
    def __init__(self, settings: QdrantSettings) -> None:
        if "*" in settings.collection or "," in settings.collection:
            raise refusal(f"cannot write to {settings.collection!r}: name one collection")
        if settings.layout or settings.field_map:
            setting = "layout" if settings.layout else "field_map"
            raise refusal(
                f"`{setting}` is for collections that something else writes, and `index` stores "
                "fields under their own names: remove it, or leave this backend out"
            )
        if settings.text_model and not settings.uses_bm25:
            raise refusal("the only `text_model` that can be written is qdrant/bm25")
        self._settings = settings
        self._collection = settings.collection
        self._what = f"collection {settings.collection!r}"
        self._vector = settings.vector_name or ""
        self._model: str | None = None
        self._turn = _turns.setdefault(settings.collection, anyio.Lock())
        self._client = connect(settings)

    async def check(self, plan: Plan) -> None:
        with as_backend_errors():
            if await self._client.collection_exists(self._collection):
                self._admit(await self._info(), plan)

    async def begin(self, plan: Plan) -> None:
        self._model = plan.model
        async with self._turn:
            with as_backend_errors():
                if not await self._client.collection_exists(self._collection):
                    await self._create(plan)
                info = await self._info()
                mark = self._admit(info, plan)
                if self._vector not in vector_names(info):
                    await self._add_vector(plan)
                if plan.model and not self._settings.uses_bm25 and not mark.get("model"):
                    metadata = {MARK: mark | {"model": plan.model}}
                    await self._client.update_collection(self._collection, metadata=metadata)
                indexes = missing_indexes(plan.kinds, info.payload_schema, self._what)
                for key, index in indexes.items():
                    await self._client.create_payload_index(self._collection, key, index)

    async def stored_vectors(self, records: Sequence[Record]) -> Mapping[str, Vector]:
        if self._settings.uses_bm25:
            return {}
        with as_backend_errors():
            stored = await self._stored(records, [self._vector])
        return {
            record.id: vectors[self._vector]
            for record, (notes, vectors) in zip(records, stored, strict=True)
            if self._vector in vectors and notes == self._notes(record)
        }

    async def write(self, records: Sequence[Record]) -> None:
        async with self._turn:
            with as_backend_errors():
                # An upsert replaces the whole point, so the vectors of others go back with it.
                others = vector_names(await self._info()) - {self._vector}
                stored = await self._stored(records, sorted(others))
                points = (self._point(r, *kept) for r, kept in zip(records, stored, strict=True))
                for batch in request_sized(points, lambda point: len(point.model_dump_json())):
                    await self._client.upsert(self._collection, batch)

    async def trim(self, chunk_counts: Mapping[str, int]) -> None:
        for files in trim_batches(chunk_counts):
            stale = models.Filter(should=[_chunks_from(count, file) for file, count in files])
            with as_backend_errors():
                await self._client.delete(self._collection, stale)

    async def commit(self) -> None:
        """Every write has already waited until it was searchable."""

    async def aclose(self) -> None:
        await self._client.close()

    async def _info(self) -> models.CollectionInfo:
        return await self._client.get_collection(self._collection)

    def _admit(self, info: models.CollectionInfo, plan: Plan) -> dict[str, Any]:
        mark = admitted_mark(info.config.metadata, self._what, self._settings.writable)
        missing_indexes(plan.kinds, info.payload_schema, self._what)
        dense = dense_vectors(info)
        if self._settings.uses_bm25:
            if self._vector in dense:
                raise refusal(f"{self._what} has {self._vector!r} as a dense vector, not for BM25")
            return mark
        require_same_model(mark.get("model"), plan.model)
        for name, params in dense.items():
            if name != self._vector:
                other = f"the dense vector {name!r}" if name else "an unnamed dense vector"
                raise refusal(
                    f"{self._what} has {other}, and `index` writes only to collections with one: "
                    "correct `vector_name`, or choose a new collection"
                )
            if plan.dimensions not in (None, params.size):
                raise refusal(
                    f"{self._what} has vectors of {params.size} dimensions, not {plan.dimensions}"
                )
        return mark

    async def _create(self, plan: Plan) -> None:
        dense: Any = {}
        sparse = None
        if self._settings.uses_bm25:
            sparse = {self._vector: models.SparseVectorParams(modifier=models.Modifier.IDF)}
        else:
            params = models.VectorParams(size=_size(plan), distance=models.Distance.COSINE)
            dense = {self._vector: params} if self._vector else params
        await self._client.create_collection(
            self._collection, dense, sparse_vectors_config=sparse, metadata={MARK: new_mark()}
        )

    async def _add_vector(self, plan: Plan) -> None:
        if not self._vector:
            raise refusal(f"{self._what} has other vectors, so this one needs a `vector_name`")
        config: models.VectorNameConfig
        if self._settings.uses_bm25:
            sparse = models.SparseVectorConfig(modifier=models.Modifier.IDF)
            config = models.SparseVectorNameConfig(sparse=sparse)
        else:
            dense = models.DenseVectorConfig(size=_size(plan), distance=models.Distance.COSINE)
            config = models.DenseVectorNameConfig(dense=dense)
        try:
            await self._client.create_vector_name(self._collection, self._vector, config)
        except UnexpectedResponse as error:
            if error.status_code != 404:
                raise
            raise refusal(
                f"{self._what} has no vector {self._vector!r}, and this Qdrant cannot add one: "
                "create the collection with both vectors and set `writable: true`"
            ) from None

    async def _stored(self, records: Sequence[Record], vectors: list[str]) -> list[_Stored]:
        """For each record, what its point now has of these vectors, and the notes about them."""
        ids = [own_point_id(record.id) for record in records]
        found: dict[Any, _Stored] = {}
        if vectors and ids:
            for point in await self._client.retrieve(
                self._collection, ids, with_payload=[RESERVED], with_vectors=vectors
            ):
                notes = (point.payload or {}).get(RESERVED, {})
                named = {"": point.vector} if isinstance(point.vector, list) else point.vector
                found[point.id] = (
                    {key: notes.get(key) for key in ("digest", "model")},
                    named or {},
                )
        return [found.get(id, ({}, {})) for id in ids]

    def _notes(self, record: Record) -> dict[str, Any]:
        return {"digest": record.digest, "model": self._model}

    def _point(
        self, record: Record, notes: dict[str, Any], others: dict[str, Any]
    ) -> models.PointStruct:
        vector: Any
        if record.vector is None:
            text = " ".join(str(record.fields.get(name) or "") for name in ("title", "text"))
            vector = models.Document(text=text, model="qdrant/bm25")
        else:
            vector, notes = list(record.vector), self._notes(record)
        return models.PointStruct(
            id=own_point_id(record.id),
            vector=others | {self._vector: vector},
            payload=stored_document(record, self._settings.id_field, **notes),
        )


def _size(plan: Plan) -> int:
    if not plan.dimensions:
        raise refusal("Qdrant needs vectors: set `embedder`, or pass --vectors")
    return plan.dimensions


def _chunks_from(number: int, file: str) -> models.Filter:
    return models.Filter(
        must=[
            models.FieldCondition(key=FILE, match=models.MatchValue(value=file)),
            models.FieldCondition(key=CHUNK, range=models.Range(gte=number)),
        ]
    )
