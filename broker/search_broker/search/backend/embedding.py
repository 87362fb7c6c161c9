"""The query's vector, made once however many backends and searches need it."""

from __future__ import annotations

import math
from array import array
from collections.abc import Awaitable, Sequence
from functools import partial
from hashlib import blake2b
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import BackendQuery, Embedder, OtherModelName, Vector
from search_broker.model.errors import BackendError
from search_broker.model.shortening import QUERY_CUT, ask_shortening
from search_broker.resilience.cache import Cache
from search_broker.resilience.flight import SingleFlight
from search_broker.resilience.guard import CANARY_TEXT, Guard
from search_broker.resilience.outcome import CallLimits
from search_broker.search.backend.engine import Call, Searcher
from search_broker.search.backend.identity import RankedList
from search_broker.search.context import SearchContext

if TYPE_CHECKING:
    from search_broker.settings.services import EmbedderSettings

_CANARY = methodcaller("embed", [CANARY_TEXT])
_DOCUMENT = b"\xff"  # No query's UTF-8 starts so.


class Embedded(NamedTuple):
    vector: Vector
    is_cut: bool = False
    """The model took only part of the text."""


class Watch(Protocol):
    """Tests whether the embedder made the stored vectors. Each method raises if it did not."""

    @property
    def is_same(self) -> bool: ...

    async def start(self, deadline: float) -> None:
        """Begin a test if one is due. Only a search that would be refused waits for it."""

    async def confirm(self, deadline: float) -> None:
        """Give a test that is under way a small part of the time left."""

    async def overrules_names(self, deadline: float) -> bool:
        """Wait for the verdict, since the search fails without it."""


class Embedding:
    """The link of a backend's chain that gives a query its vector."""

    def __init__(self, embedder: QueryEmbedder, inner: Searcher) -> None:
        self._embedder, self._inner = embedder, inner
        self.watch: Watch | None = None

    async def search(self, query: BackendQuery, call: Call, limits: CallLimits) -> RankedList:
        if query.vector is not None:
            return await self._inner.search(query, call, limits)
        call.is_embedding = True
        vector, is_cut = await self._embedder.embed(query.text, call.context, limits)
        call.is_embedding = False
        watch = self.watch
        model = None if watch and watch.is_same else self._embedder.model
        query = replace(query, vector=vector, model=model)
        try:
            ranked = await self._inner.search(query, call, limits)
        except OtherModelName:
            if not (watch and await watch.overrules_names(limits.deadline)):
                raise
            ranked = await self._inner.search(replace(query, model=None), call, limits)
        if is_cut:
            ranked.partial_reason = ranked.partial_reason or QUERY_CUT
        return ranked


class QueryEmbedder:
    """One configured embedder."""

    def __init__(self, settings: EmbedderSettings, guard: Guard[Embedder]) -> None:
        self.guard = guard
        self.model = guard.plugins[0].model
        self.settings = settings
        self._flights: SingleFlight[Embedded] = SingleFlight()
        self.clear()

    def clear(self) -> None:
        cache = self.settings.cache
        self._cache = cache and Cache[bytes](cache.ttl, cache.max_size)

    async def embed(self, text: str, context: SearchContext, limits: CallLimits) -> Embedded:
        """`limits` are those of the backend that wants the vector."""
        if self._cache and (packed := self._cache.get(text.encode(), now())):
            return Embedded(array("d", packed).tolist())
        call = partial(self.guard.call, partial(self._embed, text), _CANARY)
        return await self._flights.share(
            text, call, limits, context.shared_timeout_of(self.settings)
        )

    async def embed_documents(self, texts: Sequence[str], limits: CallLimits) -> list[Vector]:
        """A few short ones, for a search."""
        keys = {text: _DOCUMENT + blake2b(text.encode()).digest() for text in texts}
        packed = {text: self._cache and self._cache.get(keys[text], now()) for text in keys}
        if new := [text for text in keys if not packed[text]]:
            made = await self.guard.call(partial(self._embed_documents, new), _CANARY, limits)
            for text, vector in zip(new, made, strict=True):
                packed[text] = self._keep(keys[text], vector)
        return [array("d", packed[text] or b"") for text in texts]

    async def _embed_documents(self, texts: Sequence[str], plugin: Embedder) -> list[array[float]]:
        def ask(longest: str) -> Awaitable[Sequence[Vector]]:
            return plugin.embed([self.settings.document_prefix + t[: len(longest)] for t in texts])

        vectors, _ = await ask_shortening(ask, max(texts, key=len))
        return [_usable(vector) for vector, _ in zip(vectors, texts, strict=True)]

    def _keep(self, key: bytes, vector: array[float]) -> bytes:
        packed = vector.tobytes()
        if self._cache:
            self._cache.put(key, packed, len(packed), now())
        return packed

    async def _embed(self, text: str, plugin: Embedder) -> Embedded:
        prefix = self.settings.query_prefix
        (numbers,), is_cut = await ask_shortening(
            lambda text: plugin.embed_queries([prefix + text]), text
        )
        vector = _usable(numbers)
        self.model = plugin.model
        if not is_cut:
            self._keep(text.encode(), vector)
        return Embedded(vector.tolist(), is_cut)


def _usable(numbers: Vector) -> array[float]:
    vector = array("d", numbers)
    if not vector or not math.isfinite(sum(vector)):
        raise BackendError("returned an unusable vector")
    return vector
