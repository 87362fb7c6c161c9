"""The tantivy index of a generation, which finds rows. It can be built again from the log.

row           the document's number, in order of writing
bit           2 ** (row % 53); see `Terms.rows_matching`
file          for a chunk, its file
facts         hashes of the fields' values, for equality; see `filtering`
ordered       the fields' numbers and instants, for ranges
words_*       keyword only: the analysed text of each search field
id, chunk, entry    filled only in format 1
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tantivy import Index, Query, Schema, SchemaBuilder

from search_broker.plugin import elements, value_at
from search_broker_adapters.local.analysis import analysed, analyzers
from search_broker_adapters.local.filtering import FACTS, ORDERED
from search_broker_adapters.local.folder import Layout, Manifest
from search_broker_adapters.local.integrity import (
    LISTS,
    META,
    Stamps,
    reading,
    segments_of,
    stamps,
    verify_checksum,
    verify_footer,
)

WORD_BITS = 53  # What a float holds exactly.
_RUNS = {"field": "row", "interval": WORD_BITS, "min_doc_count": 1}
_ROWS_PER_SUM = 60_000 * WORD_BITS  # tantivy refuses an aggregation of over 65,000 buckets.
# Looking at every file for every search would add a fifth to its time.
_SECONDS_TRUSTED = 0.1


def schema_for(layout: Layout) -> Schema:
    schema = SchemaBuilder()
    for name in ("id", "file", FACTS):
        schema.add_text_field(name, tokenizer_name="raw", index_option="basic")
    schema.add_unsigned_field("row", indexed=True, fast=True)
    schema.add_unsigned_field("chunk", fast=True)
    schema.add_float_field("bit", fast=True)
    schema.add_bytes_field("entry", stored=True)
    schema.add_json_field(ORDERED, fast=True, tokenizer_name="raw", index_option="basic")
    for position, name in product(range(len(layout.fields)), analyzers(layout)):
        schema.add_text_field(words(position, name), tokenizer_name=name, index_option="freq")
    return schema.build()


@cache
def words(position: int, analyzer: str) -> str:
    """The tantivy field for a search field, whose own name tantivy might not accept."""
    return f"words_{position}_{analyzer}"


def texts(fields: Mapping[str, Any], path: str) -> list[str]:
    values = elements(value_at(fields, path))
    return [str(value) for value in values if not isinstance(value, dict)]


def word_texts(layout: Layout, fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each `words_*` field in which a document has terms, and those with spaces between them."""
    for position, path in enumerate(layout.fields):
        text = "\n".join(texts(fields, path))
        for analyzer, terms in analysed(text, layout).items() if text else ():
            if terms:
                yield words(position, analyzer), terms


@contextmanager
def _lockable(folder: Path) -> Iterator[Path]:
    """tantivy writes a lock file even to read, so a read-only index is opened through links."""
    locks = list(folder.glob("*.lock"))
    if all(os.access(path, os.W_OK) for path in (folder, *locks)):
        yield folder
        return
    with TemporaryDirectory() as links:
        for file in set(folder.iterdir()).difference(locks):
            Path(links, file.name).symlink_to(file)
        yield Path(links)


class Terms:
    """Verified, and open for reading from any number of threads. Its files never change."""

    def __init__(self, generation: Path, manifest: Manifest, verified: Stamps) -> None:
        self.path = generation / (manifest.head.terms or "")
        self.rows = manifest.head.indexed if manifest.written else manifest.rows
        self._looked = monotonic()
        self.stamps = stamps(self.path, {*LISTS, *manifest.checksums})
        for name in manifest.checksums:
            verify_checksum(self.path / name, manifest.checksums)
        self.segments = segments_of(self.path)
        names = [name for segment in self.segments for name in segment.files]
        self.stamps |= stamps(self.path, names)
        for name in names:
            if name not in verified or verified[name] != self.stamps.get(name):
                verify_footer(self.path / name)
        with _lockable(self.path) as path, reading(self.path / META):
            self.index = Index.open(str(path))
            self.index.config_reader("manual")
            self.schema = self.index.schema
            self.searcher = self.index.searcher()

    def is_untouched(self, thorough: bool) -> bool:
        if thorough or monotonic() - self._looked >= _SECONDS_TRUSTED:
            if stamps(self.path, self.stamps) != self.stamps:
                return False
            self._looked = monotonic()
        return True

    def rows_matching(self, query: Query) -> NDArray[np.bool_]:
        """For each row, whether it is in this index and matches.

        Listing the matches would make a Python object of each. Instead tantivy adds up the `bit`
        of the matches in each run of 53 rows, and those sums are the words of a bitmap.
        """
        buckets = []
        for start in range(0, self.rows, _ROWS_PER_SUM):
            bounds = {"min": start, "max": start + _ROWS_PER_SUM - 1}
            runs = {
                "histogram": {**_RUNS, "hard_bounds": bounds},
                "aggs": {"word": {"sum": {"field": "bit"}}},
            }
            buckets += self.searcher.aggregate(query, {"runs": runs})["runs"]["buckets"]
        words = np.zeros((self.rows // WORD_BITS + 1, 1), "<u8")
        positions = [int(bucket["key"]) // WORD_BITS for bucket in buckets]
        words[positions, 0] = [bucket["word"]["value"] for bucket in buckets]
        bits = np.unpackbits(words.view(np.uint8), axis=1, count=WORD_BITS, bitorder="little")
        return bits.view(np.bool_).ravel()[: self.rows]
