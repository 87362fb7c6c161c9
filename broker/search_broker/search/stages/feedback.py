"""Feedback across engines: move the query's vector toward the best fused hits and ask again.

It is Rocchio's method without labels. The hits may be ones that only keyword search found, and
that is how one engine's finds steer another.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from operator import methodcaller

import anyio
from msgspec.structs import replace

from search_broker.model.contracts import HoldsVectors, Vector
from search_broker.resilience.group import CallGroup, gather
from search_broker.resilience.outcome import as_backend_error
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.backend import Backend
from search_broker.search.backend.identity import RankedList
from search_broker.search.backend.translation import translate
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage

_HITS = 3


def takes_feedback(backend: Backend) -> bool:
    # `min_score` is about the query. Near a moved vector, hits would pass that should not.
    if backend.settings.min_score is not None or backend.engine.verifies:
        return False
    return backend.adapter.needs_vector and isinstance(backend.adapter, HoldsVectors)


class Feedback(Stage):
    window, fields = 0, ()

    def applies_to(self, results: ResultSet, context: SearchContext) -> bool:
        return bool(results.keys and _steerable(results))

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        """Replace the vector backends' lists with better ones. A list stays if that fails."""
        answers = _steerable(results)
        # The second search takes about as long as the first did.
        if context.time_left < max(answer.report.took_ms for answer in answers) / 1000:
            return Outcome(0, "skipped", "too little time was left")
        again = await gather([partial(_ask_again, each, results, context) for each in answers])
        results.replace_lists({a: b for a, (_, b) in zip(answers, again, strict=True) if b})
        return sum((outcome for outcome, _ in again), Outcome())


def _steerable(results: ResultSet) -> list[Answer]:
    return [a for a in results.answers if a.report.status == "ok" and takes_feedback(a.backend)]


async def _ask_again(
    first: Answer, results: ResultSet, context: SearchContext
) -> tuple[Outcome, RankedList | None]:
    backend = first.backend
    if backend.settings.role == "optional":
        # It must not hold up the search: two calls at the pace of its first, and `grace`.
        context = context.next_step(2 * first.report.took_ms / 1000 + context.settings.grace)
    context = replace(context, variants=(), is_repeat=True)
    limits = context.limits(backend.settings, backend.settings.role == "required")
    with anyio.CancelScope(deadline=limits.deadline):
        try:
            query = translate(context, backend.engine, limits.deadline)
            stored: list[Vector] = []
            for field, ids in _best_documents(backend, results).items():
                look_up = methodcaller("stored_vectors", field, ids, query.filter)
                stored += (await backend.engine.call(look_up, query, limits)).values()
            if not stored:
                return Outcome(), None
            vector = query.vector or ()
            if backend.embedder and not vector:
                vector, _ = await backend.embedder.embed(context.text, context, limits)
            context = replace(context, vectors={first.name: moved(vector, stored)})
        except Exception as error:
            return Outcome.of(as_backend_error(error), first.name), None
        second = await backend.search(context, CallGroup())
        if (report := second.report).status == "ok":
            return Outcome(len(stored)), second.lists[0]
        return Outcome(0, report.status, f"{first.name}: {report.reason}", report.detail), None
    return Outcome(0, "timeout", f"{first.name}: ran out of time"), None


def _best_documents(backend: Backend, results: ResultSet) -> dict[str | None, list[str]]:
    """What this backend would know the best hits by: candidate ids under None, else by field."""
    own = backend.settings
    wanted: dict[str | None, list[str]] = defaultdict(list)
    for key in results.keys[:_HITS]:
        # Its own find comes first: that is the very chunk that it ranked, and needs no index.
        holders = sorted(results.holders(key), key=lambda holder: holder[0].backend is not backend)
        for holder, candidate in holders:
            other = holder.backend.settings
            if holder.backend is backend:
                wanted[None].append(str(candidate.id))
                break
            # A hash is not stored, and under another prefix an equal id is another document.
            if not own.id_hash and not other.id_hash and own.id_prefix == other.id_prefix:
                id = holder.backend.documents.key_of(candidate)
                wanted[backend.documents.id_path].append(id)
                break
    return wanted


def moved(query: Vector, hits: Sequence[Vector]) -> Vector:
    """Halfway between the query's direction and the hits' mean one, at the query's length."""
    parts = [_scaled(query), *(_scaled(hit, 1 / len(hits)) for hit in hits)]
    return _scaled(list(map(sum, zip(*parts, strict=True))), math.hypot(*query))


def _scaled(vector: Vector, length: float = 1) -> Vector:
    factor = length / (math.hypot(*vector) or 1)
    return [value * factor for value in vector]
