"""The rows of a queries or judgments file, whatever its format."""

import csv
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search_broker.files.json_rows import Rows, json_lines, json_list
from search_broker.files.problems import Findings, Unreadable, place, some_of
from search_broker.files.spelling import plain
from search_broker.files.table_rows import NoHeader, table_rows
from search_broker.files.text import open_text


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, tuple[str, ...]]
    """For each value of a record, the names that its column goes by, best first."""
    separator: str | None
    """What divides a line in a file that has no header. None is any white space."""
    positions: Mapping[int, tuple[int, ...]]
    """Where the values are on such a line, by its number of fields."""
    bare_line: str
    """Such a line, in words."""

    def is_header(self, cells: list[str]) -> bool:
        return sum(_column(cells, names) is not None for names in self.columns.values()) > 1

    @property
    def header(self) -> str:
        return ",".join(self.columns)


def read_records(path: Path, layout: Layout, findings: Findings) -> Iterator[tuple[int, list[Any]]]:
    """Each record's line, and its values in the order of the layout's columns."""
    with findings.reading(path):
        if path.exists() and not path.is_file():
            raise Unreadable("is not a regular file")
        for line, row in _rows(path, layout, findings):
            if isinstance(row, Unreadable):
                findings.problem(place(path, line), row)
                continue
            values = []
            for role, names in layout.columns.items():
                if (column := _column(row, names)) is None:
                    raise Unreadable(f"has no {role!r} column; it has {some_of(row, 12)}", line)
                values.append(row[column])
            yield line, values


def _column(given: Collection[str], names: tuple[str, ...]) -> str | None:
    return next((column for name in names for column in given if plain(column) == name), None)


def _rows(path: Path, layout: Layout, findings: Findings) -> Rows:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".jsonl", ".ndjson"):
        yield from json_lines(path)
    elif suffix == ".json":
        yield from json_list(path)
    else:
        try:
            yield from table_rows(path, layout.is_header, "has no header", findings.notes)
        except NoHeader:
            yield from _bare_rows(path, layout)


def _bare_rows(path: Path, layout: Layout) -> Rows:
    fault = f"is not {layout.bare_line}, and the file has no header such as {layout.header}"
    width = 0
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line.isspace() or line.startswith("#"):
                continue
            fields = _fields(line.strip(), layout.separator)
            if len(fields) not in layout.positions:
                yield number, Unreadable(fault)
            elif len(fields) != (width := width or len(fields)):
                yield number, Unreadable(f"has {len(fields)} fields, but lines above have {width}")
            else:
                values = (fields[position] for position in layout.positions[width])
                yield number, dict(zip(layout.columns, values, strict=True))


def _fields(line: str, separator: str | None) -> list[str]:
    """Quotes are the query's own, unless the id has them too."""
    if line.startswith('"'):
        return next(csv.reader([line], delimiter="\t"))
    return line.split(separator)
