"""`local-keyword`: BM25 on tantivy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from time import monotonic
from typing import cast

from pydantic import Field, field_validator
from tantivy import Occur, Query

from search_broker.plugin import (
    CONTEXT_FIELDS,
    BackendError,
    BackendQuery,
    Fault,
    Plan,
    Store,
    matches,
)
from search_broker_adapters.analysis import VERSION, Language
from search_broker_adapters.local.adapter import LocalAdapter, LocalSettings
from search_broker_adapters.local.analysis import query_terms
from search_broker_adapters.local.filtering import restricted
from search_broker_adapters.local.folder import Folder, Layout
from search_broker_adapters.local.highlight import Highlighter
from search_broker_adapters.local.ranking import Ranking
from search_broker_adapters.local.recent import FieldScores
from search_broker_adapters.local.rows import Entry
from search_broker_adapters.local.snapshot import Reader, Snapshot
from search_broker_adapters.local.store import LocalStore
from search_broker_adapters.local.terms import texts, words

_LIKELY_STALE = 8
# tantivy rounds to float32, and of two equal documents the earlier must come first.
_LOSES_TIES = 1 - 1e-6
_MAX_BOOST = 1_000_000
# Of the time that is left. The hits must still get back, and be fetched.
_SHARE_FOR_COUNTING = 0.75


class LocalKeywordSettings(LocalSettings):
    """BM25 in this process, with no server. Needs the `local` extra."""

    search_fields: list[str] = Field(default=["title", "text"], min_length=1)
    """The fields to match, each with an optional boost: `title^2`. Unless this is set,
    `headings` and `names` are matched as well. After adding one, run `search-broker index`
    again."""
    tie_breaker: float = Field(default=0.5, ge=0, le=1)
    """How much the fields other than the best-matching one add to the score."""
    language: Language = "english"
    """Whose stemming and stop words to use. Chinese, Japanese, Korean and Thai text is found
    under any. After changing it, run `search-broker index` again."""

    @field_validator("search_fields")
    @classmethod
    def _are_fields(cls, fields: list[str]) -> list[str]:
        if len(_boosts(fields)) < len(fields):
            raise ValueError("names a field twice")
        return fields


def _boosts(search_fields: list[str]) -> dict[str, float]:
    boosts = {}
    for field in search_fields:
        path, caret, boost = field.partition("^")
        is_number = boost.replace(".", "", 1).isdecimal() and 0 < float(boost) <= _MAX_BOOST
        if not path or "*" in path or (caret and not is_number):
            raise ValueError("should each be one field, with an optional boost above 0: title^2")
        boosts[path] = float(boost or 1)
    return boosts


class LocalKeywordAdapter(LocalAdapter):
    Settings = LocalKeywordSettings
    can_count = True

    def __init__(self, settings: LocalKeywordSettings) -> None:
        super().__init__(Folder(settings.path, "keyword"))
        self._language = settings.language
        self._tie_breaker = settings.tie_breaker
        self._boosts = _boosts(settings.search_fields)
        self._optional: tuple[str, ...] = ()
        if "search_fields" in settings.model_fields_set:
            self._named_fields = tuple(self._boosts)
        else:
            self._optional = CONTEXT_FIELDS
        self._required = tuple(self._boosts)
        self._boosts |= dict.fromkeys(self._optional, 1.0)

    def writer(self) -> Store:
        layout = Layout(self._language, tuple(sorted(self._boosts)), analysis=VERSION)
        return _KeywordStore(self._reader, layout)

    def _rank(self, snapshot: Snapshot, query: BackendQuery) -> Ranking:
        self._require_layout(snapshot.layout)
        terms = query_terms(query.text, snapshot.layout)
        per_field, recent = [], defaultdict(list)
        for path, boost in self._boosts.items():
            if path in self._optional and not _has_words(snapshot, path, terms):
                continue
            field_query, scores = _field_query(snapshot, path, terms)
            per_field.append(Query.boost_query(field_query, boost))
            for row, score in scores.items():
                recent[row].append(score * boost)
        scored = Query.disjunction_max_query(per_field, self._tie_breaker)
        allowed = restricted(scored, query.filter, snapshot.terms.index)
        found = _best_indexed(snapshot, allowed, query.limit)
        passing = [
            row
            for row in recent
            if query.filter is None or matches(query.filter, snapshot.recent[row].fields)
        ]
        for row in passing:
            parts = recent[row]
            score = max(parts) + self._tie_breaker * (sum(parts) - max(parts))
            found.append((score * _LOSES_TIES, row))
        counts = None
        if query.counting:
            matching = snapshot.live_among(allowed, passing)
            until = monotonic() + _SHARE_FOR_COUNTING * (query.deadline - monotonic())
            counts = snapshot.columns.count(snapshot.rows, matching, query.counting, until)
        found = sorted(found, key=lambda each: (-each[0], each[1]))[: query.limit]
        return Ranking(
            snapshot.rows,
            rows=[row for _, row in found],
            scores=[score for score, _ in found],
            highlight=(
                partial(self._highlights, Highlighter(snapshot.layout, terms))
                if query.highlight
                else None
            ),
            counts=counts,
        )

    def _highlights(self, highlighter: Highlighter, entry: Entry) -> dict[str, list[str]]:
        fields = entry.fields()
        return {
            path: fragments
            for path in self._required
            if (fragments := highlighter.fragments(texts(fields, path)))
        }

    def _require_layout(self, layout: Layout) -> None:
        if layout.language != self._language:
            problem = f"was built with language {layout.language}, not {self._language}"
        elif layout.analysis > VERSION:
            problem = "was built by a later version"
        elif missing := [path for path in self._required if path not in layout.fields]:
            problem = f"was built without the search field {missing[0]!r}"
        else:
            return
        raise BackendError(f"the index {problem}: run `search-broker index` to rebuild it")


def _has_words(snapshot: Snapshot, path: str, analyzers: Iterable[str]) -> bool:
    if path not in snapshot.layout.fields:
        return False
    fields = [words(snapshot.layout.fields.index(path), name) for name in analyzers]
    return not snapshot.manifest.written or any(
        field in snapshot.manifest.head.lengths
        or any(field in each.words for each in snapshot.recent.values())
        for field in fields
    )


def _field_query(
    snapshot: Snapshot, path: str, terms: Mapping[str, Counter[str]]
) -> tuple[Query, dict[int, float]]:
    """The query for tantivy, and the scores of recent rows. Each takes the best analyzer."""
    ways, best = [], dict[int, float]()
    for analyzer, counts in terms.items():
        field = words(snapshot.layout.fields.index(path), analyzer)
        scored = FieldScores(snapshot, field, counts)
        clauses = [
            Query.boost_query(Query.term_query(snapshot.terms.schema, field, term, "freq"), boost)
            for term, boost in scored.boosts.items()
        ]
        ways.append(Query.boolean_query([(Occur.Should, clause) for clause in clauses]))
        best |= {row: max(score, best.get(row, 0)) for row, score in scored.scores.items()}
    return Query.disjunction_max_query(ways), best


def _best_indexed(snapshot: Snapshot, query: Query, limit: int) -> list[tuple[float, int]]:
    """Scores and rows. Few of the rows that have died since they were indexed are likely met."""
    searcher, live = snapshot.terms.searcher, snapshot.rows.live.data
    for spare in (min(snapshot.stale, _LIKELY_STALE), snapshot.stale):
        # tantivy sets memory aside for that many hits, and refuses zero.
        asked = max(1, min(limit + spare, snapshot.terms.rows))
        hits = searcher.search(query, asked, count=False).hits
        rows = cast(list[int], searcher.fast_field_values("row", [at for _, at in hits]))
        found = [(hit[0], row) for hit, row in zip(hits, rows, strict=True) if live[row]]
        if len(found) >= limit or len(hits) < asked:
            break
    return found


class _KeywordStore(LocalStore):
    def __init__(self, reader: Reader, layout: Layout) -> None:
        super().__init__(reader)
        self._wanted = layout

    def _layout(self, stored: Layout | None, plan: Plan) -> Layout:
        fields = self._wanted.fields
        is_new = stored is None or not set(fields) <= {*stored.fields, *CONTEXT_FIELDS}
        if is_new and plan.kinds and plan.kinds.keys().isdisjoint(fields):
            raise BackendError(
                f"no document has any of the `search_fields` ({', '.join(fields)}), "
                "so nothing could be found",
                Fault.REJECTED,
            )
        return self._wanted
