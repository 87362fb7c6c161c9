"""Waiting for writes to become searchable on Amazon's Serverless, which cannot be refreshed."""

import asyncio
from collections.abc import Iterable

from search_broker.plugin import BackendError, Fault, now
from search_broker.plugin.remote_store import PAGE
from search_broker_adapters.opensearch.reading import Reader
from search_broker_adapters.opensearch.schema import Json

# It refreshes by itself about every ten seconds, and on some collections every minute.
_LONGEST_WAIT = 90
_PAUSE = 0.5


class Arrivals:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._awaited: dict[str, Json] = {}

    def expect(self, results: Iterable[Json]) -> None:
        """Take the items of a bulk reply."""
        self._awaited |= {each["_id"]: each for each in results if "_version" in each}

    def forget(self) -> None:
        self._awaited.clear()

    async def wait(self) -> None:
        awaited = dict(self._awaited)
        keys, deadline = list(awaited), now() + _LONGEST_WAIT
        while keys:
            page = keys[-PAGE:]
            versions = await self._reader.searchable_versions(page)
            late = [key for key in page if not _has_arrived(awaited[key], versions.get(key))]
            keys[-PAGE:] = late
            if late and now() > deadline:
                raise BackendError("the documents are not searchable yet", Fault.UNAVAILABLE)
            await asyncio.sleep(_PAUSE if late else 0)
        self._awaited = {k: v for k, v in self._awaited.items() if awaited.get(k) is not v}


def _has_arrived(result: Json, version: int | None) -> bool:
    if version is None:
        return result.get("result") in ("deleted", "not_found")
    return bool(version >= result["_version"])
