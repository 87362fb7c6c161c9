"""The broker: one search, top to bottom."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import anyio

from search_broker.model.clock import milliseconds, now
from search_broker.model.contracts import Vector
from search_broker.model.errors import BackendError, BrokerError, Overloaded, SearchFailed
from search_broker.model.filter_syntax import parse_filter
from search_broker.model.results import Report, SearchResponse
from search_broker.ranking.paging import Cursor, read_cursor
from search_broker.resilience.admission import Admission
from search_broker.resilience.outcome import contained
from search_broker.search import request as checked
from search_broker.search.backend import Answer
from search_broker.search.fanout import fan_out
from search_broker.search.hits import Fused
from search_broker.search.overlap import OverlapWatch
from search_broker.search.request import Request
from search_broker.telemetry.logs import log_search

if TYPE_CHECKING:
    from search_broker.settings.schema import BrokerSettings


class Broker:
    """Sends a query to every backend at once and fuses the lists that come back in time.

    Make one and keep it: it holds the connection pools. It belongs to the event loop that
    first searches with it.
    """

    # Settings are imported where they are used, since pydantic would treble the import time.

    @classmethod
    def from_yaml(cls, path: str | PathLike[str]) -> Self:
        """Build a broker from a YAML file, without touching the network."""
        from search_broker.settings.load import load_file

        return cls(load_file(path))

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Build a broker from the mapping that a YAML file would hold."""
        from search_broker.settings.load import load_dict

        return cls(load_dict(settings))

    def __init__(self, settings: BrokerSettings) -> None:
        from search_broker.search.assembly import Parts

        self.settings = settings
        self.admission = Admission(settings.admission.max_in_flight, settings.admission.max_waiting)
        self.parts = Parts(settings, self.admission.is_busy)
        self._backends = self.parts.backends
        self._weights = {name: section.weight for name, section in settings.backends.items()}
        self._vector_backends = {
            name: backend.settings.embedder
            for name, backend in self._backends.items()
            if backend.adapter.needs_vector
        }
        self._overlap = OverlapWatch({n: s.id_prefix for n, s in settings.backends.items()})
        self._loop: asyncio.AbstractEventLoop | None = None
        self._preparing = anyio.Lock()
        self._is_prepared = self._is_closed = False

    async def search(
        self,
        query: str,
        *,
        limit: int = 10,
        filter: Mapping[str, Any] | None = None,
        scope: Mapping[str, Any] | None = None,
        vector: Vector | Mapping[str, Vector] | None = None,
        fields: Collection[str] | None = None,
        group_by: str | None = None,
        highlight: bool | None = None,
        cursor: str | None = None,
        timeout: float | timedelta | None = None,
        backends: Collection[str] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> SearchResponse:
        """Search every backend, and answer by the deadline with whatever arrived.

        Args:
            query: The user's text. It is never read as query syntax.
            limit: The most hits to return.
            filter: Which documents may match, such as `{"year": {"$gte": 2020}}`.
            scope: A trusted restriction that no filter can widen, such as `{"tenant": "acme"}`.
            vector: The query's vector, in place of an embedder's; or one for each backend.
            fields: The fields to return, as dotted paths. By default, all but vectors.
            group_by: Collapse chunks that share this field. `""` turns a configured one off.
            highlight: Whether hits carry fragments with the matches marked.
            cursor: The `next_cursor` of the previous page.
            timeout: The deadline in seconds, in place of the configured one.
            backends: The names of the backends to ask. By default, all.
            weights: Weights by backend name, in place of the configured ones.

        Raises:
            InvalidQuery: An argument cannot be used.
            Overloaded: Too many other searches are running or waiting.
            SearchFailed: No backend answered, or a required one did not.
        """
        settings = self.settings
        limit = checked.limit(limit)
        group_by = settings.group_by if group_by is None else group_by
        request = Request(
            text=checked.query_text(query),
            limit=limit,
            depth=max(limit, self.settings.depth),
            fields=None if fields is None else checked.fields(fields),
            timeout=self.settings.timeout if timeout is None else checked.timeout(timeout),
            weights=checked.weights(self._weights, backends, weights),
            vectors={} if vector is None else checked.vectors(vector, self._vector_backends),
            filter=None if filter is None else parse_filter(filter),
            scope=checked.scope(scope, settings.scope.required),
            group_by=None if group_by in (None, "") else checked.field(group_by, "group_by"),
            highlight=settings.highlight
            if highlight is None
            else checked.switch(highlight, "highlight"),
        )
        if cursor is None:
            place = Cursor(request.identity(), request.depth)
        else:
            place = read_cursor(cursor, request.identity(), request.depth, checked.MAX_LIMIT)
            request.depth = place.depth
        request.is_heavy = (
            request.depth > max(settings.depth, checked.HEAVY_DEPTH)
            or len(request.text) > checked.HEAVY_QUERY_LENGTH
        )
        self._require_usable()
        if not self._is_prepared:
            await self._prepare()

        arrived = now()
        await self._admit(request, arrived, is_hurried=timeout is not None)
        company = self.admission.in_flight - 1
        try:
            return await self._answer(request, place, arrived)
        finally:
            self.admission.limit.observe(now() - request.started, request.timeout, company)
            self.admission.leave()

    async def aclose(self) -> None:
        """Close every connection. Closing twice is harmless."""
        if self._is_closed:
            return
        self._is_closed = True
        with anyio.CancelScope(shield=True):
            async with AsyncExitStack() as closing:
                for plugin in self.parts.plugins:
                    closing.push_async_callback(plugin.aclose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def _admit(self, request: Request, arrived: float, is_hurried: bool) -> None:
        """Waiting counts against a caller's own timeout. The configured one starts at the door."""
        try:
            await self.admission.enter(request.timeout if is_hurried else None)
        except Overloaded:
            self._log("overloaded", request, {}, 0, arrived)
            raise
        request.started = now()
        request.deadline = (arrived if is_hurried else request.started) + request.timeout

    async def _answer(self, request: Request, place: Cursor, arrived: float) -> SearchResponse:
        asked = [self._backends[name] for name in request.weights]
        answers = await fan_out(asked, request, self.settings.grace)
        reports = self._reports(answers)
        if failure := _failure(answers):
            self._log("failed", request, reports, 0, arrived)
            raise SearchFailed(failure, reports)

        self._overlap.observe(answers)
        fused = Fused(answers, request.weights, self.settings.fusion.k)
        is_whole = not any(answer.may_recover for answer in answers)
        page, next_cursor = place.turn(fused.order, request.limit, is_whole)
        hits = [fused.hit(key, request) for key in page]

        degraded = any(answer.report.status != "ok" for answer in answers)
        took_ms = self._log("degraded" if degraded else "ok", request, reports, len(hits), arrived)
        return SearchResponse(hits, degraded, reports, next_cursor, took_ms)

    def _log(
        self, outcome: str, request: Request, reports: dict[str, Report], hits: int, arrived: float
    ) -> float:
        took_ms = milliseconds(now() - arrived)
        query = request.text if self.settings.log_queries else None
        log_search(outcome, reports, hits, took_ms, query)
        return took_ms

    def _require_usable(self) -> None:
        if self._is_closed:
            raise BrokerError("this broker is closed")
        loop = asyncio.get_running_loop()
        self._loop = self._loop or loop
        if loop is not self._loop:
            raise BrokerError(
                "this broker belongs to another event loop; make one broker for each loop"
            )

    async def _prepare(self) -> None:
        async with self._preparing:
            if not self._is_prepared:
                for plugin in self.parts.plugins:
                    # The plug-in will fail again when it is asked, and be reported then.
                    with suppress(BackendError):
                        await contained(plugin.prepare())
                self._is_prepared = True

    def _reports(self, answers: Sequence[Answer]) -> dict[str, Report]:
        reports = {answer.backend.name: answer.report for answer in answers}
        return {
            name: reports.get(name) or Report(status="skipped", reason="not requested", took_ms=0.0)
            for name in self._backends
        }


def _failure(answers: Sequence[Answer]) -> str | None:
    """Why these answers do not make a search, if they do not."""
    silent = [answer for answer in answers if answer.ranked is None]
    required = [answer for answer in silent if answer.backend.settings.role == "required"]
    if not required and len(silent) < len(answers):
        return None
    causes = "; ".join(f"{answer.backend.name}: {answer.report}" for answer in required or silent)
    return f"{'a required backend did not answer' if required else 'no backend answered'}. {causes}"
