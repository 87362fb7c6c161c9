"""The outcome of a search, whose documents can be opened at once or later."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from search_broker.plugin import Candidate, CandidateList, Counts, Deferral
from search_broker_adapters.local.rows import Entry, Rows

_IDS_ALONE = Deferral(id_path=None)


class Ranking(msgspec.Struct):
    """It keeps its rows, so a late fetch finds what was ranked, whatever is written since."""

    stored: Rows
    rows: Sequence[int]
    """Best first. A position is an index into these."""
    scores: Sequence[float]
    highlight: Callable[[Entry], Mapping[str, Sequence[str]]] | None = None
    to_cosine: Callable[[float], float] | None = None
    counts: Counts | None = None

    def listed(self, deferral: Deferral | None) -> CandidateList:
        """Without fields, if late fetch is allowed and saves work."""
        positions = range(len(self.rows))
        if deferral == _IDS_ALONE and (keys := self.stored.keys) is not None:
            known: list[tuple[str, Any]] = [(keys[row], None) for row in self.rows]
        elif deferral and self.highlight:
            known = [(entry.id, entry.json) for entry in self.open(positions)]
        else:
            return CandidateList(self.load(positions), counts=self.counts, to_cosine=self.to_cosine)
        thin = [
            Thin(id, self.scores[at], fields, ranking=self, position=at)
            for at, (id, fields) in enumerate(known)
        ]
        return CandidateList(thin, is_thin=True, counts=self.counts, to_cosine=self.to_cosine)

    def open(self, positions: Sequence[int]) -> list[Entry]:
        return self.stored.entries([self.rows[at] for at in positions])

    def fetch(self, positions: Sequence[int]) -> list[Candidate]:
        self.stored.require_readable()
        return self.load(positions)

    def load(self, positions: Sequence[int]) -> list[Candidate]:
        return [
            Candidate(
                entry.id,
                self.scores[at],
                entry.json,
                self.highlight(entry) if self.highlight else None,
            )
            for at, entry in zip(positions, self.open(positions), strict=True)
        ]


class Thin(Candidate, kw_only=True, gc=False):
    """A candidate that knows where the rest of it is."""

    ranking: Ranking
    position: int
