"""One job's writes to the backends of one corpus, and the account of how each fared."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

from search_broker.model.clock import milliseconds, now
from search_broker.model.errors import BackendError, InvalidQuery, WriteFailed
from search_broker.model.filter_syntax import Scope
from search_broker.model.results import Report, WriteResponse
from search_broker.model.writing import FieldKind, Plan, Record
from search_broker.search.outcome import Outcome
from search_broker.telemetry.secrets import Scrubber
from search_broker.writing.commits import Change, Commits, Exclusive, Put, Removal, placer_for
from search_broker.writing.kinds import kinds_of
from search_broker.writing.ownership import Placer
from search_broker.writing.round import Round, Skipped
from search_broker.writing.targets import Target
from search_broker.writing.vectors import Ready, Vectoriser

_NONE: Mapping[Any, Any] = MappingProxyType({})


class Corpus:
    """A backend that fails is left out of the job's later steps. `require_whole` then raises."""

    def __init__(
        self,
        targets: Sequence[Target],
        commits: Commits,
        required: Collection[str],
        scrub: Scrubber,
        siblings: Mapping[Target, Target] = _NONE,
    ) -> None:
        """`siblings` has the other shards of each that is written. A document leaves those."""
        self.targets, self._siblings = targets, siblings
        self.round = Round(targets)
        self.vectoriser = Vectoriser(self.round)
        self._commits, self._scrub = commits, scrub
        self.required = sorted({each.stored(name) for each in targets for name in required})
        """Where a document must hold the required scope fields for a search to find it."""
        self.counts: Counter[Target] = Counter()
        self._started = now()

    def require_own_names(self, names: Iterable[str] | None = None) -> None:
        """Fields are stored as they are named, and a search must not then read them elsewhere."""
        for target in self.targets:
            mapped = target.backend.settings.field_map
            for name in mapped if names is None else names:
                if target.stored(name) != name:
                    raise InvalidQuery(
                        f"backend {target.name!r} reads {name!r} from {target.stored(name)!r}, but "
                        "a write stores it under its own name: remove `field_map` or `layout`"
                    )

    async def kinds(self) -> dict[str, FieldKind]:
        """The kinds of the stored fields. Where backends differ, the first one's."""
        found = await self.round.each(lambda target: target.store.kinds())
        return {path: kind for each in reversed(found.values()) for path, kind in each.items()}

    async def check(self, records: Sequence[Record], within: Scope = _NONE) -> None:
        """Raise the `InvalidQuery` that `put` would, without writing."""
        (await self.placer(records)).place(records, within)

    async def placer(self, records: Sequence[Record]) -> Placer:
        """For checking these records one by one."""
        with self.with_siblings() as round:
            return await placer_for(records, self.required, True, round)

    @contextmanager
    def with_siblings(self) -> Iterator[Round]:
        """For reading wherever a document that is being written may be."""
        round = Round(self._reached())
        try:
            yield round
        finally:
            self._drop(round.errors)

    async def put(
        self,
        records: Sequence[Record],
        *,
        ready: Ready = _NONE,
        is_verified: bool = False,
        kinds: Mapping[str, FieldKind] | None = None,
        dimensions: int | None = None,
        within: Scope = _NONE,
        wait: bool = True,
    ) -> None:
        """Write one batch. With no records, it only checks the plan and creates what is missing.

        `is_verified` says that each backend's own embedder made its `ready` vectors. `dimensions`
        is for a backend that gets no vector to tell them from.
        """
        kinds = kinds_of(records) if kinds is None else kinds
        try:
            copies = await self.vectoriser.copies(records, ready, is_verified)
            targets = self.round.live
            plans = {t: await plan_for(t, copies[t], kinds, dimensions) for t in targets}
        except BackendError as error:  # Keywords without their vectors would put the two apart.
            self.round.fail([target for target in self.round.live if target.embedder], error)
            self.round.fail(self.round.live, Skipped("an embedder"))
            return
        await self._make(
            Put(
                targets=self._reached(),
                wait=wait,
                records=records,
                copies=copies,
                plans=plans,
                within=within,
                required=self.required,
                siblings=self._siblings,
            )
        )
        self.counts.update(dict.fromkeys(self.round.live, len(records)))

    async def remove(
        self,
        choose: Callable[[Round], Awaitable[Mapping[Target, Sequence[str]]]],
        *,
        erase: bool = False,
        wait: bool = True,
    ) -> int:
        """Delete the keys that `choose` finds in each backend. Returns how many there were."""
        chosen: dict[Target, Sequence[str]] = {}

        async def remember(round: Round) -> Mapping[Target, Sequence[str]]:
            chosen.update(await choose(round))
            return chosen

        await self._make(Removal(targets=self._reached(), wait=wait, choose=remember, erase=erase))
        self.counts.update({target: len(chosen[target]) for target in self.round.live})
        return len(set().union(*chosen.values()))

    async def exclusively(self, source: Target, change: Callable[[], Awaitable[None]]) -> None:
        """Make a change through `round`, while writes to these backends and to `source` wait."""

        async def make(locked: Round) -> None:
            self._adopt(locked.errors, source)
            await change()
            for target, error in self.round.errors.items():
                if target in locked.live and not isinstance(error, Skipped):
                    locked.fail([target], error)

        step = Exclusive(targets=[source, *self.round.live], wait=False, make=make)
        self._adopt(await self._commits.make(step), source)

    def _adopt(self, errors: Mapping[Target, BackendError], source: Target) -> None:
        """A source that is only skipped, for a backend that commits with it, can still be read."""
        for target, error in errors.items():
            if target is source and not isinstance(error, Skipped):
                raise error
            if target in self.round.live:
                self.round.errors[target] = error
        self.round.live = [target for target in self.round.live if target not in errors]

    async def commit(self) -> None:
        """Make searchable what was written without waiting."""
        await self._make(Change(targets=self._reached()))

    def require_whole(self, count: int = 0) -> WriteResponse:
        took = now() - self._started
        targets = dict.fromkeys([*self.targets, *self.round.errors])
        reports = {target.name: self._report(target, took) for target in targets}
        errors = self.round.errors.items()
        if failed := [target.name for target, error in errors if not isinstance(error, Skipped)]:
            causes = "; ".join(f"backend {name!r}: {reports[name]}" for name in failed)
            raise WriteFailed(causes, reports)
        return WriteResponse(count, reports, milliseconds(took))

    async def _make(self, change: Change) -> None:
        if change.targets:
            self._drop(await self._commits.make(change))

    def _reached(self) -> list[Target]:
        live, errors = self.round.live, self.round.errors
        return live + [
            s for s, shard in self._siblings.items() if shard in live and s not in errors
        ]

    def _drop(self, errors: Mapping[Target, BackendError]) -> None:
        self.round.errors.update(errors)
        self.round.live = [target for target in self.round.live if target not in errors]

    def _report(self, target: Target, took: float) -> Report:
        outcome = Outcome(self.counts[target])
        if isinstance(error := self.round.errors.get(target), Skipped):
            outcome += Outcome(0, "skipped", error.reason)
        elif error:
            outcome += Outcome.of(error)
        return outcome.report(took, self._scrub)


async def plan_for(
    target: Target,
    records: Sequence[Record],
    kinds: Mapping[str, FieldKind],
    dimensions: int | None,
) -> Plan:
    if not target.needs_vector:
        return Plan(kinds=kinds)
    dimensions = next((len(each.vector) for each in records if each.vector is not None), dimensions)
    if embedder := target.embedder:
        dimensions = dimensions or await embedder.dimensions()
    return Plan(kinds=kinds, model=target.model, dimensions=dimensions)
