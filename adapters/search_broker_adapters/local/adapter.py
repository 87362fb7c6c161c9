"""What the two embedded backends share when they search."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from time import monotonic
from typing import cast

from msgspec.structs import replace

from search_broker.plugin import (
    Adapter,
    BackendQuery,
    BackendSettings,
    Candidate,
    CandidateList,
    ConfigPath,
    now,
)
from search_broker_adapters.local.diagnosis import LocalDiagnostician
from search_broker_adapters.local.folder import Folder
from search_broker_adapters.local.ranking import Ranking, Thin
from search_broker_adapters.local.snapshot import Reader, Snapshot
from search_broker_adapters.local.threads import Threads

_MAX_THREADS = 8
_UNREADABLE = "the index cannot be read"


class LocalSettings(BackendSettings):
    path: ConfigPath
    """The index's own folder, which `search-broker index` creates."""


class LocalAdapter(Adapter):
    enforces_filters = True
    is_embedded = True
    _named_fields: tuple[str, ...] = ()

    def __init__(self, folder: Folder) -> None:
        self._reader = Reader(folder)
        self._threads = Threads(min(os.cpu_count() or 1, _MAX_THREADS), folder.path, _UNREADABLE)

    @abstractmethod
    def _rank(self, snapshot: Snapshot, query: BackendQuery) -> Ranking:
        """The search itself, which runs in a thread. To count, it has a `monotonic` deadline."""

    async def prepare(self) -> None:
        await self._threads.run(self._reader.current)

    async def search(self, query: BackendQuery) -> CandidateList:
        if query.counting:  # A thread cannot read the event loop's clock.
            query = replace(query, deadline=query.deadline - now() + monotonic())
        return await self._threads.run(
            lambda: self._rank(self._reader.current(), query).listed(query.deferral)
        )

    async def fetch(self, query: BackendQuery, candidates: Sequence[Candidate]) -> list[Candidate]:
        """From the snapshot that ranked them, in which they passed the filter."""
        thin = cast(Sequence[Thin], candidates)
        return await self._threads.run(thin[0].ranking.fetch, [each.position for each in thin])

    def diagnostician(self) -> LocalDiagnostician:
        return LocalDiagnostician(self._reader, self._threads, self._named_fields)

    async def aclose(self) -> None:
        self._threads.close()
        self._reader.close()
