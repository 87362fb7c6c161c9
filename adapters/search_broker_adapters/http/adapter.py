"""Asking a JSON search API."""

import math
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from search_broker.plugin import (
    EXPECTED_TIMEOUT,
    QUERY_CUT,
    Adapter,
    BackendError,
    BackendQuery,
    CandidateList,
    Counting,
    Counts,
    Fault,
    Filter,
    HttpClient,
    Report,
    StatusError,
    Unenforceable,
    Value,
    ask_shortening,
    decode,
    now,
    plain_words,
    restricted,
    to_syntax,
)
from search_broker_adapters.http import nested
from search_broker_adapters.http.reply import ReplyReader
from search_broker_adapters.http.settings import HttpSettings, ReplySettings

_ANY_JSON: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


class HttpAdapter(Adapter):
    Settings = HttpSettings

    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        stored = settings.naming().stored
        self._scope_headers = {stored(f): header for f, header in settings.scope_headers.items()}
        self._request = settings.request()
        self._reader = ReplyReader(settings.reply)
        self._http = HttpClient(settings)
        self._sends_text = bool(self._request.placeholders & {"query", "words"})
        self.needs_vector = "vector" in self._request.placeholders
        self.enforces_filters = bool(settings.filters or settings.scope_headers)
        self.scores_are_distances = settings.reply.scores_are_distances
        self._may_be_broker = settings.reply.model_dump() == ReplySettings().model_dump()
        is_sidecars_url = self._may_be_broker and self._http.url.path.endswith("/v1/search")
        self.can_count = settings.counts is True or (
            settings.counts is None and is_sidecars_url and not settings.verifies()
        )
        self._takes_counts = settings.counts
        """None until a reply has shown whether it is a sidecar."""

    async def search(self, query: BackendQuery) -> CandidateList:
        if not self._sends_text:
            return await self._ask(query, query.text)
        found, is_cut = await ask_shortening(partial(self._ask, query), query.text)
        return (
            replace(found, partial=found.partial or QUERY_CUT, is_capped=False) if is_cut else found
        )

    async def _ask(self, query: BackendQuery, text: str) -> CandidateList:
        if query.counting and self._takes_counts is None:
            found = await self._send(query, text, None)
            if not self._takes_counts:
                return found
        if not (query.counting and self._takes_counts):
            return await self._send(query, text, None)
        try:
            return await self._send(query, text, query.counting)
        except StatusError as error:
            if error.status != 400:
                raise
        found = await self._send(query, text, None)
        return replace(found, counts=Counts(None, problem="it refused to count"))

    async def _send(
        self, query: BackendQuery, text: str, counting: Counting | None
    ) -> CandidateList:
        headers, filter = self._restrictions(query)
        limit = min(query.limit, self._settings.max_limit or query.limit)
        values = {"query": text, "limit": limit, "limit_text": str(limit), "vector": query.vector}
        if "words" in self._request.placeholders:
            values["words"] = plain_words(text)
            if not (values["words"] or self.needs_vector):
                return CandidateList([])  # Most engines answer an empty query with everything.
        params, body = self._request.render({**values, "filter": filter and to_syntax(filter)})
        if counting and body is None:
            params = {**(params or {}), **nested.count_arguments(counting)}
        elif counting:
            body = {**body, **nested.count_arguments(counting)}
        url = self._http.url.extend_query(_parameters(params)) if params else self._http.url
        content = None if body is None else msgspec.json.encode(body)
        if (remaining := query.deadline - now()) < math.inf:
            headers[EXPECTED_TIMEOUT] = str(max(int(remaining * 1000), 1))
        try:
            reply = await self._http.send(
                self._settings.method, url, content, headers, scope=query.scope
            )
        except StatusError as error:
            raise _from_another_broker(error) or error from None
        found = self._reader.read(decoded := decode(reply, _ANY_JSON))
        is_broker = self._may_be_broker and nested.is_from_a_broker(decoded)
        if self._settings.counts is None:
            self._takes_counts = is_broker
        if is_broker:
            found = nested.keep_apart(found, decoded["hits"], self._settings.corpus)
        if counting:
            found = nested.with_counts(found, decoded, counting)
        if len(found.candidates) == limit < query.limit:
            reason = found.partial or f"the backend gives at most {limit} hits"
            return replace(found, partial=reason, is_capped=not found.partial)
        return found

    def _restrictions(self, query: BackendQuery) -> tuple[dict[str, str], Filter | None]:
        """The part of the scope that travels in headers, and the rest as a filter."""
        headers, rest = {}, {}
        for field, values in query.scope.items():
            if header := self._scope_headers.get(field):
                headers[header] = _header_value(field, values)
            else:
                rest[field] = values
        filter = restricted(query.callers_filter, rest)
        if filter and not self._settings.filters:
            raise Unenforceable("its settings say neither `filters: true` nor `filters: verify`")
        return headers, filter if "filter" in self._request.placeholders else None

    async def aclose(self) -> None:
        await self._http.aclose()


class _FailedSearch(msgspec.Struct):
    backends: dict[str, Report]


def _from_another_broker(error: StatusError) -> BackendError | None:
    """A broker that reports on its backends is alive, and has breakers of its own for them.

    Blaming it would let any caller switch it off, with a short deadline or an awkward filter.
    """
    try:
        reports = msgspec.json.decode(error.body, type=_FailedSearch).backends
    except (ValueError, RecursionError):
        return None
    detail = "; ".join(f"{name}: {report}" for name, report in reports.items())
    return BackendError(
        f"{error.reason}: its backends did not answer", Fault.REJECTED, detail=detail
    )


def _header_value(field: str, values: tuple[Value, ...]) -> str:
    # 42 and "42" are one header.
    if len(set(map(str, values))) == 1 and type(values[0]) in (str, int):
        text = str(values[0])
        # Servers strip spaces, and would then read another tenant's name.
        if text.isprintable() and text == text.strip():
            return text
    raise Unenforceable(f"the scope's {field!r} is not one value that a header can carry")


def _parameters(params: dict[str, Any]) -> list[tuple[str, str]]:
    """Text goes as it is, a list repeats its name, and anything else goes as JSON."""
    return [
        (name, item if isinstance(item, str) else msgspec.json.encode(item).decode())
        for name, value in params.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
