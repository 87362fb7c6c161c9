"""The last link of a backend's chain: the guarded call to its adapter."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Protocol, cast

from msgspec import Struct
from msgspec.structs import replace

from search_broker.model.contracts import Adapter, BackendQuery
from search_broker.model.errors import BackendError, Fault, UnusableIndex
from search_broker.model.filter_syntax import restricted
from search_broker.model.index_adapter import IndexAdapter
from search_broker.resilience.guard import CANARY_TEXT, Guard
from search_broker.resilience.outcome import CallLimits
from search_broker.search.backend.documents import Documents
from search_broker.search.backend.identity import Identifier, RankedList
from search_broker.search.context import SearchContext

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings

_LONGEST_CANARY = 100


class Call(Struct):
    """One phrasing's way down the chain."""

    context: SearchContext
    is_embedding: bool = False
    """If it fails now, the embedder is to blame."""


class Searcher(Protocol):
    """A link of the chain. Each does its part and calls the next."""

    async def search(self, query: BackendQuery, call: Call, limits: CallLimits) -> RankedList: ...


class Engine:
    def __init__(
        self,
        settings: BackendSettings,
        guard: Guard[Adapter],
        documents: Documents,
        adapters: Sequence[Adapter] = (),
    ) -> None:
        self.settings, self.guard, self.documents = settings, guard, documents
        self.adapters = adapters or guard.plugins
        """One for each replica."""
        self.adapter, self.unfiltered = self.adapters[0], settings.unfiltered()
        self.verifies = self.adapter.needs_verifying or settings.verifies()
        self._identifier = Identifier(guard.name, settings, self.adapter, documents)
        self._known_good: BackendQuery | None = None
        self.last_to_answer: TenantEngine | None = None

    async def search(self, query: BackendQuery, call: Call, limits: CallLimits) -> RankedList:
        if query.deadline != limits.deadline:
            query = replace(query, deadline=limits.deadline)
        sent = self.as_sent(query)
        found = await self.call(methodcaller("search", sent), sent, limits)
        if found.candidates and len(query.text) <= _LONGEST_CANARY:
            self._known_good = sent
        return self._identifier.identify(found, query, call.context, self.verifies)

    def as_sent(self, query: BackendQuery) -> BackendQuery:
        """A filter that is only verified stays here."""
        if query.filter and not self.adapter.enforces_filters:
            return replace(query, filter=None, callers_filter=None, scope={})
        return query

    async def call(self, method: methodcaller, query: BackendQuery, limits: CallLimits) -> Any:
        """Call one of the adapter's methods on behalf of the query."""
        return await self.guard.call(method, partial(self._canary, query, limits), limits)

    async def _canary(self, query: BackendQuery, limits: CallLimits, adapter: Adapter) -> None:
        like = self._known_good or replace(query, text=CANARY_TEXT)
        cheapest = BackendQuery(
            text=like.text,
            limit=1,
            vector=like.vector,
            model=like.model,
            filter=restricted(None, like.scope),
            scope=like.scope,
            omit=like.omit,
            deadline=limits.deadline,
        )
        await adapter.search(cheapest)


class TenantEngine(Engine):
    """One tenant's index. The replicas and their breakers are those of every tenant."""

    def __init__(self, shared: Engine, documents: Documents, names: Mapping[str, str]) -> None:
        adapters = [cast(IndexAdapter[Any, Any], each).for_index(names) for each in shared.adapters]
        super().__init__(shared.settings, shared.guard, documents, adapters)
        self._shared = shared

    async def search(self, query: BackendQuery, call: Call, limits: CallLimits) -> RankedList:
        ranked = await super().search(query, call, limits)
        self._shared.last_to_answer = self
        return ranked

    async def call(self, method: methodcaller, query: BackendQuery, limits: CallLimits) -> Any:
        async def canary(replica: Adapter) -> None:
            # Only an index that works can tell this tenant's trouble from the service's.
            sound = self._shared.last_to_answer or self
            await sound._on_own_index(partial(sound._canary, query, limits), replica)

        return await self.guard.call(partial(self._on_own_index, method), canary, limits)

    async def _on_own_index(
        self, operation: Callable[[Adapter], Awaitable[Any]], replica: Adapter
    ) -> Any:
        try:
            return await operation(self.adapters[self._shared.adapters.index(replica)])
        except UnusableIndex as error:
            # Without its advice, which may list other tenants' indexes.
            raise BackendError(error.reason, Fault.REJECTED) from None
