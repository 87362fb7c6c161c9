"""What `check` reads from Solr."""

import math

from search_broker.plugin import (
    Filter,
    Inventory,
    ListingDiagnostician,
    Stored,
    empty,
)
from search_broker_adapters.solr.collection import Collection
from search_broker_adapters.solr.filters import to_lucene
from search_broker_adapters.solr.settings import SolrSettings


class SolrDiagnostician(ListingDiagnostician):
    def __init__(self, settings: SolrSettings, collection: Collection) -> None:
        self._settings = settings
        self._collection = collection

    async def inventory(self) -> Inventory:
        schema = await self._collection.schema(math.inf)
        reply = await self._collection.select({"q": "*:*", "defType": "lucene", "rows": 0})
        if not reply.response.num_found:
            return empty("collection", f"collection {self._settings.collection!r}", writable=False)
        self._settings.searched_in(schema)
        return Inventory(count=reply.response.num_found)

    async def id_path(self) -> str:
        return (await self._collection.schema(math.inf)).unique_key

    async def listing(self, filter: Filter | None, limit: int) -> list[Stored]:
        schema = await self._collection.schema(math.inf)
        params = {"q": "*:*", "defType": "lucene", "rows": limit, "fl": "*,score"}
        if filter is not None:
            params["fq"] = to_lucene(filter, schema)
        reply = await self._collection.select(params)
        return [Stored(hit.id, fields=hit.fields) for hit in reply.candidates(schema)]
