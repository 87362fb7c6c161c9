"""One search for each judged query, which yields the fused list and every backend's own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import replace

from search_broker.broker import Broker
from search_broker.evaluation.dataset import Dataset, Query
from search_broker.evaluation.id_check import IdCheck
from search_broker.evaluation.measures import TOP
from search_broker.evaluation.naming import Naming
from search_broker.evaluation.rankings import Ranking
from search_broker.files.problems import BadInput, counted, quoted, some_of
from search_broker.files.vectors import VectorFile
from search_broker.model.errors import BrokerError, SearchFailed
from search_broker.search.arguments import SearchArguments
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.identity import RankedList
from search_broker.search.federation.ballots import Ballot, ballots_of
from search_broker.settings.schema import BrokerSettings

# The last pause outlasts a breaker's first opening.
_PAUSES = (0.2, 1.5)
# After so many degraded answers in a row, retrying would only make a long run longer.
_OUTAGE = 3


class Degraded(BrokerError):
    """An answer stayed degraded, so a score would measure the outage."""


@dataclass(frozen=True)
class Options:
    vectors: Path | None = None
    filter: Mapping[str, Any] | None = None
    scope: Mapping[str, Any] | None = None
    allow_degraded: bool = False


@dataclass(frozen=True)
class Result:
    ranking: Ranking = field(default_factory=dict)
    took_ms: float | None = None


@dataclass(frozen=True)
class Outcome:
    """Ids are spelt as the judgments spell them."""

    query: Query
    fused: Result
    backends: dict[str, Result]
    """An index's shards are one list, under its own name."""
    faults: list[str]
    scores: dict[str, list[float]] = field(default_factory=dict)
    """For each corpus, the scores that placed its hits among the others', best first."""


@dataclass(frozen=True)
class Retrieved:
    outcomes: list[Outcome]
    depth: int
    notes: list[str]

    @property
    def degraded(self) -> dict[str, list[str]]:
        return {outcome.query.id: outcome.faults for outcome in self.outcomes if outcome.faults}


class Searcher:
    overrides: Mapping[str, Any] = {}
    """More arguments for every search."""

    def __init__(self, settings: BrokerSettings, dataset: Dataset, options: Options) -> None:
        self.depth = max(settings.depth, TOP)
        self.broker, self._options = Broker(settings, on_lists=self._keep_lists), options
        self._vectors = _query_vectors(self.broker, dataset, options.vectors)
        self.layout = self.broker.loop_owner.components.layout
        self.naming = Naming(dataset.spelling)
        self._checks = {
            name: IdCheck(name, each, dataset) for name, each in settings.backends.items()
        }
        self._first_lists: dict[str, RankedList] = {}
        self._dataset = dataset
        self.answers: Sequence[Answer] = ()
        """The last search's."""
        self._ballots: list[Ballot] = []
        self._retried = self._degraded_in_a_row = 0

    async def retrieve(self, progress: Callable[[str, int, int], None] | None = None) -> Retrieved:
        """Queries go one at a time, so that their latencies are not each other's doing."""
        queries, outcomes = self._dataset.queries, []
        async with self.broker:
            for done, query in enumerate(queries, 1):
                outcomes.append(await self._search_until_whole(query))
                if progress:
                    progress("Searching", done, len(queries))
        return Retrieved(outcomes, self.depth, self._dataset.notes + self.findings())

    def arguments(self, query: Query) -> dict[str, Any]:
        return {
            "query": query.text,
            "limit": self.depth,
            "filter": self._options.filter,
            "scope": self._options.scope,
            "vector": self._vectors.rows(query.row, 1)[0].tolist() if self._vectors else None,
        }

    async def _search_until_whole(self, query: Query) -> Outcome:
        outcome = await self.search(query)
        if outcome.faults and self._degraded_in_a_row < _OUTAGE:
            self._retried += 1
            for pause in _PAUSES:
                await anyio.sleep(pause)
                if not (outcome := await self.search(query)).faults:
                    break
        if outcome.faults and not self._options.allow_degraded:
            lines = [
                f"query {quoted(query.id)} was degraded {len(_PAUSES) + 1} times running, "
                "so nothing was scored",
                *outcome.faults,
                "Fix that, or pass --allow-degraded to score whatever arrives",
            ]
            raise Degraded("\n  ".join(lines))
        self._degraded_in_a_row = self._degraded_in_a_row + 1 if outcome.faults else 0
        for name, ranked in self._first_lists.items():
            ids = [self.naming.judged(id, self.layout.corpus_of[name]) for id in ranked.ids]
            self._checks[name].observe(query, replace(ranked, ids=ids))
        return outcome

    def _keep_lists(self, answers: Sequence[Answer]) -> None:
        self.answers = answers
        self._first_lists = {each.name: each.lists[0] for each in answers if each.lists}
        arguments = SearchArguments("any", limit=self.depth, scope=self._options.scope)
        context = self.broker.loop_owner.components.resolver.resolve(arguments)
        self._ballots = ballots_of(answers, context)

    def findings(self) -> list[str]:
        """What the reader of the scores should know. Raises if they could only be zero."""
        corpus_of = self.layout.corpus_of
        # Judgments that name corpora say nothing of the others' ids.
        judged = set(filter(self.naming.names_corpus, self.layout.corpora)) or corpus_of.values()
        checks = [check for name, check in self._checks.items() if corpus_of[name] in judged]
        notes = [complaint for check in checks if (complaint := check.complaint())]
        if notes and not any(check.has_matched for check in checks):
            raise BadInput("\n  ".join(["no hit is a document that the judgments name", *notes]))
        if silent := [name for name, check in self._checks.items() if not check.examples]:
            notes.append(f"no query had any hit from {some_of(silent)}")
        if shared := self.naming.ambiguous:
            notes.append(
                f"several corpora have the judged ids {some_of(sorted(shared))}, and the first hit "
                "with each got the credit: write them as CORPUS:ID in the judgments"
            )
        if self._retried:
            notes.append(
                f"retried {counted(self._retried, 'degraded answer')}; "
                "scores and latencies are those of the last attempt"
            )
        return notes

    async def search(self, query: Query) -> Outcome:
        self._first_lists, self._ballots = {}, []
        self.naming.next_query(query.grades)
        placed: dict[str, list[float]] = {}
        try:
            response = await self.broker.search(**self.arguments(query), **self.overrides)
        except SearchFailed as failure:
            fused, reports, stages = Result(), failure.backends, {}
        else:
            ranking = self._ranking((h.id, h.corpus or "", h.score) for h in response.hits)
            for hit in sorted(response.hits, key=lambda each: -each.score):
                placed.setdefault(hit.corpus or "", []).append(hit.score)
            fused = Result(ranking, response.took_ms)
            reports, stages = response.backends, response.stages
        backends = dict.fromkeys(self.layout.lists, Result())
        for ballot in self._ballots:
            took_ms = max(reports[shard].took_ms for shard in self.layout.lists[ballot.name])
            backends[ballot.name] = Result(self.ranking_of(ballot), took_ms)
        every_report = (*reports.items(), *stages.items())
        faults = [f"{name}: {report}" for name, report in every_report if report.status != "ok"]
        return Outcome(query, fused, backends, faults, placed)

    def ranking_of(self, ballot: Ballot) -> Ranking:
        corpus, origins = ballot.answer.backend.corpus, map(ballot.origin, ballot.places.values())
        return self._ranking((r.ids[at], corpus, r.candidates[at].score) for _, r, at in origins)

    def _ranking(self, hits: Iterable[tuple[object, str, float | None]]) -> Ranking:
        ranking: dict[str, float | None] = {}
        for id, corpus, score in hits:
            ranking.setdefault(self.naming.name(id, corpus), score)
        return ranking


def _query_vectors(broker: Broker, dataset: Dataset, named: Path | None) -> VectorFile | None:
    """A folder's own vectors may be another model's, so they never displace an embedder."""
    in_need = broker.needs_vectors_for
    path = named or (dataset.saved_vectors if in_need else None)
    if path is None:
        if in_need:
            raise BadInput(
                f"{some_of(in_need)} cannot search without vectors: set `embedder`, "
                "or pass --vectors with a row for each query"
            )
        return None
    vectors = VectorFile(path)
    vectors.check(dataset.rows)
    return vectors
