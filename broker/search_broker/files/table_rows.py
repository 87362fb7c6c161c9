"""The rows of CSV and TSV files, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from search_broker.files.json_rows import Rows
from search_broker.files.problems import Unreadable, counted, quoted, some_of
from search_broker.files.text import open_text

_DELIMITERS = ",;\t|"
_LOWEST_HEADER = 30
_LONGEST_CELL = 64 << 20
_NOT_A_TITLE = re.compile(r'"?sep=.*|[\s,;|"]*', re.IGNORECASE | re.DOTALL)


IsHeader = Callable[[list[str]], bool]


class NoHeader(Unreadable):
    """No line near the top names the columns that are wanted."""


def table_rows(path: Path, is_header: IsHeader, lack: str, notes: list[str]) -> Rows:
    """`lack` says what is missing from a file in which no line passes for the header."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with open_text(path) as file:
        top = list(islice(file, _LOWEST_HEADER))
        if not any(map(str.strip, top)):
            return
        above, delimiter = _find_header(top, is_header, lack)
        if titles := [line.strip() for line in top[:above] if not _NOT_A_TITLE.fullmatch(line)]:
            notes.append(f"{path}: passed over what is above the header: {some_of(titles, 2)}")
        reader = csv.reader(
            chain(top[above:], file), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        line = above + 1
        try:
            header = _trimmed(next(reader))
            names = _names(header, line)
            line = above + reader.line_num + 1
            for row in reader:
                cells = _trimmed(row)
                if cells and cells != header:  # Joined exports repeat their header.
                    fits = len(cells) <= len(names) <= len(row)
                    record = dict(zip_longest(names, cells, fillvalue=""))
                    yield line, record if fits else _ragged(row, names)
                line = above + reader.line_num + 1
        except csv.Error as error:
            advice = 'close each quoted cell, and write a quote inside one as ""'
            raise Unreadable(f"has broken quoting ({error}): {advice}", line) from None


def _find_header(lines: Sequence[str], is_header: IsHeader, lack: str) -> tuple[int, str]:
    """The first line that is a header, and the delimiter with which it is."""
    for index, line in enumerate(lines):
        splits = {
            d: next(csv.reader([line], delimiter=d, skipinitialspace=True)) for d in _DELIMITERS
        }
        if headers := [d for d, cells in splits.items() if is_header(cells)]:
            return index, max(headers, key=lambda delimiter: len(splits[delimiter]))
    first = next((line for line in lines if not _NOT_A_TITLE.fullmatch(line)), "")
    raise NoHeader(f"{lack}; the file starts {quoted(first.strip())}")


def _trimmed(row: Iterable[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(header: Sequence[str], line: int) -> list[str]:
    names = [name or f"column_{number}" for number, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Unreadable(f"the header has {some_of(repeated)} more than once", line)
    return names


def _ragged(row: Sequence[str], names: Sequence[str]) -> Unreadable:
    hint = ": quote any cell that holds the delimiter" if len(row) > len(names) else ""
    return Unreadable(f"has {counted(len(row), 'cell')}, but the header has {len(names)}{hint}")
