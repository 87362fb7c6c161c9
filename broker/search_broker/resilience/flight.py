"""One call shared by everyone who wants its result at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import anyio
from msgspec.structs import replace

from search_broker.model.clock import spoken
from search_broker.resilience.outcome import Terms, TimedOut

T = TypeVar("T")


class _Flight(Generic[T]):
    def __init__(self, call: Callable[[Terms], Awaitable[T]], terms: Terms) -> None:
        self.waiters = 0
        self.scope = anyio.CancelScope(deadline=terms.deadline)
        # Not in a task group: the call must outlive whichever search happened to start it.
        self.task = asyncio.create_task(self._run(call, terms))

    async def _run(self, call: Callable[[Terms], Awaitable[T]], terms: Terms) -> T:
        with self.scope:
            return await call(terms)
        raise TimedOut(f"no reply within {spoken(terms.deadline - terms.started)}")

    async def land(self) -> None:
        if not self.task.done():
            self.scope.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(self.task, return_exceptions=True)
        elif not self.task.cancelled():
            self.task.exception()  # or asyncio would log an error that nobody was left to see


class SingleFlight(Generic[T]):
    """A call runs for as long as anyone waits for it, up to `seconds`."""

    def __init__(self) -> None:
        self._flights: dict[Hashable, _Flight[T]] = {}

    async def share(
        self, key: Hashable, call: Callable[[Terms], Awaitable[T]], terms: Terms, seconds: float
    ) -> T:
        """`seconds` replaces the deadline, or the first caller's haste would fail the others."""
        key = key, seconds, terms.insist
        flight = self._flights.get(key)
        if flight is None or flight.task.done():
            shared = replace(terms, deadline=terms.started + seconds)
            flight = self._flights[key] = _Flight(call, shared)
        flight.waiters += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.waiters -= 1
            if not flight.waiters:
                if self._flights.get(key) is flight:
                    del self._flights[key]
                await flight.land()
