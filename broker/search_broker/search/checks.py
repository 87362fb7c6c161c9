"""Checking a caller's arguments. Each function returns a clean value or raises InvalidQuery."""

import math
from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

import msgspec

from search_broker.model.contracts import Vector
from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import Scope
from search_broker.model.fusing import METHODS
from search_broker.model.paths import MAX_PATH_LENGTH, covers, is_path
from search_broker.model.writing import RESERVED

T = TypeVar("T")

MAX_QUERY_LENGTH = 1_000_000
MAX_LIMIT = 10_000
MAX_FIELDS = 256
MAX_FACETS = 32
MAX_VARIANTS = 16
MAX_DIMENSIONS = 65_536


def text(value: object, argument: str = "query") -> str:
    if not isinstance(value, str):
        raise InvalidQuery(f"{argument} must be text, not {type(value).__name__}")
    if len(value) > MAX_QUERY_LENGTH:
        raise InvalidQuery(f"{argument} is longer than {MAX_QUERY_LENGTH:,} characters")
    if not value or value.isspace():
        raise InvalidQuery(f"{argument} is blank")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidQuery(f"{argument} is not valid Unicode") from None
    return value


def variants(value: object, argument: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or len(value) > MAX_VARIANTS:
        raise InvalidQuery(f"variants must be a list of at most {MAX_VARIANTS} texts")
    return tuple(dict.fromkeys(text(each, "variants: one") for each in value))


def fusion(value: object, method: str, k: float) -> tuple[str, float]:
    if value is None:
        return method, k
    if not isinstance(value, Mapping) or not {"method", "k"}.issuperset(value):
        raise InvalidQuery('fusion must be like {"method": "rrf", "k": 60}')
    method, k = value.get("method", method), _number(value.get("k", k))
    if method not in METHODS:
        raise InvalidQuery(f"fusion: method must be one of {', '.join(METHODS)}")
    if not k >= 0:
        raise InvalidQuery("fusion: k must be a number, zero or more")
    return method, k


def limit(value: object, argument: str) -> int:
    if isinstance(value, int | Integral) and 1 <= _number(value) <= MAX_LIMIT:
        return int(value)
    raise InvalidQuery(f"limit must be a whole number from 1 to {MAX_LIMIT:,}, not {value!r:.40}")


def share(value: object, argument: str) -> float:
    if not 0 <= _number(value) <= 1:
        raise InvalidQuery(f"{argument} must be a number from 0 to 1, not {value!r:.40}")
    return _number(value)


def timeout(value: object, argument: str) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else _number(value)
    if not 0 < seconds < math.inf:
        raise InvalidQuery(f"timeout must be a positive number of seconds, not {value!r:.40}")
    return seconds


def fields(value: object, argument: str) -> tuple[str, ...]:
    paths = names(value, argument)
    if len(paths) > MAX_FIELDS:
        raise InvalidQuery(f"fields has more than {MAX_FIELDS} names")
    return tuple(_path(path, argument) for path in paths)


def facets(value: object, argument: str) -> tuple[str, ...]:
    paths = fields(value, argument)
    if len(paths) > MAX_FACETS:
        raise InvalidQuery(f"facets has more than {MAX_FACETS} names")
    if any(covers(RESERVED, path) for path in paths):
        raise InvalidQuery(f"facets: {RESERVED!r} is the broker's own")
    return paths


def group_by(value: object, argument: str) -> str:
    return "" if value == "" else _path(value, argument)


def _path(value: object, argument: str) -> str:
    if not is_path(value):
        raise InvalidQuery(f"{argument}: {value!r:.40} is not a name that a field can have")
    return str(value)


def require_scope(scope: Scope, required: Collection[str]) -> Scope:
    for name in required:
        if name not in scope:
            raise InvalidQuery(f"scope must include {name!r}")
    return scope


def switch(value: object, argument: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidQuery(f"{argument} must be true or false, not {value!r:.40}")
    return value


def weights(value: object, known: Collection[str]) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise InvalidQuery("weights must map backend names to numbers")
    for name in value:
        require_known(name, known, "weights")
    return {name: _number(weight) for name, weight in value.items()}


def backend_names(given: Collection[str], known: Collection[str]) -> Collection[str]:
    if not given:
        raise InvalidQuery("backends is empty: name at least one, or leave it out")
    for name in given:
        require_known(name, known, "backends")
    return given


def vectors(
    value: object, embedders: Mapping[str, str | None], read: Callable[[Any], T]
) -> Mapping[str, T]:
    """Hand what the caller gave to the backends that it can be meant for.

    `embedders` has the embedder, if any, of each backend that uses vectors.
    """
    if isinstance(value, dict | Mapping):
        for name in value:
            require_known(name, embedders, "vector")
        return {name: read(each) for name, each in value.items()}
    models = set(embedders.values())
    if None in models:
        return dict.fromkeys((name for name in embedders if not embedders[name]), read(value))
    if len(models) > 1:
        raise InvalidQuery(
            "vector cannot suit backends with different embedders: pass {backend: vector}"
        )
    return dict.fromkeys(embedders, read(value))


def vector(value: Any) -> Vector:
    numbers = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(numbers, list | tuple) or not 0 < len(numbers) <= MAX_DIMENSIONS:
        raise InvalidQuery(f"vector must be a list of 1 to {MAX_DIMENSIONS:,} numbers")
    try:
        # `list(array)` holds NumPy's own scalars, which no JSON encoder takes.
        if hasattr(numbers[0], "item"):
            numbers = [float(number) for number in numbers]
        vector = msgspec.convert(numbers, list[float])
    except (TypeError, ValueError, msgspec.ValidationError):
        raise InvalidQuery("vector must be a flat list of numbers") from None
    if not math.isfinite(sum(vector)):
        raise InvalidQuery("vector must hold finite numbers only")
    return vector


def _number(value: object) -> float:
    """The value as a float, or NaN, which fails every range check."""
    is_number = isinstance(value, float | int | Real) and not isinstance(value, bool)
    return float(value) if is_number and abs(value) < 1e308 else math.nan  # type: ignore[arg-type]


def names(value: object, argument: str) -> tuple[str, ...]:
    if isinstance(value, str | Mapping) or not isinstance(value, Collection):
        raise InvalidQuery(f"{argument} must be a list of names, not {type(value).__name__}")
    for item in value:
        if not isinstance(item, str):
            raise InvalidQuery(f"{argument}: {item!r:.40} is not a name")
    return tuple(dict.fromkeys(value))


def require_known(name: object, known: Collection[str], argument: str) -> None:
    if name not in known:
        close = get_close_matches(str(name)[:MAX_PATH_LENGTH], known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {list(known)}"
        raise InvalidQuery(f"{argument}: {name!r:.40} is unknown; {hint}")
