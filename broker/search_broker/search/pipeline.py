"""One search, top to bottom."""

from collections.abc import Mapping, Sequence
from functools import partial

from search_broker.model.results import SearchResponse
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.backend import Backend
from search_broker.search.context import SearchContext
from search_broker.search.fanout import fan_out
from search_broker.search.response import respond
from search_broker.search.results import ResultSet
from search_broker.search.stages.runner import StageRunner
from search_broker.search.stream import Announce


async def run(
    backends: Mapping[str, Backend],
    context: SearchContext,
    announce: Announce | None = None,
) -> SearchResponse:
    """`announce` is given a response each time that a backend lands and more is to come."""
    stages = context.plan.runners
    on_answer = announce and partial(_preview, context, announce)
    results = ResultSet(await fan_out(backends, context, on_answer), context)
    if on_answer and any(
        not each.stage.is_instant and each.stage.applies_to(results, context) for each in stages
    ):
        await on_answer(results.answers)
    return await _finish(results, stages, context, is_final=True)


async def _preview(context: SearchContext, announce: Announce, answers: Sequence[Answer]) -> None:
    instant = [each for each in context.plan.runners if each.stage.is_instant]
    announce(await _finish(ResultSet(answers, context), instant, context, is_final=False))


async def _finish(
    results: ResultSet, stages: Sequence[StageRunner], context: SearchContext, is_final: bool
) -> SearchResponse:
    for stage in stages:
        await stage.run(results, context)
    page = results.page()
    await results.fill(page)
    return await respond(results, page, context, is_final)
