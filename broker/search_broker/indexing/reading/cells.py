"""What the cells of a table mean. A column has a type only if every cell in it does."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from search_broker.files.problems import Findings, quoted
from search_broker.indexing.job import IndexOptions
from search_broker.indexing.reading.lossless import TrailingZeros, holds_every_digit, is_label
from search_broker.model.filters import instant
from search_broker.model.kinds import WHOLE_NUMBERS
from search_broker.model.writing import FieldKind

HELD_BY: Mapping[FieldKind | None, tuple[FieldKind, ...]] = {
    "integer": ("integer", "number"),
    "number": ("integer", "number"),
    "boolean": ("boolean",),
    "date": ("date",),
}
"""The kinds of value that a stored field can take, unless it is text."""

_BOOLEANS = {"true": True, "false": False}
_TIME = re.compile(r"(.+?),? (\d{1,2}:\d\d)(:\d\d)?(?: ?([AP]M))?", re.IGNORECASE)
_FIGURES = re.compile(r"[-$€£]?\d[-\d.,/ ]*%?")
_YEAR = re.compile(r"\d{4}")
_VERSION = re.compile(r"\d{4}\.(\d\.\d+|\d+\.\d)")
_DOTTED_MONTH_FIRST = re.compile(r"\d\d?\.(1[3-9]|[23]\d)\.\d{4}")
_DATE_MARKS = re.compile(r"[-/., ]+")


@dataclass(frozen=True)
class Reading:
    kind: FieldKind
    parse: Callable[[str], Any]
    """Gives None for a cell that is not of this kind."""


def _number_parser(point: str, separators: str) -> Callable[[str], int | float | None]:
    # No leading zero and no plus, which mark codes and telephone numbers; 12E3 is a code too.
    pattern = re.compile(
        rf"-?(0|[1-9]\d*|[1-9]\d?\d?([{separators}]\d{{3}})+)([{point}]\d+)?([eE][+-]\d{{1,3}})?",
        re.ASCII,
    )
    to_python = str.maketrans(point, ".", separators)

    def parse(cell: str) -> int | float | None:
        if len(cell) > 40 or not pattern.fullmatch(cell):
            return None
        text = cell.translate(to_python)
        if text.lstrip("-").isdigit():
            return int(text) if int(text) in WHOLE_NUMBERS else None
        number = float(text)
        is_short = len(text) <= sys.float_info.dig and "e" not in text.lower()
        return number if is_short or holds_every_digit(number, text) else None

    return parse


def _whole(parse: Callable[[str], Any], cell: str) -> int | None:
    return value if isinstance(value := parse(cell), int) else None


def _date(order: str, is_chosen: bool, cell: str) -> str | None:
    if instant(cell):
        return cell.replace(" ", "T")
    if len(cell) > 40 or not _YEAR.search(cell):
        return None
    day, time, time_format = cell, "", ""
    if match := _TIME.fullmatch(cell):
        day, time = match[1], f" {match[2]}{match[3] or ':00'}{match[4] or ''}"
        time_format = " %I:%M:%S%p" if match[4] else " %H:%M:%S"
    if _VERSION.fullmatch(day) or (not is_chosen and _DOTTED_MONTH_FIRST.fullmatch(cell)):
        return None  # 2024.1.2 and 1.13.2024 are more often versions.
    day = _DATE_MARKS.sub(" ", day)
    try:
        moment = datetime.strptime(day + time, _day_format(day, order) + time_format)
    except ValueError:
        return None
    return (moment if time else moment.date()).isoformat()


def _day_format(day: str, order: str) -> str:
    """The only format that can fit, or a ValueError. Trying each overflows strptime's cache."""
    first, second, _ = day.split()
    if first.isalpha():
        return "%b %d %Y" if len(first) == 3 else "%B %d %Y"
    if second.isalpha():
        return "%d %b %Y" if len(second) == 3 else "%d %B %Y"
    return "%Y %m %d" if len(first) == 4 else order


def readings_for(options: IndexOptions) -> list[Reading]:
    """Narrower kinds come first."""
    spaces = "\u00a0\u202f'"
    marks = {"point": (".", "," + spaces), "comma": (",", "." + spaces)}
    orders = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
    readings = [Reading("boolean", lambda cell: _BOOLEANS.get(cell.lower()))]
    for name, characters in marks.items():
        if options.decimal_mark in (name, None):
            parse = _number_parser(*characters)
            readings += [Reading("integer", partial(_whole, parse)), Reading("number", parse)]
    for name, order in orders.items():
        if options.date_order in (name, None):
            readings.append(Reading("date", partial(_date, order, options.date_order == name)))
    return readings


def misfit(name: str, kind: FieldKind | None, value: str, why: str = "") -> str:
    what = "number" if kind == "integer" else kind
    return (
        f"{quoted(name)} is stored as a {what}, and {quoted(value)} is not one{why}: correct it, "
        "give the field another name, or index everything in one run into a new index"
    )


@dataclass
class _Column:
    readings: list[Reading]
    """Those that fit every cell so far."""
    zeros: TrailingZeros
    doubt: tuple[str, str] | None = None
    """The place and text of the first cell on which they disagree."""
    misfit: tuple[str, str] | None = None
    """The place and text of the cell that ruled out the last of them."""
    why: str = ""
    """The reason for that, if the cell looks like a number."""
    reworded: tuple[str, str] | None = None
    """The place and text of the first date that is not in ISO 8601."""
    lead_of_figures: int = 0
    """How many more cells look like numbers or dates than do not."""


class CellTypes:
    """Learns each column's type over a whole run, and then converts cells to it."""

    def __init__(self, readings: list[Reading], stored: Mapping[str, FieldKind]) -> None:
        self._readings, self._stored = readings, stored
        self._columns: dict[str, _Column] = {}

    def observe(self, cells: Iterable[tuple[str, str]], place: str) -> None:
        for name, cell in cells:
            column = self._columns.get(name) or self._add(name)
            column.lead_of_figures += 1 if _FIGURES.fullmatch(cell) else -1
            if column.readings:
                values = [(r, v) for r in column.readings if (v := r.parse(cell)) is not None]
                if values and (loss := column.zeros.lost_by(cell)):
                    values, column.why = [], f" ({loss})"
                column.readings = [reading for reading, _ in values]
                if not column.doubt and len({value for _, value in values}) > 1:
                    column.doubt = place, cell
                if not values:
                    column.misfit = place, cell
                elif not column.reworded and values[0][0].kind == "date" and not instant(cell):
                    column.reworded = place, cell

    def keep_stored_text(self, findings: Findings) -> None:
        for name, column in self._columns.items():
            if column.readings and self._stored.get(name) in ("keyword", "text"):
                column.readings = []
                findings.notes.append(
                    f"the column {quoted(name)} is read as text, as an earlier run stored it, "
                    "so range filters will not match it"
                )

    def report_misfits(self, findings: Findings) -> None:
        for name, column in self._columns.items():
            if not column.misfit:
                continue
            place, cell = column.misfit
            if (kind := self._stored.get(name)) in HELD_BY:
                findings.problem(place, misfit(name, kind, cell, column.why))
            elif column.lead_of_figures > 0:
                findings.notes.append(
                    f"{place}: {quoted(cell)} makes the column {quoted(name)} text{column.why}, "
                    "so range filters will not match it"
                )

    def report_doubts(self, findings: Findings) -> None:
        for name, column in self._columns.items():
            if not column.doubt:
                continue
            place, cell = column.doubt
            meanings = list(dict.fromkeys(reading.parse(cell) for reading in column.readings))
            if len(meanings) > 1:
                is_date = column.readings[0].kind == "date"
                fix = "--date-order dmy or mdy" if is_date else "--decimal-mark point or comma"
                findings.problem(
                    place,
                    f"{quoted(cell)} in the column {quoted(name)} could be {meanings[0]} or "
                    f"{meanings[1]}: choose with {fix}",
                )

    def report_dates(self, findings: Findings) -> None:
        for name, column in self._columns.items():
            if column.readings and column.reworded:
                place, cell = column.reworded
                findings.notes.append(
                    f"{place}: the column {quoted(name)} holds dates, "
                    f"so {quoted(cell)} is stored as {self.convert(name, cell)}"
                )

    def kinds(self) -> dict[str, FieldKind]:
        """For the columns that hold something other than text."""
        return {name: c.readings[0].kind for name, c in self._columns.items() if c.readings}

    def convert(self, name: str, cell: str) -> Any:
        column = self._columns.get(name)
        return column.readings[0].parse(cell) if column and column.readings else cell

    def _add(self, name: str) -> _Column:
        kinds = HELD_BY.get(self._stored.get(name))
        if not kinds and is_label(name):  # 10-13-2020 is no date in a column of SKUs.
            kinds = ("boolean", "integer", "number")
        readings = [each for each in self._readings if not kinds or each.kind in kinds]
        return self._columns.setdefault(name, _Column(readings, TrailingZeros(name)))
