"""Noticing backends that never agree on an id.

Fusion then merely interleaves their lists, and nothing else would tell anyone.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

from search_broker.search.backend import Answer
from search_broker.telemetry.logs import warn

# Backends over the same documents share some id on nearly every query.
_SEARCHES_BEFORE_WARNING = 20


class OverlapWatch:
    def __init__(self, names: Iterable[str]) -> None:
        self._misses = dict.fromkeys(combinations(names, 2), 0)

    def observe(self, answers: Sequence[Answer]) -> None:
        if not self._misses:
            return
        lists = {
            answer.backend.name: answer.ranked.positions for answer in answers if answer.ranked
        }
        for pair in list(self._misses):
            first, second = pair
            if not (lists.get(first) and lists.get(second)):
                continue
            self._misses[pair] += 1
            if not lists[first].keys().isdisjoint(lists[second]):
                del self._misses[pair]
            elif self._misses[pair] == _SEARCHES_BEFORE_WARNING:
                del self._misses[pair]
                warn(
                    "backends share no ids",
                    backends=[first, second],
                    searches=_SEARCHES_BEFORE_WARNING,
                    advice="if they hold the same documents, set id_field to where the id is",
                )
