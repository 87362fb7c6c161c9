"""The kinds of value that each field has held."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, starmap
from typing import Any

from search_broker.plugin import FieldKind, leaves

Kinds = frozenset[tuple[str, FieldKind]]

# In each, a kind takes in those after it.
_FAMILIES: list[list[FieldKind]] = [["text", "keyword", "date"], ["number", "integer"], ["boolean"]]


def kinds_in(documents: Iterable[Mapping[str, Any]]) -> Kinds:
    values = (each for fields in documents for each in fields.items())
    return frozenset(chain.from_iterable(starmap(leaves, values)))


def settled(kinds: Kinds) -> dict[str, FieldKind]:
    """The widest kind of each field whose values are all of one family."""
    seen = defaultdict(set)
    for path, kind in kinds:
        seen[path].add(kind)
    return {
        path: min(held, key=family.index)
        for path, held in seen.items()
        for family in _FAMILIES
        if held.issubset(family)
    }


def akin(offered: Iterable[tuple[str, FieldKind]], held: Kinds) -> Kinds:
    """Those that say more of values that are held, such as that a short title is text."""
    return frozenset(
        (path, kind)
        for path, kind in offered
        for family in _FAMILIES
        if kind in family and any((path, other) in held for other in family)
    )
