"""From the backends' lists to the hits that the caller sees."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from search_broker.model.results import Hit, Source
from search_broker.ranking.fusion import UNIT, fuse, rank_shares
from search_broker.search.backend import Answer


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

    def hit(self, key: str, wanted: tuple[str, ...] | None) -> Hit:
        hit = Hit("", self._scores[key], {}, {})
        has_content = False
        for answer, ranked, shares in self._lists:
            if (position := ranked.positions.get(key)) is None:
                continue
            candidate = ranked.candidates[position]
            if not hit.sources:
                hit.id = str(ranked.ids[position])
            source = Source(position + 1, candidate.score, shares[position] * UNIT)
            hit.sources[answer.backend.name] = source
            if not has_content:
                fields = _fields(answer, candidate.fields, wanted)
                has_content = answer.backend.documents.has_content(fields)
                if has_content or not hit.fields:
                    hit.fields = fields
        return hit


def _fields(answer: Answer, stored: Any, wanted: tuple[str, ...] | None) -> dict[str, Any]:
    try:
        return answer.backend.documents.fields(stored, wanted)
    except (msgspec.MsgspecError, TypeError, ValueError, RecursionError):
        # Decoding was put off until now, and one bad document must not cost the search.
        answer.report.status = "partial"
        answer.report.reason = "a hit's fields could not be read"
        return {}
