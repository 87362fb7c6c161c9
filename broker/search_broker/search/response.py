"""How a search ends: with a response, or with `SearchFailed`. Either way it is logged."""

from collections.abc import Sequence
from copy import copy

from search_broker.model.clock import milliseconds, now
from search_broker.model.errors import SearchFailed
from search_broker.model.results import Report, SearchResponse
from search_broker.search.backend.answer import Answer
from search_broker.search.context import SearchContext
from search_broker.search.federation.counts import Counted, count
from search_broker.search.resolve import identity
from search_broker.search.results import ResultSet

_WELL = ("ok", "pending")
_NOT_COUNTED = Counted(None, {}, None)


async def respond(
    results: ResultSet, page: Sequence[str], context: SearchContext, is_final: bool
) -> SearchResponse:
    hits = await results.hits(page, context.fields)
    is_whole = not any(answer.may_recover for answer in results.answers)
    has_more = len(context.cursor.page(results.order, len(page) + 1)) > len(page)
    cursor = context.cursor.next(page, has_more, is_whole, identity(context))
    # A stage may yet change a report that has been streamed.
    reports = {a.name: a.report if is_final else copy(a.report) for a in results.answers}
    stages, counted = results.reports(), _NOT_COUNTED
    if context.arguments.total or context.arguments.facets:
        counted = count(results.answers, context)
        stages = stages | {"count": counted.report} if counted.report else stages
    degraded = any(each.status not in _WELL for each in (*reports.values(), *stages.values()))
    took_ms = milliseconds(now() - context.arrived)
    if is_final:
        outcome = "degraded" if degraded else "ok"
        context.observer.searched(outcome, context.text, reports, stages, len(hits), took_ms)
    return SearchResponse(
        hits,
        degraded,
        _with_unasked(reports, context) | _missing_shards(results, context),
        cursor,
        took_ms,
        is_final,
        stages,
        counted.total,
        dict(counted.facets),
        results.corpora.merged_by(),
    )


def require_lists(answers: Sequence[Answer], context: SearchContext) -> None:
    """Raise `SearchFailed` unless these answers make a search."""
    silent = [answer for answer in answers if not answer.lists]
    required = [answer for answer in silent if answer.backend.settings.role == "required"]
    if not required and len(silent) < len(answers):
        return
    reports = {answer.name: answer.report for answer in answers}
    took_ms = milliseconds(now() - context.arrived)
    context.observer.searched("failed", context.text, reports, {}, 0, took_ms)
    what = "a required backend did not answer" if required else "no backend answered"
    causes = "; ".join(f"{answer.name}: {answer.report}" for answer in required or silent)
    raise SearchFailed(f"{what}. {causes}", _with_unasked(reports, context))


def _missing_shards(results: ResultSet, context: SearchContext) -> dict[str, Report]:
    """A report for each list that voted without some of its shards."""
    reports: dict[str, Report] = {}
    if not context.layout.has_shards:
        return reports
    lost = {
        a.name: a.report for a in results.answers if not a.lists and a.report.status != "pending"
    }
    for ballot in results.ballots:
        missing = [shard for shard in context.layout.lists[ballot.name] if shard in lost]
        if missing and ballot.name not in context.settings.backends:
            reports[ballot.name] = Report(
                status="partial",
                count=len(ballot.places),
                reason=f"missing shards: {', '.join(missing)}",
                took_ms=max(lost[shard].took_ms for shard in missing),
            )
    return reports


def _with_unasked(reports: dict[str, Report], context: SearchContext) -> dict[str, Report]:
    return {
        name: reports.get(name) or Report(status="skipped", reason="not requested", took_ms=0.0)
        for name in context.settings.backends
    }
