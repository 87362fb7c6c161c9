"""Lifting or lowering hits that match a filter, or are recent."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from search_broker.model.filter_syntax import parse_filter
from search_broker.model.filters import elements, instant, matches, tests_in
from search_broker.model.paths import value_at
from search_broker.model.readings import readings
from search_broker.ranking.adjusting import boosted
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.settings.stages import BoostSettings

# As seconds this is the year 5138, and as milliseconds 1973.
_FIRST_MILLISECONDS = 1e11


class Boost(Stage):
    is_instant = True

    def __init__(self, rules: Sequence[BoostSettings]) -> None:
        self._rules = [(rule, parse_filter(rule.filter or {})) for rule in rules]
        tested = [test.field for _, filter in self._rules if filter for test in tests_in(filter)]
        self.fields = [*tested, *(rule.recency for rule in rules if rule.recency)]

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        documents = {
            key: {"id": readings(str(results.id_of(key))), **results.fields(key)}
            for key in results.keys
        }
        factors: dict[str, float] = {}
        outcome = Outcome()
        for rule, filter in self._rules:
            chosen = {
                key: each for key, each in documents.items() if not filter or matches(filter, each)
            }
            shares = _freshness(chosen, rule) if rule.recency else dict.fromkeys(chosen, 1.0)
            if chosen and not shares and not filter:
                outcome = Outcome(0, "skipped", f"no hit has a date in {rule.recency!r}")
            for key, share in shares.items():
                factors[key] = factors.get(key, 1) * (1 + (rule.full_factor - 1) * share)
        results.keys, results.stage_values = boosted(results.keys, factors), factors
        return Outcome(len(factors)) + outcome


def _freshness(documents: Mapping[str, Any], rule: BoostSettings) -> dict[str, float]:
    """1 for the newest, halving with age. Where all are old, the newer still come out ahead."""
    assert rule.recency and rule.half_life
    times = {}
    for key, document in documents.items():
        if own := list(filter(None, map(_seconds, elements(value_at(document, rule.recency))))):
            times[key] = max(own)
    newest = min(max(times.values(), default=0), time.time())
    return {key: 0.5 ** (max(newest - each, 0) / rule.half_life) for key, each in times.items()}


def _seconds(value: Any) -> float | None:
    if type(value) in (int, float) and abs(value) < 1e15:
        return float(value / 1000 if value >= _FIRST_MILLISECONDS else value)
    moment = instant(value) if isinstance(value, str) else None
    return moment.timestamp() if moment else None
