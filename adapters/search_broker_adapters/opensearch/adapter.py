"""Searching OpenSearch."""

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import anyio
from msgspec.structs import replace

from search_broker.plugin import (
    MATCH_END,
    MATCH_START,
    Adapter,
    BackendQuery,
    CandidateList,
    Unenforceable,
    Writer,
)
from search_broker_adapters.opensearch.clauses import Clause
from search_broker_adapters.opensearch.client import TooManyClauses, connect, missing_index
from search_broker_adapters.opensearch.filtering import filtered
from search_broker_adapters.opensearch.reply import REPLY, Reply
from search_broker_adapters.opensearch.restriction import restricted
from search_broker_adapters.opensearch.schema import SchemaCache
from search_broker_adapters.opensearch.settings import PLACEHOLDERS, OpenSearchSettings
from search_broker_adapters.opensearch.writer import OpenSearchWriter
from search_broker_adapters.remote_index import refusal
from search_broker_adapters.templates import Template
from search_broker_adapters.transport import StatusError, decode

if TYPE_CHECKING:
    from search_broker_adapters.opensearch.diagnosis import OpenSearchDiagnostician

# The server's default limit is 1,024 terms over all fields, and a word can make several.
_TERM_BUDGET = 900
# The server checks its time limit against a clock that ticks every 200 ms.
_CLOCK_TICK = 0.2
# Unless it is told where to stop, the highlighter fails the search on a very long field.
_HIGHLIGHTED_LENGTH = 100_000
_OPENSEARCH_OFFSET, _ELASTICSEARCH_OFFSET = "max_analyzer_offset", "max_analyzed_offset"


class OpenSearchAdapter(Adapter):
    Settings = OpenSearchSettings
    enforces_filters = True

    def __init__(self, settings: OpenSearchSettings) -> None:
        self._settings = settings
        self._naming = settings.naming()
        self._client = connect(settings)
        self._schemas = SchemaCache(self._client, settings.index)
        self._path = f"/{quote(settings.index, safe=',*')}/_search"
        fields = settings.stored_search_fields()
        # multi_match reads no operators. `lenient` lets numeric fields be searched with words.
        match = {
            "query": "{query}",
            "fields": fields,
            "tie_breaker": settings.tie_breaker,
            "lenient": True,
        }
        words = Template({"multi_match": match}, PLACEHOLDERS)
        self._clause = Template(settings.query, PLACEHOLDERS) if settings.query else words
        self.needs_vector = "vector" in self._clause.placeholders
        self._marked = words if self.needs_vector else self._clause
        marked_fields = fields if self._marked is words else ["*"]
        self._marked_fields: Clause = {field.partition("^")[0]: {} for field in marked_fields}
        self._offset_option = _OPENSEARCH_OFFSET

    async def search(self, query: BackendQuery) -> CandidateList:
        asked = query
        while True:
            try:
                reply = await self._search(asked)
                break
            except TooManyClauses:
                if query.filter is not None and asked is query:
                    await self._require_room_for_text(query)
                text = _shortened(asked.text, _TERM_BUDGET // len(self._settings.search_fields))
                if not text:
                    raise
                asked = replace(query, text=text)
        cut = None if asked is query else "the query was too long, so part of it was used"
        return CandidateList(reply.hits.hits, reply.shortfall() or cut)

    def writer(self) -> Writer:
        if self.needs_vector:
            raise refusal("`index` does not write vectors to OpenSearch, and `query` uses {vector}")
        return OpenSearchWriter(self._settings)

    def diagnostician(self) -> "OpenSearchDiagnostician":
        from search_broker_adapters.opensearch.diagnosis import OpenSearchDiagnostician

        return OpenSearchDiagnostician(self._settings)

    async def aclose(self) -> None:
        await self._client.close()

    async def _require_room_for_text(self, query: BackendQuery) -> None:
        try:
            await self._search(replace(query, text="x", limit=1, fields=(), highlight=False))
        except TooManyClauses:
            raise Unenforceable("it has more clauses than the server takes: use $in") from None

    async def _search(self, query: BackendQuery) -> Reply:
        if query.filter is None:
            return await self._send(query, None)
        filter = self._naming.with_parents(query.filter)
        return await filtered(self._send, query, filter, self._schemas)

    async def _send(self, query: BackendQuery, filter: Clause | None) -> Reply:
        offset_option = self._offset_option
        body = self._body(query, filter)
        try:
            # `client.search` would spend a twentieth of a search's CPU looking for URL parameters.
            content = await self._client.transport.perform_request("POST", self._path, body=body)
        except StatusError as error:
            if offset_option != _OPENSEARCH_OFFSET or offset_option not in (error.detail or ""):
                raise
            self._offset_option = _ELASTICSEARCH_OFFSET
            return await self._send(query, filter)
        reply = decode(content, REPLY)
        if reply.shards.total == 0:
            raise missing_index(self._settings.index)
        return reply

    def _body(self, query: BackendQuery, filter: Clause | None) -> dict[str, Any]:
        values = {"query": query.text, "vector": query.vector, "limit": query.limit}
        clause = self._clause.render(values)
        body: dict[str, Any] = {
            "query": clause if filter is None else restricted(clause, filter),
            "size": query.limit,
            "track_total_hits": False,
            "_source": _source(query),
        }
        if query.highlight:
            body["highlight"] = {
                "fields": self._marked_fields,
                "highlight_query": self._marked.render(values),  # or the filter would be marked
                "pre_tags": [MATCH_START],
                "post_tags": [MATCH_END],
                self._offset_option: _HIGHLIGHTED_LENGTH,
            }
        # Stopping a little early lets the server send the hits that it has found so far.
        allowed = query.deadline - anyio.current_time() - 1.5 * _CLOCK_TICK
        if 2 * _CLOCK_TICK < allowed < 3600:
            body["timeout"] = f"{int(allowed * 1000)}ms"
        return body


def _source(query: BackendQuery) -> Any:
    if query.fields is None:
        return {"excludes": query.omit}
    return {"includes": query.fields, "excludes": query.omit} if query.fields else False


def _shortened(text: str, words: int) -> str:
    """The first distinct words or, if that is no shorter, the first half."""
    shorter = " ".join(list(dict.fromkeys(text.split()))[:words])
    return shorter if len(shorter) < len(text) else text[: min(len(text) // 2, 4 * words)]
