"""What `check` reads from Solr."""

import math
from collections.abc import Sequence

from search_broker.plugin import (
    BackendError,
    Diagnostician,
    Exists,
    Filter,
    Inventory,
    Stored,
    holding,
    suggest,
    unusable,
)
from search_broker_adapters.solr.collection import Collection, MissingCollection
from search_broker_adapters.solr.filters import to_lucene
from search_broker_adapters.solr.settings import SolrSettings


class SolrDiagnostician(Diagnostician):
    def __init__(self, settings: SolrSettings, collection: Collection) -> None:
        self._settings = settings
        self._collection = collection

    async def inspect(self) -> Inventory:
        what = f"collection {self._settings.collection!r}"
        try:
            schema = await self._collection.schema(math.inf)
        except MissingCollection:
            fix = "Correct `collection`, and see that `url` ends in /solr."
            return unusable("collection", f"there is no {what}", fix)
        reply = await self._collection.select({"q": "*:*", "defType": "lucene", "rows": 0})
        if not reply.response.num_found:
            return unusable("collection", f"{what} is empty", "Fill it, or correct `collection`.")
        try:
            self._settings.searched_in(schema)
        except BackendError as error:
            names = [field["name"] for field in schema.fields if field["name"][0] != "_"]
            return unusable("search_fields", error.reason, suggest("", names, "Its fields"))
        return Inventory(count=reply.response.num_found)

    async def sample(self, limit: int, having: str | None = None) -> list[Stored]:
        return await self._some(Exists(having) if having else None, limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> list[Stored]:
        schema = await self._collection.schema(math.inf)
        text, numbers = holding(path or schema.unique_key, values)
        is_text = schema.column(text.field).kind in ("Str", "UUID")
        return await self._some(text if is_text else numbers, limit)

    async def _some(self, filter: Filter | None, limit: int) -> list[Stored]:
        schema = await self._collection.schema(math.inf)
        params = {"q": "*:*", "defType": "lucene", "rows": limit, "fl": "*,score"}
        if filter is not None:
            params["fq"] = to_lucene(filter, schema)
        reply = await self._collection.select(params)
        return [Stored(hit.id, fields=hit.fields) for hit in reply.candidates(schema)]
