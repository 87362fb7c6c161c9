"""What `check` reads from Meilisearch."""

import re
from collections.abc import Sequence

from search_broker.plugin import (
    BackendError,
    Diagnostician,
    Exists,
    Fault,
    Finding,
    Inventory,
    OneOf,
    StatusError,
    Stored,
    unusable,
)
from search_broker_adapters.meilisearch.filters import superset
from search_broker_adapters.meilisearch.index import Index, MissingIndex
from search_broker_adapters.meilisearch.ranking import id_of

_POSSIBLE_ID = re.compile(r"[A-Za-z0-9_-]{1,511}")


class MeilisearchDiagnostician(Diagnostician):
    def __init__(self, name: str, index: Index) -> None:
        self._what = f"index {name!r}"
        self._index = index

    async def inspect(self) -> Inventory:
        try:
            [everything] = await self._index.search([{"limit": 0}])
        except MissingIndex:
            return unusable("index", f"there is no {self._what}", "Correct `index`.")
        if not (count := everything.estimated_total_hits):
            return unusable("index", f"{self._what} is empty", "Fill it, or correct `index`.")
        if stats := await self._index.get("stats"):
            return Inventory(count=stats["numberOfDocuments"])
        if count < (await self._index.layout.get()).max_hits:
            return Inventory(count=count)
        message = f"the key cannot count past {count:,} documents"
        fix = "To compare sizes, give it the `stats.get` action."
        return Inventory(count=count, findings=[Finding("warning", "api_key", message, fix)])

    async def sample(self, limit: int, having: str | None = None) -> list[Stored]:
        return await self._some(Exists(having) if having else None, limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> list[Stored]:
        if path and path != (await self._index.layout.get()).primary_key:
            return await self._some(OneOf(path, tuple(values)), limit)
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

    async def _some(self, test: Exists | OneOf | None, limit: int) -> list[Stored]:
        layout = await self._index.layout.get()
        if (filter := test and superset(test)) is False:
            return []
        query = {"limit": limit, "filter": filter}
        [result] = await self._index.search([query], [test.field] if test else [])
        return [Stored(id_of(hit, layout), fields=hit) for hit in result.hits]
