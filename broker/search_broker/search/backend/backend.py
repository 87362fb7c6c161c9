"""One backend. A query passes down its chain: cache → embedding → late fetch → engine."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
from msgspec.structs import replace

from search_broker.model.clock import format_duration, now
from search_broker.model.contracts import Adapter
from search_broker.model.errors import BackendError, ConfigError
from search_broker.model.filter_syntax import Scope
from search_broker.model.index_adapter import IndexAdapter
from search_broker.resilience.cache import Cache
from search_broker.resilience.group import CallGroup, gather
from search_broker.resilience.guard import Guard
from search_broker.resilience.outcome import CircuitOpen, TimedOut, as_backend_error
from search_broker.search.backend.answer import Answer, merged
from search_broker.search.backend.cache import Cached
from search_broker.search.backend.documents import Documents
from search_broker.search.backend.embedding import Embedding, QueryEmbedder
from search_broker.search.backend.engine import Call, Engine, Searcher, TenantEngine
from search_broker.search.backend.identity import RankedList, unit_of
from search_broker.search.backend.late_fetch import LateFetch
from search_broker.search.backend.tenants import Tenant, Tenants
from search_broker.search.backend.translation import translate
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings


class Backend:
    """If its index's name depends on the scope, it only hands out others: see `for_scope`."""

    def __init__(
        self,
        settings: BackendSettings,
        guard: Guard[Adapter],
        embedder: QueryEmbedder | None,
        shared: Backend | None = None,
        tenant: Tenant | None = None,
    ) -> None:
        """A tenant's backend is given the configured one as `shared`."""
        self.name, self.settings, self.guard, self.embedder = guard.name, settings, guard, embedder
        self.documents = Documents(settings)
        self.tenant = tenant.values if tenant else {}
        """The scope whose index this is, if it is one's own."""
        self.tenants: Tenants[Backend] | None = None
        self.on_tenant: Callable[[Backend], None] = lambda _: None
        """Is shown each tenant's backend before it is used."""
        self.target: Any = None
        """What the write path keeps for it."""
        self._lists: Cache[RankedList] | None = None
        self.engine: Engine
        if shared and tenant:
            self.engine = TenantEngine(shared.engine, self.documents, tenant.names)
            self._lists = shared._lists
        else:
            self.engine = Engine(settings, guard, self.documents)
            if settings.cache:
                self._lists = Cache(settings.cache.ttl, settings.cache.max_size)
            if _has_tenants(self.name, settings, self.engine.adapter):
                self.tenants = Tenants(self.name, settings, self._for_tenant)
        self.adapter, self.corpus = self.engine.adapter, settings.corpus_name
        if embedder and not self.adapter.needs_vector:
            raise ConfigError(f"backends.{self.name}.embedder is set, but its query uses no vector")
        self.needs_callers_vector = self.adapter.needs_vector and not embedder
        chain: Searcher = LateFetch.around(self.engine)
        self.embedding = Embedding(embedder, chain) if embedder else None
        chain = self.embedding or chain
        self._chain = Cached(settings, chain, self._lists) if self._lists else chain

    @property
    def latency(self) -> float:
        """How long it has been taking, with its embedder."""
        return self.guard.latency + (self.embedder.guard.latency if self.embedder else 0)

    @property
    def can_count(self) -> bool:
        """A pinning query matches too few, and an engine would count what `min_score` drops."""
        is_whole = not self.settings.pin and self.settings.min_score is None
        return is_whole and self.adapter.can_count and not self.adapter.needs_vector

    def for_scope(self, scope: Scope) -> Backend:
        """The backend of the scope's own index. Raises `InvalidQuery` if it names none."""
        return self.tenants.of(scope) if self.tenants else self

    def tenants_alive(self) -> list[Backend]:
        return self.tenants.alive() if self.tenants else []

    def _for_tenant(self, tenant: Tenant) -> Backend:
        backend = Backend(self.settings, self.guard, self.embedder, self, tenant)
        self.on_tenant(backend)
        return backend

    def saw_write(self, succeeded: bool) -> None:
        """The next search must see it: no older list may serve, and no open circuit hide it."""
        if isinstance(self._chain, Cached):
            self._chain.clear()
        for replica in self.guard.replicas:
            # It may have been failing for want of the index that this write made.
            if succeeded and not replica.breaker.has_timed_out:
                replica.reset()

    def forget_vectors(self) -> None:
        """What another model gave must not be served once the right one is back."""
        if self.embedder:
            self.embedder.clear()
        if isinstance(self._chain, Cached):
            self._chain.clear()

    async def search(self, context: SearchContext, calls: CallGroup) -> Answer:
        """Answer by the deadline, or when `calls` is cut off, with lists or the reason for none."""
        # A vector that the caller brought stands for the query, not for its variants.
        if not context.variants or self.needs_callers_vector:
            return await self._ask(context, calls)
        variant = replace(context, vectors={}, counters=frozenset(), is_repeat=True)
        phrasings = [context, *(replace(variant, text=text) for text in context.variants)]
        asks = [partial(self._ask, each, calls) for each in phrasings]
        return merged(await gather(asks, context.calls_at_once))

    async def _ask(self, context: SearchContext, calls: CallGroup) -> Answer:
        if self.needs_callers_vector and self.name not in context.vectors:
            reason = "needs a vector: pass one or set `embedder`"
            return self._answer(Outcome(0, "skipped", reason), context)
        call, limits = (
            Call(context),
            context.limits(self.settings, self.settings.role == "required"),
        )
        ranked: RankedList | None = None
        answer: Answer | None = None
        with calls.scope(limits.deadline) as scope:
            try:
                if now() >= scope.deadline:
                    await anyio.sleep_forever()  # Its turn came too late: the scope ends this.
                query = translate(context, self.engine, limits.deadline)
                watch = self.embedding.watch if self.embedding and query.vector is None else None
                if watch:
                    await watch.start(limits.deadline)
                asked_at = now()
                while (ranked := await self._chain.search(query, call, limits)).deeper:
                    # A deeper search takes no less, and what follows fusion needs time too.
                    if scope.deadline - now() < 2 * (now() - asked_at):
                        break
                    query, asked_at = replace(query, limit=ranked.deeper), now()
                is_short = ranked.deeper and _too_few(ranked, context, "time ran short")
                answer = self._listed(ranked, is_short or ranked.partial_reason, context)
                if watch:
                    await watch.confirm(limits.deadline)
            except Exception as error:
                return self._failed(as_backend_error(error), call, None if answer else ranked)
        if answer:  # It stands even if the wait for the model's test was cut off.
            return answer
        reason = f"no reply within {format_duration(context.timeout_of(self.settings))}"
        is_cut_off = calls.cut_off_at < limits.deadline
        return self._failed(TimedOut(calls.cut_off_reason if is_cut_off else reason), call, ranked)

    def _failed(self, error: BackendError, call: Call, shallower: RankedList | None) -> Answer:
        if shallower:
            reason = _too_few(shallower, call.context, "a deeper search failed")
            return self._listed(shallower, reason, call.context)
        culprit = f"embedder {self.settings.embedder!r}" if call.is_embedding else None
        answer = self._answer(Outcome.of(error, culprit), call.context)
        answer.circuit_open = isinstance(error, CircuitOpen)
        return answer

    def _listed(self, ranked: RankedList, partial: str | None, context: SearchContext) -> Answer:
        outcome = Outcome(len(ranked.ids), "partial" if partial else "ok", partial)
        return self._answer(outcome, context, ranked)

    def _answer(self, outcome: Outcome, context: SearchContext, *lists: RankedList) -> Answer:
        report = outcome.report(now() - context.started, context.observer.scrub)
        return Answer(self.name, self, report, list(lists))


def _has_tenants(name: str, settings: BackendSettings, adapter: Adapter) -> bool:
    its_own = adapter.settings.named_by() if isinstance(adapter, IndexAdapter) else ()
    if its_own != settings.named_by():
        raise ConfigError(
            f"backends.{name}: {{scope.FIELD}} in a name needs a `type` that is an IndexAdapter"
        )
    return bool(its_own)


def _too_few(ranked: RankedList, context: SearchContext, event: str) -> str:
    return f"found only {len(ranked.ids)} {unit_of(context)} before {event}"
