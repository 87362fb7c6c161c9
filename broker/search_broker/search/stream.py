"""A search that runs ahead of its reader, who takes its responses one by one."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from search_broker.model.results import SearchResponse

Announce = Callable[[SearchResponse], None]


class Stream:
    """The search has its own task, so a slow reader holds neither its deadline nor its place."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._ready: asyncio.Queue[SearchResponse | Exception] = asyncio.Queue()

    async def next(self, search: Callable[[Announce], Awaitable[SearchResponse]]) -> SearchResponse:
        """The first call starts the search."""
        self._task = self._task or asyncio.create_task(self._run(search))
        if isinstance(item := await self._ready.get(), Exception):
            raise item
        return item

    async def aclose(self) -> None:
        """From any event loop."""
        if not (task := self._task) or task.done():
            return
        if task.get_loop() is asyncio.get_running_loop():
            task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])
        else:
            with suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(task.cancel)

    async def _run(self, search: Callable[[Announce], Awaitable[SearchResponse]]) -> None:
        try:
            self._ready.put_nowait(await search(self._ready.put_nowait))
        except Exception as error:
            self._ready.put_nowait(error)
