"""What `check` reads from MongoDB."""

from collections.abc import Sequence

from bson.binary import VECTOR_SUBTYPE, Binary

from search_broker.plugin import (
    Diagnostician,
    Exists,
    Inventory,
    Stored,
    holding,
    unusable,
    value_at,
)
from search_broker_adapters.mongodb.client import as_backend_errors
from search_broker_adapters.mongodb.collection import Collection, Missing
from search_broker_adapters.mongodb.filters import Json, to_match
from search_broker_adapters.mongodb.indexes import VectorIndex
from search_broker_adapters.mongodb.values import shown, shown_id, stored_forms


class MongoDiagnostician(Diagnostician):
    def __init__(self, collection: Collection, vector_field: str | None) -> None:
        self._collection, self._vector_field = collection, vector_field

    async def inspect(self) -> Inventory:
        try:
            index = await self._collection.read_index()
        except Missing as missing:
            return unusable(missing.key, missing.reason, missing.fix)
        with as_backend_errors():
            count = await self._collection.driver.estimated_document_count()
        if not count:
            fix = "Add documents, or correct `collection`."
            return unusable("collection", f"{self._collection.what} is empty", fix)
        dimensions = index.dimensions if isinstance(index, VectorIndex) else None
        return Inventory(count=count, dimensions=dimensions)

    async def sample(self, limit: int, having: str | None = None) -> list[Stored]:
        return await self._read(to_match(Exists(having) if having else None), limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> list[Stored]:
        path = path or "_id"
        forms = [f for test in holding(path, values) for v in test.values for f in stored_forms(v)]
        return await self._read([{"$match": {path: {"$in": forms}}}], limit)

    async def _read(self, stages: list[Json], limit: int) -> list[Stored]:
        documents = await self._collection.aggregate([*stages, {"$limit": limit}], limit)
        return list(map(self._stored, documents))

    def _stored(self, document: Json) -> Stored:
        vector = value_at(document, self._vector_field) if self._vector_field else None
        if isinstance(vector, Binary) and vector.subtype == VECTOR_SUBTYPE:
            vector = vector.as_vector().data
        vector = vector if isinstance(vector, list) else None
        return Stored(shown_id(document["_id"]), fields=shown(document), vector=vector)
