"""Filters in Lucene's syntax."""

import operator
import re
import struct
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from search_broker.plugin import Exists, Filter, OneOf, Test, Unenforceable, fold, without_redundant
from search_broker_adapters.solr.schema import Column, Schema

# All of ASCII but letters and digits, the one other space that the parser knows, and operators.
_SYNTAX = re.compile(r"[^0-9A-Za-z\x80-\U0010ffff]|\u3000|^(?=(?:AND|OR|NOT)$)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HOLDS = {"Str": "text", "UUID": "text", "Bool": "booleans", "Date": "dates"}
_GIVEN = {str: "text", bool: "booleans", datetime: "dates"}
_LARGEST_FLOAT = 3.4028234e38


def escape(term: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", term) or '""'


def to_lucene(filter: Filter, schema: Schema) -> str:
    def other_type(numbers: OneOf, text: Filter) -> Filter:
        return numbers if _holds(schema.column(numbers.field)) == "text" else text

    return fold(
        filter,
        lambda test, _: _test(test, schema.column(test.field)),
        all_of=lambda parts: f"({' AND '.join(parts)})" if parts else "*:*",
        any_of=_any_of,
        negate=lambda part: f"(*:* -{part})",
        prune=lambda alternatives, _: without_redundant(alternatives, other_type),
    )


def _any_of(parts: Sequence[str]) -> str:
    return f"({' OR '.join(parts)})" if parts else "(*:* -*:*)"


def _holds(column: Column) -> str:
    return _HOLDS.get(column.kind, "numbers")


def _test(test: Test, column: Column) -> str:
    name = escape(column.name)
    if isinstance(test, Exists):
        return f"{name}:*"
    example = test.values[0] if isinstance(test, OneOf) else test.bounds[0][1]
    if (given := _GIVEN.get(type(example), "numbers")) != _holds(column):
        raise Unenforceable(
            f"{test.field!r} holds {_holds(column)}, but is compared with {given}: "
            "change the value, or the field's type"
        )
    if isinstance(test, OneOf):
        if any(map(column.may_be_cut, test.values)):
            raise Unenforceable(
                f"the copy of {test.field!r} is cut at {column.max_chars} characters: "
                "make it a `string` field"
            )
        terms = [escape(_text(value)) for value in test.values if _nearest(value, column) == value]
        return f"{name}:{_any_of(terms)}" if terms else _any_of([])
    lower, upper = "[*", "*]"
    for comparison, bound in test.bounds:
        near = _nearest(bound, column)
        is_included = getattr(operator, comparison.replace("te", "e"))(near, bound)
        if comparison.startswith("g"):
            lower = "{["[is_included] + _text(near)
        else:
            upper = _text(near) + "}]"[is_included]
    return f"{name}:{lower} TO {upper}"


def _nearest(value: Any, column: Column) -> Any:
    """The closest value that the field can hold, as a hit would show it."""
    match column.kind:
        case "Int" | "Long":
            limit = 2**31 if column.kind == "Int" else 2**63
            return min(max(round(value), -limit), limit - 1)
        case "Double":
            return float(value)
        case "Float":
            value = min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT)
            [single] = struct.unpack("f", bits := struct.pack("f", value))
            shortest_first = (float(f"{single:.{digits}g}") for digits in range(1, 10))
            fitting = (each for each in shortest_first if abs(each) <= _LARGEST_FLOAT)
            return next((each for each in fitting if struct.pack("f", each) == bits), single)
        case "Date":
            return value.replace(microsecond=value.microsecond // 1000 * 1000)
        case "UUID" if not _UUID.fullmatch(value):
            return None
    return value


def _text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)
