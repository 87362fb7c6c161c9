"""Asking every backend at once, and deciding when to stop waiting."""

from collections.abc import Sequence

import anyio

from search_broker.model.clock import now, spoken
from search_broker.search.backend import Answer, Backend
from search_broker.search.request import Request
from search_broker.search.variants import ask_each_phrasing
from search_broker.telemetry.observer import Observer


async def fan_out(
    backends: Sequence[Backend], request: Request, grace: float, observer: Observer
) -> list[Answer]:
    """One answer for each backend, in the order given, whatever order they arrived in."""
    answers = await _ask_all(backends, request, grace, observer, insist=False)
    if not any(answer.lists for answer in answers.values()):
        # A breaker exists to save the search, so it must not be what fails it.
        fenced_off = [answer.backend for answer in answers.values() if answer.is_fenced_off]
        if fenced_off and now() < request.deadline:
            answers |= await _ask_all(fenced_off, request, grace, observer, insist=True)
    return [answers[backend.name] for backend in backends]


async def _ask_all(
    backends: Sequence[Backend], request: Request, grace: float, observer: Observer, insist: bool
) -> dict[str, Answer]:
    answers: dict[str, Answer] = {}
    cut_short = ""

    async def ask(backend: Backend) -> None:
        nonlocal cut_short
        with observer.span(backend.name):
            asking = ask_each_phrasing if request.variants else Backend.ask
            answer = answers[backend.name] = await asking(backend, request, insist)
            observer.note_outcome(answer.report.status)
        if len(answers) < len(backends) and not cut_short:
            cut_short = _reason_to_stop(backends, answers)
            if cut_short:
                group.cancel_scope.deadline = now() + grace

    async with anyio.create_task_group() as group:
        for backend in backends[1:]:
            group.start_soon(ask, backend)
        # This task would only wait, and a task is the dearest thing here.
        await ask(backends[0])

    for backend in backends:
        if backend.name not in answers:
            reason = f"no reply within {spoken(grace)} of {cut_short}"
            answers[backend.name] = backend.no_answer("timeout", reason, request)
    return answers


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
