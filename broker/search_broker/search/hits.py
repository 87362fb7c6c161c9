"""From the backends' lists to the hits that the caller sees."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from search_broker.model.contracts import Candidate
from search_broker.model.results import Hit, Source
from search_broker.ranking.fusion import UNIT, fuse, rank_shares
from search_broker.search.backend import Answer
from search_broker.search.highlights import as_html
from search_broker.search.request import Request

Holders = Sequence[tuple[Answer, Candidate]]


class Fused:
    """The whole fused order. Hits are built only for the part of it that is returned."""

    def __init__(self, answers: Sequence[Answer], weights: Mapping[str, float], k: float) -> None:
        self._lists = [
            (answer, ranked, rank_shares(len(ranked.ids), weights[answer.backend.name], k))
            for answer in answers
            if (ranked := answer.ranked)
        ]
        self.order, self._scores = fuse(
            [(ranked.positions, shares) for _, ranked, shares in self._lists]
        )

    def hit(self, key: str, request: Request) -> Hit:
        hit = Hit("", self._scores[key], {}, {})
        holders = []
        for answer, ranked, shares in self._lists:
            if (position := ranked.positions.get(key)) is None:
                continue
            candidate = ranked.candidates[position]
            if not hit.sources:
                hit.id = str(ranked.ids[position])
            chunk = str(candidate.id) if request.group_by else None
            score = None if candidate.score is None else float(candidate.score)
            source = Source(position + 1, score, shares[position] * UNIT, chunk)
            hit.sources[answer.backend.name] = source
            holders.append((answer, candidate))
        if request.group_by:
            # Each backend may have found another chunk. The best is the one that counts most.
            holders.sort(key=lambda holder: -hit.sources[holder[0].backend.name].contribution)
        hit.fields = _first_content(holders, request.fields)
        if request.highlight:
            hit.highlights = _first_highlights(holders)
        return hit


def _first_content(holders: Holders, wanted: tuple[str, ...] | None) -> dict[str, Any]:
    id_alone: dict[str, Any] = {}
    for answer, candidate in holders:
        fields = _fields(answer, candidate.fields, wanted)
        if answer.backend.documents.has_content(fields):
            return fields
        id_alone = id_alone or fields
    return id_alone


def _first_highlights(holders: Holders) -> dict[str, list[str]]:
    for answer, candidate in holders:
        if candidate.highlights:
            public = answer.backend.documents.naming.public
            return {
                public(path): [as_html(fragment) for fragment in fragments]
                for path, fragments in candidate.highlights.items()
            }
    return {}


def _fields(answer: Answer, stored: Any, wanted: tuple[str, ...] | None) -> dict[str, Any]:
    try:
        return answer.backend.documents.fields(stored, wanted)
    except (msgspec.MsgspecError, TypeError, ValueError, RecursionError):
        # Decoding was put off until now, and one bad document must not cost the search.
        answer.report.status = "partial"
        answer.report.reason = "a hit's fields could not be read"
        return {}
