"""Asking every backend at once, and deciding when to stop waiting."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from operator import attrgetter

import anyio
from msgspec.structs import replace

from search_broker.model.clock import format_duration, now
from search_broker.model.results import Report
from search_broker.resilience.group import CallGroup
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.backend import Backend
from search_broker.search.context import SearchContext
from search_broker.search.response import require_lists
from search_broker.search.results import ResultSet

_LATENCY = attrgetter("latency")


OnAnswer = Callable[[Sequence[Answer]], Awaitable[None]]
"""Is given an answer for each backend, with a `pending` one for those still to land."""


async def fan_out(
    backends: Mapping[str, Backend], context: SearchContext, on_answer: OnAnswer | None = None
) -> list[Answer]:
    """One answer for each backend, in configuration order, whatever order they arrived in."""
    asked = [backends[name] for name in context.weights]
    answered: dict[Backend, Answer] = {}
    await FanOut(answered, context, on_answer).ask(asked)
    skipped = [backend for backend in asked if answered[backend].circuit_open]
    # A breaker exists to save the search, so it must not be what fails it.
    if skipped and not any(each.lists for each in answered.values()) and context.time_left > 0:
        await FanOut(answered, replace(context, bypass_breaker=True)).ask(skipped)
    answers = [answered[backend] for backend in asked]
    require_lists(answers, context)
    context.observer.saw_lists(answers)
    return answers


class FanOut:
    """Owns the pending calls. Each answer goes into `answered` as it arrives."""

    def __init__(
        self,
        answered: dict[Backend, Answer],
        context: SearchContext,
        on_answer: OnAnswer | None = None,
    ) -> None:
        self._answered, self._context, self._on_answer = answered, context, on_answer
        self._announcing = anyio.Lock(fast_acquire=True) if on_answer else None
        self._pending: set[Backend] = set()
        self._calls = CallGroup()

    async def ask(self, backends: Sequence[Backend]) -> None:
        self._asked = backends
        self._pending.update(backends)
        # The slowest decides when the search ends, so it is asked first.
        slowest, *others = sorted(backends, key=_LATENCY, reverse=True)
        async with self._calls:
            for backend in others:
                self._calls.start(self._ask(backend, self._context))
            # This task would only wait, and a task is the most expensive thing here.
            await self._ask(slowest, self._context)

    async def _ask(self, backend: Backend, context: SearchContext) -> None:
        with context.observer.span(backend.name):
            answer = self._answered[backend] = await backend.search(context, self._calls)
            context.observer.note_outcome(answer.report.status)
        self._pending.discard(backend)
        if not self._pending:
            return
        if answer.lacks_fields or (answer.circuit_open and not context.bypass_breaker):
            self._calls.after(context.time_left / 2, self._on_half_deadline, answer)
        if event := self._reason_to_stop(answer):
            grace = context.settings.grace
            self._calls.cut_off(
                now() + grace, f"no reply within {format_duration(grace)} of {event}"
            )
        # With no list yet, a response would read as "no matches".
        if self._on_answer and self._announcing and self._has_list() and not self._has_failed():
            async with self._announcing:
                await self._on_answer([self._answered.get(b) or _pending(b) for b in self._asked])

    def _on_half_deadline(self, answer: Answer) -> None:
        """The others may run to the deadline, so what was left for afterwards is done now."""
        context = self._context
        if answer.lists:
            alone = ResultSet([answer], context)
            self._calls.start(alone.fill(alone.order[: max(context.window, context.depth)]))
        elif not self._has_list():
            self._pending.add(answer.backend)
            self._calls.start(self._ask(answer.backend, replace(context, bypass_breaker=True)))

    def _reason_to_stop(self, latest: Answer) -> str:
        if not latest.lists and latest.backend.settings.role == "required":
            return "a required backend's failure"
        # One that has an answer already is being asked despite its open circuit, as a last resort.
        can_go = all(b.settings.role == "optional" or b in self._answered for b in self._pending)
        # With no list in hand, such a backend is the only hope and gets its full time.
        return "the other backends" if can_go and self._has_list() else ""

    def _has_list(self) -> bool:
        return any(answer.lists for answer in self._answered.values())

    def _has_failed(self) -> bool:
        return any(not a.lists and b.settings.role == "required" for b, a in self._answered.items())


def _pending(backend: Backend) -> Answer:
    return Answer(backend.name, backend, Report(status="pending", took_ms=0.0))
