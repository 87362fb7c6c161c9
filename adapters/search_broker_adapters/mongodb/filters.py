"""Filters as aggregation expressions.

The query language would be shorter, but it is not exact: it cannot read a date in text, see into a
list of lists or name a key with a dot, and it holds that the decimal 9.99 is not 9.99.
"""

from datetime import UTC, datetime, timedelta
from math import inf
from typing import Any

from search_broker.plugin import Filter, OneOf, Range, Test, Unenforceable, fold, tests_in
from search_broker_adapters.mongodb.values import stored_forms

Json = dict[str, Any]

# Any dot may be part of a key, so each one doubles the size of the expression.
_MAX_DOTS = 4
_MAX_SPELLINGS = 1024
_MAX_BSON_NESTING = 100
_TIMESTAMP = (
    r"^(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):[0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?"
    r"(?:Z|([+-])([01]\d|2[0-3])(?::?(\d\d))?)?)?\z"
)
_ALL_TIME = (("gte", datetime.min.replace(tzinfo=UTC)), ("lte", datetime.max.replace(tzinfo=UTC)))


def to_match(filter: Filter | None) -> list[Json]:
    """The stages that keep exactly what the filter does."""
    if filter is None:
        return []
    if sum(2 ** test.field.count(".") for test in tests_in(filter)) > _MAX_SPELLINGS:
        raise Unenforceable("its fields' names have too many dots in all")
    expression: Json = fold(
        filter,
        _test,
        all_of=lambda parts: {"$and": parts},
        any_of=lambda parts: {"$or": parts},
        negate=lambda part: {"$not": [part]},
    )
    return [{"$match": {"$expr": expression}}]


def required_values(filter: Filter | None) -> dict[str, list[Any]]:
    """For some fields, stored values of which every match has one. An index can narrow by them."""

    def of_test(test: Test, _is_negated: bool) -> dict[str, list[Any]]:
        if not isinstance(test, OneOf):
            return {}
        return {test.field: [form for value in test.values for form in stored_forms(value)]}

    def of_all(parts: list[dict[str, list[Any]]]) -> dict[str, list[Any]]:
        return {field: values for part in reversed(parts) for field, values in part.items()}

    def of_any(parts: list[dict[str, list[Any]]]) -> dict[str, list[Any]]:
        shared = [field for field in of_all(parts) if all(field in part for part in parts)]
        return {field: [value for part in parts for value in part[field]] for field in shared}

    return fold(filter, of_test, of_all, of_any, lambda _: {}) if filter else {}


def _test(test: Test, _is_negated: bool) -> Json:
    if test.field.count(".") > _MAX_DOTS or ".$" in test.field:
        raise Unenforceable(
            f"{test.field!r} has over {_MAX_DOTS} dots, or a part that starts with $"
        )
    passes: Json
    if isinstance(test, OneOf):
        forms = [form for value in test.values for form in stored_forms(value)]
        item = "$$this" if isinstance(test.values[0], str) else _number()
        passes = {"$setIsSubset": [[item], {"$literal": forms}]}
    elif isinstance(test, Range):
        # Values of different types have an order too, so both ends are always closed.
        ends = _ALL_TIME if test.is_temporal else (("gte", -inf), ("lte", inf))
        bounds = [{f"${op}": ["$$it", _bound(to)]} for op, to in (*test.bounds, *ends)]
        passes = _let(_microseconds() if test.is_temporal else _number(), {"$and": bounds})
    else:
        passes = _is_present("$$this")
    return _any(_elements(_value_at("$$ROOT", test.field)), passes)


def _value_at(document: str, path: str) -> Json:
    """What `value_at` gives for an object."""

    def field(name: str) -> Json:
        return {"$getField": {"field": {"$literal": name}, "input": document}}

    def inside(outer: Json, rest: str) -> Json:
        objects = {"$filter": {"input": _elements(outer), "cond": _is("object", "$$this")}}
        values = {"$map": {"input": objects, "in": _value_at("$$this", rest)}}
        found = {"$filter": {"input": values, "cond": _is_present("$$this")}}
        return _let(found, {"$cond": [{"$size": "$$it"}, "$$it", None]})

    nested = [inside(field(path[:n]), path[n + 1 :]) for n, char in enumerate(path) if char == "."]
    if not nested:
        return field(path)
    return {"$cond": [_is("missing", field(path)), {"$ifNull": [*nested, None]}, field(path)]}


def _elements(value: Json) -> Json:
    """A flat list. Expressions cannot recurse, so a list of lists is opened a level at a time."""

    def as_list(item: str) -> Json:
        return {"$cond": [{"$isArray": item}, item, [item]]}

    joined = {"$concatArrays": ["$$value", as_list("$$this")]}
    opened = {"$reduce": {"input": "$$value", "initialValue": [], "in": joined}}
    step = {"$cond": [_any("$$value", {"$isArray": "$$this"}), opened, "$$value"]}
    levels = {"$range": [0, _MAX_BSON_NESTING]}
    flat = {"$reduce": {"input": levels, "initialValue": "$$it", "in": step}}
    of_list = {"$cond": [_any("$$it", {"$isArray": "$$this"}), flat, "$$it"]}
    return _let(value, {"$cond": [{"$isArray": "$$it"}, of_list, ["$$it"]]})


def _number() -> Json:
    beyond = {"$multiply": ["$$this", {"$cond": [{"$lt": [{"$abs": "$$this"}, 1]}, 0, inf]}]}
    double = {"$convert": {"input": "$$this", "to": "double", "onError": beyond}}
    return {"$cond": [_is("decimal", "$$this"), double, "$$this"]}


def _microseconds() -> Json:
    """The time since 1970 of a date or of ISO 8601 text, or else null."""
    day, minute, second, fraction, sign, hours, minutes = (
        {"$ifNull": [{"$arrayElemAt": ["$$it.captures", number]}, default]}
        for number, default in enumerate([None, "00:00", "00", "", "+", "0", "0"])
    )
    text = {"$concat": [day, "T", minute, ":", second]}
    date = {"$dateFromString": {"dateString": text, "format": "%Y-%m-%dT%H:%M:%S", "onError": None}}
    parts = [
        {"$multiply": [{"$toLong": date}, 1000]},
        {"$toLong": {"$substrCP": [{"$concat": [fraction, "000000"]}, 0, 6]}},
        {"$multiply": [{"$toLong": {"$concat": [sign, hours]}}, -3600 * 10**6]},
        {"$multiply": [{"$toLong": {"$concat": [sign, minutes]}}, -60 * 10**6]},
    ]
    of_text = _let({"$regexFind": {"input": "$$this", "regex": _TIMESTAMP}}, {"$add": parts})
    branches = [
        {"case": _is("date", "$$this"), "then": {"$multiply": [{"$toLong": "$$this"}, 1000]}},
        {"case": _is("string", "$$this"), "then": of_text},
    ]
    return {"$switch": {"branches": branches, "default": None}}


def _bound(value: float | datetime) -> float:
    if isinstance(value, datetime):
        return (value - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    return value


def _let(it: Json, result: Json) -> Json:
    return {"$let": {"vars": {"it": it}, "in": result}}


def _any(items: Json | str, passes: Json) -> Json:
    return {"$anyElementTrue": [{"$map": {"input": items, "in": passes}}]}


def _is(type: str, value: Json | str) -> Json:
    return {"$eq": [{"$type": value}, type]}


def _is_present(value: str) -> Json:
    return {"$ne": [{"$ifNull": [value, None]}, None]}
