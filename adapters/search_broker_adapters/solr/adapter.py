"""Searching Solr."""

import math
from functools import partial
from typing import Any

from search_broker.plugin import (
    MATCH_END,
    MATCH_START,
    QUERY_CUT,
    BackendQuery,
    CandidateList,
    Diagnostician,
    Fault,
    HttpClient,
    IndexAdapter,
    StatusError,
    TooLong,
    ask_shortening,
    now,
    paths_in,
)
from search_broker_adapters.solr.collection import Collection, Reply
from search_broker_adapters.solr.counts import Counter
from search_broker_adapters.solr.diagnosis import SolrDiagnostician
from search_broker_adapters.solr.filters import escape, to_lucene
from search_broker_adapters.solr.schema import PLAIN_NAME, Schema
from search_broker_adapters.solr.settings import SolrSettings

# Solr stops collecting after this share of the time left, so that a partial list still arrives.
_SHARE_OF_TIME = 0.8
_LONG_TEXT = 256
_HIGHLIGHT = {"hl": True, "hl.snippets": 3, "hl.tag.pre": MATCH_START, "hl.tag.post": MATCH_END}


class SolrAdapter(IndexAdapter[SolrSettings, HttpClient]):
    Settings = SolrSettings
    enforces_filters = True
    can_count = True

    def __init__(self, settings: SolrSettings, client: HttpClient | None = None) -> None:
        super().__init__(settings, client or HttpClient(settings, settings.authorization()))
        self._collection = self.closing(Collection(self.client, settings.collection))

    async def search(self, query: BackendQuery) -> CandidateList:
        wanted = paths_in(query.filter) + (query.counting.facets if query.counting else ())
        schema = await self._collection.schema(query.deadline, wanted)
        counter = Counter(query.counting, schema) if query.counting else None
        ask = partial(self._ask, query, self._params(query, schema), counter)
        reply, is_cut = await ask_shortening(ask, query.text)
        why = QUERY_CUT if is_cut else None
        if reply.response_header.get("partialResults"):
            why = "Solr ran out of time, or a shard did not answer"
        return CandidateList(
            reply.candidates(schema), why, counts=counter.read(reply, why) if counter else None
        )

    def diagnostician(self) -> Diagnostician:
        return SolrDiagnostician(self.settings, self._collection)

    def _params(self, query: BackendQuery, schema: Schema) -> dict[str, Any]:
        searched = self.settings.searched_in(schema)
        loaded = ["*"]
        if query.fields is not None and all(map(PLAIN_NAME.fullmatch, query.fields)):
            loaded = [schema.unique_key, *query.fields, *(f"{name}.*" for name in query.fields)]
        params = {
            "defType": "edismax",
            "qf": " ".join(name + boost for name, boost in searched.items()),
            "tie": self.settings.tie_breaker,
            "uf": "-*",
            "q.op": "OR",
            "lowercaseOperators": False,
            "rows": query.limit,
            "fl": [*loaded, "score"],
            "shards.tolerant": True,
            "omitHeader": False,
        }
        if query.filter is not None:
            params["fq"] = to_lucene(query.filter, schema)
        if query.highlight:
            params |= _HIGHLIGHT | {"hl.method": "unified", "hl.fl": ",".join(searched)}
        return params

    async def _ask(
        self, query: BackendQuery, params: dict[str, Any], counter: Counter | None, text: str
    ) -> Reply:
        params = params | {"q": " ".join(map(escape, text.split())) or escape("")}
        if (remaining := query.deadline - now()) < math.inf:
            params["timeAllowed"] = max(int(remaining * _SHARE_OF_TIME * 1000), 1)
        reply = await self._select(query, params, counter)
        if not reply.response.num_found and len(text) > _LONG_TEXT:
            # Past `maxBooleanClauses`, edismax searches for nothing and reports no error.
            parsed = await self._select(query, params | {"debug": "query"}, None)
            if "+()" in str(parsed.debug.get("parsedquery")):
                raise TooLong("the text is too long", Fault.REJECTED)
        return reply

    async def _select(
        self, query: BackendQuery, params: dict[str, Any], counter: Counter | None
    ) -> Reply:
        """If Solr refuses the facets, it is asked again without them."""
        if facets := counter and counter.params():
            try:
                return await self._collection.select(params | facets, query.scope)
            except StatusError as error:
                if isinstance(error, TooLong) or error.status not in (400, 500):
                    raise
        return await self._collection.select(params, query.scope)
