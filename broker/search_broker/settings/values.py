"""The kinds of value that settings are made of: durations, sizes and paths."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, WithJsonSchema
from pydantic_core import PydanticKnownError

from search_broker.model.paths import is_path

_NUMBER = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_DURATION = rf"^{_NUMBER} ?(ms|s|m|h|d)$"
_SIZE = rf"^{_NUMBER} ?((?:[kKmMgG]i?)?[bB])$"

_SECONDS = {
    "d": Decimal(86400),
    "h": Decimal(3600),
    "m": Decimal(60),
    "s": Decimal(1),
    "ms": Decimal("0.001"),
}
_BYTES = {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10, "B": 1}


def parse_duration(value: object) -> float:
    """Seconds. A bare number is refused, since half of all tools would read it as milliseconds."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str) and (match := re.match(_DURATION, value.strip())):
        seconds = float(Decimal(match[1]) * _SECONDS[match[2]])
    else:
        raise ValueError("should be a duration with a unit, such as 250ms, 1.5s, 2m, 1h or 30d")
    if not 0 < seconds < math.inf:
        raise ValueError("should be a finite duration, longer than zero")
    return seconds


def format_duration(seconds: float) -> str:
    exact = Decimal(str(seconds))
    unit = next((unit for unit, length in _SECONDS.items() if exact % length == 0), "ms")
    return f"{(exact / _SECONDS[unit]).normalize():f}{unit}"


def parse_size(value: object) -> int:
    """Bytes. Units count in 1024s, as they do in nginx and OpenSearch: MB and MiB are the same."""
    if not (isinstance(value, str) and (match := re.match(_SIZE, value.strip()))):
        raise ValueError("should be a size with a unit, such as 512KB, 32MB or 1GB")
    size = int(Decimal(match[1]) * _BYTES[match[2].upper().replace("I", "")])
    if size < 1:
        raise ValueError("should be at least one byte")
    return size


def format_size(size: int) -> str:
    return next(f"{size // length}{unit}" for unit, length in _BYTES.items() if size % length == 0)


Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({"type": "string", "x-kind": "duration", "pattern": _DURATION}),
]

Size = Annotated[
    int,
    BeforeValidator(parse_size),
    PlainSerializer(format_size, when_used="json"),
    WithJsonSchema({"type": "string", "x-kind": "size", "pattern": _SIZE}),
]

# pydantic's own validation context does not survive `BaseSettings.__init__`.
_base_folder: ContextVar[Path] = ContextVar("base_folder", default=Path())


@contextmanager
def paths_relative_to(folder: Path) -> Iterator[None]:
    token = _base_folder.set(folder)
    try:
        yield
    finally:
        _base_folder.reset(token)


def base_folder() -> Path:
    return _base_folder.get().absolute()


def _absolute(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise PydanticKnownError("string_type")
    if value == "":
        raise ValueError("should be a path, but is empty")
    # Unlike Path.expanduser, this leaves an unknown `~name` alone instead of raising.
    return (_base_folder.get() / os.path.expanduser(value)).absolute()  # noqa: PTH111


def _existing(path: Path) -> Path:
    try:
        path.stat()
    except OSError as error:
        # The path is left out: a private key pasted in place of its file name would show.
        raise ValueError(
            f"cannot be found ({error.strerror}; relative paths start at {base_folder()})"
        ) from None
    return path


def _field_path(name: str) -> str:
    if not is_path(name):
        raise ValueError("should be a field's name, or names joined by dots")
    return name


FieldPath = Annotated[str, AfterValidator(_field_path)]
ConfigPath = Annotated[Path, BeforeValidator(_absolute)]
ExistingPath = Annotated[ConfigPath, AfterValidator(_existing)]
