"""Searching a collection."""

import asyncio

from search_broker.plugin import (
    BackendError,
    BackendQuery,
    Candidate,
    CandidateList,
    Diagnostician,
    Fault,
    IndexAdapter,
    outer_paths,
)
from search_broker_adapters.mongodb.client import Client, connect
from search_broker_adapters.mongodb.collection import Collection
from search_broker_adapters.mongodb.diagnosis import MongoDiagnostician
from search_broker_adapters.mongodb.filters import Json
from search_broker_adapters.mongodb.indexes import VectorIndex
from search_broker_adapters.mongodb.settings import MongoSettings
from search_broker_adapters.mongodb.values import shown, shown_id


class MongoAdapter(IndexAdapter[MongoSettings, Client]):
    Settings = MongoSettings
    enforces_filters = True

    def __init__(self, settings: MongoSettings, client: Client | None = None) -> None:
        super().__init__(settings, client or connect(settings))
        self._collection = Collection(self.client, settings)
        self.closing(self._collection.index)
        self.needs_vector = settings.vector_field is not None
        # Atlas's indexes lag behind the documents, and can test only some fields.
        self.needs_verifying = settings.search_index is not None

    async def search(self, query: BackendQuery) -> CandidateList:
        # The driver can swallow a cancellation that comes with a reply, so it gets its own task.
        searching = asyncio.create_task(self._search(query))
        try:
            return await asyncio.shield(searching)
        finally:
            searching.cancel()

    async def _search(self, query: BackendQuery) -> CandidateList:
        collection = self._collection
        index = await collection.index.get(query.deadline)
        hit = {"score": {"$meta": index.score}, "fields": self._fields(query)}
        stages = [*index.stages(query), {"$project": hit}]
        try:
            rows = await collection.aggregate(stages, query.limit, query.deadline)
        except BackendError as error:
            if error.fault is Fault.BROKEN:
                await collection.read_index()  # If the index has gone, this says so plainly.
            raise
        if not rows:
            await collection.read_index()  # What is missing is searched without complaint.
        is_cosine = isinstance(index, VectorIndex) and index.is_cosine
        return CandidateList(
            [Candidate(shown_id(row["_id"]), row["score"], shown(row["fields"])) for row in rows],
            to_cosine=(lambda score: 2 * score - 1) if is_cosine else None,
        )

    def _fields(self, query: BackendQuery) -> Json:
        """Keys are compared as values, since a projection would read a caller's names as syntax."""
        if query.fields is None:
            unwanted = [*query.omit, self.settings.vector_field]
            is_wanted: Json = {"$not": {"$in": ["$$this.k", {"$literal": unwanted}]}}
        else:
            wanted = [key for path in query.fields for key in (*outer_paths(path), path)]
            is_wanted = {"$in": ["$$this.k", {"$literal": wanted}]}
        pairs = {"$filter": {"input": {"$objectToArray": "$$ROOT"}, "cond": is_wanted}}
        return {"$arrayToObject": pairs}

    def diagnostician(self) -> Diagnostician:
        return MongoDiagnostician(self._collection, self.settings.vector_field)
