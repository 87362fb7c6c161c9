"""Settings before validation: plain nested data, and problems at places in it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

KeyPath = tuple[str | int, ...]

# Far beyond any real configuration, and small enough to refuse an alias bomb at once.
MAX_DEPTH = 64
MAX_VALUES = 20_000

ABSENT: Any = object()


class Problem(NamedTuple):
    path: KeyPath
    message: str
    """Never holds a value that might be secret."""
    line: int | None = None
    """Given only where the path does not settle it."""
    shows_value: bool = False
    """Whether seeing the value would help. It is still withheld if it might be secret."""


def value_at(tree: Any, path: KeyPath) -> Any:
    """The value at `path`, or `ABSENT`."""
    for key in path:
        if isinstance(tree, Mapping):
            tree = tree.get(key, ABSENT)
        elif isinstance(tree, list) and isinstance(key, int) and key < len(tree):
            tree = tree[key]
        else:
            return ABSENT
    return tree


def with_value(tree: Any, path: KeyPath, value: Any) -> Any:
    """A copy of `tree` with `value` at `path`. Existing keys keep their order."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    child = with_value(value_at(tree, (key,)), rest, value)
    if isinstance(tree, list) and isinstance(key, int):
        return [*tree[:key], child, *tree[key + 1 :]]
    return {**tree, key: child} if isinstance(tree, Mapping) else {key: child}
