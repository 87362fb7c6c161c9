"""Making a corpus's backends hold what one of them holds."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from search_broker.model.contracts import Candidate
from search_broker.model.errors import BackendError, Fault, InvalidQuery
from search_broker.model.filters import Filter
from search_broker.model.keys import split_key
from search_broker.model.results import Synced, SyncResponse
from search_broker.model.writing import FieldKind, Plan, Record
from search_broker.writing.comparison import Versions, counterparts, has_stale_vector
from search_broker.writing.corpus import Corpus, plan_for
from search_broker.writing.digests import digest_of
from search_broker.writing.kinds import kinds_of, widest
from search_broker.writing.lending import Lenders
from search_broker.writing.records import content_of
from search_broker.writing.round import Round
from search_broker.writing.targets import Target

Progress = Callable[[str, int, int | None], None]


class Sync:
    """Reading and embedding hold up no other write. So before each change it looks again, with
    other writes kept out, and leaves alone any record that one of them has touched meanwhile."""

    def __init__(
        self, source: Target, corpus: Corpus, everyone: Sequence[Target], filter: Filter | None
    ) -> None:
        """`corpus` has the backends to write, and `everyone` all that may have vectors to lend.

        Only the source's documents within `filter` are copied.
        """
        self._filter = filter
        self._source, self._corpus, self._round = source, corpus, corpus.round
        self._versions = Versions(everyone)
        self._lenders = Lenders(source, everyone, corpus.vectoriser)
        self._changes = {target: Synced() for target in corpus.targets}
        self._kinds: dict[str, FieldKind] = {}

    async def run(self, prune: bool, progress: Progress | None = None) -> SyncResponse:
        total = done = 0
        try:
            total = await self._survey()
            await self._round.check(lambda _: Plan(kinds=self._kinds))
            # An empty change, at which a damaged store repairs itself, and can be read again.
            await self._corpus.remove(_nothing, wait=False)
            async with aclosing(self._source.scan(self._filter)) as batches:
                while self._round.live and (batch := await anext(batches, None)):
                    await self._copy(batch)
                    done += len(batch)
                    if progress:
                        progress("Syncing", done, total)
            for target in self._corpus.targets:
                await self._find_surplus(target, prune)
        except BackendError as error:
            self._round.errors[self._source] = error
        await self._corpus.commit()
        whole, vectoriser = self._corpus.require_whole(total), self._corpus.vectoriser
        changes = {target.name: synced for target, synced in self._changes.items()}
        return SyncResponse(
            total, whole.backends, whole.took_ms, changes, vectoriser.embedded, vectoriser.reused
        )

    async def _survey(self) -> int:
        """A field's kind must be settled over all the records before any index is made."""
        source, count = self._source, 0
        documents = source.backend.documents
        is_renamed = documents.naming.field_map or source.backend.settings.id_hash
        seen: dict[str, set[FieldKind]] = defaultdict(set)
        async with aclosing(source.scan(self._filter)) as batches:
            async for batch in batches:
                count += len(batch)
                for path, kind in kinds_of(batch).items():
                    seen[path].add(kind)
                for record in batch:
                    id = documents.id_of(Candidate(record.id, None, record.fields))
                    if str(id) != split_key(record.id)[0] or is_renamed:
                        raise InvalidQuery(
                            f"backend {source.name!r} is read through `id_field`, `id_hash`, "
                            "`field_map` or `layout`, so a copy would not hold the same documents"
                        )
        self._require_records(count)
        stored = await source.do(source.store.kinds)
        for path, kinds in seen.items():
            if stored.get(path, "text") != "text":
                kinds.add(stored[path])
            self._kinds[path] = widest(kinds)
        return count

    def _require_records(self, found: object) -> None:
        if not found:
            name = self._source.name
            raise InvalidQuery(f"backend {name!r} is empty or has no index, so it is no source")

    async def _copy(self, batch: Sequence[Record]) -> None:
        held = await self._round.each(lambda target: counterparts(target, batch))
        wanted = {
            target: [r for r in batch if not self._is_current(target, found.get(r.id), r)]
            for target, found in held.items()
        }
        await self._corpus.vectoriser.test_models([t for t in wanted if wanted[t]])
        copies, plans = await self._copies(wanted, kinds_of(batch) | self._kinds)
        if not plans:
            return

        async def write(target: Target, current: Mapping[str, Record]) -> None:
            if target not in plans:
                return
            before, now = held[target], await counterparts(target, copies[target])
            untouched = {record.id for record in batch if current.get(record.id) == record}
            records = [
                r for r in copies[target] if r.id in untouched and now.get(r.id) == before.get(r.id)
            ]
            if records:
                _require_vectors(target, records)
                await target.store.begin(plans[target])
                await target.store.apply(records, ())
            written[target] = len(records)

        async def change() -> None:
            stale = {record.id: record for records in copies.values() for record in records}
            current = await self._in_source(list(stale.values()))
            await self._round.check(lambda target: plans.get(target, Plan(kinds={})))
            await self._round.each(partial(write, current=current))

        written: dict[Target, int] = {}
        await self._corpus.exclusively(self._source, change)
        for target in self._round.live:
            self._changes[target].copied += written.get(target, 0)
            self._corpus.counts[target] += written.get(target, 0)

    def _is_current(self, target: Target, stored: Record | None, record: Record) -> bool:
        if stored is None or stored.origin != record.origin or has_stale_vector(target, stored):
            return False
        return self._versions.are_same(stored, record)

    async def _copies(
        self, wanted: Mapping[Target, Sequence[Record]], kinds: Mapping[str, FieldKind]
    ) -> tuple[dict[Target, list[Record]], dict[Target, Plan]]:
        groups: dict[object, list[Target]] = defaultdict(list)
        for target in self._round.live:
            if wanted[target]:
                groups[target.needs_vector, target.embedder].append(target)
        copies, plans = {}, {}
        for group in groups.values():
            records = list({r.id: r for target in group for r in wanted[target]}.values())
            try:
                if group[0].needs_vector:
                    made = await self._lenders.copies(records, group[0].embedder)
                else:
                    made = {r.id: replace(r, digest=digest_of(r, "")) for r in records}
                for target in group:
                    copies[target] = [made[record.id] for record in wanted[target]]
                    plans[target] = await plan_for(target, copies[target], kinds, None)
            except BackendError as error:
                self._round.fail(group, error)
        return copies, plans

    async def _find_surplus(self, target: Target, prune: bool) -> None:
        async with aclosing(target.scan(fields=False)) as batches:
            while target in self._round.live:
                try:
                    batch = await anext(batches, None)
                except BackendError as error:
                    self._round.fail([target], error)
                    return
                if batch is None:
                    return
                known = await self._in_source(batch, fields=False)
                surplus = [record for record in batch if record.id not in known]
                if surplus and prune:
                    change = partial(self._prune, target, surplus)
                    await self._corpus.exclusively(self._source, change)
                else:
                    self._changes[target].surplus += len(surplus)

    async def _prune(self, target: Target, surplus: Sequence[Record]) -> None:
        if repairs := self._source.store.notes():
            raise BackendError("it was repaired, and may have lost documents", detail=repairs[0])
        known = await self._in_source(surplus, fields=False)
        async with aclosing(self._source.scan(self._filter, fields=False)) as batches:
            self._require_records(await anext(batches, None))  # It may have been dropped since.
        if target in self._round.live:
            keys = [record.id for record in surplus if record.id not in known]
            try:
                await target.do(partial(target.store.apply, (), keys))
            except BackendError as error:
                self._round.fail([target], error)
            else:
                self._changes[target].deleted += len(keys)
                self._corpus.counts[target] += len(keys)

    async def _in_source(self, records: Sequence[Record], fields: bool = True) -> dict[str, Record]:
        return await self._source.do(partial(counterparts, self._source, records, fields=fields))


async def _nothing(round: Round) -> dict[Target, list[str]]:
    return {target: [] for target in round.live}


def _require_vectors(target: Target, records: Sequence[Record]) -> None:
    for record in records if target.needs_vector else ():
        if record.vector is None and content_of(record):
            id = split_key(record.id)[0]
            reason = f"no backend has a vector for document {id!r}: set `embedder`"
            raise BackendError(reason, Fault.REJECTED)
