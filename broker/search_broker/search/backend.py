"""One configured backend: from a request to a list that is ready to fuse."""

from __future__ import annotations

from typing import TYPE_CHECKING

import anyio
from msgspec import Struct
from msgspec.structs import replace

from search_broker.model.contracts import Adapter, BackendQuery, Vector
from search_broker.model.errors import BackendError, ConfigError, Unenforceable
from search_broker.model.filter_syntax import restricted
from search_broker.model.filters import Value, renamed
from search_broker.model.results import Report, Status
from search_broker.resilience.outcome import contained
from search_broker.search.clock import milliseconds, now, spoken
from search_broker.search.documents import Documents
from search_broker.search.embedding import QueryEmbedder
from search_broker.search.listing import Lister, Ranked
from search_broker.search.request import MAX_LIMIT, Request
from search_broker.telemetry.secrets import Scrubber

if TYPE_CHECKING:
    from search_broker.settings.schema import BackendSettings

# One long document at the top says little about how many chunks the others have.
_FASTEST_DEEPENING = 8


class Answer(Struct):
    """What came of asking one backend."""

    backend: Backend
    report: Report
    ranked: Ranked | None = None
    """None if there was no answer."""

    @property
    def may_recover(self) -> bool:
        """Whether asking again could bring hits that this answer lacks."""
        return self.report.status in ("partial", "timeout", "error")


class Backend:
    def __init__(
        self,
        name: str,
        settings: BackendSettings,
        adapter: Adapter,
        embedder: QueryEmbedder | None,
        scrub: Scrubber,
    ) -> None:
        if embedder and not adapter.needs_vector:
            raise ConfigError(f"backends.{name}.embedder is set, but its query uses no vector")
        self.name = name
        self.settings = settings
        self.adapter = adapter
        self.documents = Documents(settings)
        self._lister = Lister(name, settings, adapter, self.documents)
        self._embedder = embedder
        self._scrub = scrub

    async def ask(self, request: Request, started: float) -> Answer:
        """Answer in time, with a list or with the reason why there is none."""
        vector = request.vectors.get(self.name)
        embedder = self._embedder if vector is None else None
        if self.adapter.needs_vector and vector is None and embedder is None:
            return self.no_answer("skipped", "needs a vector: pass one or set `embedder`", started)

        allowance = min(request.timeout, self.settings.timeout or request.timeout)
        ranked = None
        awaited = "no reply"
        with anyio.CancelScope(deadline=started + allowance):
            try:
                query = self._query(request, vector, started + allowance)
                if embedder:
                    awaited = f"embedder {embedder.name!r}: no reply"
                    vector = await embedder.embed(request.text)
                    query = replace(query, vector=vector, model=embedder.plugin.model)
                    awaited = "no reply"
                while True:
                    ranked, deeper = await contained(self._search(query, request))
                    if not deeper:
                        return self._answer(ranked, started)
                    query = replace(query, limit=deeper)
            except Unenforceable as error:
                return self.no_answer("skipped", error.reason, started)
            except BackendError as error:
                if ranked is None:
                    return self.no_answer("error", error.reason, started, error.detail)
        if ranked is None:
            return self.no_answer("timeout", f"{awaited} within {spoken(allowance)}", started)
        ranked.flaw = f"found only {len(ranked.ids)} groups before a deeper search failed"
        return self._answer(ranked, started)

    def no_answer(
        self, status: Status, reason: str, started: float, detail: str | None = None
    ) -> Answer:
        report = Report(
            status=status,
            reason=self._scrub(reason),
            detail=self._scrub(detail) if detail else None,
            took_ms=milliseconds(now() - started),
        )
        return Answer(self, report)

    def _answer(self, ranked: Ranked, started: float) -> Answer:
        report = Report(
            status="partial" if ranked.flaw else "ok",
            count=len(ranked.ids),
            reason=ranked.flaw,
            took_ms=milliseconds(now() - started),
        )
        return Answer(self, report, ranked)

    def _query(self, request: Request, vector: Vector | None, deadline: float) -> BackendQuery:
        """The request in this backend's own field names."""
        filter = request.filter and renamed(request.filter, self._filtered_path)
        scope: dict[str, tuple[Value, ...]] = {}
        for name, values in request.scope.items():
            if scope.setdefault(self._filtered_path(name), values) != values:
                raise Unenforceable(f"{name!r} is in the scope under two names")
        fields = self.documents.paths_to_load(request.fields, request.group_by)
        return BackendQuery(
            text=request.text,
            limit=min(2 * request.depth, MAX_LIMIT) if request.group_by else request.depth,
            vector=vector,
            filter=restricted(filter, scope),
            scope=scope,
            callers_filter=filter,
            highlight=request.highlight,
            fields=fields,
            omit=self.documents.paths_to_omit(fields),
            deadline=deadline,
        )

    def _filtered_path(self, name: str) -> str:
        if not self.adapter.enforces_filters:
            raise Unenforceable("this backend takes no filter or scope")
        path = self.documents.naming.stored(name)
        if self.documents.naming.is_packed(path):
            raise Unenforceable(f"{name!r} is stored inside a JSON string")
        return path

    async def _search(self, query: BackendQuery, request: Request) -> tuple[Ranked, int | None]:
        """The list, and how many candidates to ask for next if it holds too few groups."""
        found = await self.adapter.search(query)
        candidates = self._lister.good_enough(found.candidates[: query.limit])
        ranked = self._lister.ranked(candidates, request.group_by, request.depth)
        ranked.flaw = found.partial or ranked.flaw
        groups = len(ranked.ids)
        if not request.group_by or groups == request.depth or len(candidates) < query.limit:
            return ranked, None
        if query.limit == MAX_LIMIT:
            if groups < request.limit:
                ranked.flaw = f"its best {MAX_LIMIT:,} chunks hold only {groups} groups"
            return ranked, None
        growth = min(max(1.5 * request.depth / groups, 2), _FASTEST_DEEPENING)
        return ranked, min(int(query.limit * growth), MAX_LIMIT)
