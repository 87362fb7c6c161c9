"""Filters as SQL conditions.

A test means what `matches` says of the column's JSON form. Where a column's own type can say the
same, it does, so that the column's index and statistics are used. NULL stands for false.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from search_broker.plugin import (
    Filter,
    OneOf,
    Range,
    Test,
    Unenforceable,
    Value,
    fold,
    readings,
)
from search_broker_adapters.postgres.json_paths import constant, equals_any, instant_in, routes
from search_broker_adapters.postgres.schema import Column, Schema
from search_broker_adapters.postgres.sql import Parameters, all_of, any_of, storable

INTEGERS = {"int2": 2**15, "int4": 2**31, "int8": 2**63}
TIMES = ("date", "timestamp", "timestamptz")
TEXTS = ("text", "varchar", "citext", "bpchar")
_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Outside these years, and for `infinity`, a time's JSON form is not one that filters read.
_ALL_TIME = (("gte", datetime.min.replace(tzinfo=UTC)), ("lte", datetime.max.replace(tzinfo=UTC)))


class Conditions:
    """The conditions of one statement, and its parameters."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.parameters = schema, Parameters()

    def of(self, filter: Filter | None) -> str:
        if filter is None:
            return "TRUE"
        return fold(filter, self._test, all_of, any_of, lambda part: f"({part} IS NOT TRUE)")

    def is_among(self, text: str, values: Sequence[str]) -> str:
        return f"{text} = ANY({self.parameters.add([v for v in values if v == storable(v)])})"

    def has_key(self, keys: Sequence[str]) -> str:
        schema = self.schema
        if schema.is_ours:
            return self.is_among(schema.key, keys)
        tests = [f"{schema.note('id')} IS NULL", self.is_among(schema.row_key, keys)]
        # That is exact already. These let the primary key's index find the rows.
        rows = [_key_parts(key, len(schema.key_columns)) for key in keys]
        for place, column in enumerate(schema.key_columns):
            values = [value for row in rows if row for value in readings(row[place])]
            if column.type in (*INTEGERS, *TEXTS, "uuid", "enum") and not column.is_array:
                tests.append(self._typed_one_of(column, values) or "TRUE")
        return any_of([self.is_among(schema.note("id"), keys), all_of(tests)])

    def elements(self, path: str) -> str:
        """A query for the elements at a path, as the `jsonb` column `v`."""
        if not (place := self._locate(path)):
            return "SELECT NULL::jsonb v WHERE FALSE"
        column, inner = place
        return " UNION ALL ".join(
            f"SELECT v FROM jsonb_path_query({column.json}, {self._path(route)}) v"
            f" WHERE {self._is_readable(column)}"
            for route in routes(inner)
        )

    def _locate(self, path: str) -> tuple[Column, str] | None:
        schema = self.schema
        if path in schema.columns and path not in schema.fields and not schema.is_ours:
            raise Unenforceable(f"column {path!r} is not a field")
        return schema.locate(path)

    def _is_readable(self, column: Column) -> str:
        """Only an object's keys become fields."""
        is_lifted = column is self.schema.json_column and not self.schema.is_ours
        return f"jsonb_typeof({column.json}) <> 'array'" if is_lifted else "TRUE"

    def _path(self, path: str) -> str:
        return self.parameters.add(path, "jsonpath")

    def _test(self, test: Test, _is_negated: bool) -> str:
        if not (place := self._locate(test.field)):
            return "FALSE"
        column, inner = place
        tests = [self._is_readable(column)]
        if isinstance(test, OneOf):
            values = [v for v in test.values if not isinstance(v, str) or v == storable(v)]
            if not values:
                return "FALSE"
            if not inner and (typed := self._typed_one_of(column, values)):
                # Other texts are equal whatever their case or padding.
                if column.is_bytewise and column.type not in ("citext", "bpchar"):
                    return typed
                tests.append(typed)
            predicate = equals_any(values)
        elif isinstance(test, Range):
            if not inner and not column.is_array and (typed := _typed_range(column, test)):
                return typed
            if test.is_temporal:
                time = instant_in("(v #>> '{}')")
                return (
                    f"EXISTS (SELECT FROM (SELECT {time} AS at FROM ({self.elements(test.field)}) e"
                    f" OFFSET 0) e WHERE {_within('e.at', test.bounds, 'timestamp')})"
                )
            predicate = " && ".join(f"@ {_OPERATORS[op]} {_number(to)}" for op, to in test.bounds)
        else:
            predicate = '@.type() != "null"'
        paths = [self._path(f"{route} ? ({predicate})") for route in routes(inner)]
        return all_of([*tests, any_of([f"{column.json} @? {path}" for path in paths])])

    def _typed_one_of(self, column: Column, values: Sequence[Value]) -> str | None:
        """None for a type that cannot say it. Only checked numbers and UUIDs are written out."""
        texts = [v for v in values if isinstance(v, str) and v == storable(v)]
        kept: list[str]
        if column.type in (*TEXTS, "enum"):
            kept = texts
        elif column.type == "uuid":
            kept = list(filter(_UUID.fullmatch, texts))
        elif column.type == "bool":
            kept = [str(v) for v in values if isinstance(v, bool)]
        elif limit := INTEGERS.get(column.type):
            numbers = [v for v in values if not isinstance(v, str | bool)]
            kept = [str(int(v)) for v in numbers if -limit <= v < limit and v == int(v)]
        else:
            return None
        if not kept:
            return "FALSE"
        if column.type == "enum":  # A cast would fail on an unknown label.
            labels = f"SELECT l FROM unnest(enum_range(NULL::{column.element})) l"
            array = f"ARRAY({labels} WHERE {self.is_among('l::text', kept)})"
        elif column.type in TEXTS:
            array = f"{self.parameters.add(kept)}::{column.element}[]"
        else:
            array = f"'{{{','.join(kept)}}}'::{column.element}[]"
        return f"({column.sql} && {array})" if column.is_array else f"({column.sql} = ANY({array}))"


def _typed_range(column: Column, test: Range) -> str | None:
    if test.is_temporal and column.type in TIMES:
        type = "timestamptz" if column.type == "timestamptz" else "timestamp"
        return _within(column.sql, (*test.bounds, *_ALL_TIME), type)
    if not test.is_temporal and column.type in (*INTEGERS, "numeric"):
        tests = [f"{column.sql} {_OPERATORS[op]} {_number(to)}" for op, to in test.bounds]
        if column.type == "numeric":  # NaN and the infinities are text in JSON.
            tests.append(f"{column.sql} * 0 = 0")
        return all_of(tests)
    return None


def _number(bound: float | datetime) -> str:
    assert isinstance(bound, int | float)
    return constant(bound)


def _within(time: str, bounds: Sequence[tuple[str, float | datetime]], type: str) -> str:
    return all_of(
        [
            f"{time} {_OPERATORS[op]} '{to.astimezone(UTC).isoformat()}'::{type}"
            for op, to in bounds
            if isinstance(to, datetime)
        ]
    )


def _key_parts(key: str, count: int) -> list[str] | None:
    if count == 1:
        return [key]
    with suppress(msgspec.DecodeError):
        if len(parts := msgspec.json.decode(storable(key), type=list[str])) == count:
            return parts
    return None
