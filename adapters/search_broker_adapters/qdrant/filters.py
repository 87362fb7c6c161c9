"""Filters in Qdrant's terms.

A payload index changes what some conditions match, so the translation depends on the schema.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from search_broker.plugin import (
    Exists,
    Filter,
    OneOf,
    Range,
    Test,
    Unenforceable,
    fold,
    without_redundant,
)
from search_broker_adapters.qdrant.keys import is_spellable, payload_key, spellings
from search_broker_adapters.qdrant.schema import Schema

Condition = dict[str, Any]

# Ranges compare floats, and from here on several integers share one float.
_EXACT_FLOATS = 2**53
_INTEGERS = 2**63
# Each further name triples a path's spellings.
_MAX_NAMES = 6
_MAX_CONDITIONS = 50_000
_NUMERIC = ("integer", "float")
_NOT_A_UUID = "\0"


def to_qdrant(filter: Filter, schema: Schema, metadata: str | None = None) -> Condition:
    """`metadata` is a top-level key that is known to hold one object."""
    return all_of([_Translation(schema, metadata).condition(filter)])


def all_of(conditions: Sequence[Condition]) -> Condition:
    """Flat, since with a graph for each tenant Qdrant seeks the tenant's key only at the top."""
    parts = (each["must"] if each.keys() == {"must"} else [each] for each in conditions)
    return {"must": [condition for part in parts for condition in part]}


def required_index(test: Test) -> str:
    """The type of payload index that strict mode wants for a test."""
    match test:
        case Range() if test.is_temporal:
            return "datetime"
        case OneOf(_, (bool(), *_)):
            return "bool"
        case Range() | OneOf(_, (int() | float(), *_)):
            return "integer or float"
    return "keyword"


@lru_cache(maxsize=256)
def possible_keys(path: str, metadata: str | None) -> tuple[str, ...]:
    if not is_spellable(path):
        raise Unenforceable(f"Qdrant cannot name {path!r}: store it without the backslash")
    if path.count(".") >= _MAX_NAMES:
        raise Unenforceable(f"{path!r} is more than {_MAX_NAMES} names deep: store it higher up")
    outer, _, inner = path.partition(".")
    if inner and outer == metadata:
        return tuple(f"{payload_key(outer)}.{key}" for key in spellings(inner))
    return tuple(spellings(path))


class _Translation:
    def __init__(self, schema: Schema, metadata: str | None) -> None:
        self._schema = schema
        self._metadata = metadata
        self._size = 0

    def condition(self, filter: Filter) -> Condition:
        return fold(
            filter,
            lambda test, _: _any_of([self._test(test, key) for key in self._keys(test.field)]),
            all_of=all_of,
            any_of=_any_of,
            negate=lambda part: {"must_not": [part]},
            prune=self._accepted,
        )

    def _accepted(self, alternatives: Sequence[Filter], is_negated: bool) -> Sequence[Filter]:
        return alternatives if is_negated else without_redundant(alternatives, self._refused)

    def _refused(self, number: OneOf, text: Filter) -> Filter | None:
        """Of 42 and "42", strict mode takes only the one that the field's index is made for."""
        if not self._schema.needs_indexes or isinstance(number.values[0], bool):
            return None
        return text if self._schema.index_type(self._keys(number.field)[0]) in _NUMERIC else number

    def _keys(self, path: str) -> Sequence[str]:
        keys = possible_keys(path, self._metadata)
        if len(keys) == 1:
            return keys
        indexes, total = self._schema.payload_schema, self._schema.points_count
        used = [key for key in keys if key in indexes and (indexes[key].points or not total)]
        # One key without an index makes Qdrant read payloads, or in strict mode refuse.
        if used and self._schema.needs_indexes:
            return used
        return [key for key in used if total and indexes[key].points == total] or keys

    def _test(self, test: Test, key: str) -> Condition:
        self._grow(len(test.values) if isinstance(test, OneOf) else 1)
        if isinstance(test, Exists):
            return self._exists(key)
        if isinstance(test, Range):
            return self._range(test, key)
        if isinstance(test.values[0], bool):
            return _any_of([{"key": key, "match": {"value": value}} for value in test.values])
        if isinstance(test.values[0], str):
            return self._texts(key, test.values)
        return self._numbers(key, test.values)

    def _exists(self, key: str) -> Condition:
        empty = {"is_empty": {"key": key}}
        if self._schema.needs_indexes:
            return {"must_not": [empty]}
        outer, through_list, inner = key.rpartition("[].")
        if through_list and outer.count('"') % 2 == 0:
            return {"nested": {"key": outer, "filter": self._exists(inner)}}
        # To Qdrant, `[null]` is not empty.
        only_nulls = [{"is_null": {"key": key}}, {"is_empty": {"key": f"{key}[]"}}]
        return {"must_not": [empty, {"must": only_nulls}]}

    def _range(self, test: Range, key: str) -> Condition:
        if test.is_temporal:
            self._refuse_index(key, _NUMERIC, "dates")
            return {"key": key, "range": dict(test.bounds)}
        self._refuse_index(key, ("datetime",), "numbers")
        for _, bound in test.bounds:
            if isinstance(bound, int | float) and _EXACT_FLOATS <= abs(bound) <= _INTEGERS:
                raise Unenforceable(
                    f"Qdrant rounds bounds of 2^53 and more: store {key!r} in a larger unit"
                )
        return {"key": key, "range": dict(test.bounds)}

    def _texts(self, key: str, values: Sequence[Any]) -> Condition:
        if self._schema.index_type(key) != "uuid" or self._schema.needs_indexes:
            return _among(key, values)
        # That index ignores case and hyphens, but is not used if one value is not a UUID.
        return {"must": [_among(key, values), _among(key, [*values, _NOT_A_UUID])]}

    def _numbers(self, key: str, values: Sequence[Any]) -> Condition:
        """A match takes only integers, and without an integer index it misses a stored 2.0."""
        self._refuse_index(key, ("datetime",), "numbers")
        indexed = self._schema.index_type(key) == "integer"
        integers, conditions = [], []
        for value in values:
            whole = value == int(value) and abs(value) < _INTEGERS
            if whole and (indexed or abs(value) >= _EXACT_FLOATS):
                integers.append(int(value))
                if not indexed and float(value) == value:
                    conditions.append(self._large_float(key, int(value)))
            else:
                conditions.append(_equals(key, value))
        return _any_of([_among(key, integers), *conditions] if integers else conditions)

    def _large_float(self, key: str, value: int) -> Condition:
        """The float itself, and none of the integers that round to it."""
        reach = int(math.ulp(value)) // 2
        self._grow(2 * reach)
        near = [n for n in range(value - reach, value + reach + 1) if float(n) == value]
        return {"must": [_equals(key, float(value))], "must_not": [_among(key, near)]}

    def _refuse_index(self, key: str, types: tuple[str, ...], what: str) -> None:
        # Dates are indexed as numbers, and Qdrant would compare the one with the other.
        if (found := self._schema.index_type(key)) in types:
            raise Unenforceable(
                f"{key!r} has a payload index of type {found}, which cannot compare {what}: "
                "change the filter's value, or the index"
            )

    def _grow(self, conditions: int) -> None:
        self._size += conditions
        if self._size > _MAX_CONDITIONS:
            raise Unenforceable(f"it needs over {_MAX_CONDITIONS:,} conditions: use fewer values")


def _any_of(conditions: list[Condition]) -> Condition:
    if not conditions:
        return {"has_id": []}  # An empty `should` would match everything.
    return conditions[0] if len(conditions) == 1 else {"should": conditions}


def _among(key: str, values: Sequence[Any]) -> Condition:
    return {"key": key, "match": {"any": values}}


def _equals(key: str, number: float) -> Condition:
    return {"key": key, "range": {"gte": number, "lte": number}}
