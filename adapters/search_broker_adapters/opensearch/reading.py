"""Reading whole sets of documents: by key in real time, or by query from the last refresh."""

from collections.abc import AsyncGenerator, Awaitable, Collection, Mapping
from contextlib import aclosing, suppress
from typing import Any

import anyio
import msgspec
from opensearchpy import AsyncOpenSearch

from search_broker.plugin import RESERVED, BackendError, Fault, decode
from search_broker.plugin.remote_store import PAGE, in_time
from search_broker_adapters.opensearch.clauses import Clause, terms
from search_broker_adapters.opensearch.client import missing_index, names_one_index
from search_broker_adapters.opensearch.schema import Json

_JSON = msgspec.json.Decoder(Json)
# The caller may embed a whole page before it asks for the next.
_SCROLL_LIFE = "10m"
_CLEAR_SECONDS = 2
# What a get answers for an alias of several indices, and for an index with its own routing.
_NEEDS_SEARCH = ("illegal_argument_exception", "routing_missing_exception")


class Reader:
    def __init__(self, client: AsyncOpenSearch, index: str) -> None:
        self._client = client
        self._index = index

    async def get(self, keys: Collection[str], fields: bool) -> list[Json]:
        if not keys:
            return []
        if names_one_index(self._index):
            body = {"docs": [{"_id": key, "_source": fields or [RESERVED]} for key in keys]}
            documents = (await json_reply(self._client.mget(index=self._index, body=body)))["docs"]
            error = next((each["error"] for each in documents if "error" in each), None)
            if error is None:
                return [document for document in documents if document["found"]]
            if error["type"] == "index_not_found_exception":
                raise missing_index(self._index)
            if error["type"] == "index_closed_exception":
                raise BackendError(f"index {self._index!r} is closed")
            if error["type"] not in _NEEDS_SEARCH:
                raise BackendError("a shard failed", Fault.UNAVAILABLE, detail=cause(error))
        async with aclosing(self.search(terms("_id", list(keys)), fields)) as pages:
            return [hit async for page in pages for hit in page]

    async def search(self, clause: Clause, fields: bool) -> AsyncGenerator[list[Json], None]:
        body: Json = {"query": clause, "_source": fields or [RESERVED], "sort": ["_doc"]}
        # Most answers fit in one page, and a scroll costs a second request to end it.
        first = body | {"size": PAGE + 1, "track_total_hits": False}
        reply = await self._search(first)
        if len(hits := _hits(reply)) <= PAGE:
            yield hits
            return
        if reply.get("_shards", {}).get("total") == 0:  # Amazon's Serverless, which has no scroll
            body = first | {"size": PAGE, "sort": ["_id"]}
            while hits := _hits(await self._search(body)):
                yield hits
                body["search_after"] = hits[-1]["sort"]
            return
        reply = await json_reply(
            self._client.search(index=self._index, body=body | {"size": PAGE}, scroll=_SCROLL_LIFE)
        )
        try:
            while hits := _hits(reply):
                yield hits
                more = {"scroll_id": reply["_scroll_id"], "scroll": _SCROLL_LIFE}
                reply = await json_reply(self._client.scroll(body=more))
        finally:
            with suppress(BackendError), anyio.move_on_after(_CLEAR_SECONDS, shield=True):
                await self._client.clear_scroll(body={"scroll_id": reply.get("_scroll_id")})

    async def searchable_versions(self, keys: list[str]) -> dict[str, int]:
        body = {"query": terms("_id", keys), "size": len(keys), "_source": False, "version": True}
        return {hit["_id"]: hit["_version"] for hit in _hits(await self._search(body))}

    async def _search(self, body: Json) -> Json:
        return await json_reply(self._client.search(index=self._index, body=body))


async def json_reply(request: Awaitable[bytes]) -> Json:
    return decode(await in_time(request), _JSON)


def require_every_shard(reply: Json) -> None:
    shards = reply.get("_shards", {})
    if shards.get("failed") or reply.get("timed_out"):
        causes = (cause(failure.get("reason", {})) for failure in shards.get("failures", ()))
        raise BackendError("not every shard answered", Fault.UNAVAILABLE, detail=next(causes, None))


def cause(error: Mapping[str, Any]) -> str:
    reason = str(error.get("reason") or error.get("type"))
    return f"{reason} ({cause(error['caused_by'])})" if "caused_by" in error else reason


def _hits(reply: Json) -> list[Json]:
    require_every_shard(reply)
    hits: list[Json] = reply["hits"]["hits"]
    return hits
