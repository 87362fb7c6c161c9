"""The kind of a stored value."""

from collections.abc import Iterator
from typing import Any

from search_broker.model.filters import instant
from search_broker.model.writing import FieldKind

WHOLE_NUMBERS = range(-(2**63), 2**63)
_LONGEST_KEYWORD = 256


def leaves(path: str, value: Any) -> Iterator[tuple[str, FieldKind]]:
    """The dotted path and the kind of each plain value in a field."""
    if isinstance(value, str):
        is_long = len(value) > _LONGEST_KEYWORD
        yield path, "text" if is_long else "date" if instant(value) else "keyword"
    elif isinstance(value, bool):
        yield path, "boolean"
    elif isinstance(value, int):
        yield path, "integer" if value in WHOLE_NUMBERS else "keyword"
    elif isinstance(value, float):
        yield path, "number"
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(path, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(f"{path}.{key}", item)
