"""What `check` reads from MongoDB."""

from bson.binary import VECTOR_SUBTYPE, Binary

from search_broker.plugin import (
    Filter,
    Inventory,
    ListingDiagnostician,
    Stored,
    empty,
    value_at,
)
from search_broker_adapters.mongodb.client import as_backend_errors
from search_broker_adapters.mongodb.collection import Collection
from search_broker_adapters.mongodb.filters import Json, required_values, to_match
from search_broker_adapters.mongodb.indexes import VectorIndex
from search_broker_adapters.mongodb.values import shown, shown_id


class MongoDiagnostician(ListingDiagnostician):
    def __init__(self, collection: Collection, vector_field: str | None) -> None:
        self._collection, self._vector_field = collection, vector_field

    async def inventory(self) -> Inventory:
        index = await self._collection.read_index()
        with as_backend_errors():
            count = await self._collection.driver.estimated_document_count()
        if not count:
            return empty("collection", self._collection.what, writable=False)
        dimensions = index.dimensions if isinstance(index, VectorIndex) else None
        return Inventory(count=count, dimensions=dimensions)

    async def id_path(self) -> str:
        return "_id"

    async def listing(self, filter: Filter | None, limit: int) -> list[Stored]:
        # No index serves an expression.
        indexed = {path: {"$in": values} for path, values in required_values(filter).items()}
        stages = [{"$match": indexed}] if indexed else to_match(filter)
        documents = await self._collection.aggregate([*stages, {"$limit": limit}], limit)
        return list(map(self._stored, documents))

    def _stored(self, document: Json) -> Stored:
        vector = value_at(document, self._vector_field) if self._vector_field else None
        if isinstance(vector, Binary) and vector.subtype == VECTOR_SUBTYPE:
            vector = vector.as_vector().data
        vector = vector if isinstance(vector, list) else None
        return Stored(shown_id(document["_id"]), fields=shown(document), vector=vector)
