"""One configured backend: from a request to a list that is ready to fuse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anyio
from msgspec import Struct

from search_broker.model.contracts import Adapter, BackendQuery, Candidate, CandidateList
from search_broker.model.errors import BackendError, ConfigError
from search_broker.model.results import Report, Status
from search_broker.ranking.identity import keys_of
from search_broker.resilience.outcome import contained
from search_broker.search.clock import milliseconds, now, spoken
from search_broker.search.documents import Documents, field_reader
from search_broker.search.embedding import QueryEmbedder
from search_broker.search.ranked import Ranked, ranked
from search_broker.search.request import Request
from search_broker.telemetry.secrets import Scrubber

if TYPE_CHECKING:
    from search_broker.settings.schema import BackendSettings

_ID_TYPES = frozenset((str, int))


class Answer(Struct):
    """What came of asking one backend."""

    backend: Backend
    report: Report
    ranked: Ranked | None = None
    """None if there was no answer."""


class Backend:
    def __init__(
        self,
        name: str,
        settings: BackendSettings,
        adapter: Adapter,
        embedder: QueryEmbedder | None,
        scrub: Scrubber,
    ) -> None:
        if embedder and not adapter.needs_vector:
            raise ConfigError(f"backends.{name}.embedder is set, but its query uses no vector")
        self.name = name
        self.settings = settings
        self.adapter = adapter
        self.documents = Documents(settings.id_field)
        self._embedder = embedder
        self._scrub = scrub
        self._read_id = field_reader(settings.id_field) if settings.id_field else None

    async def ask(self, request: Request, started: float) -> Answer:
        """Answer in time, with a list or with the reason why there is none."""
        vector = request.vectors.get(self.name)
        embedder = self._embedder if vector is None else None
        if self.adapter.needs_vector and vector is None and embedder is None:
            return self.no_answer("skipped", "needs a vector: pass one or set `embedder`", started)

        allowance = min(request.timeout, self.settings.timeout or request.timeout)
        awaited = "no reply"
        with anyio.CancelScope(deadline=started + allowance):
            try:
                if embedder:
                    awaited = f"embedder {embedder.name!r}: no reply"
                    vector = await embedder.embed(request.text)
                    awaited = "no reply"
                query = BackendQuery(
                    text=request.text,
                    limit=request.depth,
                    vector=vector,
                    model=embedder.plugin.model if embedder else None,
                    fields=self.documents.paths_to_load(request.fields),
                    omit=self.documents.paths_to_omit(request.fields),
                    deadline=started + allowance,
                )
                return await contained(self._search(query, started))
            except BackendError as error:
                return self.no_answer("error", error.reason, started, error.detail)
        return self.no_answer("timeout", f"{awaited} within {spoken(allowance)}", started)

    def no_answer(
        self, status: Status, reason: str, started: float, detail: str | None = None
    ) -> Answer:
        report = Report(
            status=status,
            reason=self._scrub(reason),
            detail=self._scrub(detail) if detail else None,
            took_ms=milliseconds(now() - started),
        )
        return Answer(self, report)

    async def _search(self, query: BackendQuery, started: float) -> Answer:
        found = await self.adapter.search(query)
        candidates = self._good_enough(found.candidates[: query.limit])
        ids, keys, partial = self._identify(candidates, found)
        documents = ranked(keys, ids, candidates)
        report = Report(
            status="partial" if partial else "ok",
            count=len(documents.ids),
            reason=partial,
            took_ms=milliseconds(now() - started),
        )
        return Answer(self, report, documents)

    def _good_enough(self, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
        worst = self.settings.min_score
        if worst is None or self.adapter.applies_min_score:
            return candidates
        sign = -1 if self.adapter.scores_are_distances else 1
        kept = []
        for candidate in candidates:
            if candidate.score is None:
                raise BackendError("min_score is set, but a hit has no score")
            if sign * candidate.score >= sign * worst:
                kept.append(candidate)
        return kept

    def _identify(
        self, candidates: Sequence[Candidate], found: CandidateList
    ) -> tuple[list[Any], list[str], str | None]:
        if self._read_id is None:
            ids: list[Any] = [candidate.id for candidate in candidates]
            return ids, keys_of(ids), found.partial
        ids = self._read_id(candidates)
        keys = keys_of(ids)
        if _ID_TYPES.issuperset(map(type, ids)):
            return ids, keys, found.partial
        lacking = [position for position, id in enumerate(ids) if type(id) not in _ID_TYPES]
        problem = f"no text or whole number in id_field {self.settings.id_field!r}"
        if len(lacking) == len(ids):
            raise BackendError(f"its hits have {problem}")
        for position in lacking:
            ids[position] = candidates[position].id
            # The engine's own id may equal some other document's shared id: never merge on it.
            keys[position] = f"\0{self.name}\0{ids[position]}"
        return ids, keys, found.partial or f"{len(lacking)} of {len(ids)} hits have {problem}"
