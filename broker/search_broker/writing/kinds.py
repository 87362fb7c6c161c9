"""The kind of each field, from its values."""

from collections import defaultdict
from collections.abc import Iterable

from search_broker.model.kinds import leaves
from search_broker.model.writing import FieldKind, Record


def kinds_of(records: Iterable[Record]) -> dict[str, FieldKind]:
    seen: dict[str, set[FieldKind]] = defaultdict(set)
    for record in records:
        for name, value in record.fields.items():
            for path, kind in leaves(name, value):
                seen[path].add(kind)
    kinds = {path: widest(kinds) for path, kinds in seen.items()}
    return kinds | {"title": "text", "text": "text"} if kinds else {}


def widest(kinds: set[FieldKind]) -> FieldKind:
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds == {"integer", "number"}:
        return "number"
    return "text" if "text" in kinds else "keyword"
