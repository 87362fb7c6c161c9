"""One test on one mapped field. A value of another type matches nothing."""

import math
import re
import struct
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from search_broker.plugin import (
    MAX_TEXT_LENGTH,
    Exists,
    OneOf,
    Range,
    Test,
    Unenforceable,
    as_text,
    instant,
)
from search_broker_adapters.opensearch.clauses import (
    NOTHING,
    Clause,
    all_of,
    any_of,
    exists,
    terms,
    without,
)
from search_broker_adapters.opensearch.schema import OBJECTS, TEXTS, Field

INTEGERS = {
    "byte": range(-(2**7), 2**7),
    "short": range(-(2**15), 2**15),
    "integer": range(-(2**31), 2**31),
    "long": range(-(2**63), 2**63),
    "unsigned_long": range(2**64),
}
# The struct code, the largest value and the decimal digits that survive.
_FLOATS = {"half_float": ("e", 65504.0, 3), "float": ("f", 3.4028234663852886e38, 6)}
NUMBERS = {*INTEGERS, *_FLOATS, "double", "scaled_float"}
DATES = ("date", "date_nanos")
_COMPARABLE = {*NUMBERS, *DATES, *TEXTS, *OBJECTS, "keyword", "boolean"}

_ISO_FORMAT = re.compile(
    r"(strict_)?date(_optional_time|_time|_hour_minute|$)|iso8601|(yyyy|uuuu)-MM-dd"
)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_NANOS = datetime(2262, 4, 11, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

# `instant`, in Painless: with offsets, the order of the text is not the order of the times.
_TEXT_IS_IN_PERIOD = r"""
int part(Matcher m, int group) { return Integer.parseInt(m.group(group) ?: '0'); }
for (String text : doc[params.field]) {
  Matcher m = /(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?"""
_TEXT_IS_IN_PERIOD += r"""(?:Z|([+-])(\d\d)(?::?(\d\d))?)?)?/.matcher(text);
  if (!m.matches() || part(m, 1) == 0 || part(m, 9) > 23) continue;
  try {
    long seconds = LocalDateTime.of(part(m, 1), part(m, 2), part(m, 3), part(m, 4), part(m, 5),
      part(m, 6)).toEpochSecond(ZoneOffset.UTC);
    seconds -= (m.group(8) == '-' ? -60 : 60) * (60 * part(m, 9) + part(m, 10));
    long time = 1000000 * seconds + Long.parseLong(((m.group(7) ?: '') + '000000').substring(0, 6));
    if (params.first <= time && time <= params.last) return true;
  } catch (DateTimeException impossibleDate) {}
}
return false;
"""


class Comparison(NamedTuple):
    clause: Clause
    recheck: Clause = NOTHING
    """The documents of which the index has kept too little for `clause` to be trusted."""


def compare(test: Test, field: Field, is_negated: bool) -> Comparison:
    if not field.views():
        option = "a `null_value`" if field.index else "`index: false`"
        raise Unenforceable(f"{field.path!r} is mapped with {option}: reindex without it")
    if isinstance(test, Exists):
        return Comparison(_exists(field))
    if field.type not in _COMPARABLE:
        raise Unenforceable(f"{field.path!r} is of type {field.type}: map it as a keyword")
    sample = test.values[0] if isinstance(test, OneOf) else test.bounds[0][1]
    if isinstance(test, OneOf) and isinstance(sample, str):
        return _equals_text(field, test.values, is_negated)
    holds_anything = field.is_text or (field.type in DATES and field.ignore_malformed)
    if isinstance(test, OneOf) and holds_anything and (keyword := field.keyword()):
        # Only the source tells a number or a boolean from the text that it is indexed as.
        return Comparison(NOTHING, terms(keyword.path, as_text(test).values))
    if isinstance(test, Range) and test.is_temporal and field.is_text:
        return Comparison(_text_in_period(field, test))
    if field.type not in _types_for(sample):
        return Comparison(NOTHING)
    if field.views()[0] is not field:
        raise Unenforceable(f"{field.path!r} is not indexed as it is stored: map it plainly")
    if field.type in INTEGERS:
        return Comparison(_compare_integers(field, test))
    if isinstance(test, Range):
        return (_in_period if test.is_temporal else _in_interval)(field, test, is_negated)
    if field.type == "boolean":
        return Comparison(terms(field.path, test.values))
    return _equals_float(field, test.values, is_negated)


def _types_for(value: Any) -> Any:
    if isinstance(value, bool):
        return ("boolean",)
    return DATES if isinstance(value, datetime) else NUMBERS


def _exists(field: Field) -> Clause:
    if field.type == "object":
        raise Unenforceable(f"{field.path!r} is an object: test one of its fields with $exists")
    for view in field.views():
        if view.ignore_above >= MAX_TEXT_LENGTH and not view.ignore_malformed:
            return exists(view.path)
    raise Unenforceable(
        f"$exists would miss values of {field.path!r}: "
        "reindex without `ignore_above` and `ignore_malformed`"
    )


def _keyword(field: Field) -> Field:
    if keyword := field.keyword():
        return keyword
    raise Unenforceable(
        f"{field.path!r} has no exact copy: give it a `keyword` subfield with no normalizer, "
        "and reindex"
    )


def _equals_text(field: Field, values: tuple[Any, ...], is_negated: bool) -> Comparison:
    if field.type in DATES and not field.keyword():
        _require_iso(field)
        times = filter(None, (instant(value) or instant(f"{value}-01") for value in values))
        return Comparison(NOTHING, any_of(_at(field, time) for time in times))
    if field.type not in (*TEXTS, *DATES, "keyword"):
        return Comparison(NOTHING)
    keyword = _keyword(field)
    # The server counts UTF-16 units.
    rechecks = [
        _phrase(field, value, keyword)
        for value in values
        if len(value.encode("utf-16-le")) > 2 * keyword.ignore_above
    ]
    if is_negated and field.type in TEXTS:
        # Were the index made anew without the subfield, nothing would be excluded.
        rechecks.append(without(terms(field.path, values), exists(keyword.path)))
    return Comparison(terms(keyword.path, values), any_of(rechecks))


def _phrase(field: Field, value: str, keyword: Field) -> Clause:
    for view in field.views():
        if view.type in TEXTS and not (view.index_options or view.search_analyzer):
            return {"match_phrase": {view.path: {"query": value, "zero_terms_query": "all"}}}
    raise Unenforceable(
        f"{field.path!r} keeps no text over {keyword.ignore_above:.0f} characters: "
        "raise its `ignore_above`, and reindex"
    )


def _compare_integers(field: Field, test: OneOf | Range) -> Clause:
    possible = INTEGERS[field.type]
    if isinstance(test, OneOf):
        whole = [int(value) for value in test.values if value == int(value)]
        return terms(field.path, [value for value in whole if value in possible])
    first, last = _whole_bounds(test, lambda bound: bound, possible[0], possible[-1])
    return {"range": {field.path: {"gte": first, "lte": last}}} if first <= last else NOTHING


def _whole_bounds(
    test: Range, number: Callable[[Any], float], first: int, last: int
) -> tuple[int, int]:
    """The first and last whole numbers in the range."""
    for op, bound in test.bounds:
        at = number(bound)
        if op.startswith("g"):
            first = max(first, math.floor(at) + 1 if op == "gt" else math.ceil(at))
        else:
            last = min(last, math.ceil(at) - 1 if op == "lt" else math.floor(at))
    return first, last


def as_indexed(field: Field, value: float) -> tuple[float, bool]:
    """The nearest number that the field can hold, and whether it is as good as the value."""
    if field.type == "double":
        return float(value), float(value) == value
    if field.type == "scaled_float":
        largest = 2**53 / field.scaling_factor
        scaled = math.floor(max(-largest, min(value, largest)) * field.scaling_factor + 0.5)
        return scaled / field.scaling_factor, scaled / field.scaling_factor == value
    code, largest, digits = _FLOATS[field.type]
    (held,) = struct.unpack(code, struct.pack(code, max(-largest, min(value, largest))))
    return held, float(f"{held:.{digits}g}") == value


def _needs_recheck(is_round: bool, is_inclusive: bool, is_negated: bool) -> bool:
    """Whether to check the documents that the index has rounded to a bound.

    If the bound is itself round, they are very likely to equal it, and may be very many. So they
    are checked only if the filter would keep them.
    """
    return not is_round or is_inclusive != is_negated


def _is_lossy(field: Field, number: float, is_round: bool, inclusive: bool, negated: bool) -> bool:
    """A double that takes no text holds every JSON number exactly, but for huge integers."""
    if field.type == "double" and not field.coerce:
        return abs(number) >= 2**53
    return _needs_recheck(is_round, inclusive, negated)


def _equals_float(field: Field, values: tuple[Any, ...], is_negated: bool) -> Comparison:
    held, to_recheck = [], []
    for value in values:
        number, is_round = as_indexed(field, value)
        held += _signed(number)
        if _is_lossy(field, number, is_round, True, is_negated):
            to_recheck += _signed(number)
    return Comparison(terms(field.path, held), terms(field.path, to_recheck))


def _in_interval(field: Field, test: Any, is_negated: bool) -> Comparison:
    bounds, to_recheck = {}, []
    for op, bound in test.bounds:
        number, is_round = as_indexed(field, bound)
        bounds[op] = _signed(number)[0 if op in ("gte", "lt") else -1]
        if _is_lossy(field, number, is_round, op.endswith("e"), is_negated):
            to_recheck += _signed(number)
    return Comparison({"range": {field.path: bounds}}, terms(field.path, to_recheck))


def _signed(number: float) -> list[float]:
    """Lucene puts -0.0 before 0.0."""
    return [number] if number else [-0.0, 0.0]


def _require_iso(field: Field) -> None:
    if not any(map(_ISO_FORMAT.match, field.format.split("||"))):
        raise Unenforceable(f"the dates in {field.path!r} are not ISO 8601 text: store them so")


def _in_period(field: Field, test: Any, is_negated: bool) -> Comparison:
    _require_iso(field)
    rechecks = []
    for op, time in test.bounds:
        is_round = time.microsecond % 1000 == 0
        # Cutting times down to milliseconds moves none across the start of a millisecond.
        is_exact = field.type == "date_nanos" or (is_round and op in ("gte", "lt"))
        if not is_exact and _needs_recheck(is_round, op.endswith("e"), is_negated):
            rechecks.append(_at(field, time))
    return Comparison(_dates(field, test.bounds), any_of(rechecks))


def _at(field: Field, time: datetime) -> Clause:
    return _dates(field, (("gte", time), ("lte", time)))


def _dates(field: Field, bounds: tuple[tuple[str, datetime], ...]) -> Clause:
    limits = {"format": "strict_date_optional_time_nanos"}
    for op, time in bounds:
        if field.type == "date_nanos" and not EPOCH <= time <= _LAST_NANOS:
            if op.startswith("g") != (time < EPOCH):
                return NOTHING
            op, time = "gte", EPOCH
        text = time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
        limits.setdefault(op, text + ("000Z" if op in ("gte", "lt") else "999Z"))
    return {"range": {field.path: limits}}


def _text_in_period(field: Field, test: Range) -> Clause:
    keyword = _keyword(field)
    if not keyword.doc_values or keyword.ignore_above < len("2024-03-01T00:00:00.000000000+00:00"):
        raise Unenforceable(f"{field.path!r} is text that cannot be read as dates: map it as date")
    first, last = _whole_bounds(test, lambda time: (time - EPOCH) // _MICROSECOND, -(2**62), 2**62)
    params = {"field": keyword.path, "first": first, "last": last}
    # Spares the script every document that is more than a day out.
    days = {"gte" if op.startswith("g") else "lt": _day(op, time) for op, time in test.bounds}
    script = {"script": {"source": _TEXT_IS_IN_PERIOD, "params": params}}
    return all_of([{"range": {keyword.path: days}}, {"script": script}])


def _day(op: str, time: Any) -> str:
    """Text that sorts outside every spelling of the bound, whatever its offset."""
    if op.startswith("g"):
        return datetime.fromordinal(max(time.toordinal() - 1, 1)).date().isoformat()
    day = min(time.toordinal() + 1, datetime.max.toordinal())
    return datetime.fromordinal(day).date().isoformat() + "~"
