"""One collection, and what is known of its index."""

import math
from functools import cached_property
from typing import Any

from pymongo.asynchronous.collection import AsyncCollection

from search_broker.plugin import Refreshing, UnusableIndex, now, suggest
from search_broker_adapters.mongodb.client import Client, as_backend_errors
from search_broker_adapters.mongodb.filters import Json
from search_broker_adapters.mongodb.indexes import Index, SearchIndex, TextIndex, VectorIndex
from search_broker_adapters.mongodb.settings import MongoSettings
from search_broker_adapters.mongodb.values import CODEC

_INDEX_MAX_AGE = 30.0


class Collection:
    def __init__(self, client: Client, settings: MongoSettings) -> None:
        self._client, self._settings = client, settings
        self.what = f"collection {settings.collection!r} in database {settings.database!r}"
        self.index = Refreshing(self.read_index, _INDEX_MAX_AGE)

    @cached_property
    def driver(self) -> AsyncCollection[Json]:
        """Made on first use, since the driver refuses a name that is still to be filled in."""
        return self._client.get_database(self._settings.database, CODEC)[self._settings.collection]

    async def aggregate(
        self, stages: list[Json], limit: int, deadline: float = math.inf
    ) -> list[Json]:
        # The collection's own collation may hold that Acme equals acme. A batch with room to
        # spare ends the cursor in one round trip.
        options: dict[str, Any] = {"collation": {"locale": "simple"}, "batchSize": limit + 1}
        if deadline < math.inf:
            options["maxTimeMS"] = max(math.ceil((deadline - now()) * 1000), 1)
        with as_backend_errors():
            async with await self.driver.aggregate(stages, **options) as cursor:
                return await cursor.to_list()

    async def read_index(self) -> Index:
        with as_backend_errors():
            name = self._settings.search_index
            return await (self._atlas_index(name) if name else self._text_index())

    async def _text_index(self) -> Index:
        async for index in await self.driver.list_indexes():
            if "_fts" in index["key"]:
                return TextIndex(self.driver.name, list(index["key"]))
        await self._require_collection()
        fix = 'Run createIndex({title: "text", text: "text"}), or on Atlas set `search_index`.'
        raise UnusableIndex("collection", f"{self.what} has no text index", fix)

    async def _atlas_index(self, name: str) -> Index:
        indexes = {each["name"]: each async for each in await self.driver.list_search_indexes()}
        if name not in indexes:
            await self._require_collection()
            fix = suggest(name, sorted(indexes), "Its search indexes")
            raise UnusableIndex("search_index", f"{self.what} has no search index {name!r}", fix)
        if not indexes[name].get("queryable"):
            fix = f"Its status is {indexes[name].get('status')}."
            raise UnusableIndex(
                "search_index", f"search index {name!r} cannot be searched yet", fix
            )
        definition, path = indexes[name]["latestDefinition"], self._settings.vector_field
        if path is None and "mappings" in definition:
            return SearchIndex(self._settings, definition)
        fields = definition.get("fields", [])
        vectors = {field["path"]: field for field in fields if field["type"] == "vector"}
        if path not in vectors:
            flaw = f"has no vector field {path!r}" if path else "is for vectors"
            fix = f"Set `vector_field`. {suggest(path or '', sorted(vectors), 'Its vectors')}"
            raise UnusableIndex("vector_field", f"search index {name!r} {flaw}", fix)
        return VectorIndex(name, vectors[path], fields)

    async def _require_collection(self) -> None:
        names = await self.driver.database.list_collection_names(authorizedCollections=True)
        if self.driver.name not in names:
            fix = suggest(self.driver.name, sorted(names), "Collections")
            raise UnusableIndex("collection", f"there is no {self.what}", fix)
