"""Making changes one at a time, so that every backend sees them in one order.

Upserts that wait together are merged into one commit, which is most of a small write's cost.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextvars import Context
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from search_broker.model.contracts import Candidate
from search_broker.model.errors import BackendError, InvalidQuery, Overloaded
from search_broker.model.filter_syntax import Scope
from search_broker.model.writing import Plan, Record
from search_broker.writing.ownership import Held, Placer, namesakes
from search_broker.writing.patience import may_be_requests_fault
from search_broker.writing.round import Errors, Round, Skipped
from search_broker.writing.targets import Target

_MAX_WAITING = 10_000
_MOST_MERGED = 512
_KEYS_AT_ONCE = 5000


@dataclass(kw_only=True, eq=False)
class Change:
    targets: Sequence[Target]
    wait: bool = True
    done: asyncio.Future[Errors] = field(default_factory=asyncio.Future)


@dataclass(kw_only=True, eq=False)
class Put(Change):
    records: Sequence[Record]
    copies: Mapping[Target, Sequence[Record]]
    """The records as each backend gets them, with digest and vector."""
    plans: Mapping[Target, Plan]
    within: Scope
    required: Collection[str]
    siblings: Mapping[Target, Target]
    """Those of `targets` that only lose their copies, each with the shard that gains them."""


@dataclass(kw_only=True, eq=False)
class Removal(Change):
    choose: Callable[[Round], Awaitable[Mapping[Target, Sequence[str]]]]
    """Gives each backend's keys, once no other write can interfere."""
    erase: bool = False


@dataclass(kw_only=True, eq=False)
class Exclusive(Change):
    make: Callable[[Round], Awaitable[None]]
    """Reads and writes the stores itself, once no other write can interfere."""


class Commits:
    def __init__(self) -> None:
        self._queue: deque[Change] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def make(self, change: Change) -> Errors:
        """A change that has begun is finished, even if its caller is cancelled."""
        if len(self._queue) >= _MAX_WAITING:
            raise Overloaded(f"{_MAX_WAITING:,} writes are waiting; start fewer at once")
        self._queue.append(change)
        if not self._worker or self._worker.done():
            # It serves many callers, so it must not carry the first one's request id.
            self._worker = asyncio.create_task(self._work(), context=Context())
        return await change.done

    async def aclose(self) -> None:
        if self._worker and not self._worker.done():
            await asyncio.wait([self._worker])

    async def _work(self) -> None:
        try:
            while self._queue:
                if changes := self._take():
                    await self._run(changes)
        finally:
            while self._queue:  # The loop is shutting down.
                self._queue.pop().done.cancel()

    def _take(self) -> list[Change]:
        changes: list[Change] = []
        plans: dict[Target, Plan] | None = {}
        size = 0
        while self._queue and size < _MOST_MERGED:
            if not (change := self._queue[0]).done.cancelled():
                is_alike = not changes or change.targets == changes[0].targets
                plans = _merged(plans, change) if is_alike and isinstance(change, Put) else None
                if changes and plans is None:
                    break
                changes.append(change)
                size += len(change.records) if isinstance(change, Put) else _MOST_MERGED
            self._queue.popleft()
        return changes

    async def _run(self, changes: Sequence[Change]) -> None:
        round = Round(changes[0].targets)
        try:
            await self._apply(changes, round)
        except Exception as error:
            _answer(changes, error)
            return
        finally:
            for target in changes[0].targets:
                target.backend.saw_write(succeeded=target in round.live)
        if len(changes) > 1 and any(map(_may_be_one_writes_fault, round.errors.values())):
            for change in changes:
                if not change.done.done():
                    await self._run([change])
        _answer(changes, round.errors)

    async def _apply(self, changes: Sequence[Change], round: Round) -> None:
        first = changes[0]
        if puts := [change for change in changes if isinstance(change, Put)]:
            async with round.transaction():
                await self._put(puts, round)
        elif isinstance(first, Removal):
            async with round.transaction():
                await _remove(first, round)
        elif isinstance(first, Exclusive):
            async with round.transaction():
                await first.make(round)
        if any(change.wait for change in changes):
            await round.each(lambda target: target.store.commit())
        if isinstance(first, Removal) and first.erase:
            await round.each(lambda target: target.store.erase())

    async def _put(self, puts: Sequence[Put], round: Round) -> None:
        plans = puts[0].plans
        for put in puts[1:]:
            plans = _merged(plans, put) or plans
        await round.check(plans.get)
        records = [record for put in puts for record in put.records]
        is_restricted = any(put.within for put in puts)
        placer = await placer_for(records, puts[0].required, is_restricted, round)
        written: dict[Target, dict[str, Record | None]] = {t: {} for t in round.live if t in plans}
        stale: dict[Target, dict[str, None]] = {sibling: {} for sibling in puts[0].siblings}
        for put in puts:
            try:
                placements = placer.place(put.records, put.within)
            except InvalidQuery as refusal:
                if len(puts) == 1:
                    raise
                _answer([put], refusal)
                continue
            for sibling, keys in stale.items():
                copies = (held for place in placements for held in place.replaced)
                keys |= {held.record.id: None for held in copies if held.backend == sibling.name}
            for target, by_key in written.items():
                for record, place in zip(put.copies[target], placements, strict=True):
                    by_key[place.id] = replace(record, id=place.id, scope_fields=place.scope_fields)
                    for twin in place.twins:
                        if twin.backend in (None, target.name):
                            by_key[twin.record.id] = None

        async def write(target: Target) -> None:
            if (by_key := written.get(target)) is None:
                return
            await target.store.begin(plans[target])
            if by_key:
                deleted = [key for key, record in by_key.items() if record is None]
                await target.store.apply(list(filter(None, by_key.values())), deleted)

        async def evict(target: Target) -> None:
            # If its new shard did not take it, the old copy is the only one.
            if stale.get(target) and puts[0].siblings[target] in round.live:
                await target.store.apply((), list(stale[target]))

        if moves := any(stale.values()):
            await round.check(lambda target: Plan(kinds={}) if stale.get(target) else None)
        await round.each(write)
        if moves:
            await round.each(evict)


async def placer_for(
    records: Sequence[Record], required: Collection[str], is_restricted: bool, round: Round
) -> Placer:
    has_scopes = bool(required or is_restricted or any(each.scope_fields for each in records))

    async def look(target: Target) -> list[Held]:
        documents = target.backend.documents

        def held(record: Record) -> Held:
            id = documents.id_of(Candidate(record.id, None, record.fields))
            return Held(str(id), target.with_tenant(record), target.name)

        has_id_field = bool(target.backend.settings.id_field)
        return [
            each
            for selection in namesakes(records, has_id_field)
            for each in await target.find(selection, held, fields=has_scopes or has_id_field)
        ]

    return Placer(chain.from_iterable((await round.each(look)).values()), required)


async def _remove(removal: Removal, round: Round) -> None:
    await round.check(lambda _: Plan(kinds={}))
    keys = await removal.choose(round)

    async def remove(target: Target) -> None:
        for start in range(0, len(keys[target]), _KEYS_AT_ONCE):
            await target.store.apply((), keys[target][start : start + _KEYS_AT_ONCE])

    await round.each(remove)


def _merged(plans: Mapping[Target, Plan] | None, put: Put) -> dict[Target, Plan] | None:
    """The plans that serve this write too, if there are any."""
    if not plans:
        return dict(put.plans)
    if plans.keys() != put.plans.keys():
        return None
    merged = {}
    for target, plan in plans.items():
        other = put.plans[target]
        kinds = {**plan.kinds, **other.kinds}
        if (plan.model, plan.dimensions) != (other.model, other.dimensions):
            return None
        if not plan.kinds.items() <= kinds.items():
            return None
        merged[target] = replace(plan, kinds=kinds)
    return merged


def _may_be_one_writes_fault(error: BackendError) -> bool:
    return may_be_requests_fault(error) and not isinstance(error, Skipped)


def _answer(changes: Sequence[Change], result: Errors | Exception) -> None:
    for change in changes:
        if not change.done.done():
            if isinstance(result, Exception):
                change.done.set_exception(result)
            else:
                change.done.set_result(result)
