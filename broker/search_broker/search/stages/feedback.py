"""Feedback across engines: move the query's vector toward the best fused hits and ask again.

It is Rocchio's method without labels. The hits may be ones that only keyword search found, and
that is how one engine's finds steer another.
"""

import math
from collections.abc import Sequence
from functools import partial

import anyio
from msgspec.structs import replace

from search_broker.model.contracts import Vector
from search_broker.resilience.group import CallGroup, gather
from search_broker.resilience.outcome import as_backend_error
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.backend import Backend
from search_broker.search.backend.identity import RankedList
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.search.stages.vectors import holds_vectors, stored_vectors

_HITS = 3


def takes_feedback(backend: Backend) -> bool:
    # `min_score` and `pin` are about the query. A moved vector would let in hits that are not.
    settings = backend.settings
    return settings.min_score is None and not settings.pin and holds_vectors(backend)


class Feedback(Stage):
    window, fields = 0, ()

    def applies_to(self, results: ResultSet, context: SearchContext) -> bool:
        return bool(results.keys and _steerable(results, context))

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        """Replace the vector backends' lists with better ones. A list stays if that fails."""
        lists = _steerable(results, context)
        # The second search takes about as long as the first did.
        if (
            context.time_left
            < max(each.report.took_ms for shards in lists for each in shards) / 1000
        ):
            return Outcome(0, "skipped", "too little time was left")
        again = await gather([partial(_ask_again, shards, results, context) for shards in lists])
        results.replace_lists({key: value for _, better in again for key, value in better.items()})
        return sum((outcome for outcome, _ in again), Outcome())


def _steerable(results: ResultSet, context: SearchContext) -> list[list[Answer]]:
    """Shards go together, since their scores compare only if they had the same vector."""
    lists: dict[str, list[Answer]] = {}
    for answer in results.answers:
        lists.setdefault(context.layout.list_of[answer.name], []).append(answer)
    return [
        shards
        for shards in lists.values()
        if all(each.report.status == "ok" and takes_feedback(each.backend) for each in shards)
    ]


async def _ask_again(
    shards: Sequence[Answer], results: ResultSet, context: SearchContext
) -> tuple[Outcome, dict[Answer, RankedList]]:
    backends, name = [each.backend for each in shards], context.layout.list_of[shards[0].name]
    if all(backend.settings.role == "optional" for backend in backends):
        # It must not hold up the search: two calls at the pace of its first, and `grace`.
        took = max(each.report.took_ms for each in shards) / 1000
        context = context.next_step(2 * took + context.settings.grace)
    context = replace(context, variants=(), counters=frozenset(), is_repeat=True)
    first = backends[0]
    limits = context.limits(first.settings, first.settings.role == "required")
    # Ranks cannot tell a clear winner from a near tie, and the vector must not follow a guess.
    best = results.fused_by("minmax", first.corpus)[:_HITS]
    with anyio.CancelScope(deadline=limits.deadline):
        try:
            found = await gather(
                [partial(stored_vectors, b, best, results, context) for b in backends]
            )
            if not (stored := {key: vector for each in found for key, vector in each.items()}):
                return Outcome(), {}
            vector = context.vectors.get(first.name, ())
            if first.embedder and not vector:
                vector, _ = await first.embedder.embed(context.text, context, limits)
            vector = moved(vector, list(stored.values()))
        except Exception as error:
            return Outcome.of(as_backend_error(error), name), {}
        context = replace(context, vectors={backend.name: vector for backend in backends})
        seconds = await gather([partial(each.search, context, CallGroup()) for each in backends])
        for second in seconds:
            if (report := second.report).status != "ok":
                reason = f"{second.name}: {report.reason}"
                return Outcome(0, report.status, reason, report.detail), {}
        return Outcome(len(stored)), {a: b.lists[0] for a, b in zip(shards, seconds, strict=True)}
    return Outcome(0, "timeout", f"{name}: ran out of time"), {}


def moved(query: Vector, hits: Sequence[Vector]) -> Vector:
    """Halfway between the query's direction and the hits' mean one, at the query's length."""
    parts = [_scaled(query), *(_scaled(hit, 1 / len(hits)) for hit in hits)]
    return _scaled(list(map(sum, zip(*parts, strict=True))), math.hypot(*query))


def _scaled(vector: Vector, length: float = 1) -> Vector:
    factor = length / (math.hypot(*vector) or 1)
    return [value * factor for value in vector]
