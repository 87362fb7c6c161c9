"""The filter syntax that callers write, to and from the tree that adapters receive."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any
from uuid import UUID

from search_broker.model.errors import InvalidQuery, Unenforceable
from search_broker.model.filters import (
    And,
    Exists,
    Filter,
    Not,
    OneOf,
    Or,
    Range,
    Test,
    Value,
    fold,
    instant,
)
from search_broker.model.paths import is_path

Scope = Mapping[str, tuple[Value, ...]]

MAX_NESTING = 16
MAX_CLAUSES = 256
MAX_VALUES = 10_000
MAX_TEXT_LENGTH = 8192

_LOWER, _UPPER = ("$gt", "$gte"), ("$lt", "$lte")
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *_LOWER, *_UPPER, "$exists")
_DATE_LENGTH = len("2024-03-01")


def parse_filter(source: object) -> Filter | None:
    """None for `{}`, which keeps everything."""
    if isinstance(source, dict) and not source:
        return None
    return _Parser("filter").filter(source, 1)


def parse_scope(source: object) -> Scope:
    """A scope's values are literal: a tenant called 2024-03-01 is not a day."""
    if not isinstance(source, dict | Mapping):
        raise InvalidQuery(f"scope must map fields to values, not be {type(source).__name__}")
    parser = _Parser("scope")
    scope = {}
    for field, allowed in source.items():
        parser.field(field)
        values = parser.values(field, allowed if _is_list(allowed) else [allowed])
        if "" in values or any(isinstance(value, date) for value in values):
            raise parser.error(field, "must be text that is not empty, a number or a boolean")
        scope[field] = tuple(values)
    return scope


def restricted(filter: Filter | None, scope: Scope) -> Filter | None:
    """The scope is joined outside the filter, where no `$or` or `$not` can reach it."""
    parts = [_any_of(_by_type(field, values)) for field, values in scope.items()]
    if filter is not None:
        parts.append(filter)
    return _all_of(parts) if parts else None


def to_syntax(filter: Filter) -> dict[str, Any]:
    """A filter as a caller would write it."""
    return fold(
        filter,
        _test_syntax,
        all_of=lambda parts: {"$and": parts},
        any_of=lambda parts: {"$or": parts} if parts else {"id": {"$in": []}},
        negate=_negated,
    )


def _negated(part: dict[str, Any]) -> dict[str, Any]:
    """Only a range is left under `$not`, which MongoDB, Chroma and Pinecone all lack."""
    [(key, operand)] = part.items()
    if key == "$not":
        return dict(operand)
    if key in ("$and", "$or"):
        return {"$or" if key == "$and" else "$and": list(map(_negated, operand))}
    operator, value = next(iter(operand.items()))
    if operator in ("$in", "$nin"):
        return {key: {"$nin" if operator == "$in" else "$in": value}}
    return {key: {"$exists": not value}} if operator == "$exists" else {"$not": part}


def _test_syntax(test: Test, _is_negated: bool) -> dict[str, Any]:
    match test:
        case OneOf(field, values):
            if any(isinstance(value, str) and instant(value) for value in values):
                raise Unenforceable("as a filter, a date in the scope would mean a whole day")
            return {field: {"$in": list(values)}}
        case Range(field, bounds):
            return {
                field: {
                    f"${op}": bound.isoformat() if isinstance(bound, datetime) else bound
                    for op, bound in bounds
                }
            }
        case Exists(field):
            return {field: {"$exists": True}}


class _Parser:
    def __init__(self, argument: str) -> None:
        self._argument = argument
        self._clauses = self._values = 0

    def error(self, where: object, problem: str) -> InvalidQuery:
        return InvalidQuery(f"{self._argument}: {where!r:.60} {problem}")

    def filter(self, source: object, depth: int) -> Filter:
        if depth > MAX_NESTING:
            raise InvalidQuery(f"filter is nested more than {MAX_NESTING} deep")
        if not isinstance(source, dict | Mapping) or not source:
            raise InvalidQuery('filter: expected an object with a test, such as {"year": 2024}')
        parts: list[Filter] = []
        for key, operand in _in_order(source):
            if key == "$not":
                parts.append(Not(self.filter(operand, depth + 1)))
            elif key in ("$and", "$or"):
                if not _is_list(operand) or not operand:
                    raise self.error(key, "takes a list of at least one filter")
                inner = [self.filter(item, depth + 1) for item in operand]
                parts.append(_all_of(inner) if key == "$and" else _any_of(inner))
            else:
                tests = operand if isinstance(operand, dict | Mapping) else {"$eq": operand}
                parts += self._tests(self.field(key), tests)
        return _all_of(parts)

    def field(self, name: Any) -> str:
        self._count_clause()
        if not is_path(name) or name.startswith("$"):
            raise self.error(name, "is neither a field's name nor $and, $or or $not")
        return str(name)

    def values(self, field: str, source: Any) -> list[Any]:
        self._values += len(source)
        if self._values > MAX_VALUES:
            raise InvalidQuery(f"{self._argument} has more than {MAX_VALUES:,} values")
        return [self._value(field, value) for value in source]

    def _count_clause(self) -> None:
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            raise InvalidQuery(f"{self._argument} has more than {MAX_CLAUSES} clauses")

    def _tests(self, field: str, tests: Mapping[Any, Any]) -> list[Filter]:
        parts: list[Filter] = []
        bounds = {}
        for operator, operand in _in_order(tests):
            if operator in ("$eq", "$ne", "$in", "$nin"):
                if operator in ("$eq", "$ne"):
                    operand = [operand]
                elif not _is_list(operand):
                    raise self.error(field, f"needs a list for {operator}")
                test = self._equals(field, self.values(field, operand))
                parts.append(test if operator in ("$eq", "$in") else Not(test))
            elif operator == "$exists":
                if not isinstance(operand, bool):
                    raise self.error(field, "needs true or false for $exists")
                parts.append(Exists(field) if operand else Not(Exists(field)))
            elif operator in _LOWER or operator in _UPPER:
                bounds[operator] = self._value(field, operand)
            else:
                hint = f"use {', '.join(_OPERATORS)}, or a dotted name for a nested field"
                raise self.error(field, f"has the unknown operator {operator!r:.40}: {hint}")
        if bounds:
            parts.append(self._range(field, bounds))
        if not parts:
            raise self.error(field, "has no test")
        return parts

    def _equals(self, field: str, values: list[Any]) -> Filter:
        plain = []
        times: list[Filter] = []
        for value in values:
            if _span(value):
                self._count_clause()
                times.append(self._range(field, {"$gte": value, "$lte": value}))
            else:
                plain.append(value)
        return _any_of(_by_type(field, plain) + times)

    def _range(self, field: str, limits: Mapping[str, Any]) -> Range:
        bounds = [self._bound(field, operator[1:], value) for operator, value in limits.items()]
        if len({isinstance(bound, datetime) for _, bound in bounds}) > 1:
            raise self.error(field, "mixes numbers and dates in one range")
        if len({op[0] for op, _ in bounds}) < len(bounds):
            raise self.error(field, "has two bounds on one side: keep one, or use $and")
        return Range(field, tuple(bounds))

    def _bound(self, field: str, op: str, value: Any) -> tuple[str, float | datetime]:
        if type(value) in (int, float):
            return op, value
        if not (span := _span(value)):
            raise self.error(field, f"needs a number or an ISO 8601 date, not {value!r:.40}")
        start, is_day = span
        if not is_day or op in ("gte", "lt"):
            return op, start
        if start.date() == date.max:
            return op, datetime.max.replace(tzinfo=UTC)
        return "gte" if op == "gt" else "lt", start + timedelta(days=1)

    def _value(self, field: str, value: Any) -> Any:
        if isinstance(value, str):
            if len(value) > MAX_TEXT_LENGTH:
                raise self.error(field, f"has text longer than {MAX_TEXT_LENGTH:,} characters")
            try:
                return value.encode().decode()  # also makes plain text of a StrEnum
            except UnicodeEncodeError:
                raise self.error(field, "has text that is not valid Unicode") from None
        if isinstance(value, bool | date):
            return value
        if isinstance(value, int) and abs(value) < 2**63:
            return int(value)
        if isinstance(value, float) and abs(value) < float("inf"):
            return float(value)
        if isinstance(value, UUID):
            return str(value)
        if self._argument == "filter" and value is None:
            raise self.error(field, 'is compared with null: use {"$exists": false}')
        if self._argument == "filter" and _is_list(value):
            raise self.error(field, 'is compared with a list: use {"$in": [...]}')
        raise self.error(field, f"needs text, a boolean or a 64-bit number, not {value!r:.40}")


def _span(value: Any) -> tuple[datetime, bool] | None:
    """When a date or time starts, and whether it is a whole day. None for any other value."""
    text = value.isoformat() if isinstance(value, date) else value
    start = instant(text) if isinstance(text, str) else None
    return (start, len(text) == _DATE_LENGTH) if start else None


def _by_type(field: str, values: Iterable[Value]) -> list[Filter]:
    """Engines take lists of one type only."""
    groups: dict[type, dict[Value, None]] = {}
    for value in values:
        groups.setdefault(float if type(value) is int else type(value), {})[value] = None
    return [
        OneOf(field, tuple(sorted(groups[kind]))) for kind in (str, float, bool) if kind in groups
    ]


def _all_of(parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def _any_of(parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else Or(tuple(parts))


def _in_order(source: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """One filter gives one tree, however its keys were ordered: cursors and caches rely on it."""
    return [(key, source[key]) for key in sorted(source, key=str)]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset)
