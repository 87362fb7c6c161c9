"""Searching Meilisearch."""

from search_broker.plugin import (
    MATCH_END,
    MATCH_START,
    QUERY_CUT,
    BackendQuery,
    CandidateList,
    Diagnostician,
    HttpClient,
    IndexAdapter,
    bearer,
    paths_in,
    plain_words,
)
from search_broker_adapters.meilisearch.counts import MOST_COUNTED, count
from search_broker_adapters.meilisearch.diagnosis import MeilisearchDiagnostician
from search_broker_adapters.meilisearch.filters import superset
from search_broker_adapters.meilisearch.index import Document, Index
from search_broker_adapters.meilisearch.ranking import merged, queries_for
from search_broker_adapters.meilisearch.settings import MeilisearchSettings

# Each word costs a query.
_MOST_WORDS = 32
_HIGHLIGHT = {
    "attributesToHighlight": ["*"],
    "attributesToCrop": ["*"],
    "cropLength": 24,
    "cropMarker": "",
    "highlightPreTag": MATCH_START,
    "highlightPostTag": MATCH_END,
}


class MeilisearchAdapter(IndexAdapter[MeilisearchSettings, HttpClient]):
    Settings = MeilisearchSettings
    enforces_filters = True
    needs_verifying = True
    can_count = True

    def __init__(self, settings: MeilisearchSettings, client: HttpClient | None = None) -> None:
        super().__init__(settings, client or HttpClient(settings, bearer(settings.api_key)))
        id_path = settings.id_field and settings.naming().stored(settings.id_field)
        self._index = Index(self.client, settings.index, id_path)
        self.closing(self._index.layout)

    async def search(self, query: BackendQuery) -> CandidateList:
        layout = await self._index.layout.get(query.deadline)
        # Quotes would make a phrase, -word would exclude, and no words would match everything.
        words = [word for word in plain_words(query.text).split() if any(map(str.isalnum, word))]
        tested = paths_in(query.filter)
        filter = query.filter is None or superset(query.filter)
        texts = queries_for(words[:_MOST_WORDS]) if words and filter else []
        texts = [text | {"filter": None if filter is True else filter} for text in texts]

        listed: Document = {"limit": query.limit, "showRankingScore": True}
        if query.fields is not None:
            listed["attributesToRetrieve"] = [layout.primary_key, *tested, *query.fields]
        queries = [text | listed | (_HIGHLIGHT if query.highlight else {}) for text in texts]
        if query.counting:
            needed = [layout.primary_key, *tested, *query.counting.facets]
            counted = {"limit": MOST_COUNTED, "attributesToRetrieve": needed}
            queries += [text | counted for text in texts]
        results = await self._index.search(queries, tested, query.scope)
        lists, matched = results[: len(texts)], results[len(texts) :]

        why = QUERY_CUT if len(words) > _MOST_WORDS else None
        if any(result.processing_time_ms >= layout.cutoff_ms for result in results):
            why = "Meilisearch reached the index's `searchCutoffMs`"
        counting = query.counting
        counts = count(matched, counting, query.filter, layout, why) if counting else None
        if any(layout.max_hits <= len(result.hits) < query.limit for result in lists):
            why = f"the index gives at most {layout.max_hits:,} hits: raise its `maxTotalHits`"
        return CandidateList(
            merged(lists, layout, query.limit) if lists else [], why, counts=counts
        )

    def diagnostician(self) -> Diagnostician:
        return MeilisearchDiagnostician(self.settings.index, self._index)
