"""Which stored documents a run removes: those that its paths gave before, and no longer do."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial, reduce

from search_broker.files.problems import BadInput, counted, some_of
from search_broker.indexing.backends import require_all_live
from search_broker.indexing.folders import fates_of, path_in
from search_broker.indexing.reading.documents import RECORDS, record_id
from search_broker.indexing.reading.origins import folders_around, within
from search_broker.indexing.reading.sources import Input, Source
from search_broker.indexing.survey import Survey
from search_broker.model.filter_syntax import restricted
from search_broker.model.keys import split_key
from search_broker.model.writing import Record, Selection
from search_broker.writing.corpus import Corpus
from search_broker.writing.round import Round
from search_broker.writing.targets import Target

_SHARED = "/"
"""Ends the origin of a chunk that a folder inside that one has loaded too. Either may prune it."""

_Mark = tuple[str, str | None, tuple[str, int] | None]
"""A stored record's key, origin and `chunk_of`. If a write changes these, it is not pruned."""


class Pruning:
    def __init__(self, input: Input, found: Survey, is_forced: bool, notes: list[str]) -> None:
        self._input, self._found, self._is_forced, self._notes = input, found, is_forced, notes
        self._folders = {origin for origin, path in input.named.items() if path.is_dir()}
        self._origins: dict[str, set[str | None]] = defaultdict(set)
        """What the stored chunks of each file of this run have as their origin."""
        self._files: dict[str | None, dict[str, set[_Mark]]] = defaultdict(dict)
        """The stored files by origin, with the chunks of those that this run does not read."""
        self._records: dict[str | None, set[_Mark]] = defaultdict(set)
        """The stored records that are not in the input, by origin."""
        self._doomed: set[_Mark] = set()
        self._excluded: set[str] = set()
        self.absent_records = 0

    @property
    def removed(self) -> int:
        return len({key for key, _, _ in self._doomed})

    @property
    def excluded_files(self) -> int:
        return len(self._excluded)

    @property
    def keeps_any(self) -> bool:
        return bool(self.absent_records or self._excluded)

    async def plan(self, corpus: Corpus) -> None:
        """Changes nothing. Raises `BadInput` if most of a folder has gone."""
        counts, scan = self._found.chunk_counts, partial(self._scan, corpus)
        shared = {outer + _SHARED for f in self._folders for outer in (f, *folders_around(f))}
        await scan(self._see, origins=[*self._input.named, *shared])
        if counts:
            await scan(self._see_own_chunk, files=list(counts))
        await self._plan_split(corpus)
        # Only a look at everything finds chunks with no origin, so it takes a sign of them.
        has_old = any(None in origins for origins in self._origins.values())
        if self._folders and (has_old or self._is_forced or not self._input.sources):
            await scan(self._see_old_chunk)
        for origin in self._input.named:
            links = [str(p) for route, p in self._input.dangling.items() if within(origin, route)]
            if not links:
                self._plan_path(origin)
            elif self._stored_files(origin) or self._records[origin]:
                self._notes.append(
                    f"pruned nothing from {self._input.named[origin]}, since {some_of(links)} "
                    "may lead to a volume that is not mounted: mend, remove or --exclude it"
                )
        if self._is_forced or (self._folders and counts):
            self._notes += [
                f"backend {target.name!r} cannot list its documents, so it loses a changed "
                "file's stale chunks but is never pruned"
                for target in corpus.targets
                if not target.can_find
            ]

    def origin_for(self, source: Source) -> str:
        named = [o for o in (source.route, *folders_around(source.route)) if o in self._input.named]
        if not source.is_prose:
            return named[0]
        stored = sorted(filter(None, self._origins[source.name]))
        return reduce(partial(_merged, source.route), [*stored, *named])

    async def apply(self, corpus: Corpus) -> None:
        owner = self._found.stamp.owner
        counts = {file + owner: count for file, count in self._found.chunk_counts.items()}
        selection = Selection(keys=list({key for key, _, _ in self._doomed}))

        async def trim(target: Target) -> None:
            if counts and not target.can_find:
                await target.store.trim(counts)

        async def choose(round: Round) -> dict[Target, list[str]]:
            found = await round.each(lambda target: target.find(selection, _mark, fields=False))
            return {t: [m[0] for m in marks if m in self._doomed] for t, marks in found.items()}

        await corpus.round.each(trim)
        if self._doomed:
            await corpus.remove(choose, wait=False)

    async def _scan(
        self, corpus: Corpus, see: Callable[[Record], None], **lists: list[str]
    ) -> None:
        stamp = self._found.stamp

        def read(record: Record) -> None:
            if stamp.owns(record):
                see(record)

        await self._find(corpus, read, bool(stamp.paths), lists)

    async def _find(
        self,
        corpus: Corpus,
        see: Callable[[Record], None],
        fields: bool,
        lists: Mapping[str, list[str]],
    ) -> None:
        scope = {field: (value,) for field, value in self._found.stamp.scope.items()}
        selection = Selection(filter=restricted(None, scope), **lists)
        # A file or record of this run replaces its earlier form in any shard. A path speaks only
        # for the shard that it is loaded into.
        is_named = "files" in lists or "ids" in lists
        with corpus.with_siblings() if is_named else nullcontext(corpus.round) as round:
            await round.each(lambda target: target.find(selection, see, fields=fields))
        require_all_live(corpus)

    async def _plan_split(self, corpus: Corpus) -> None:
        """A record replaces its earlier form, whole or in chunks, whichever path loaded that."""
        ids, stamp = self._found.ids, self._found.stamp

        def see(record: Record) -> None:
            id = split_key(record.id)[0]
            if not (whole := record_id(id, record.chunk_of)) or (id != whole and ids.place_of(id)):
                return
            if (own := ids.required_fields(whole)) is not None and stamp.owns(record, own):
                self._doomed.add(_mark(record))

        fields = bool(stamp.paths or stamp.required)
        for lists in ({"files": [RECORDS]}, {"ids": ids.split()}):
            if all(lists.values()):
                await self._find(corpus, see, fields, lists)

    def _see(self, record: Record) -> None:
        if whole := _record_of(record.id, record.chunk_of):
            if not self._found.ids.place_of(whole):
                self._records[record.origin].add(_mark(record))
        elif record.chunk_of:
            marks = self._files[record.origin].setdefault(file := record.chunk_of[0], set())
            if file not in self._found.chunk_counts:
                marks.add(_mark(record))

    def _see_own_chunk(self, record: Record) -> None:
        assert record.chunk_of
        file, number = record.chunk_of
        self._origins[file].add(record.origin)
        if number >= self._found.chunk_counts[file]:
            self._doomed.add(_mark(record))

    def _see_old_chunk(self, record: Record) -> None:
        """Only `index` writes chunks, and before it kept origins their names were all it had."""
        if record.chunk_of and record.origin is None:
            self._see(record)

    def _stored_files(self, origin: str) -> dict[str, set[_Mark]]:
        files: dict[str, set[_Mark]] = defaultdict(set)
        own = [origin, origin + _SHARED]
        around = [None, *(outer + _SHARED for outer in folders_around(origin))]
        name = self._input.name_of(self._input.named[origin])
        for each in [*own, *around] if origin in self._folders else own:
            for file, marks in self._files[each].items():
                if each in own or path_in(name, file):
                    files[file] |= marks
        return files

    def _plan_path(self, origin: str) -> None:
        files, records = self._stored_files(origin), self._records[origin]
        if self._is_forced:
            self._doomed.update(records, *files.values())
            return
        self.absent_records += len({_record_of(key, chunk_of) for key, _, chunk_of in records})
        excluded: set[str] = set()
        if origin in self._folders:
            excluded, gone, paths = fates_of(files, origin, self._input, self._found.chunk_counts)
            if 2 * len(gone) > paths:
                raise BadInput(
                    f"{self._input.named[origin]} has lost {len(gone):,} of its "
                    f"{counted(paths, 'indexed file')} ({some_of(sorted(gone))}), so nothing was "
                    "changed. If a volume is not mounted, mount it; to remove them, add --prune"
                )
        self._excluded |= excluded
        self._doomed.update(*(marks for file, marks in files.items() if file not in excluded))


def _record_of(key: str, chunk_of: tuple[str, int] | None) -> str | None:
    return record_id(split_key(key)[0], chunk_of)


def _mark(record: Record) -> _Mark:
    return record.id, record.origin, record.chunk_of


def _merged(file: str, old: str, new: str) -> str:
    """A chunk has one origin. Of two that nest it keeps the outer, which must go on pruning it."""
    first, second = old.removesuffix(_SHARED), new.removesuffix(_SHARED)
    if first == second:
        return max(old, new)
    if within(first, second):
        return old if second == file else first + _SHARED
    return second + _SHARED if within(second, first) and first != file else new
