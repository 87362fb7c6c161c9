"""Counting a search's matches, in the request that ranks them."""

from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace

from search_broker.plugin import (
    BackendError,
    BackendQuery,
    Counting,
    Counts,
    Filter,
    StatusError,
    matches,
    tests_in,
)
from search_broker_adapters.opensearch.clauses import NOTHING, Clause, all_of, without
from search_broker_adapters.opensearch.dialects import Dialect
from search_broker_adapters.opensearch.facets import Facet, Uncountable
from search_broker_adapters.opensearch.filtering import by_id, filtered, translated
from search_broker_adapters.opensearch.lookup import SchemaLookup
from search_broker_adapters.opensearch.reply import MAX_HITS, Hit, Reply
from search_broker_adapters.opensearch.schema import Json

Send = Callable[[BackendQuery, Clause | None, Clause], Awaitable[Reply[Hit]]]
"""Searches within a filter, with more members for the request's body."""

# The most that `top_hits` returns by default.
_SAMPLE = 100
_TOO_COSTLY = (b"too_many_buckets", b"circuit_breaking")


class Counter:
    """For one search. `load` is a `Send` that brings whole documents."""

    def __init__(
        self,
        query: BackendQuery,
        filter: Filter | None,
        send: Send,
        load: Send,
        schemas: SchemaLookup,
    ) -> None:
        self._query, self._filter, self._schemas = query, filter, schemas
        self._send, self._load = send, load
        self._facets: list[Facet] = []
        self._problems: list[str] = []
        self._limit = 0
        self._within: Clause | None = None
        self._doubtful = NOTHING

    async def search(
        self, counting: Counting, dialect: Dialect
    ) -> tuple[Reply[Hit] | None, Counts]:
        """No reply if the engine refuses to count, and the search must be made without."""
        await self._plan(counting, dialect)
        while True:
            try:
                reply, unchecked = await self._search()
                if not (reply.shards.failed and self._facets):
                    return reply, self._counts(reply, unchecked)
            except StatusError as error:
                if error.status not in (400, 500) and not any(map(error.body.count, _TOO_COSTLY)):
                    raise
                if not self._facets:
                    return None, Counts(None, problem="the engine refused to count")
            self._facets = []
            self._problems.append("the engine could not count the facets")

    async def _plan(self, counting: Counting, dialect: Dialect) -> None:
        if not counting.facets:
            return
        self._limit = counting.limit
        try:
            schema = await self._schemas.for_filter(self._query.deadline)
        except BackendError:
            self._problems.append("facets need the index's mapping, which could not be read")
            return
        for path in counting.facets:
            try:
                self._facets.append(Facet(path, schema, dialect))
            except Uncountable as error:
                self._problems.append(str(error))

    async def _search(self) -> tuple[Reply[Hit], int]:
        """Also says how many of the matches may lie outside the filter."""
        query, filter = self._query, self._filter
        reply = await filtered(self._ask, query, filter, self._schemas)
        doubtful = reply.aggregations.get("doubtful", {}).get("doc_count", 0)
        if not (filter and self._within and 0 < doubtful <= MAX_HITS) or reply.shortfall():
            return reply, doubtful
        # Only the hits have been rechecked so far.
        paths = tuple(test.field for test in tests_in(filter))
        sources = replace(query, limit=doubtful, fields=paths, omit=(), highlight=False)
        found = await self._load(sources, all_of([self._within, self._doubtful]), {})
        if found.shortfall():
            return reply, doubtful
        hits = found.hits.hits
        if wrong := [
            h for h in hits if not matches(filter, msgspec.json.decode(h.fields or b"{}"))
        ]:
            exact = without(self._within, by_id(wrong))
            reply = await filtered(lambda q, _: self._ask(q, exact), query, filter, self._schemas)
        return reply, 0

    async def _ask(self, query: BackendQuery, within: Clause | None) -> Reply[Hit]:
        self._within = within
        if self._filter and (schema := self._schemas.last_used):
            self._doubtful = translated(self._filter, schema).doubtful
        wanted = {str(n): facet.aggregation(self._limit) for n, facet in enumerate(self._facets)}
        if wanted:
            paths = [facet.path for facet in self._facets]
            wanted["sample"] = {"top_hits": {"size": _SAMPLE, "_source": paths}}
        if self._doubtful is not NOTHING:
            wanted["doubtful"] = {"filter": self._doubtful}
        options = {"track_total_hits": True, **({"aggs": wanted} if wanted else {})}
        return await self._send(query, within, options)

    def _counts(self, reply: Reply[Hit], unchecked: int) -> Counts:
        if (total := reply.hits.total) is None or isinstance(total, int):  # 6.x sends a number
            return Counts(None, problem="the engine gave no total")
        vague = "the index cannot tell which of many documents pass the filter"
        if problem := reply.shortfall() or (vague if unchecked else None):
            return Counts(total.value - unchecked, is_exact=False, problem=problem)
        results: Json = reply.aggregations
        facets = {}
        for number, facet in enumerate(self._facets):
            try:
                sample = [hit.get("_source", {}) for hit in results["sample"]["hits"]["hits"]]
                facets[facet.path] = facet.read(results[str(number)], sample)
            except Uncountable as error:
                self._problems.append(str(error))
            except KeyError:
                self._problems.append(f"the engine did not count {facet.path!r}")
        return Counts(
            total.value, total.relation == "eq", facets, "; ".join(self._problems) or None
        )
