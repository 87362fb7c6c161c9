"""Making hits that resemble a better one give way, and dropping near-duplicates."""

from collections.abc import Sequence
from functools import partial

import anyio
from msgspec.structs import replace

from search_broker.model.contracts import Vector
from search_broker.resilience.group import gather
from search_broker.resilience.outcome import as_backend_error
from search_broker.search.backend.backend import Backend
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.search.stages.texts import text_of
from search_broker.search.stages.vectors import holds_vectors, stored_vectors

_LONGEST_TEXT = 4000


class Diversity(Stage):
    # Pairs grow with its square.
    window = 200

    def __init__(self, strength: float) -> None:
        self._strength = strength

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        from search_broker.ranking.diversity import diversified, likeness  # NumPy is slow to load.

        pinned, window = results.pinned[: self.window], results.keys[: self.window]
        await results.fill(keys := [*pinned, *window])
        vectors, outcome = await _vectors(keys, results, context)
        texts = [text_of(results.fields(key))[:_LONGEST_TEXT] for key in keys]
        placed = {at: vectors[key] for at, key in enumerate(keys) if key in vectors}
        chosen = diversified(likeness(texts, placed), self._strength, len(pinned))
        results.stage_values = {keys[at]: nearest for at, nearest in chosen.items()}
        results.keys[: len(window)] = results.stage_values
        return Outcome(len(window)) + outcome


async def _vectors(
    keys: Sequence[str], results: ResultSet, context: SearchContext
) -> tuple[dict[str, Vector], Outcome]:
    """From one embedder, since those of two do not compare. Words can do without them."""
    able = [each.backend for each in results.answers if each.lists and holds_vectors(each.backend)]
    context = replace(context.next_step(context.time_left / 2), is_repeat=True)
    vectors: dict[str, Vector] = {}

    async def look_up(backend: Backend) -> Outcome:
        with anyio.CancelScope(deadline=context.limits(backend.settings).deadline):
            try:
                found[backend] = await stored_vectors(backend, keys, results, context)
                return Outcome()
            except Exception as error:
                return Outcome.of(as_backend_error(error), backend.name)
        return Outcome(0, "timeout", f"{backend.name}: ran out of time")

    # Without an embedder, only the shards of one list are known to share a model.
    model = {b: b.settings.embedder or context.layout.list_of[b.name] for b in able}
    found: dict[Backend, dict[str, Vector]] = {b: {} for b in able if model[b] == model[able[0]]}
    outcomes = await gather([partial(look_up, backend) for backend in found]) if found else []
    for each in reversed(found.values()):
        vectors |= each
    return vectors, sum(outcomes, Outcome())
