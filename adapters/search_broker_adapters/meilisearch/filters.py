"""Filters in Meilisearch's syntax.

It ignores case and outer spaces, and takes "2" for 2, so no test is exact. The translation keeps
at least what `matches` keeps, and the broker drops the rest.
"""

from functools import partial
from typing import Any

from search_broker.plugin import Filter, OneOf, Range, Test, Unenforceable, fold

_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
# Stored values are cut at about 500 bytes, after a normalisation that can lengthen them.
_LONGEST_BYTES = 128


def superset(filter: Filter) -> str | bool:
    """An expression, or True for every document, or False for none."""
    translation: str | bool = fold(
        filter,
        _test,
        all_of=partial(_join, " AND ", True),
        any_of=partial(_join, " OR ", False),
        negate=lambda part: not part if isinstance(part, bool) else f"NOT ({part})",
    )
    return translation


def attribute(name: str) -> str:
    if "\\" in name:
        raise Unenforceable(f"Meilisearch cannot filter on {name!r}: rename it")
    return _quoted(name)


def _join(operator: str, neutral: bool, parts: list[str | bool]) -> str | bool:
    if (not neutral) in parts:
        return not neutral
    return operator.join(f"({part})" for part in parts if part is not neutral) or neutral


def _test(test: Test, is_negated: bool) -> str | bool:
    if is_negated:
        return False  # Excluding `acme` would exclude `Acme` too.
    name = attribute(test.field)
    if isinstance(test, OneOf):
        texts = [str(value) for value in test.values]
        if all(map(_can_be_sought, texts)):
            return f"{name} IN [{', '.join(map(_quoted, texts))}]"
    elif isinstance(test, Range) and not test.is_temporal:
        return " AND ".join(_comparison(name, *bound) for bound in test.bounds)
    return f"{name} EXISTS"


def _comparison(name: str, operator: str, bound: Any) -> str:
    # Numbers are stored as doubles, in which a larger integer can equal the bound.
    return f'{name} {_OPERATORS[operator if abs(bound) < 2**53 else operator[:2] + "e"]} "{bound}"'


def _can_be_sought(text: str) -> bool:
    """Blank text is not indexed, and releases differ in how they read a backslash."""
    is_plain = text.isprintable() and "\\" not in text
    return is_plain and bool(text.strip()) and len(text.encode()) <= _LONGEST_BYTES


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'
