"""The fused order, and the way from it to hits."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from search_broker.model.contracts import Candidate
from search_broker.model.errors import BackendError
from search_broker.model.paths import pick
from search_broker.model.results import Hit, Neighbour, Report, Source
from search_broker.ranking.fusion import UNIT, fuse, shares_of
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.identity import RankedList
from search_broker.search.backend.late_fetch import Wanted, fetch, fetch_report
from search_broker.search.context import SearchContext
from search_broker.search.federation.ballots import Ballot, ballots_of
from search_broker.search.federation.corpora import Corpora
from search_broker.search.highlights import as_html
from search_broker.search.moves import Move

# Other searches get a turn after so many hits, which is a millisecond or two of work.
_SLICE = 25

Vote = tuple[Answer, RankedList, int, int, str, int]
"""A list that holds a document, its position there, its share, and its ballot's name and place."""


class ResultSet:
    """`keys` stand for the documents, best first. A stage may assign another order, or fewer.

    The `pinned` come before them, and so are out of every stage's reach.
    """

    def __init__(self, answers: Sequence[Answer], context: SearchContext) -> None:
        self.answers = answers
        self.rerank_scores: Mapping[str, float] = {}
        self.stage_values: Mapping[str, float] = {}
        """A stage may assign a number for each hit, which explains what it did."""
        self.moves: list[Move] = []
        self.neighbours: dict[str, list[Neighbour]] = {}
        self.stage_reports: dict[str, Report] = {}
        self._context = context
        self.ballots = ballots_of(answers, context)
        self.corpora = Corpora(self.ballots, context)
        self._fields: dict[str, dict[str, Any]] = {}
        self.fuse()

    def replace_lists(self, better: Mapping[Answer, RankedList]) -> None:
        """In place of each backend's list for the query itself."""
        for answer, ranked in better.items():
            answer.lists[0] = ranked
            answer.recount()
        self.ballots, self._fields = ballots_of(self.answers, self._context), {}
        self.fuse()

    def fuse(self) -> None:
        """Work the order out afresh: each corpus's, and then theirs together."""
        context = self._context
        self._known_votes: dict[str, list[Vote]] = {}
        self._shares = [
            (ballot, _shares(ballot, context.method, context)) for ballot in self.ballots
        ]
        by_corpus: dict[str, list[tuple[Iterable[str], Sequence[int]]]] = {}
        are_apart = context.layout.ranks_apart(context.weights)
        for ballot, each in self._shares:
            if each:
                corpus = ballot.answer.backend.corpus if are_apart else ""
                by_corpus.setdefault(corpus, []).append((ballot.places, each))
        fused = {corpus: fuse(lists) for corpus, lists in by_corpus.items()}
        if len(fused) > 1:
            self.keys, self.scores = self.corpora.merge({c: keys for c, (keys, _) in fused.items()})
        else:
            self.keys, self.scores = next(iter(fused.values()), ([], {}))
        self.pinned: list[str] = []
        pinning = [ballot for ballot in self.ballots if ballot.answer.backend.settings.pin]
        if pins := {key: None for ballot in pinning for key in ballot.places}:
            fused_order, self.pinned = self.keys, list(pins)
            self.keys = [key for key in self.keys if key not in pins]
            self.moves = self.moves or [Move("pin", fused_order, self.pinned, {})]

    @property
    def order(self) -> list[str]:
        return self.pinned + self.keys

    def fused_by(self, method: str, corpus: str) -> list[str]:
        """The order that another method would give this corpus."""
        context = self._context
        is_apart = context.layout.ranks_apart(context.weights)
        own = [b for b in self.ballots if not is_apart or b.answer.backend.corpus == corpus]
        return fuse((ballot.places, _shares(ballot, method, context)) for ballot in own)[0]

    def page(self) -> Sequence[str]:
        """The best keys that have not been shown, and that their corpora have room for."""
        cursor, limit = self._context.cursor, self._context.arguments.limit
        if not (room := dict(self._context.caps)):
            return cursor.page(self.order, limit)
        page = []
        for key in cursor.page(self.order, len(self.scores)):
            corpus = self.corpus_of(key)
            room[corpus] = room.get(corpus, limit) - 1
            if room[corpus] >= 0:
                page.append(key)
            if len(page) == limit:
                break
        return page

    def corpus_of(self, key: str) -> str:
        return self._votes(key)[0][0].backend.corpus

    def id_of(self, key: str) -> Any:
        _, ranked, position = self._votes(key)[0][:3]
        return ranked.ids[position]

    async def fill(self, keys: Sequence[str]) -> None:
        """Make these hits' fields available, fetching what is missing. Repeating it is free."""
        while keys := [key for key in keys if key not in self._fields]:
            wanted: Wanted = {}
            has_other_source = False
            for count, key in enumerate(keys, 1):
                if needed := self._resolve_fields(key):
                    for answer, ranked, position, *_ in needed:
                        wanted.setdefault((answer, ranked), []).append(position)
                    has_other_source = has_other_source or len(self._deferring(key)) > 1
                if not count % _SLICE:
                    await asyncio.sleep(0)
            if not wanted:
                return
            await fetch(wanted, self._context, has_other_source)

    def require_valid_keys(self) -> None:
        pinned = set(self.pinned)
        self.keys = [key for key in dict.fromkeys(self.keys) if key not in pinned]
        if not all(map(self.scores.__contains__, self.keys)):
            raise BackendError("added a hit that no backend found")

    def fields(self, key: str) -> Mapping[str, Any]:
        """For a key that has been filled."""
        return self._fields[key]

    async def hits(self, keys: Iterable[str], fields: tuple[str, ...] | None = None) -> list[Hit]:
        """For keys that have been filled. `fields` narrows what each hit shows."""
        hits = []
        for count, key in enumerate(keys, 1):
            hits.append(hit := self._hit(key))
            if fields is not None and fields != self._context.loaded_fields:
                hit.fields = pick(hit.fields, fields)
            if not count % _SLICE:
                await asyncio.sleep(0)
        return hits

    def holders(self, key: str) -> list[tuple[Answer, Candidate]]:
        """Each backend that found the document, with its own candidate."""
        return [(answer, each.candidates[at]) for answer, each, at, *_ in self._by_preference(key)]

    def reports(self) -> dict[str, Report]:
        fetched = fetch_report(self.answers, self._context)
        return self.stage_reports | {"fetch": fetched} if fetched else self.stage_reports

    def _hit(self, key: str) -> Hit:
        hit = Hit("", self.scores[key], self._fields[key], {})
        for answer, ranked, position, share, name, place in self._votes(key):
            if not hit.sources:
                hit.id, hit.corpus = str(ranked.ids[position]), answer.backend.corpus or None
            candidate = ranked.candidates[position]
            source = Source(
                place + 1,
                None if candidate.score is None else float(candidate.score),
                share * UNIT,
                str(answer.backend.documents.id_of(candidate)) if self._context.group_by else None,
            )
            if other := hit.sources.get(name):
                # Under variants a backend votes once for each phrasing. Its best rank is shown.
                total = source.contribution + other.contribution
                source = source if source.rank < other.rank else other
                source.contribution = total
            hit.sources[name] = source
        if self.corpora.orders:
            _scale_contributions(hit)
        hit.rerank_score = self.rerank_scores.get(key)
        for move in self.moves:
            if effect := move.effect_on(key):
                hit.stages[move.stage] = effect
        if key in self.neighbours:
            hit.neighbours = self.neighbours[key]
        if self._context.highlight:
            hit.highlights = self._highlights(key)
        return hit

    def _resolve_fields(self, key: str) -> Sequence[Vote]:
        """Take the first fields that hold more than the id, or say what to fetch first."""
        # Highlights may come from another backend than the fields do.
        if self._context.highlight and (deferring := self._deferring(key)):
            return deferring
        fields: dict[str, Any] = {}
        for vote in self._by_preference(key):
            answer, ranked, position = vote[:3]
            if position in ranked.unfetched:
                return [vote]
            ranked.note_read()
            found = self._decoded(answer, ranked.candidates[position])
            if answer.backend.documents.has_content(found):
                fields = found
                break
            fields = fields or found
        self._fields[key] = fields
        return ()

    def _deferring(self, key: str) -> list[Vote]:
        """Of each backend's first vote for a document, those that are still to be fetched."""
        firsts = {vote[0]: vote for vote in reversed(self._by_preference(key))}
        return [vote for vote in firsts.values() if vote[2] in vote[1].unfetched]

    def _decoded(self, answer: Answer, candidate: Candidate) -> dict[str, Any]:
        loaded, named = self._context.loaded_fields, self._context.fields
        try:
            return answer.backend.documents.fields(candidate.fields, loaded, named)
        except (msgspec.MsgspecError, TypeError, ValueError, RecursionError):
            # Decoding was put off until now, and one bad document must not cost the search.
            answer.report.status = "partial"
            answer.report.reason = "a hit's fields could not be read"
            return {}

    def _votes(self, key: str) -> list[Vote]:
        """In configuration order."""
        if key not in self._known_votes:
            self._known_votes[key] = [
                (*ballot.origin(place), shares[place], ballot.name, place)
                for ballot, shares in self._shares
                if (place := ballot.places.get(key)) is not None
            ]
        return self._known_votes[key]

    def _by_preference(self, key: str) -> list[Vote]:
        """Where to seek its fields. Of a group's chunks, the best is the one that counts most."""
        votes = self._votes(key)
        return sorted(votes, key=lambda vote: -vote[3]) if self._context.group_by else votes

    def _highlights(self, key: str) -> dict[str, list[str]]:
        for answer, candidate in self.holders(key):
            if candidate.highlights:
                public = answer.backend.documents.naming.public
                return {
                    public(path): [as_html(fragment) for fragment in fragments]
                    for path, fragments in candidate.highlights.items()
                }
        return {}


def _shares(ballot: Ballot, method: str, context: SearchContext) -> Sequence[int]:
    scores = (candidate.score for candidate in ballot.candidates())
    weight = context.weights[ballot.answer.name]
    return shares_of(method, len(ballot.places), scores, weight, context.k)


def _scale_contributions(hit: Hit) -> None:
    """Its score now places it among other corpora. Each source keeps its part of that."""
    fused = sum(source.contribution for source in hit.sources.values())
    for source in hit.sources.values():
        part = source.contribution / fused if fused else 1 / len(hit.sources)
        source.contribution = hit.score * part
