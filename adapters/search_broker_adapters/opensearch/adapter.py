"""Searching OpenSearch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast
from urllib.parse import quote

from msgspec.structs import replace

from search_broker.plugin import (
    MATCH_END,
    MATCH_START,
    QUERY_CUT,
    BackendQuery,
    Candidate,
    CandidateList,
    Counts,
    Deferral,
    Filter,
    IndexAdapter,
    StatusError,
    Store,
    TooLong,
    Unenforceable,
    ask_shortening,
    decode,
    now,
    split_key,
)
from search_broker.plugin.remote_store import KEY, OWNER
from search_broker_adapters.opensearch.analyzers import STOP_SUBFIELD
from search_broker_adapters.opensearch.clauses import (
    EVERYTHING,
    Clause,
    all_of,
    any_of,
    exists,
    terms,
    without,
)
from search_broker_adapters.opensearch.client import Client, connect, names_one_index
from search_broker_adapters.opensearch.counting import Counter, Send
from search_broker_adapters.opensearch.dialects import ELASTICSEARCH, OPENSEARCH
from search_broker_adapters.opensearch.filtering import filtered
from search_broker_adapters.opensearch.lookup import SchemaLookup
from search_broker_adapters.opensearch.ranking import Ranking
from search_broker_adapters.opensearch.reply import MAX_HITS, REPLY, H, Hit, Reply, ThinHit
from search_broker_adapters.opensearch.schema import learn_schema
from search_broker_adapters.opensearch.settings import OpenSearchSettings
from search_broker_adapters.opensearch.store import OpenSearchStore
from search_broker_adapters.opensearch.thin import ColumnFinder, NotThin

if TYPE_CHECKING:
    from search_broker_adapters.opensearch.diagnosis import OpenSearchDiagnostician


# The server's default limit is 1,024 terms over all fields, and a word can make several.
_TERM_BUDGET = 900
# The server checks its time limit against a clock that ticks every 200 ms.
_CLOCK_TICK = 0.2
# Unless it is told where to stop, the highlighter fails the search on a very long field.
_HIGHLIGHTED_LENGTH = 100_000


class OpenSearchAdapter(IndexAdapter[OpenSearchSettings, Client]):
    Settings = OpenSearchSettings
    enforces_filters = True
    dialect = OPENSEARCH

    def __init__(self, settings: OpenSearchSettings, client: Client | None = None) -> None:
        super().__init__(settings, client or connect(settings))
        self._naming = settings.naming()
        self._schemas = self.closing(SchemaLookup(self.client, settings.index))
        self._path = f"/{quote(settings.index, safe=',*')}/_search"
        self._ranking = Ranking(settings, self.dialect, self._schemas)
        self.needs_vector = self._ranking.needs_vector
        self.can_count = self._ranking.is_repeatable
        self._offset_option = self.dialect.highlight_offset
        self._columns = ColumnFinder(self._schemas.mapped)
        self.shares_fetches = True
        """Until chunks are found to share an id: which to fetch then depends on the text."""

    async def search(self, query: BackendQuery) -> CandidateList:
        await self._ranking.find_vector(query.deadline)
        deferral = query.deferral if self._ranking.is_repeatable else None
        if deferral and (thin := await self._thin_search(query, deferral)):
            return thin

        async def ask(text: str) -> tuple[Reply[Hit], Counts | None]:
            try:
                return await self._counted(replace(query, text=text), self._send)
            except TooLong:
                if query.filter is not None and text is query.text:
                    await self._require_room_for_text(query)
                raise

        (reply, counts), is_cut = await ask_shortening(ask, query.text, self._shortened)
        if counts and is_cut:
            counts = Counts(counts.total, is_exact=False, problem=QUERY_CUT)
        partial = reply.shortfall() or (QUERY_CUT if is_cut else None)
        to_cosine = await self._ranking.to_cosine(query.deadline)
        return CandidateList(reply.hits.hits, partial, counts=counts, to_cosine=to_cosine)

    async def fetch(
        self, query: BackendQuery, candidates: Sequence[Candidate]
    ) -> Sequence[Candidate | None]:
        column = cast(ThinHit, candidates[0]).column
        ids = [str(candidate.id) for candidate in candidates]
        found = await self._best_of_each(column, ids, query)
        return [found.get(id) for id in ids]

    def writer(self) -> Store:
        return OpenSearchStore(
            self.settings, self.client, self.dialect, self.needs_vector, self._schemas.renew
        )

    def diagnostician(self) -> "OpenSearchDiagnostician":
        from search_broker_adapters.opensearch.diagnosis import OpenSearchDiagnostician

        return OpenSearchDiagnostician(self.settings, self.dialect)

    def _shortened(self, text: str) -> str:
        """The first distinct words or, if that is no shorter, the first half."""
        words = max(1, _TERM_BUDGET // len(self.settings.search_fields))
        shorter = " ".join(list(dict.fromkeys(text.split()))[:words])
        return shorter if len(shorter) < len(text) else text[: min(len(text) // 2, 4 * words)]

    async def _require_room_for_text(self, query: BackendQuery) -> None:
        least = replace(query, text="x", limit=1, fields=(), highlight=False)
        try:
            await self._search(least, self._send)
        except TooLong:
            raise Unenforceable("it has more clauses than the server takes: use $in") from None

    async def _thin_search(self, query: BackendQuery, deferral: Deferral) -> CandidateList | None:
        if not (columns := await self._columns.find(deferral, query.deadline)):
            return None
        options = {"stored_fields": "_none_", "docvalue_fields": columns.names}

        async def send(query: BackendQuery, filter: Clause | None, more: Clause) -> Reply[Hit]:
            body = _body(query, self._ranking.clause(query, filter)) | options | more
            return await self._request(body, columns.read)

        try:
            reply, counts = await self._counted(query, send)
        except TooLong:
            return None
        except (NotThin, StatusError) as error:
            if isinstance(error, StatusError) and error.status != 400:
                raise
            if query.filter is None:  # or one caller's filter would decide for everyone
                self._columns.give_up(deferral)
            return None
        return CandidateList(
            reply.hits.hits, reply.shortfall(), is_thin=True, has_shared_ids=True, counts=counts
        )

    async def _best_of_each(
        self, column: str, ids: list[str], query: BackendQuery
    ) -> dict[str, Hit]:
        """Where chunks share an id, the query is run again to pick the one that it ranked."""
        are_shared = not self.shares_fetches
        columns = {"docvalue_fields": [column] if column == KEY else [column, OWNER]}

        async def send(query: BackendQuery, filter: Clause | None, _: Clause) -> Reply[Hit]:
            these = all_of([_having(column, ids), *([filter] if filter else [])])
            if are_shared:
                ranking = self._ranking.clause(query, these)
                return await self._load(query, ranking, columns | {"collapse": {"field": column}})
            return await self._load(query, these, columns)

        # One too many, which shows whether any id has a second document.
        reply = await self._search(replace(query, limit=min(len(ids) + 1, MAX_HITS)), send)
        hits = reply.hits.hits
        found = {hit.values[column][0] + hit.values.get(OWNER, [""])[0]: hit for hit in hits}
        if len(found) < len(hits) and not are_shared:
            self.shares_fetches = False
            return await self._best_of_each(column, ids, query)
        if are_shared:  # Collapsing keeps only one owner's document for each value.
            values = {hit.values[column][0] for hit in hits}
            if hidden := [id for id in ids if id not in found and split_key(id)[0] in values]:
                found |= await self._best_of_each(column, hidden, query)
        return found

    async def _counted(self, query: BackendQuery, send: Send) -> tuple[Reply[Hit], Counts | None]:
        reply = counts = None
        if query.counting and await self._ranking.seeks_neighbours(query):
            counts = Counts(None, problem="a search for neighbours has no matches to count")
        elif query.counting:
            counter = Counter(query, self._filter(query), send, self._send, self._schemas)
            reply, counts = await counter.search(query.counting, self.dialect)
        return reply or await self._search(query, send), counts

    async def _search(self, query: BackendQuery, send: Send) -> Reply[Hit]:
        filter = self._filter(query)
        return await filtered(lambda q, within: send(q, within, {}), query, filter, self._schemas)

    def _filter(self, query: BackendQuery) -> Filter | None:
        return None if query.filter is None else self._naming.with_parents(query.filter)

    async def _send(self, query: BackendQuery, filter: Clause | None, more: Clause) -> Reply[Hit]:
        return await self._load(query, self._ranking.clause(query, filter), more)

    async def _load(self, query: BackendQuery, clause: Clause, options: Clause) -> Reply[Hit]:
        """Search for whole documents."""
        offset_option = self._offset_option
        body = _body(query, clause) | self._source(query) | options
        if query.highlight:
            body["highlight"] = self._ranking.highlight(query) | {
                "pre_tags": [MATCH_START],
                "post_tags": [MATCH_END],
                offset_option: _HIGHLIGHTED_LENGTH,
            }
        try:
            reply = await self._request(body, lambda content: decode(content, REPLY))
        except StatusError as error:
            # `type: opensearch` may be pointed at Elasticsearch.
            other = ELASTICSEARCH.highlight_offset
            if offset_option == other or offset_option not in (error.detail or ""):
                raise
            self._offset_option = other
            return await self._load(query, clause, options)
        for hit in reply.hits.hits if query.highlight else ():
            if hit.highlights:
                marked = hit.highlights.items()
                hit.highlights = {path.removesuffix(f".{STOP_SUBFIELD}"): v for path, v in marked}
        return reply

    async def _request(self, body: Clause, read: Callable[[bytes], Reply[H]]) -> Reply[H]:
        # `client.search` would spend a twentieth of a search's CPU looking for URL parameters.
        content = await self.client.transport.perform_request("POST", self._path, body=body)
        reply = read(content)
        index = self.settings.index
        if reply.shards.total == 0 and not reply.hits.hits and not names_one_index(index):
            # Either a pattern matches no index, or this is Serverless, which counts no shards.
            await learn_schema(self.client, index)
        return reply

    def _source(self, query: BackendQuery) -> Clause:
        # To leave anything out, the engine has to parse and rewrite every document.
        omit = self._columns.possible(query.omit)
        if query.fields is None:
            return {"_source": {"excludes": omit}} if omit else {}
        return {"_source": {"includes": query.fields, "excludes": omit} if query.fields else False}


def _having(column: str, ids: Sequence[str]) -> Clause:
    """The documents with these ids, each of which is a value of the column and then its owner."""
    if column == KEY:
        return terms(KEY, ids)
    by_owner = defaultdict(list)
    for id, owner in map(split_key, ids):
        by_owner[owner].append(id)
    unowned = without(EVERYTHING, exists(OWNER))
    return any_of(
        all_of([terms(column, values), terms(OWNER, [owner]) if owner else unowned])
        for owner, values in by_owner.items()
    )


def _body(query: BackendQuery, clause: Clause) -> Clause:
    body: Clause = {"query": clause, "size": query.limit, "track_total_hits": False}
    # Stopping a little early lets the server send the hits that it has found so far.
    allowed = query.deadline - now() - 1.5 * _CLOCK_TICK
    if 2 * _CLOCK_TICK < allowed < 3600:
        body["timeout"] = f"{int(allowed * 1000)}ms"
    return body
