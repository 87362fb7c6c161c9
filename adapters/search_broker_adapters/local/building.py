"""Writing what a manifest will name: a new tantivy index, or a whole generation."""

import ctypes
import json
import os
import platform
import shutil
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from tantivy import Document, Index, Query, TextAnalyzerBuilder, Tokenizer

from search_broker_adapters.local.analysis import analyzers
from search_broker_adapters.local.filtering import add_fact, make_filterable
from search_broker_adapters.local.folder import FORMAT, Folder, Head, Layout, Manifest
from search_broker_adapters.local.integrity import LISTS, checksum, flush, flush_names, stamps
from search_broker_adapters.local.kinds import Kinds, akin, kinds_in
from search_broker_adapters.local.log import APPENDED, DOCUMENTS, Log, append
from search_broker_adapters.local.matrix import MATRIX, Floats
from search_broker_adapters.local.rows import Entry, numbers, pages
from search_broker_adapters.local.terms import WORD_BITS, Terms, schema_for, word_texts

# tantivy writes a segment whenever this fills, which is what keeps memory flat.
_BUFFER_BYTES = 32 << 20


def new_generation(
    folder: Folder, layout: Layout, documents: Iterable[tuple[Entry, Floats | None]], kinds: Kinds
) -> Manifest:
    """Of `kinds`, it keeps those that still apply."""
    path = folder.new_generation()
    for name in APPENDED:
        if name != MATRIX or not layout.fields:
            (path / name).touch()
    manifest = Manifest(FORMAT, path.name, 0, layout, written=Head())
    held: Kinds = frozenset()
    for page in pages(documents):
        manifest = append(path, manifest, page, ())
        held |= kinds_in(entry.fields() for entry, _ in page)
    manifest = flushed(path, append(path, manifest, (), held | akin(kinds, held)))
    manifest = Draft(Log(path, manifest), None).finished()
    flush_names(folder.path)
    return manifest


def flushed(generation: Path, manifest: Manifest) -> Manifest:
    found = stamps(generation, APPENDED)
    for name in found:
        flush(generation / name)
    return manifest.with_head(stamps=found)


class Draft:
    """A tantivy index of every row. The old one stays as it is, for readers and for a crash."""

    def __init__(self, log: Log, old: Terms | None) -> None:
        self.base, self.path = log.manifest, log.path / f"terms-{uuid.uuid4().hex}"
        self.path.mkdir()
        if old:
            for name in old.stamps:
                _link(old.path / name, self.path / name)
        self._index = Index(schema_for(self.base.layout), str(self.path))
        self._index.config_reader("manual")
        whitespace = TextAnalyzerBuilder(Tokenizer.whitespace()).build()
        for name in analyzers(self.base.layout):  # It is given finished terms.
            self._index.register_tokenizer(name, whitespace)
        self._examples: dict[str, str] = {}
        """A term of each `words_*` field that was given one."""
        # With one thread, documents keep their order, and so do ties between them.
        self._writer = self._index.writer(_BUFFER_BYTES, num_threads=1)
        try:
            self._add(log, old)
        except BaseException:
            del self._writer  # Stops tantivy's threads, so that the files can be removed.
            raise

    def finished(self) -> Manifest:
        """`base`, with this index. It needs no lock, and little of the interpreter."""
        index, path = self._index, self.path
        try:
            self._writer.commit()
            self._writer.wait_merging_threads()
        finally:
            del self._writer, self._index
        _return_freed_memory()
        index.reload()
        lengths = {name: _mean_length(index, name, term) for name, term in self._examples.items()}
        mode = (path.parent / DOCUMENTS).stat().st_mode
        for name in LISTS:  # tantivy makes them private, and the broker may run as another user.
            with suppress(PermissionError):  # Not every file system has modes.
                (path / name).chmod(mode)
        flush_names(path)
        flush_names(path.parent)
        manifest = replace(self.base, checksums={name: checksum(path / name) for name in LISTS})
        return manifest.with_head(
            terms=path.name, indexed=manifest.rows, lengths=manifest.head.lengths | lengths
        )

    def _add(self, log: Log, old: Terms | None) -> None:
        if old and old.searcher.num_docs > log.live[: old.rows].sum():
            dead = numbers(old.rows_matching(Query.all_query()) & ~log.live[: old.rows])
            self._writer.delete_documents_by_query(Query.term_set_query(old.schema, "row", dead))
        for rows in pages(numbers(log.live, old.rows if old else 0)):
            # A page at a time, or tantivy's thread would have to be woken for every document.
            for document in self._documents(rows, log.entries(rows)):
                self._writer.add_document(document)

    def _documents(self, rows: list[int], entries: list[Entry]) -> list[Document]:
        fields = [entry.fields() for entry in entries]
        documents = list(map(_document, rows, entries, fields))
        for document, its_fields in zip(documents, fields, strict=True):
            for field, terms in word_texts(self.base.layout, its_fields):
                document.add_text(field, terms)
                if field not in self._examples:
                    self._examples[field] = terms.split()[0]
        return documents


def _document(row: int, entry: Entry, fields: Mapping[str, Any]) -> Document:
    document = Document()
    document.add_unsigned("row", row)
    document.add_float("bit", 2.0 ** (row % WORD_BITS))
    if entry.chunk_of:
        document.add_text("file", entry.chunk_of[0])
    if entry.origin is not None:
        add_fact(document, "origin", entry.origin)
    make_filterable(document, fields)
    return document


def _mean_length(index: Index, field: str, term: str) -> float:
    """tantivy tells it only when it explains a score."""
    searcher, query = index.searcher(), Query.term_query(index.schema, field, term, "freq")
    ((_, address),) = searcher.search(query, 1, count=False).hits
    parts = [json.loads(query.explain(searcher, address).to_json())]
    while not (part := parts.pop())["description"].startswith("avgdl"):
        parts += part.get("details", ())
    return float(part["value"])


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has links, or lets one be made to another's file.
        shutil.copy2(source, target)
        flush(target)


def _return_freed_memory() -> None:
    """glibc keeps what each of tantivy's threads has freed, which adds up over a long run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
