"""Work that is only needed if something else turns out to be slow."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class Later:
    """A task that starts after a delay. Until then it costs only a timer.

    anyio cannot start a task from a timer, so `work` is the place to call `start_soon`.
    """

    def __init__(self, delay: float, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._pending: asyncio.Handle | asyncio.Task[None]
        self._pending = asyncio.get_running_loop().call_later(delay, self._start, work)

    def cancel(self) -> None:
        self._pending.cancel()

    def _start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._pending = asyncio.create_task(work())
