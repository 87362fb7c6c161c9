"""What came of asking one backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from search_broker.model.contracts import Counts
from search_broker.model.results import Report
from search_broker.search.backend.identity import RankedList
from search_broker.search.outcome import Outcome

if TYPE_CHECKING:
    from search_broker.search.backend.backend import Backend


class Answer(Struct, eq=False):
    name: str
    backend: Backend
    report: Report
    lists: list[RankedList] = []
    """One for each phrasing of the query that it answered."""
    circuit_open: bool = False
    """An open breaker kept the backend from being asked."""
    fetches: list[tuple[Outcome, float, float]] = []
    """Each late fetch, with when it started and ended."""

    @property
    def may_recover(self) -> bool:
        """Whether asking again could bring hits that this answer lacks."""
        return self.circuit_open or self.report.status in ("partial", "timeout", "error", "pending")

    @property
    def counts(self) -> Counts | None:
        return next((ranked.counts for ranked in self.lists if ranked.counts), None)

    @property
    def lacks_fields(self) -> bool:
        return any(ranked.unfetched for ranked in self.lists)

    def recount(self) -> None:
        """A document that is in several of the lists counts once."""
        self.report.count = len({key for ranked in self.lists for key in ranked.positions})


def merged(phrasings: Sequence[Answer]) -> Answer:
    """Each phrasing of a query gives its backend one more list to vote with."""
    first, lists = phrasings[0], [ranked for answer in phrasings for ranked in answer.lists]
    if not lists:
        return first
    short = [answer.report for answer in phrasings if answer.report.status != "ok"]
    took_ms = max(answer.report.took_ms for answer in phrasings)
    report = replace(short[0] if short else first.report, took_ms=took_ms)
    if short:
        report.status = "partial"
        report.reason = f"{len(short)} of {len(phrasings)} phrasings: {report.reason}"
    answer = Answer(first.name, first.backend, report, lists)
    answer.recount()
    return answer
