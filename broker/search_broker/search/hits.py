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
            (answer, ranked, rank_shares(len(ranked), weights[answer.backend.name], k))
            for answer in answers
            if (ranked := answer.ranked)
        ]
        self.order = fuse((ranked, shares) for _, ranked, shares in self._lists)

    def hits(self, page: Sequence[tuple[str, float]], wanted: tuple[str, ...] | None) -> list[Hit]:
        hits = {key: Hit("", score, {}, {}) for key, score in page}
        settled = set()
        for answer, ranked, shares in self._lists:
            for position, key in enumerate(ranked):
                if key not in hits:
                    continue
                hit = hits[key]
                id, candidate = ranked[key]
                if not hit.sources:
                    hit.id = str(id)
                source = Source(position + 1, candidate.score, shares[position] * UNIT)
                hit.sources[answer.backend.name] = source
                if key not in settled:
                    fields = _fields(answer, candidate.fields, wanted)
                    if answer.backend.documents.has_content(fields):
                        settled.add(key)
                    if key in settled or not hit.fields:
                        hit.fields = fields
        return list(hits.values())


def _fields(answer: Answer, stored: Any, wanted: tuple[str, ...] | None) -> dict[str, Any]:
    try:
        return answer.backend.documents.fields(stored, wanted)
    except (msgspec.MsgspecError, TypeError, ValueError, RecursionError):
        # Decoding was put off until now, and one bad document must not cost the search.
        answer.report.status = "partial"
        answer.report.reason = "a hit's fields could not be read"
        return {}
