"""Filters as adapters receive them, and the reference for what they mean.

Every translation must keep exactly the documents that `matches` keeps.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import repeat
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from search_broker.model.paths import value_at

T = TypeVar("T")

Value = str | bool | int | float


class OneOf(Struct, frozen=True, tag=True):
    """Some element of the field equals one of the values.

    Text, numbers and booleans never equal each other, but 2 equals 2.0. The values are all text,
    all numbers or all booleans.
    """

    field: str
    values: tuple[Value, ...]


class Range(Struct, frozen=True, tag=True):
    """One element of the field meets every bound. The bounds are all numbers or all instants."""

    field: str
    bounds: tuple[tuple[str, float | datetime], ...]
    """Pairs such as `("gte", 2020)`: at most one of gt and gte, and one of lt and lte."""

    @property
    def is_temporal(self) -> bool:
        return isinstance(self.bounds[0][1], datetime)


class Exists(Struct, frozen=True, tag=True):
    """The field has an element other than null."""

    field: str


class And(Struct, frozen=True, tag=True):
    parts: tuple["Filter", ...]


class Or(Struct, frozen=True, tag=True):
    """With no parts, it matches nothing."""

    parts: tuple["Filter", ...]


class Not(Struct, frozen=True, tag=True):
    part: "Filter"


Test = OneOf | Range | Exists
Filter = Test | And | Or | Not

_TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII
)
_COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


def matches(filter: Filter, document: Mapping[str, Any]) -> bool:
    # This runs for every candidate, and `match` and generators would more than double its time.
    if isinstance(filter, (OneOf, Range, Exists)):
        return _passes(filter, value_at(document, filter.field))
    if isinstance(filter, Not):
        return not matches(filter.part, document)
    deciding = isinstance(filter, Or)
    for part in filter.parts:
        if matches(part, document) is deciding:
            return deciding
    return not deciding


def _passes(test: Test, value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_passes, repeat(test), value))
    if value is None or isinstance(test, Exists):
        return value is not None
    if isinstance(test, OneOf):
        if value not in (0, 1):  # Only these can be taken for booleans.
            return value in test.values
        is_bool = isinstance(value, bool)
        return any(value == v and isinstance(v, bool) is is_bool for v in test.values)
    if test.is_temporal:
        value = instant(value) if isinstance(value, str) else None
    elif type(value) not in (int, float):
        return False
    return value is not None and all(_COMPARISONS[op](value, to) for op, to in test.bounds)


def elements(value: Any) -> Iterator[Any]:
    """What a test is tried on: the value, or each item of a list, but never null."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from elements(item)
    elif value is not None:
        yield value


def instant(text: str) -> datetime | None:
    """The time that ISO 8601 text names, if it is such text. Without an offset, it is in UTC."""
    if not _TIMESTAMP.fullmatch(text):
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def tests_in(filter: Filter) -> Iterator[Test]:
    match filter:
        case And(parts) | Or(parts):
            for part in parts:
                yield from tests_in(part)
        case Not(part):
            yield from tests_in(part)
        case _:
            yield filter


def fold(
    filter: Filter,
    test: Callable[[Test, bool], T],
    all_of: Callable[[list[T]], T],
    any_of: Callable[[list[T]], T],
    negate: Callable[[T], T],
    prune: Callable[[Sequence[Filter], bool], Sequence[Filter]] | None = None,
    is_negated: bool = False,
) -> T:
    """Translate a filter from its tests upwards, left to right.

    `test` is also told whether it is under an odd number of `Not`s. It never gets a `OneOf` with
    no values: that is `any_of([])`, which must match nothing, as `all_of([])` matches everything.
    `prune` may drop alternatives of an `Or` before they are translated.
    """
    if isinstance(filter, Not):
        return negate(fold(filter.part, test, all_of, any_of, negate, prune, not is_negated))
    if isinstance(filter, And):
        join, parts = all_of, filter.parts
    elif isinstance(filter, Or):
        join, parts = any_of, tuple(prune(filter.parts, is_negated)) if prune else filter.parts
    elif isinstance(filter, OneOf) and not filter.values:
        return any_of([])
    else:
        return test(filter, is_negated)
    return join([fold(part, test, all_of, any_of, negate, prune, is_negated) for part in parts])


def map_tests(filter: Filter, change: Callable[[Test], Filter]) -> Filter:
    return fold(
        filter,
        lambda test, _: change(test),
        all_of=lambda parts: And(tuple(parts)),
        any_of=lambda parts: Or(tuple(parts)),
        negate=Not,
    )


def renamed(filter: Filter, rename: Callable[[str], str]) -> Filter:
    return map_tests(filter, lambda test: replace(test, field=rename(test.field)))


def paths_in(filter: Filter | None) -> tuple[str, ...]:
    """The fields that it tests, each once."""
    return tuple(dict.fromkeys(test.field for test in tests_in(filter))) if filter else ()
