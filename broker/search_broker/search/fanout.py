"""Asking every backend at once, and deciding when to stop waiting."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import anyio

from search_broker.model.clock import now, spoken
from search_broker.resilience.later import Later
from search_broker.search.backend import Answer, Backend
from search_broker.search.fetch import fetch_whole
from search_broker.search.request import Request
from search_broker.search.stage import Stage
from search_broker.search.variants import ask_each_phrasing
from search_broker.telemetry.observer import Observer

_LATENCY = attrgetter("guard.latency")


class FanOut:
    def __init__(self, request: Request, grace: float, observer: Observer, fetch: Stage) -> None:
        self._request = request
        self._grace = grace
        self._observer = observer
        self._fetch = fetch

    async def ask(self, backends: Sequence[Backend]) -> list[Answer]:
        """One answer for each backend, in the order given, whatever order they arrived in."""
        answers = await self._ask_all(backends, insist=False)
        if not any(answer.lists for answer in answers.values()):
            # A breaker exists to save the search, so it must not be what fails it.
            fenced_off = [answer.backend for answer in answers.values() if answer.is_fenced_off]
            if fenced_off and now() < self._request.deadline:
                answers |= await self._ask_all(fenced_off, insist=True)
        return [answers[backend.name] for backend in backends]

    async def _ask_all(self, backends: Sequence[Backend], insist: bool) -> dict[str, Answer]:
        request = self._request
        answers: dict[str, Answer] = {}
        timers: list[Later] = []
        cut_short = ""

        async def ask(backend: Backend, insist: bool) -> None:
            nonlocal cut_short
            answer = answers[backend.name] = await self._ask_one(backend, insist)
            if len(answers) == len(backends):
                return
            if answer.is_fenced_off or any(ranked.thin for ranked in answer.lists):
                timers.append(
                    Later((request.deadline - now()) / 2, partial(fear_the_worst, answer))
                )
            if not cut_short and (cut_short := _reason_to_stop(backends, answers)):
                group.cancel_scope.deadline = now() + self._grace

        async def fear_the_worst(answer: Answer) -> None:
            """Halfway to the deadline, stop counting on time to spare once the others answer."""
            if answer.lists:
                group.start_soon(fetch_whole, answer, request, self._fetch)
            elif not any(other.lists for other in answers.values()):
                group.start_soon(ask, answer.backend, True)

        try:
            async with anyio.create_task_group() as group:
                # The slowest decides when the search ends, so it is asked first.
                slowest, *others = sorted(backends, key=_LATENCY, reverse=True)
                for backend in others:
                    group.start_soon(ask, backend, insist)
                # This task would only wait, and a task is the dearest thing here.
                await ask(slowest, insist)
        finally:
            for timer in timers:
                timer.cancel()

        for backend in backends:
            if backend.name not in answers:
                reason = f"no reply within {spoken(self._grace)} of {cut_short}"
                answers[backend.name] = backend.no_answer("timeout", reason, request)
        return answers

    async def _ask_one(self, backend: Backend, insist: bool) -> Answer:
        with self._observer.span(backend.name):
            asking = ask_each_phrasing if self._request.variants else Backend.ask
            answer = await asking(backend, self._request, insist)
            self._observer.note_outcome(answer.report.status)
            return answer


def _reason_to_stop(backends: Sequence[Backend], answers: dict[str, Answer]) -> str:
    has_list = is_awaited = False
    for backend in backends:
        answer = answers.get(backend.name)
        if answer is None:
            is_awaited |= backend.settings.role != "optional"
        elif answer.lists:
            has_list = True
        elif backend.settings.role == "required":
            return "a required backend's failure"
    # With no list in hand, an optional backend is the only hope and gets its full time.
    return "the other backends" if has_list and not is_awaited else ""
