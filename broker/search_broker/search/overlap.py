"""Noticing backends that never agree on an id.

Fusion then merely interleaves their lists, and nothing else would tell anyone.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

from search_broker.ranking.identity import keys_of
from search_broker.search.backend.answer import Answer
from search_broker.settings.services import BackendSettings
from search_broker.telemetry.logs import warn

# Backends over the same documents share some id on nearly every query.
_SEARCHES_BEFORE_WARNING = 20


class OverlapWatch:
    def __init__(self, backends: Mapping[str, BackendSettings]) -> None:
        # A shard shares ids with no other, and with a whole index only on some queries.
        whole = {n: (b.corpus, b.id_prefix) for n, b in backends.items() if not b.shard_of}
        self._misses = {(a, b): 0 for a, b in combinations(whole, 2) if whole[a] == whole[b]}

    def observe(self, answers: Sequence[Answer]) -> None:
        if not self._misses:
            return
        lists = {
            answer.name: set(keys_of(answer.lists[0].ids)) for answer in answers if answer.lists
        }
        for pair in list(self._misses):
            first, second = pair
            if not (lists.get(first) and lists.get(second)):
                continue
            self._misses[pair] += 1
            if not lists[first].isdisjoint(lists[second]):
                del self._misses[pair]
            elif self._misses[pair] == _SEARCHES_BEFORE_WARNING:
                del self._misses[pair]
                warn(
                    "backends share no ids",
                    backends=[first, second],
                    searches=_SEARCHES_BEFORE_WARNING,
                    advice="if they hold the same documents, set id_field to where the id is; "
                    "if not, give each a corpus, or one shard_of",
                )
