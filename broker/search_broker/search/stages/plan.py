"""Which stages a search runs, in what order, and what they will read."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from search_broker.model.errors import ConfigError, InvalidQuery
from search_broker.search.stages.boost import Boost
from search_broker.search.stages.diversity import Diversity
from search_broker.search.stages.feedback import Feedback
from search_broker.search.stages.runner import StageRunner
from search_broker.settings.stages import Boosts, BoostSettings

if TYPE_CHECKING:
    from search_broker.search.arguments import SearchArguments
    from search_broker.settings.schema import BrokerSettings

BUILT_IN = ("pin", "feedback", "estimate", "rerank", "boost", "diversity", "neighbours")
_NO_FEEDBACK = "feedback needs a qdrant, postgres or local-vector backend without min_score or pin"
_AS_CONFIGURED = (None, None, None, None)
_BOOSTS = TypeAdapter(Boosts, config={"defer_build": True})


class Plan:
    def __init__(self, runners: Sequence[StageRunner | None], identity: str = "") -> None:
        self.runners = [runner for runner in runners if runner]
        self.identity = identity
        """What must stay the same from page to page."""
        self.window = max(sys.maxsize if s.window is None else s.window for s in self.runners)
        self.fields = None
        """None if they read all."""
        if all(stage.fields is not None for stage in self.runners):
            self.fields = tuple(name for stage in self.runners for name in stage.fields or ())


class Planner:
    def __init__(
        self,
        settings: BrokerSettings,
        can_feed_back: bool,
        estimate: StageRunner | None,
        rerank: StageRunner | None,
        last: Sequence[StageRunner],
    ) -> None:
        if settings.feedback and not can_feed_back:
            raise ConfigError(_NO_FEEDBACK)
        self._settings, self._can_feed_back = settings, can_feed_back
        self._estimate, self._rerank, self._last = estimate, rerank, last
        self.configured = self._plan(None, None, None, None)

    def plan(self, given: SearchArguments) -> Plan:
        if (given.feedback, given.rerank, given.boost, given.diversity) == _AS_CONFIGURED:
            return self.configured
        if given.feedback and not self._can_feed_back:
            raise InvalidQuery(_NO_FEEDBACK)
        if given.rerank and not self._rerank:
            raise InvalidQuery("rerank: the settings have no reranker")
        boost = None if given.boost is None else _boosts(given.boost)
        return self._plan(given.feedback, given.rerank, boost, given.diversity)

    def _plan(
        self,
        feedback: bool | None,
        rerank: bool | None,
        boost: Sequence[BoostSettings] | None,
        diversity: float | None,
    ) -> Plan:
        settings, identity = self._settings, "" if boost is None else repr(boost)
        feedback = settings.feedback if feedback is None else feedback
        boost = settings.boost if boost is None else boost
        diversity = settings.diversity if diversity is None else diversity
        runners = [
            StageRunner("feedback", Feedback()) if feedback else None,
            self._estimate,
            None if rerank is False else self._rerank,
            StageRunner("boost", Boost(boost)) if boost else None,
            StageRunner("diversity", Diversity(diversity)) if diversity else None,
        ]
        return Plan([*runners, *self._last], identity)


def _boosts(given: Any) -> Sequence[BoostSettings]:
    try:
        return _BOOSTS.validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("boost", *first["loc"])))
        raise InvalidQuery(f"{where:.80}: {first['msg'].removeprefix('Value error, ')}") from None
