"""Asking every backend at once, and deciding when to stop waiting."""

from collections.abc import Sequence

import anyio

from search_broker.search.backend import Answer, Backend
from search_broker.search.clock import now, spoken
from search_broker.search.request import Request


async def fan_out(
    backends: Sequence[Backend], request: Request, started: float, grace: float
) -> list[Answer]:
    """One answer for each backend, in the order given, whatever order they arrived in."""
    answers: dict[str, Answer] = {}
    cut_short = ""

    async def ask(backend: Backend) -> None:
        nonlocal cut_short
        answers[backend.name] = await backend.ask(request, started)
        if len(answers) < len(backends) and not cut_short:
            cut_short = _reason_to_stop(backends, answers)
            if cut_short:
                group.cancel_scope.deadline = now() + grace

    async with anyio.create_task_group() as group:
        for backend in backends[1:]:
            group.start_soon(ask, backend)
        # This task would only wait, and a task is the dearest thing here.
        await ask(backends[0])

    return [
        answers.get(backend.name)
        or backend.no_answer("timeout", f"no reply within {spoken(grace)} of {cut_short}", started)
        for backend in backends
    ]


def _reason_to_stop(backends: Sequence[Backend], answers: dict[str, Answer]) -> str:
    has_list = is_awaited = False
    for backend in backends:
        answer = answers.get(backend.name)
        if answer is None:
            is_awaited |= backend.settings.role != "optional"
        elif answer.ranked is not None:
            has_list = True
        elif backend.settings.role == "required":
            return "a required backend's failure"
    # With no list in hand, an optional backend is the only hope and gets its full time.
    return "the other backends" if has_list and not is_awaited else ""
