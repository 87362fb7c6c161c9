"""What `check` reads from Qdrant."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from search_broker.plugin import (
    RESERVED,
    Diagnostician,
    Exists,
    Filter,
    Finding,
    Inventory,
    Or,
    Stored,
    empty,
    holding,
    suggest,
    unusable,
    value_at,
)
from search_broker_adapters.qdrant.client import as_backend_errors, connect
from search_broker_adapters.qdrant.collection import Collection
from search_broker_adapters.qdrant.filters import to_qdrant
from search_broker_adapters.qdrant.ids import own_point_id, point_id
from search_broker_adapters.qdrant.keys import payload_key
from search_broker_adapters.qdrant.layout import other_text_options
from search_broker_adapters.qdrant.schema import Schema
from search_broker_adapters.qdrant.settings import QdrantSettings


class QdrantDiagnostician(Diagnostician):
    def __init__(self, settings: QdrantSettings, collection: Collection) -> None:
        self._settings, self._collection = settings, collection
        self._what = f"collection {settings.collection!r}"
        self._client = connect(settings)
        self._schema = Schema()
        self._dense: str | None = None

    async def inspect(self) -> Inventory:
        inventory = await self._inventory()
        lacking = await self._collection.lacking()
        needed = {"searching", (self._settings.text_model or "").lower()}
        findings = [
            Finding("problem" if what in needed else "warning", "url", why, "Upgrade Qdrant.")
            for what, why in lacking.items()
            if what != "qdrant/bm25" or what in needed
        ]
        if inventory.count and (mismatch := other_text_options(self._schema, self._settings)):
            findings.append(Finding("problem", "text_options", mismatch, "Use those."))
        return msgspec.structs.replace(inventory, findings=[*inventory.findings, *findings])

    async def sample(self, limit: int, having: str | None = None) -> list[Stored]:
        return await self._scroll(Exists(having) if having else None, limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> list[Stored]:
        if path:
            as_text, as_numbers = holding(path, values)
            # Strict mode refuses a value that the field's index is not made for.
            index = self._schema.index_type(payload_key(path))
            by_index: dict[str | None, Filter] = {
                None: Or((as_text, as_numbers)),
                "integer": as_numbers,
            }
            return await self._scroll(by_index.get(index, as_text), limit)
        ids = [*map(own_point_id, values), *(id for id in map(point_id, values) if id is not None)]
        with as_backend_errors():
            points = await self._client.retrieve(self._settings.collection, ids)
        return list(map(self._stored, points))

    async def aclose(self) -> None:
        await self._client.close()

    async def _inventory(self) -> Inventory:
        with as_backend_errors():
            try:
                info = await self._client.get_collection(self._settings.collection)
            except UnexpectedResponse as error:
                if error.status_code != 404:
                    raise
                return await self._missing()
        self._schema = msgspec.convert(info.model_dump(mode="json"), Schema)
        dense, names = self._schema.dense_sizes, self._schema.vector_names
        name = self._settings.vector_name or (min(dense) if len(dense) == 1 else "")
        usable = names if self._settings.text_model else dense.keys()
        if name not in usable:
            return self._wrong_vector(name, name in names, sorted(usable))
        if not info.points_count:
            return empty("collection", self._what)
        if name not in dense or self._settings.text_model:
            return Inventory(count=info.points_count)
        self._dense = name
        return Inventory(count=info.points_count, dimensions=dense[name])

    async def _missing(self) -> Inventory:
        names = [each.name for each in (await self._client.get_collections()).collections]
        with suppress(UnexpectedResponse):
            names += [each.alias_name for each in (await self._client.get_aliases()).aliases]
        fix = suggest(self._settings.collection, sorted(names), "Collections")
        return unusable("collection", f"there is no {self._what}", fix)

    def _wrong_vector(self, name: str, is_sparse: bool, usable: list[str]) -> Inventory:
        if is_sparse:
            message = f"{name!r} is a sparse vector, which takes `text_model` and no `embedder`"
        else:
            message = f"{self._what} has no " + (f"vector {name!r}" if name else "unnamed vector")
        fix = f"Set `vector_name`. {suggest(name, filter(None, usable), 'Its vectors')}"
        if usable == [""]:
            fix = "Remove `vector_name`: the collection's vector has no name."
        return unusable("vector_name", message, fix)

    async def _scroll(self, filter: Filter | None, limit: int) -> list[Stored]:
        condition = filter and to_qdrant(filter, self._schema, self._settings.naming().metadata)
        with as_backend_errors():
            points, _ = await self._client.scroll(
                self._settings.collection,
                models.Filter.model_validate(condition) if condition else None,
                limit=limit,
                with_vectors=[self._dense] if self._dense else self._dense == "",
            )
        return list(map(self._stored, points))

    def _stored(self, point: models.Record) -> Stored:
        vector: Any = point.vector
        if isinstance(vector, dict):
            vector = vector.get(self._dense or "")
        is_flat = isinstance(vector, list) and vector and not isinstance(vector[0], list)
        own_id = value_at(point.payload, f"{RESERVED}.id")
        id = point.id if isinstance(point.id, int) else str(point.id)
        return Stored(own_id or id, fields=point.payload, vector=vector if is_flat else None)
