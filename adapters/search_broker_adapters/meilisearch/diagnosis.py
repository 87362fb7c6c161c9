"""What `check` reads from Meilisearch."""

import re
from collections.abc import Sequence

from search_broker.plugin import (
    BackendError,
    Fault,
    Filter,
    Finding,
    Inventory,
    ListingDiagnostician,
    OneOf,
    StatusError,
    Stored,
    empty,
    paths_in,
)
from search_broker_adapters.meilisearch.filters import superset
from search_broker_adapters.meilisearch.index import Index
from search_broker_adapters.meilisearch.ranking import id_of

_POSSIBLE_ID = re.compile(r"[A-Za-z0-9_-]{1,511}")


class MeilisearchDiagnostician(ListingDiagnostician):
    def __init__(self, name: str, index: Index) -> None:
        self._what = f"index {name!r}"
        self._index = index

    async def inventory(self) -> Inventory:
        [everything] = await self._index.search([{"limit": 0}])
        if not (count := everything.estimated_total_hits):
            return empty("index", self._what, writable=False)
        if stats := await self._index.get("stats"):
            return Inventory(count=stats["numberOfDocuments"])
        if count < (await self._index.layout.get()).max_hits:
            return Inventory(count=count)
        message = f"the key cannot count past {count:,} documents"
        fix = "To compare sizes, give it the `stats.get` action."
        return Inventory(count=count, findings=[Finding("warning", "api_key", message, fix)])

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> list[Stored]:
        if path and path != (await self._index.layout.get()).primary_key:
            return await self.listing(OneOf(path, tuple(values)), limit)
        found = []
        for id in filter(_POSSIBLE_ID.fullmatch, values[:limit]):
            try:
                if (document := await self._index.get("documents", id)) is None:
                    raise BackendError("the key may not read documents by id", Fault.REJECTED)
                found.append(Stored(id, fields=document))
            except StatusError as error:
                if error.status != 404:
                    raise
        return found

    async def listing(self, filter: Filter | None, limit: int) -> list[Stored]:
        layout = await self._index.layout.get()
        if (sent := filter and superset(filter)) is False:
            return []
        [result] = await self._index.search([{"limit": limit, "filter": sent}], paths_in(filter))
        return [Stored(id_of(hit, layout), fields=hit) for hit in result.hits]
