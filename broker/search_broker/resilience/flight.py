"""One call shared by everyone who wants its result at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import anyio

T = TypeVar("T")


class _Flight(Generic[T]):
    def __init__(self, call: Callable[[], Awaitable[T]]) -> None:
        self.waiters = 0
        self.scope = anyio.CancelScope()
        # Not in a task group: the call must outlive whichever search happened to start it.
        self.task = asyncio.create_task(self._run(call))

    async def _run(self, call: Callable[[], Awaitable[T]]) -> T:
        with self.scope:
            return await call()
        raise asyncio.CancelledError


class SingleFlight(Generic[T]):
    """A call runs for as long as anyone waits for it, and no longer."""

    def __init__(self) -> None:
        self._flights: dict[Hashable, _Flight[T]] = {}

    async def share(self, key: Hashable, call: Callable[[], Awaitable[T]]) -> T:
        flight = self._flights.get(key)
        if flight is None or flight.task.done():
            flight = self._flights[key] = _Flight(call)
        flight.waiters += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.waiters -= 1
            if not flight.waiters:
                if self._flights.get(key) is flight:
                    del self._flights[key]
                await _land(flight)


async def _land(flight: _Flight[T]) -> None:
    if not flight.task.done():
        flight.scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(flight.task, return_exceptions=True)
