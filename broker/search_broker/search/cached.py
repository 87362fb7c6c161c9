"""One backend's complete lists, kept for a while and shared between identical searches."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import BackendQuery, Candidate, CandidateList
from search_broker.resilience.cache import Cache
from search_broker.resilience.flight import SingleFlight
from search_broker.resilience.outcome import Terms
from search_broker.search.documents import plain


class _Stored(Candidate, array_like=True, gc=False):
    id: str | int
    score: float | None = None
    fields: msgspec.Raw = msgspec.Raw()
    highlights: Mapping[str, Sequence[str]] | None = None


_encode = msgspec.json.Encoder(enc_hook=plain).encode
_decode = msgspec.json.Decoder(list[_Stored]).decode


class CachedLists:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._flights: SingleFlight[CandidateList] = SingleFlight()

    async def get(
        self,
        query: BackendQuery,
        call: Callable[[Terms], Awaitable[CandidateList]],
        terms: Terms,
        seconds: float,
    ) -> CandidateList:
        # The whole query is the key, so that nothing added to it later can be forgotten here.
        key = blake2b(msgspec.msgpack.encode(replace(query, deadline=0, omit=()))).digest()
        if stored := self._cache.get(key, now()):
            return CandidateList(_decode(stored))

        async def fill(terms: Terms) -> CandidateList:
            found = await call(terms)
            if not found.partial:
                rows = [(c.id, c.score, c.fields or None, c.highlights) for c in found.candidates]
                self._cache.put(key, _encode(rows), now())
            return found

        return await self._flights.share(key, fill, terms, seconds)
