"""Every policy around one service, in order: choose a replica, attempt at most twice, record.

The second attempt is a hedge if the first is slow, or a retry if it failed. Each attempt is
judged by itself, so that a retry that succeeds elsewhere does not hide a sick replica.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

import anyio

from search_broker.model.clock import now
from search_broker.model.errors import BackendError
from search_broker.resilience.breaker import Verdict
from search_broker.resilience.budget import Budget
from search_broker.resilience.hedge import Hedge
from search_broker.resilience.outcome import CircuitOpen, Terms, contained, retry_delay, verdict_on
from search_broker.resilience.replicas import Replica, choose
from search_broker.telemetry.logs import warn

P = TypeVar("P")
T = TypeVar("T")


class Guard(Generic[P]):
    def __init__(
        self, name: str, plugins: Iterable[P], *, hedge: bool, is_busy: Callable[[], bool]
    ) -> None:
        self.name = name
        self.replicas = [Replica(plugin) for plugin in plugins]
        self._budget = Budget(calls_per_extra=10, most_saved=20, starts_full=True)
        self._hedge = Hedge() if hedge else None
        self._is_busy = is_busy
        self._last_failure = ""

    async def call(self, operation: Callable[[P], Awaitable[T]], terms: Terms) -> T:
        """The caller's cancel scope enforces the deadline; `terms` only tells of it."""
        first = choose(self.replicas, now(), insist=terms.insist)
        if first is None:
            raise CircuitOpen(f"circuit open after repeated failures (last: {self._last_failure})")
        self._budget.earn()
        tried = [first]
        try:
            if self._hedge:
                return await self._race(operation, terms, tried, self._hedge)
            return await self._attempt(operation, terms, first)
        except BackendError as error:
            second = await self._retry_on(first, error, terms) if len(tried) == 1 else None
            if second is None:
                raise
        return await self._attempt(operation, terms, second)

    async def _attempt(
        self, operation: Callable[[P], Awaitable[T]], terms: Terms, replica: Replica[P]
    ) -> T:
        called, verdict = now(), Verdict.UNKNOWN
        is_probe = replica.begin()
        try:
            result = await contained(operation(replica.plugin))
            verdict = Verdict.HEALTHY
            return result
        except BackendError as error:
            verdict, failure = verdict_on(error), error.reason
            raise
        except asyncio.CancelledError:
            verdict, failure = terms.verdict_on_silence(called, now()), "no reply in time"
            raise
        finally:
            if verdict is Verdict.SICK:
                self._last_failure = failure
            ended, was_open = now(), replica.breaker.is_open
            replica.end(verdict, is_probe, ended - called, ended)
            if replica.breaker.is_open != was_open:
                event = "circuit closed" if was_open else "circuit opened"
                warn(event, service=self.name, replica=self.replicas.index(replica))

    async def _retry_on(
        self, failed: Replica[P], error: BackendError, terms: Terms
    ) -> Replica[P] | None:
        if (other := choose(self.replicas, now(), tried=failed)) is None:
            return None
        delay = retry_delay(error, elsewhere=other is not failed)
        if delay is None or now() + delay + other.latency >= terms.deadline:
            return None
        # Leaving a replica that is now set aside is free, however many calls it took down.
        if not failed.breaker.is_open and not self._budget.spend():
            return None
        if not delay:
            return other
        await anyio.sleep(delay)
        return choose(self.replicas, now(), tried=failed)

    async def _race(
        self,
        operation: Callable[[P], Awaitable[T]],
        terms: Terms,
        tried: list[Replica[P]],
        hedge: Hedge,
    ) -> T:
        started = now()
        results: list[T] = []
        errors: list[BackendError] = []

        async def run(replica: Replica[P]) -> None:
            try:
                results.append(await self._attempt(operation, terms, replica))
            except BackendError as error:
                errors.append(error)
            if results and len(tried) > 1:
                group.cancel_scope.cancel()

        async def run_second() -> None:
            # Under load every call is slow, and more calls would make them slower.
            if results or errors or self._is_busy():
                return
            second = choose(self.replicas, now(), tried=tried[0])
            if second and hedge.allowed.spend() and self._budget.spend():
                tried.append(second)
                await run(second)

        async with anyio.create_task_group() as group:
            # A timer, not a sleeping task: nineteen calls in twenty never need the task.
            timer = hedge.delay and asyncio.get_running_loop().call_later(
                hedge.delay, group.start_soon, run_second
            )
            try:
                await run(tried[0])
            finally:
                if timer:
                    timer.cancel()
        if not results:
            raise errors[0]
        hedge.observe(now() - started)
        return results[0]
