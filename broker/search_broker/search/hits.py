"""From the backends' lists to the hits that the caller sees."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from search_broker.model.contracts import Candidate
from search_broker.model.paths import pick
from search_broker.model.results import Hit, Source
from search_broker.ranking.fusion import UNIT, fuse, shares_of
from search_broker.search.backend import Answer, Backend
from search_broker.search.highlights import as_html
from search_broker.search.listing import Ranked
from search_broker.search.request import Request

Unfetched = tuple[Backend, Ranked, list[int]]


class Fused:
    """The whole fused order. Hits are built only for the part of it that is returned."""

    def __init__(self, answers: Sequence[Answer], request: Request) -> None:
        self._request = request
        self._lists = [
            (answer, ranked, _shares(ranked, request.weights[answer.backend.name], request))
            for answer in answers
            for ranked in answer.lists
        ]
        self.order, self._scores = fuse(
            [(ranked.positions, shares) for _, ranked, shares in self._lists]
        )
        self._rerank_scores: Mapping[str, float] = {}
        self._decoded: dict[tuple[Backend, int], tuple[dict[str, Any], bool]] = {}

    def promote(self, rerank_scores: Mapping[str, float]) -> None:
        """Put these first, by their new scores. Ties, and the rest, keep the fused order."""
        self._rerank_scores = rerank_scores
        self.order.sort(key=lambda key: rerank_scores.get(key, float("-inf")), reverse=True)

    def hit(self, key: str) -> Hit:
        request = self._request
        hit = Hit("", self._scores[key], self.fields(key), {})
        if request.fields is not None and request.fields is not request.loaded_fields:
            hit.fields = pick(hit.fields, request.fields)
        for answer, ranked, shares in self._lists:
            if (position := ranked.positions.get(key)) is None:
                continue
            if not hit.sources:
                hit.id = str(ranked.ids[position])
            candidate = ranked.candidates[position]
            source = Source(
                position + 1,
                None if candidate.score is None else float(candidate.score),
                shares[position] * UNIT,
                str(answer.backend.lister.id_of(candidate)) if request.group_by else None,
            )
            if other := hit.sources.get(answer.backend.name):
                # Under variants a backend votes once for each phrasing. Its best rank is shown.
                total = source.contribution + other.contribution
                source = source if source.rank < other.rank else other
                source.contribution = total
            hit.sources[answer.backend.name] = source
        hit.rerank_score = self._rerank_scores.get(key)
        if request.highlight:
            hit.highlights = self._highlights(key)
        return hit

    def holders(self, key: str) -> list[tuple[Answer, Candidate]]:
        return [(answer, ranked.candidates[at]) for answer, ranked, at, _ in self._places(key)]

    def unfetched(self, keys: Sequence[str]) -> list[Unfetched]:
        """What has to be fetched next to settle these hits' fields."""
        wanted: dict[int, Unfetched] = {}
        for key in keys if any(ranked.thin for _, ranked, _ in self._lists) else ():
            for answer, ranked, position, _ in self._places(key):
                if position in ranked.thin:
                    wanted.setdefault(id(ranked), (answer.backend, ranked, []))[2].append(position)
                # Highlights may come from another backend than the fields do.
                if not self._request.highlight and (
                    position in ranked.thin or self._content(answer, ranked.candidates[position])[1]
                ):
                    break
        return list(wanted.values())

    def fields(self, key: str) -> dict[str, Any]:
        """The fields that were loaded, from the first backend that holds more than the id."""
        id_alone: dict[str, Any] = {}
        for answer, ranked, position, _ in self._places(key):
            fields, has_content = self._content(answer, ranked.candidates[position])
            if has_content:
                return fields
            id_alone = id_alone or fields
        return id_alone

    def _places(self, key: str) -> list[tuple[Answer, Ranked, int, int]]:
        """Where a document is, and its share there, in the order in which to seek its fields."""
        places = [
            (answer, ranked, position, shares[position])
            for answer, ranked, shares in self._lists
            if (position := ranked.positions.get(key)) is not None
        ]
        if self._request.group_by:
            # Each list may have another chunk of it. The best is the one that counts most.
            places.sort(key=lambda place: -place[3])
        return places

    def _content(self, answer: Answer, candidate: Candidate) -> tuple[dict[str, Any], bool]:
        if known := self._decoded.get((answer.backend, id(candidate))):
            return known
        documents = answer.backend.documents
        try:
            fields = documents.fields(candidate.fields, self._request.loaded_fields)
        except (msgspec.MsgspecError, TypeError, ValueError, RecursionError):
            # Decoding was put off until now, and one bad document must not cost the search.
            answer.report.status = "partial"
            answer.report.reason = "a hit's fields could not be read"
            fields = {}
        known = self._decoded[answer.backend, id(candidate)] = fields, documents.has_content(fields)
        return known

    def _highlights(self, key: str) -> dict[str, list[str]]:
        for answer, candidate in self.holders(key):
            if candidate.highlights:
                public = answer.backend.documents.naming.public
                return {
                    public(path): [as_html(fragment) for fragment in fragments]
                    for path, fragments in candidate.highlights.items()
                }
        return {}


def _shares(ranked: Ranked, weight: float, request: Request) -> Sequence[int]:
    scores = (candidate.score for candidate in ranked.candidates)
    return shares_of(request.method, len(ranked.ids), scores, weight, request.k)
