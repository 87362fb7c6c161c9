"""Putting names and values into statements."""

import re
from typing import Any

_PART = r'"(?:[^"\0]|"")+"|[^."\0]+'
_TABLE = re.compile(rf"(?:({_PART})\.)?({_PART})")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LONGEST_NAME = 63


class Parameters(list[Any]):
    def add(self, value: str | list[str], type: str = "text") -> str:
        """Its placeholder. For other types than these, asyncpg would first query the catalog."""
        self.append(value)
        return f"${len(self)}::{type}{'[]' if isinstance(value, list) else ''}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """For definitions, which take no parameters."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def table_name(name: str) -> str:
    """`table` or `schema.table`, quoted. Raises `ValueError`."""
    if not (match := _TABLE.fullmatch(name)):
        raise ValueError('should be `table` or `schema.table`; put a part that has a dot in "..."')
    parts = [p[1:-1].replace('""', '"') if p[0] == '"' else p for p in match.groups() if p]
    if any(len(part.encode()) > _LONGEST_NAME for part in parts):
        raise ValueError(f"has a part of over {_LONGEST_NAME} bytes, which PostgreSQL would cut")
    return ".".join(map(quoted, parts))


def storable(text: str) -> str:
    """With a space for each character that PostgreSQL's text cannot hold."""
    return _UNSTORABLE.sub(" ", text)


def all_of(parts: list[str]) -> str:
    return f"({' AND '.join(parts) or 'TRUE'})"


def any_of(parts: list[str]) -> str:
    return f"({' OR '.join(parts) or 'FALSE'})"
