"""Filters as tantivy queries, and what each document stores to answer them.

tantivy's own JSON fields round big integers, drop long strings and guess at dates. So each value
is stored in forms that leave it nothing to interpret: a hash for equality, and for ranges a text
that sorts as the value does.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from tantivy import Document, Index, Occur, Query, Schema

from search_broker.plugin import (
    And,
    Exists,
    Filter,
    Not,
    OneOf,
    Or,
    Range,
    Value,
    elements,
    instant,
    value_at,
)

FACTS = "facts"
ORDERED = "ordered"

_NESTED = dict, list
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EXPONENT_BIAS = 500_000
_REVERSED_DIGITS = str.maketrans("0123456789", "9876543210")


def make_filterable(document: Document, fields: Mapping[str, Any]) -> None:
    ordered: dict[str, list[str]] = {}
    for path, held in _by_path(fields).items():
        values = list(elements(held)) if isinstance(held, list) else () if held is None else (held,)
        if values:
            document.add_text(FACTS, _path_hash("exists", path))
        for value in values:
            if isinstance(value, dict):
                continue
            document.add_text(FACTS, _equals(path, value))
            point = instant(value) if isinstance(value, str) else value
            if point is not None and not isinstance(point, bool):
                ordered.setdefault(_column(path, point), []).append(_sortable(point))
    if ordered:
        document.add_json(ORDERED, ordered)


def add_fact(document: Document, name: str, value: str) -> None:
    """Something known of a document that is not among its fields."""
    document.add_text(FACTS, _hash("about", name, value))


def having_fact(index: Index, name: str, values: Iterable[str]) -> Query:
    return any_of(index.schema, FACTS, [_hash("about", name, value) for value in values])


def restricted(query: Query, filter: Filter | None, index: Index) -> Query:
    """The matches of `query` that pass the filter, with their scores unchanged."""
    if filter is None:
        return query
    return Query.boolean_query([(Occur.Must, query), *_clauses(filter, index)])


def _clauses(filter: Filter, index: Index) -> list[tuple[Occur, Query]]:
    """One flat list, since tantivy pays for each level of nesting on every document."""
    match filter:
        case And(parts):
            return [clause for part in parts for clause in _clauses(part, index)]
        case Not(part):
            return [(Occur.MustNot, translated(part, index))]
    return [(Occur.Must, Query.const_score_query(translated(filter, index), 0))]


def translated(filter: Filter, index: Index) -> Query:
    match filter:
        case And() | Not():
            return restricted(Query.all_query(), filter, index)
        case Or(parts):
            return Query.boolean_query([(Occur.Should, translated(part, index)) for part in parts])
        case Exists(field):
            return Query.term_query(index.schema, FACTS, _hash("exists", field), "basic")
        case OneOf(field, values):
            return any_of(index.schema, FACTS, [_equals(field, v) for v in values])
        case Range(field, bounds):
            lower, upper = "[*", "*]"
            for operator, bound in bounds:
                if operator.startswith("g"):
                    lower = ("[" if operator == "gte" else "{") + _sortable(bound)
                else:
                    upper = _sortable(bound) + ("]" if operator == "lte" else "}")
            # Only the parser can build a range over text. It is given nothing that a user wrote.
            column = _column(field, bounds[0][1])
            return index.parse_query(f"{ORDERED}.{column}:{lower} TO {upper}")


def any_of(schema: Schema, field: str, values: Iterable[str | int]) -> Query:
    """Not a term set query, whose automaton takes longer to build than most searches to run."""
    terms = (Query.term_query(schema, field, value, "basic") for value in values)
    return Query.boolean_query([(Occur.Should, term) for term in terms])


def _by_path(fields: Mapping[str, Any]) -> dict[str, Any]:
    found = dict(fields)
    for name, value in fields.items():
        if isinstance(value, _NESTED):
            # Reading each path back as `matches` does settles what a key with a dot in it means.
            for path in dict.fromkeys(_paths(value, f"{name}.")):
                found[path] = value_at(fields, path)
    return found


def _paths(value: Any, prefix: str) -> Iterator[str]:
    for element in elements(value):
        if isinstance(element, dict):
            for key, inner in element.items():
                yield prefix + key
                yield from _paths(inner, f"{prefix}{key}.")


def _equals(path: str, value: Value) -> str:
    if isinstance(value, str):
        return _hash("text", path, str(value))
    if isinstance(value, bool):
        return _hash("boolean", path, str(value))
    return _hash("number", path, _sortable(value))


def _column(path: str, point: float | datetime) -> str:
    return _path_hash("instants" if isinstance(point, datetime) else "numbers", path)


def _hash(kind: str, path: str, value: str = "") -> str:
    text = f"{kind} {len(path)} {path}{value}"
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


_path_hash = lru_cache(4096)(_hash)


@lru_cache(16)  # Each is needed twice in a row.
def _sortable(point: float | datetime) -> str:
    """Text that compares exactly as the number does: a letter for its sign, exponent, digits."""
    number = Decimal((point - _EPOCH) // _MICROSECOND if isinstance(point, datetime) else point)
    if not number:
        return "o"
    if number.is_infinite():
        return "a" if number < 0 else "z"
    digits = f"{number:f}".replace(".", "").strip("-0")
    magnitude = f"{number.adjusted() + _EXPONENT_BIAS:06}{digits}"
    # The closing letter sorts after any digit, which puts -1.2 after -1.23.
    return f"p{magnitude}" if number > 0 else f"n{magnitude.translate(_REVERSED_DIGITS)}z"
