"""Searching OpenSearch."""

from typing import Any
from urllib.parse import quote

import anyio
import msgspec

from search_broker.plugin import Adapter, BackendQuery, Candidate, CandidateList, Writer
from search_broker_adapters.opensearch.client import TooManyClauses, connect, missing_index
from search_broker_adapters.opensearch.settings import PLACEHOLDERS, OpenSearchSettings
from search_broker_adapters.opensearch.writer import OpenSearchWriter
from search_broker_adapters.remote_index import refusal
from search_broker_adapters.templates import Template
from search_broker_adapters.transport import decode

# The server's default limit is 1,024 terms over all fields, and a word can make several.
_TERM_BUDGET = 900
# The server checks its time limit against a clock that ticks every 200 ms.
_CLOCK_TICK = 0.2


class _Hit(Candidate, rename={"id": "_id", "score": "_score", "fields": "_source"}, gc=False):
    id: str
    score: float | None = None
    fields: msgspec.Raw = msgspec.Raw()


class _Hits(msgspec.Struct):
    hits: list[_Hit]


class _Shards(msgspec.Struct):
    total: int | None = None
    failed: int = 0


class _Reply(msgspec.Struct, rename={"shards": "_shards"}):
    hits: _Hits
    shards: _Shards = msgspec.field(default_factory=_Shards)
    timed_out: bool = False

    def shortfall(self) -> str | None:
        if self.shards.failed:
            return f"{self.shards.failed} of {self.shards.total} shards failed"
        return "the engine ran out of time" if self.timed_out else None


_REPLY = msgspec.json.Decoder(_Reply)


class OpenSearchAdapter(Adapter):
    Settings = OpenSearchSettings

    def __init__(self, settings: OpenSearchSettings) -> None:
        self._settings = settings
        self._client = connect(settings)
        self._path = f"/{quote(settings.index, safe=',*')}/_search"
        # multi_match reads no operators. `lenient` lets numeric fields be searched with words.
        match = {
            "query": "{query}",
            "fields": settings.search_fields,
            "tie_breaker": settings.tie_breaker,
            "lenient": True,
        }
        self._clause = Template(settings.query or {"multi_match": match}, PLACEHOLDERS)
        self.needs_vector = "vector" in self._clause.placeholders

    async def search(self, query: BackendQuery) -> CandidateList:
        text = query.text
        while True:
            try:
                reply = await self._search(query, text)
                break
            except TooManyClauses:
                text = _shortened(text, _TERM_BUDGET // len(self._settings.search_fields))
                if not text:
                    raise
        cut = None if text is query.text else "the query was too long, so part of it was used"
        return CandidateList(reply.hits.hits, reply.shortfall() or cut)

    def writer(self) -> Writer:
        if self.needs_vector:
            raise refusal("`index` does not write vectors to OpenSearch, and `query` uses {vector}")
        return OpenSearchWriter(self._settings)

    async def aclose(self) -> None:
        await self._client.close()

    async def _search(self, query: BackendQuery, text: str) -> _Reply:
        values = {"query": text, "vector": query.vector, "limit": query.limit}
        body: dict[str, Any] = {
            "query": self._clause.render(values),
            "size": query.limit,
            "track_total_hits": False,
            "_source": _source(query),
        }
        # Stopping a little early lets the server send the hits that it has found so far.
        allowed = query.deadline - anyio.current_time() - 1.5 * _CLOCK_TICK
        if 2 * _CLOCK_TICK < allowed < 3600:
            body["timeout"] = f"{int(allowed * 1000)}ms"
        # `client.search` would spend a twentieth of a search's CPU looking for URL parameters.
        content = await self._client.transport.perform_request("POST", self._path, body=body)
        reply = decode(content, _REPLY)
        if reply.shards.total == 0:
            raise missing_index(self._settings.index)
        return reply


def _source(query: BackendQuery) -> Any:
    if query.fields is None:
        return {"excludes": query.omit}
    return {"includes": query.fields, "excludes": query.omit} if query.fields else False


def _shortened(text: str, words: int) -> str:
    """The first distinct words or, if that is no shorter, the first half."""
    shorter = " ".join(list(dict.fromkeys(text.split()))[:words])
    return shorter if len(shorter) < len(text) else text[: min(len(text) // 2, 4 * words)]
