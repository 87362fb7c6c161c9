"""Reordering the top of the fused list with a model that reads each document beside the query."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import anyio
from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import Reranker
from search_broker.model.errors import BackendError
from search_broker.model.filters import elements
from search_broker.model.paths import value_at
from search_broker.ranking.adjusting import reranked
from search_broker.resilience.group import gather
from search_broker.resilience.guard import CANARY_TEXT, Guard
from search_broker.resilience.outcome import TimedOut
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.settings.services import RerankSettings

_CANARY = methodcaller("score", CANARY_TEXT, [CANARY_TEXT])
# The rest is for the stages that follow.
_SHARE_OF_TIME = 0.9

_Scored = list[tuple[str, float | None]]


class Rerank(Stage):
    settings: RerankSettings

    def __init__(self, settings: RerankSettings, guard: Guard[Reranker]) -> None:
        self.settings, self._guard = settings, guard
        self.window, self.fields = settings.window, settings.fields

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        """The window is fixed, not the page's, so that every page is cut from the same order."""
        window = results.keys[: self.window]
        texts = {key: text for key in window if (text := self.text_of(results.fields(key)))}
        if window and not texts:
            raise BackendError(f"no hit has text in {', '.join(self.settings.fields)}")
        scores = await self._scores(texts, context)
        if texts and not scores:  # `min_score` must not make this read as "nothing answers".
            return Outcome(0, "error", f"scored 0 of {len(texts)} hits")
        results.rerank_scores = results.stage_values = scores
        blend, least = self.settings.blend, self.settings.min_score
        results.keys = reranked(results.keys, results.scores, scores, blend, least)
        if len(scores) == len(texts):
            return Outcome(len(scores))
        return Outcome(len(scores), "partial", f"scored {len(scores)} of {len(texts)} hits")

    async def _scores(self, texts: dict[str, str], context: SearchContext) -> dict[str, float]:
        """In the fused order."""
        keys, plugin = list(texts), self._guard.plugins[0]
        size = plugin.batch_size  # A model that is still loading may change it.

        async def score(start: int) -> _Scored:
            batch = keys[start : start + size]
            method = methodcaller("score", context.text, [texts[key] for key in batch])
            limits = replace(context.limits(self.settings), is_repeat=start > 0)
            return list(zip(batch, await self._guard.call(method, _CANARY, limits), strict=True))

        calls = [partial(score, start) for start in range(0, len(keys), size)]
        # A service must answer every batch: an order with holes is worse than the fused one.
        batches = await (_while_time(calls, context) if plugin.is_embedded else gather(calls))
        pairs = (pair for batch in batches for pair in batch)
        return {key: score for key, score in pairs if score is not None and math.isfinite(score)}

    def text_of(self, fields: Mapping[str, Any]) -> str:
        values = (value_at(fields, name) for name in self.settings.fields)
        parts = (str(part) for value in values for part in elements(value))
        return "\n".join(parts).strip()[: self.settings.max_length]


async def _while_time(
    calls: Sequence[Callable[[], Awaitable[_Scored]]], context: SearchContext
) -> list[_Scored]:
    batches: list[_Scored] = []
    with anyio.move_on_after(_SHARE_OF_TIME * context.time_left) as scope:
        for call in calls:
            started = now()
            batches.append(await call())
            # A batch that is given up on still runs to its end, and holds up the next search.
            if 2 * now() - started > scope.deadline:
                break
    if calls and not batches:
        raise TimedOut("ran out of time")
    return batches
