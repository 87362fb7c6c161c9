"""One run of `index`, top to bottom: check everything, and only then write."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from os import PathLike
from pathlib import Path

from anyio.lowlevel import checkpoint

from search_broker.files.problems import BadInput, Findings, some_of
from search_broker.indexing.backends import notes_of, open_corpus, require_all_live
from search_broker.indexing.job import IndexOptions, Progress, Summary
from search_broker.indexing.kinds import Fields
from search_broker.indexing.merging import merged
from search_broker.indexing.pruning import Pruning
from search_broker.indexing.reading.documents import Document, read_documents
from search_broker.indexing.reading.sizing import Sizing
from search_broker.indexing.reading.sources import Finder, Source
from search_broker.indexing.ready_vectors import ReadyVectors
from search_broker.indexing.splitting import split
from search_broker.indexing.stamp import Stamp
from search_broker.indexing.survey import Ids, Survey, kept_ids
from search_broker.indexing.tokenizers import sizing_for
from search_broker.model.errors import BackendError
from search_broker.model.writing import Record
from search_broker.settings.schema import BrokerSettings
from search_broker.telemetry.secrets import Scrubber
from search_broker.writing.corpus import Corpus
from search_broker.writing.records import BATCH_RECORDS, batches

__all__ = ["BadInput", "IndexOptions", "Progress", "Summary", "index_files"]


async def index_files(
    settings: BrokerSettings,
    paths: Iterable[str | PathLike[str]],
    options: IndexOptions = IndexOptions(),  # noqa: B008 (it is frozen)
    progress: Progress | None = None,
) -> Summary:
    """Write the documents in these files and folders to every backend that can be written.

    Raises `BadInput`, `ConfigError` or, for `scope` and `set`, `InvalidQuery` before changing
    anything; or else `BackendError`. The same call finishes a run that failed or was killed.
    """
    findings = Findings()
    async with AsyncExitStack() as stack:
        corpus = open_corpus(settings, options, findings.notes, stack)
        run = _Run(settings, list(map(Path, paths)), options, corpus, findings, progress)
        try:
            return await run.index()
        except BackendError as error:
            scrub = Scrubber(settings.secrets())
            # What a repair lost is told now, since the next run will find the index sound.
            detail = scrub("\n".join(filter(None, [error.detail, *notes_of(corpus)])))
            raise BackendError(scrub(error.reason), error.fault, detail=detail or None) from None


class _Run:
    def __init__(
        self,
        settings: BrokerSettings,
        paths: Sequence[Path],
        options: IndexOptions,
        corpus: Corpus,
        findings: Findings,
        progress: Progress | None,
    ) -> None:
        self._options, self._corpus, self._findings = options, corpus, findings
        self._progress = progress or (lambda *_: None)
        self._ready = ReadyVectors(options.vectors) if options.vectors else None
        self._input = Finder(options, _own_paths(settings, options), findings).find(paths)
        self._sources = self._input.sources
        self._settings, self._sizing = settings, Sizing(options.chunk_size)
        if self._ready and options.split:
            raise BadInput("--vectors has a row for each record, so it cannot go with --split")
        if self._ready and (prose := [str(s.path) for s in self._sources if s.is_prose]):
            raise BadInput(f"--vectors is for records, not text cut into chunks: {some_of(prose)}")

    async def index(self) -> Summary:
        corpus, notes = self._corpus, self._findings.notes
        await self._load_tokenizers()
        with kept_ids() as ids:
            found = await self._survey(ids)
            self._progress("Preparing", 0, None)
            pruning = Pruning(self._input, found, self._options.prune, notes)
            await pruning.plan(corpus)
        # A file that has been emptied is still work: its old chunks must go.
        if not (found.documents or found.chunk_counts or pruning.removed):
            hint = ["--prune removes what was indexed from there before"] * pruning.keeps_any
            raise BadInput("\n  ".join(["found no records or text to index", *notes, *hint]))
        if self._ready:
            self._ready.check(found.documents)
            for embedder in {target.embedder for target in corpus.targets if target.embedder}:
                await self._ready.check_made_by(embedder, found)

        await self._write(found, pruning)
        self._progress("Committing", found.documents, found.documents)
        await pruning.apply(corpus)
        require_all_live(corpus)
        await corpus.commit()
        require_all_live(corpus)

        return Summary(
            files=len(self._sources),
            records=found.documents - found.chunks,
            chunks=found.chunks,
            long_records=found.long_records,
            embedded=corpus.vectoriser.embedded,
            reused=corpus.vectoriser.reused,
            removed=pruning.removed,
            absent_records=pruning.absent_records,
            excluded_files=pruning.excluded_files,
            backends=[target.name for target in corpus.targets],
            notes=notes + notes_of(corpus),
        )

    @property
    def _embeds(self) -> bool:
        return not self._ready and any(target.embedder for target in self._corpus.targets)

    async def _load_tokenizers(self) -> None:
        load = partial(sizing_for, self._settings, self._corpus, self._options.chunk_size)
        if self._options.split or any(source.is_prose for source in self._sources):
            self._sizing = await load(self._findings.notes)
        elif self._embeds:
            with suppress(BackendError):  # They only count, and stored vectors may be enough.
                self._sizing = await load([])

    async def _survey(self, ids: Ids) -> Survey:
        stored = await self._corpus.kinds()
        require_all_live(self._corpus)
        stamp = Stamp(self._options, self._corpus.required, stored)
        self._corpus.require_own_names(stamp.scope)
        fields = Fields(self._options, stored, stamp)
        found = Survey(self._sources, fields, stamp, ids, self._findings)
        for documents in self._batches(stamp, self._findings):
            await found.observe(documents, self._corpus)
            require_all_live(self._corpus)
            if self._embeds:
                records = (each.content for each in documents if not each.chunk_of)
                found.long_records += sum(self._sizing.share(each) >= 1 for each in records)
            self._progress("Checking", found.documents, None)
            await checkpoint()
        found.settle()
        return found

    async def _write(self, found: Survey, pruning: Pruning) -> None:
        await self._put([], 0, found)  # Every backend may refuse before any text is embedded.
        done, findings = 0, Findings()
        self._progress("Indexing", done, found.documents)
        for documents in self._batches(found.stamp, findings):
            origins = {each: pruning.origin_for(each) for each in {d.source for d in documents}}
            _require_unchanged(origins)
            records = [
                found.stamp.record(d, found.fields.of(d), origins[d.source]) for d in documents
            ]
            await self._put(records, done, found)
            done += len(documents)
            self._progress("Indexing", done, found.documents)
        _require_unchanged(self._sources)
        if findings.problem_count:
            raise BadInput("the input could not be read a second time: run the command again")

    async def _put(self, records: Sequence[Record], start: int, found: Survey) -> None:
        ready, dimensions = {}, None
        if self._ready:
            rows, dimensions = self._ready.rows(start, len(records)), self._ready.dimensions
            targets = [target for target in self._corpus.targets if target.needs_vector]
            takes_arrays = all(target.store.takes_arrays for target in targets)
            ready = dict.fromkeys(targets, list(rows) if takes_arrays else rows.tolist())
        await self._corpus.put(
            records,
            ready=ready,
            is_verified=True,
            kinds=found.kinds,
            dimensions=dimensions,
            wait=False,
        )
        require_all_live(self._corpus)

    def _batches(self, stamp: Stamp, findings: Findings) -> Iterator[list[Document]]:
        scoped = {*stamp.required, *stamp.scope}
        documents: Iterator[Document] = map(
            stamp.on, read_documents(self._sources, self._options, findings, self._sizing, scoped)
        )
        if self._options.merge_rows:
            documents = merged(documents, stamp.required, findings)
        if self._options.split:
            documents = split(documents, self._sizing)
        # Each batch costs a commit and some round trips, but a failure loses its embeddings.
        most = BATCH_RECORDS if self._embeds else 4 * BATCH_RECORDS
        return batches(documents, lambda document: document.text, most)


def _require_unchanged(sources: Iterable[Source]) -> None:
    """What the first pass found out holds only for the bytes that it read."""
    if changed := [str(source.path) for source in sources if source.has_changed()]:
        raise BadInput(f"{some_of(changed)} changed during the run: run the command again")


def _own_paths(settings: BrokerSettings, options: IndexOptions) -> list[Path]:
    """The YAML, the vectors, and whatever the settings point at: indexes and models."""
    sections = [*settings.backends.values(), *settings.embedders.values()]
    values = [value for section in sections for _, value in section]
    return [v for v in (*values, options.config_file, options.vectors) if isinstance(v, Path)]
