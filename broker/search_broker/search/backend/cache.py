"""One backend's complete lists, kept for a while and shared between identical searches."""

from __future__ import annotations

import os
from hashlib import blake2b
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import BackendQuery, Candidate, Counts
from search_broker.resilience.cache import Cache
from search_broker.resilience.flight import SingleFlight
from search_broker.resilience.outcome import CallLimits
from search_broker.search.backend.documents import plain
from search_broker.search.backend.engine import Call, Searcher
from search_broker.search.backend.identity import RankedList

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings

# The objects that hold one candidate, its id, its key and its position.
_ENTRY_SIZE = 400

_encode = msgspec.json.Encoder(enc_hook=plain).encode


class Cached:
    def __init__(
        self, settings: BackendSettings, inner: Searcher, lists: Cache[RankedList]
    ) -> None:
        """A backend's tenants share `lists`, and so its limit."""
        self._settings, self._inner, self._lists = settings, inner, lists
        self.clear()

    def clear(self) -> None:
        """Calls that are under way keep the old salt and flights, and so spoil neither."""
        self._salt = os.urandom(blake2b.SALT_SIZE)
        self._flights: SingleFlight[RankedList] = SingleFlight()

    async def search(self, query: BackendQuery, call: Call, limits: CallLimits) -> RankedList:
        context, cache = call.context, self._lists
        # The whole query is in the key, so that nothing added to it later can be forgotten here.
        identity = (
            replace(query, deadline=0, omit=()),
            context.fields,
            context.group_by,
            context.depth,
        )
        key = blake2b(msgspec.msgpack.encode(identity), salt=self._salt).digest()
        if kept := cache.get(key, now()):
            return kept

        async def fill(limits: CallLimits) -> RankedList:
            ranked = await self._inner.search(query, call, limits)
            if not (ranked.partial_reason or (ranked.counts and ranked.counts.problem)):
                candidates = list(map(_frozen, ranked.candidates))
                size = sum(map(_size, candidates)) + _size_of_counts(ranked.counts)
                cache.put(key, replace(ranked, candidates=candidates), size, now())
            return ranked

        timeout = context.shared_timeout_of(self._settings)
        return await self._flights.share(key, fill, limits, timeout)


def _frozen(candidate: Candidate) -> Candidate:
    """As bytes, fields can be measured, and neither the plug-in nor a caller can change them."""
    fields = msgspec.Raw(_encode(candidate.fields or None))
    return Candidate(candidate.id, candidate.score, fields, candidate.highlights)


def _size(candidate: Candidate) -> int:
    return _ENTRY_SIZE + len(candidate.fields) + len(_encode([candidate.id, candidate.highlights]))


def _size_of_counts(counts: Counts | None) -> int:
    lists = counts.facets.values() if counts else ()
    return sum(_ENTRY_SIZE // 2 + len(str(value)) for values in lists for value, _ in values)
