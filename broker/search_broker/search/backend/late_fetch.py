"""Ranking on ids alone, and fetching the winners' fields afterwards.

Engines spend most of a search loading documents that fusion then throws away. Deferring saves
that, and costs a round trip. It is our optimisation, so where it fails the plain search is made.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import chain, repeat
from operator import methodcaller

import anyio
from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import BackendQuery, Candidate, Fetches
from search_broker.model.errors import BackendError, ConfigError, Fault
from search_broker.model.results import Report
from search_broker.resilience.group import gather
from search_broker.resilience.outcome import CallLimits, TimedOut, as_backend_error, status_of
from search_broker.resilience.race import with_fallback
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.deferral import DeferralPolicy
from search_broker.search.backend.engine import Call, Engine, Searcher
from search_broker.search.backend.fetch_queue import Fetched, FetchQueue
from search_broker.search.backend.identity import RankedList
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome

Wanted = dict[tuple[Answer, RankedList], list[int]]
"""The positions to fetch in each list."""

# The share of the time left after which a fetch gets the plain search beside it. Twice that, and
# another backend that has the documents is asked instead.
_PATIENCE = 1 / 3
# A large fetch is slow without being stuck, and a second attempt would only slow it more.
_SECONDS_A_DOCUMENT = 0.002


class LateFetch:
    @classmethod
    def around(cls, engine: Engine) -> Searcher:
        settings, guard = engine.settings, engine.guard
        # A hash of the text needs the text, and a cached list is meant to save every call.
        can = isinstance(guard.plugins[0], Fetches) and not (settings.cache or settings.id_hash)
        if settings.late_fetch is True and not can:
            raise ConfigError(
                f"backends.{guard.name}.late_fetch needs opensearch, qdrant or an embedded "
                "backend, with no cache or id_hash"
            )
        # An optional backend must not be able to hold a search up with its fetch.
        may = settings.role != "optional" or settings.late_fetch is True
        return cls(engine) if can and may else engine

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._policy = DeferralPolicy(engine.settings.late_fetch, engine.guard)
        self._queue = FetchQueue(lambda: all(each.shares_fetches for each in engine.adapters))

    async def search(self, query: BackendQuery, call: Call, limits: CallLimits) -> RankedList:
        context = call.context
        unused = query.limit - context.window // (1 + len(context.variants))
        time_left = context.deadline - context.started
        needs_fields = context.is_streamed or (self._engine.verifies and query.filter)
        if not needs_fields and self._policy.pays(
            unused, time_left, context.started, context.highlight
        ):
            query = replace(query, deferral=self._engine.documents.deferral(context.group_by))
        try:
            ranked = await self._engine.search(query, call, limits)
        except BackendError as error:
            if not query.deferral or error.fault is not Fault.BROKEN or status_of(error) != "error":
                raise
            return await self._search_plainly(query, context, replace(limits, is_repeat=True))
        self._policy.saw_list()
        ranked.on_first_read = self._policy.saw_read
        if not ranked.is_thin:
            self._policy.saw_documents(ranked.candidates)
        elif context.loaded_fields != () or context.highlight:
            ranked.unfetched = set(range(len(ranked.ids)))
            ranked.fetch = partial(self._fetch, query)
        return ranked

    async def _fetch(
        self,
        query: BackendQuery,
        ranked: RankedList,
        positions: Sequence[int],
        context: SearchContext,
    ) -> Fetched:
        ranked.note_read()
        limits = replace(context.limits(self._engine.settings, True), is_repeat=True)
        query = replace(query, deadline=limits.deadline)

        def fetch() -> Awaitable[Fetched]:
            return self._queue.fetch(query, [ranked.candidates[at] for at in positions], send)

        async def send(candidates: Sequence[Candidate]) -> Fetched:
            is_alone, started = self._engine.guard.is_idle, now()
            method = methodcaller("fetch", query, candidates)
            fetched: Fetched = await self._engine.call(method, query, limits)
            self._policy.saw_documents([found for found in fetched if found])
            if is_alone:
                self._policy.saw_lone_fetch(now() - started, now())
            return fetched

        async def search_again() -> Fetched:
            again, keys = await self._search_plainly(query, context, limits), list(ranked.positions)
            places = (again.positions.get(keys[position]) for position in positions)
            return [None if at is None or again.is_thin else again.candidates[at] for at in places]

        if (time_left := limits.deadline - now()) > 0:
            with anyio.CancelScope(deadline=limits.deadline):
                patience = _PATIENCE * time_left + _SECONDS_A_DOCUMENT * len(positions)
                return await with_fallback(fetch, search_again, patience)
        raise TimedOut("ran out of time")

    async def _search_plainly(
        self, query: BackendQuery, context: SearchContext, limits: CallLimits
    ) -> RankedList:
        ranked = await self._engine.search(replace(query, deferral=None), Call(context), limits)
        self._policy.saw_failure(now())
        return ranked


async def fetch(wanted: Wanted, context: SearchContext, has_other_source: bool) -> None:
    """Each position is tried once, whatever comes of it."""
    context = context.next_step(2 * _PATIENCE * context.time_left if has_other_source else None)
    by_backend: dict[Answer, list[Callable[[], Awaitable[None]]]] = defaultdict(list)
    for (answer, ranked), positions in wanted.items():
        by_backend[answer].append(partial(_fill_in, answer, ranked, positions, context))
    await gather([partial(gather, calls, context.calls_at_once) for calls in by_backend.values()])


def fetch_report(answers: Sequence[Answer], context: SearchContext) -> Report | None:
    if not (fetches := [each for answer in answers for each in answer.fetches]):
        return None
    outcomes, starts, ends = zip(*fetches, strict=True)
    total: Outcome = sum(outcomes[1:], outcomes[0])
    return total.report(max(ends) - min(starts), context.observer.scrub)


async def _fill_in(
    answer: Answer, ranked: RankedList, positions: Sequence[int], context: SearchContext
) -> None:
    assert ranked.fetch
    try:
        fetched = await ranked.fetch(ranked, positions, context)
        outcome = Outcome(count := sum(map(bool, fetched)))
        if count < len(positions):
            outcome = Outcome(
                count, "partial", f"{answer.name}: a document has gone since it was ranked"
            )
    except Exception as error:
        fetched, outcome = [], Outcome.of(as_backend_error(error), answer.name)
    answer.fetches.append((outcome, context.started, now()))
    for position, found in zip(positions, chain(fetched, repeat(None)), strict=False):
        candidate = ranked.candidates[position]
        if found:
            candidate.fields, candidate.highlights = found.fields, found.highlights
        else:  # What ranking loaded must not pass for the document.
            candidate.id, candidate.fields = answer.backend.documents.key_of(candidate), None
    ranked.unfetched.difference_update(positions)
