"""Dotted paths and tests on JSON values, in the SQL/JSON path language, which GIN indexes serve."""

import json
from collections.abc import Sequence

from search_broker.plugin import Unenforceable, Value, outer_paths

# Each opens one level of lists, and leaves anything else as it is. Documents nest no deeper.
_FLATTEN = "[*]" * 16
# Each dot doubles the ways to spell a path.
_MOST_DOTS = 4

_DAY = (
    "(?!0000)([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    "|(0[13578]|1[02])-31)"
    "|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_ZONE = "(Z|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)?"


def routes(path: str) -> list[str]:
    """JSON paths that between them give each element that `value_at` finds at a path."""
    if path.count(".") > _MOST_DOTS:
        raise Unenforceable(f"{path!r} lies over {_MOST_DOTS + 1} levels deep in a JSON value")
    return [f"${route}{_FLATTEN}" for route in (_routes(path) if path else [""])]


def _routes(path: str) -> list[str]:
    """As in `value_at`, a key with dots in it comes first, and then the first way with a value."""
    whole = f".{constant(path)}"
    found, is_taken = [_FLATTEN + whole], [f"exists(@{whole})"]
    for outer in outer_paths(path):
        inner = [f".{constant(outer)}{route}" for route in _routes(path[len(outer) + 1 :])]
        found += [f"{_FLATTEN} ? (!({' || '.join(is_taken)})){route}" for route in inner]
        is_taken += [f'@{route}.type() != "null"' for route in inner]
    return found


def constant(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False)


def equals_any(values: Sequence[Value]) -> str:
    """Halved, since a long chain would overflow the server's stack."""
    if half := len(values) // 2:
        return f"({equals_any(values[:half])} || {equals_any(values[half:])})"
    return f"@ == {constant(values[0])}"


def instant_in(text: str) -> str:
    """`instant` in SQL: a timestamp in UTC, or NULL. A plain cast would fail on other text."""
    zone = f"ltrim(substr({text}, 17), ':.0123456789')"
    return f"""CASE WHEN {text} ~ '^{_DAY}([T ]{_CLOCK}{_ZONE})?$' THEN
        left({text}, least(length({text}) - length({zone}), 26))::timestamp - CASE
            WHEN length({zone}) < 3 THEN '0'
            WHEN length({zone}) = 3 THEN {zone} || ':00'
            ELSE left({zone}, 3) || ':' || right({zone}, 2) END::interval END"""
