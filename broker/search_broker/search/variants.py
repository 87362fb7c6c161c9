"""Several phrasings of one query. Each gives a backend one more list to vote with."""

import anyio
from msgspec.structs import replace

from search_broker.search.backend import Answer, Backend
from search_broker.search.listing import count_documents
from search_broker.search.request import Request


async def ask_each_phrasing(backend: Backend, request: Request, insist: bool) -> Answer:
    requests = [request]
    # A vector that the caller brought stands for the query, not for its variants.
    if backend.settings.embedder or not backend.adapter.needs_vector:
        requests += [replace(request, text=text, vectors={}) for text in request.variants]
    answers: dict[int, Answer] = {}

    async def ask(position: int) -> None:
        answers[position] = await backend.ask(requests[position], insist)

    async with anyio.create_task_group() as group:
        for position in range(len(requests)):
            group.start_soon(ask, position)
    return _merged([answers[position] for position in range(len(requests))])


def _merged(answers: list[Answer]) -> Answer:
    lists = [ranked for answer in answers for ranked in answer.lists]
    if not lists:
        return answers[0]
    flawed = [answer.report for answer in answers if answer.report.status != "ok"]
    report = replace(
        flawed[0] if flawed else answers[0].report,
        count=count_documents(lists),
        took_ms=max(answer.report.took_ms for answer in answers),
    )
    if flawed:
        report.status = "partial"
        report.reason = f"{len(flawed)} of {len(answers)} phrasings: {report.reason}"
    return Answer(answers[0].backend, report, lists)
