"""Fetches that wait for the one ahead, and then go as one request.

A request costs both ends far more than the ten documents that it asks for. Only searches with the
same scope, filter and fields share one, and a lone search never waits.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import BackendQuery, Candidate

Fetched = Sequence[Candidate | None]
Send = Callable[[Sequence[Candidate]], Awaitable[Fetched]]

_MOST_DOCUMENTS = 200
# The share of its time left for which a fetch waits on one that may be stuck.
_PATIENCE = 1 / 20


class _Batch:
    def __init__(self) -> None:
        self.wanted: dict[str | int, Candidate] = {}
        self.found: dict[str | int, Candidate | None] | None = None
        self.ended = asyncio.Event()


class FetchQueue:
    """`can_share` tells whether, as far as is known, a fetch does not depend on its text."""

    def __init__(self, can_share: Callable[[], bool]) -> None:
        self._can_share = can_share
        self._sent: dict[bytes, _Batch] = {}
        self._waiting: dict[bytes, _Batch] = {}

    async def fetch(self, query: BackendQuery, wanted: Sequence[Candidate], send: Send) -> Fetched:
        if query.highlight or 4 * len(wanted) > _MOST_DOCUMENTS or not self._can_share():
            return await send(wanted)
        key = msgspec.msgpack.encode(replace(query, text="", vector=None, limit=0, deadline=0))
        batch = self._waiting.get(key)
        if is_first := batch is None or len(batch.wanted) >= _MOST_DOCUMENTS:
            batch = _Batch()
        assert batch
        batch.wanted |= {each.id: each for each in wanted}
        if is_first:
            found = await self._lead(key, batch, query.deadline, send)
        else:
            await batch.ended.wait()
            # The first's failure or cancellation is its own.
            if batch.found is None or not self._can_share():
                return await send(wanted)
            found = batch.found
        return [found[each.id] for each in wanted]

    async def _lead(
        self, key: bytes, batch: _Batch, deadline: float, send: Send
    ) -> dict[str | int, Candidate | None]:
        try:
            if ahead := self._sent.get(key):
                self._waiting[key] = batch
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE * (deadline - now())):
                        await ahead.ended.wait()
                _remove(self._waiting, key, batch)
            self._sent[key] = batch
            fetched = await send(list(batch.wanted.values()))
            batch.found = dict(zip(batch.wanted, fetched, strict=True))
            return batch.found
        finally:
            _remove(self._waiting, key, batch)
            _remove(self._sent, key, batch)
            batch.ended.set()


def _remove(batches: dict[bytes, _Batch], key: bytes, batch: _Batch) -> None:
    if batches.get(key) is batch:
        del batches[key]
