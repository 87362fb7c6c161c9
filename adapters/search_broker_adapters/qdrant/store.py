"""Qdrant as a store. Each batch stays once it is sent, and sending it again is harmless.

A collection may hold one dense vector and any number of BM25 ones, each written by its own
backend. A point's `digest` and `model` describe its dense vector, and `digest:NAME` a BM25 one.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from search_broker.plugin import (
    CONTEXT_FIELDS,
    RESERVED,
    FieldKind,
    HttpClient,
    Plan,
    Record,
    Selection,
    covers,
    elements,
    matches,
)
from search_broker.plugin.remote_store import (
    FILE,
    ORIGIN,
    PAGE,
    PLAIN_ID,
    RemoteStore,
    Step,
    in_time,
    is_ours,
    mark_in,
    notes_in,
    refusal,
    request_sized,
    stored_document,
    stored_record,
)
from search_broker_adapters.qdrant.collection import Collection, MissingCollection
from search_broker_adapters.qdrant.filters import Condition, all_of, to_qdrant
from search_broker_adapters.qdrant.ids import foreign_key, own_point_id, points_of
from search_broker_adapters.qdrant.keys import payload_key
from search_broker_adapters.qdrant.layout import stored_kinds
from search_broker_adapters.qdrant.provisioning import Provisioner
from search_broker_adapters.qdrant.schema import Schema
from search_broker_adapters.qdrant.settings import QdrantSettings
from search_broker_adapters.qdrant.vectors import dense_vector, holds

Json = dict[str, Any]

# Backends that share a collection take turns, since each carries over the other's vectors.
_turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()


class QdrantStore(RemoteStore[Schema]):
    def __init__(
        self, settings: QdrantSettings, http: HttpClient, on_change: Callable[[], None]
    ) -> None:
        super().__init__(settings, on_change)
        self._settings = settings
        self._naming = settings.naming()
        self._collection = Collection(settings, http)
        self._call = self._collection.call
        self._provisioner = Provisioner(settings, self._collection)
        self._vector = settings.vector_name or ""
        self._digest_note = f"digest:{self._vector}" if settings.uses_bm25 else "digest"

    async def begin(self, plan: Plan) -> None:
        async with self._turn():
            await super().begin(plan)

    async def apply(self, records: Sequence[Record], deleted: Sequence[str]) -> None:
        async with self._turn():
            await super().apply(records, deleted)

    async def commit(self) -> None:
        """Every change has already waited until it was searchable."""

    async def aclose(self) -> None:
        await self._collection.aclose()

    def _turn(self) -> asyncio.Lock:
        key = (asyncio.get_running_loop(), self._settings.collection)
        return _turns.setdefault(key, asyncio.Lock())

    async def _describe(self) -> Schema | None:
        with suppress(MissingCollection):
            return await in_time(self._collection.describe())
        return None

    def _has_changed(self, old: Schema | None, new: Schema | None) -> bool:
        return (old and old.without_counts()) != (new and new.without_counts())

    def _kinds(self, description: Schema) -> Mapping[str, FieldKind]:
        return stored_kinds(description)

    def _is_ours(self, description: Schema) -> bool:
        return is_ours(description.config.metadata)

    def _require_usable_settings(self) -> None:
        name = self._settings.collection
        if "*" in name or "," in name:
            raise refusal(f"cannot write to {name!r}: name one collection")
        if self._settings.text_model and not self._settings.uses_bm25:
            raise refusal("the only `text_model` that can be written is qdrant/bm25")

    def _steps(self, description: Schema | None, plan: Plan) -> list[Step]:
        return self._provisioner.steps(description, plan)

    async def _pages(
        self, selection: Selection, fields: bool, vectors: bool
    ) -> AsyncGenerator[list[Record], None]:
        filter = selection.filter and self._naming.with_parents(selection.filter)
        is_lookup = bool(selection.keys or selection.ids)
        schema = await self._recent() if is_lookup else None
        if schema is None or (selection.ids and not schema.index_type(PLAIN_ID)):
            schema = await self._fresh()
        if schema is None:
            return
        conditions = self._conditions(selection, schema)
        if filter and not is_lookup:
            conditions.append(to_qdrant(filter, schema, self._naming.metadata))
        name = self._dense_name(schema) if vectors else None
        names = [] if name is None else [name]
        with suppress(MissingCollection):
            async with aclosing(self._scroll(schema, conditions, fields, names)) as pages:
                async for points in pages:
                    yield [
                        self._record(point, name)
                        for point in points
                        if not filter or matches(filter, point.get("payload") or {})
                    ]

    def _conditions(self, selection: Selection, schema: Schema) -> list[Condition]:
        def noted(key: str, values: Sequence[str]) -> Condition:
            # A note is indexed before it is first written, so without its index no point has it.
            has_index = schema.index_type(key)
            return {"key": key, "match": {"any": values}} if has_index else {"has_id": []}

        if selection.keys:
            return [{"has_id": points_of(selection.keys, bool(self._id_path))}]
        if ids := selection.ids:
            own = {"has_id": points_of(ids, bool(self._id_path))}
            ways = [own, noted(PLAIN_ID, ids)]
            path = self._id_path
            if path and (schema.index_type(payload_key(path)) or not self._lacks_id_index(schema)):
                ways.append(to_qdrant(holds(path, ids, schema), schema, self._naming.metadata))
            return [{"should": ways}]
        if selection.files:
            return [noted(FILE, selection.files)]
        return [noted(ORIGIN, selection.origins)] if selection.origins else []

    def _lacks_id_index(self, schema: Schema) -> bool:
        """Strict mode would refuse the test, and the points that we wrote are found by key."""
        return schema.needs_indexes and self._is_ours(schema)

    def _dense_name(self, schema: Schema) -> str | None:
        names = [] if self._settings.uses_bm25 else schema.dense_names
        if self._vector in names:
            return self._vector
        return names[0] if len(names) == 1 and not self._vector else None

    async def _scroll(
        self, schema: Schema, conditions: list[Condition], fields: bool, vectors: list[str]
    ) -> AsyncGenerator[list[Json], None]:
        body: Json = {
            "filter": all_of(conditions) if conditions else None,
            "limit": min(PAGE, schema.max_limit or PAGE),
            "with_payload": fields or [RESERVED],
            "with_vector": vectors or False,
        }
        while True:
            result = await self._call("POST", "points/scroll", body)
            yield result["points"]
            body["offset"] = result.get("next_page_offset")
            if body["offset"] is None:
                return

    def _record(self, point: Json, vector_name: str | None) -> Record:
        payload = point.get("payload") or {}
        key = notes_in(payload).get("id") or foreign_key(point["id"], bool(self._id_path))
        vector = None if vector_name is None else dense_vector(point.get("vector"), vector_name)
        return stored_record(key, payload, self._digest_note, vector)

    async def _send(
        self, description: Schema, records: Sequence[Record], deleted: Sequence[str]
    ) -> None:
        ids = [own_point_id(record.id) for record in records]
        # An upsert replaces the whole point, so the vectors of others go back with it.
        old: dict[str, Json] = {}
        if ids and (others := sorted(description.vector_names - {self._vector})):
            pages = self._scroll(description, [{"has_id": ids}], False, others)
            old = {point["id"]: point async for page in pages for point in page}
        model = self._plan.model or mark_in(description.config.metadata).get("model")
        points = [
            msgspec.json.encode(self._point(id, record, old.get(id, {}), model))
            for id, record in zip(ids, records, strict=True)
        ]
        # Something else may have stored a record under the point id that its key spells.
        replaced = [] if self._is_ours(description) else [record.id for record in records]
        gone = list({*points_of([*deleted, *replaced], bool(self._id_path))} - {*ids})
        try:
            for batch in request_sized(points):
                await self._call("PUT", "points", {"points": [*map(msgspec.Raw, batch)]}, True)
            if gone:
                await self._call("POST", "points/delete", {"points": gone}, True)
        finally:
            # How a filter spells a nested key depends on how many points have it.
            if any("." in key and not covers(RESERVED, key) for key in description.payload_schema):
                self._on_change()

    def _point(self, id: str, record: Record, old: Json, model: str | None) -> Json:
        kept = old.get("vector") or {}
        vectors = {"": kept} if isinstance(kept, list) else kept
        notes = {
            name: value
            for name, value in notes_in(old.get("payload")).items()
            if name == "model" or name.startswith("digest")
        }
        notes[self._digest_note] = record.digest
        if self._settings.uses_bm25:
            words = [record.fields.get(name) or "" for name in ("title", "text")]
            words += [each for name in CONTEXT_FIELDS for each in elements(record.fields.get(name))]
            text = " ".join(map(str, words))
            vectors[self._vector] = self._settings.document(text)
        else:
            notes["model"] = model
            if record.vector is not None:
                vectors[self._vector] = list(map(float, record.vector))
        payload = stored_document(record, self._settings.id_field, **notes)
        return {"id": id, "vector": vectors, "payload": payload}
