"""Making a collection ready for a write: its vectors, its payload indexes and our mark."""

from functools import partial
from typing import Any

from search_broker.plugin import Plan, StatusError, require_same_model
from search_broker.plugin.remote_store import (
    MARK,
    Step,
    mark_in,
    new_mark,
    refusal,
    require_writable,
)
from search_broker_adapters.qdrant.collection import Collection, MissingCollection
from search_broker_adapters.qdrant.layout import missing_indexes, options_key, other_text_options
from search_broker_adapters.qdrant.schema import Schema
from search_broker_adapters.qdrant.settings import QdrantSettings

Json = dict[str, Any]


class Provisioner:
    def __init__(self, settings: QdrantSettings, collection: Collection) -> None:
        self._settings = settings
        self._collection, self._call = collection, collection.call
        self._what = f"collection {settings.collection!r}"
        self._vector = settings.vector_name or ""
        self._recorded_model: str | None = None

    def steps(self, description: Schema | None, plan: Plan) -> list[Step]:
        if description is None:
            return [partial(self._create, plan)]
        metadata = description.config.metadata
        require_writable(metadata, self._what, self._settings.writable)
        self._require_room_for_vector(description, plan)
        steps: list[Step] = []
        if mismatch := other_text_options(description, self._settings):
            if description.points_count and self._vector in description.vector_names:
                raise refusal(f"{mismatch}: use those, or choose a new collection")
            options = {options_key(self._vector): self._settings.text_options}
            steps.append(partial(self._record, mark_in(metadata) | options))
        if self._vector not in description.vector_names:
            steps.append(partial(self._add_vector, plan))
        if plan.model and not self._settings.uses_bm25:
            mark = mark_in(metadata)
            require_same_model(mark.get("model"), plan.model)
            # A server that keeps no metadata would be asked for ever.
            if not mark.get("model") and (metadata or self._recorded_model != plan.model):
                steps.append(partial(self._record_model, mark, plan))
        indexes = missing_indexes(plan.kinds, description, self._settings.id_field, self._what)
        return steps + [
            partial(self._call, "PUT", "index", {"field_name": key, "field_schema": type}, True)
            for key, type in indexes.items()
        ]

    def _require_room_for_vector(self, schema: Schema, plan: Plan) -> None:
        if self._settings.uses_bm25:
            if self._vector in schema.dense_names:
                raise refusal(f"{self._what} has {self._vector!r} as a dense vector, not for BM25")
            return
        for name, size in schema.dense_sizes.items():
            if name != self._vector:
                other = f"the dense vector {name!r}" if name else "an unnamed dense vector"
                raise refusal(
                    f"{self._what} has {other}, and only a collection with one can be written to: "
                    "correct `vector_name`, or choose a new collection"
                )
            if plan.dimensions not in (None, size):
                raise refusal(
                    f"{self._what} has vectors of {size} dimensions, not {plan.dimensions}"
                )

    def _vector_params(self, plan: Plan) -> Json:
        if self._settings.uses_bm25:
            return {"modifier": "idf"}
        if not plan.dimensions:
            raise refusal("Qdrant needs vectors: set `embedder`, or pass --vectors")
        return {"size": plan.dimensions, "distance": "Cosine"}

    async def _create(self, plan: Plan) -> None:
        params = self._vector_params(plan)
        lacking = await self._collection.lacking()
        if self._settings.uses_bm25 and (why := lacking.get("qdrant/bm25")):
            raise refusal(f"{why}: upgrade it")
        if not self._settings.writable and (why := lacking.get("creating a collection")):
            raise refusal(f"{why}: upgrade it, or set `writable: true`")
        kind = "sparse_vectors" if self._settings.uses_bm25 else "vectors"
        vectors = {"vectors": {}, kind: {self._vector: params} if self._vector else params}
        await self._add("", vectors | {"metadata": {MARK: new_mark()}})

    async def _add_vector(self, plan: Plan) -> None:
        if not self._vector:
            raise refusal(f"{self._what} has other vectors, so this one needs a `vector_name`")
        kind = "sparse" if self._settings.uses_bm25 else "dense"
        try:
            await self._add(f"vectors/{self._vector}", {kind: self._vector_params(plan)})
        except MissingCollection:
            raise refusal(
                f"{self._what} has no vector {self._vector!r}, and this Qdrant cannot add one: "
                "create the collection with both vectors and set `writable: true`"
            ) from None

    async def _add(self, path: str, body: Json) -> None:
        try:
            await self._call("PUT", path, body, wait=bool(path))
        except StatusError as error:
            if "already exists" not in (error.detail or ""):  # Another writer was first.
                raise

    async def _record_model(self, mark: Json, plan: Plan) -> None:
        await self._record(mark | {"model": plan.model})
        self._recorded_model = plan.model

    async def _record(self, mark: Json) -> None:
        await self._call("PATCH", "", {"metadata": {MARK: mark}})
