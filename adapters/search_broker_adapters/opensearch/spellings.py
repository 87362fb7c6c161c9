"""From the keys of an aggregation back to the values that documents hold.

The index keeps 42 and "42" alike, a float rounded, and a date as a number. Some stored values show
how to undo that, or that it cannot be undone.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from search_broker.plugin import Value, instant
from search_broker_adapters.opensearch.comparisons import DATES, EPOCH, INTEGERS, as_indexed
from search_broker_adapters.opensearch.schema import Field

_MILLISECOND = timedelta(milliseconds=1)


def stored_values(field: Field, keys: Sequence[Any], sample: Sequence[Any]) -> list[Value] | None:
    """The keys in the first spelling that gives back every value of the sample, if one does."""
    key_of = partial(_key, field)
    for spell in _spellings(field):
        with suppress(ValueError, TypeError, OverflowError):
            values = list(map(spell, keys))
            if all(_is_same(spell(key_of(value)), value) for value in sample) and all(
                key_of(value) == key for value, key in zip(values, keys, strict=True)
            ):
                return values
    return None


def _is_same(a: Any, b: Any) -> bool:
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def _key(field: Field, value: Any) -> Any:
    if field.type == "keyword":
        text = value if isinstance(value, str) else json.dumps(value)
        if len(text.encode("utf-16-le", "replace")) > 2 * field.ignore_above:
            raise ValueError("it is not in the index")
        return text
    if field.type == "boolean":
        return int(value in (True, "true"))
    if field.type in DATES:
        if (time := instant(value)) is None:
            raise ValueError("it is not ISO 8601")
        return (time - EPOCH) // _MILLISECOND
    return int(value) if field.type in INTEGERS else as_indexed(field, float(value))[0]


def _spellings(field: Field) -> Iterator[Callable[[Any], Any]]:
    if field.type == "keyword":
        yield from (str, _scalar)
    elif field.type == "boolean":
        yield from (bool, lambda key: json.dumps(bool(key)))
    elif field.type in DATES:
        yield lambda key: _time(key).date().isoformat()
        for separator in "T ":
            for precision in ("seconds", "milliseconds", "auto"):
                for zone in ("Z", "+00:00", ""):
                    yield partial(_iso, separator, precision, zone)
    elif field.type in INTEGERS:
        yield from (int, str)
    else:
        yield partial(_shortest, field)


def _scalar(key: str) -> Value:
    value = json.loads(key, parse_constant=int)
    if not isinstance(value, int | float):
        raise ValueError("it is neither a number nor a boolean")
    return value


def _time(key: int) -> datetime:
    return (EPOCH + key * _MILLISECOND).replace(tzinfo=None)


def _iso(separator: str, precision: str, zone: str, key: int) -> str:
    return _time(key).isoformat(separator, precision) + zone


def _shortest(field: Field, key: float) -> float:
    """The number with the fewest digits that the field would round to the key."""
    if abs(key) >= 2**53:
        raise ValueError("several integers share it")
    rounded = (float(f"{key:.{digits}g}") for digits in range(1, 18))
    number = next((each for each in rounded if as_indexed(field, each)[0] == key), key)
    return int(number) if number == int(number) else number
