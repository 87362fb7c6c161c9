"""The records of JSON and JSON Lines files, each with its line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from search_broker.files.problems import Unreadable, some_of
from search_broker.files.text import open_text, read_whole

Rows = Iterator[tuple[int, dict[str, Any] | Unreadable]]
"""A bad row is yielded, not raised, so that the rows after it get checked too."""

_RECORD = msgspec.json.Decoder(dict[str, Any])
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")
_OFFSET = re.compile(r" \(byte (\d+)\)")


class NoRecords(Unreadable):
    """Sound JSON of some other kind, such as a package.json."""


def json_lines(path: Path, encoding: str | None = None) -> Rows:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.isspace():
                yield number, _record(line)


def json_list(path: Path, encoding: str | None = None) -> Rows:
    data = read_whole(path, "convert it to JSON Lines, which is streamed", encoding).encode()
    if not data.strip():
        return
    records = bytes(_list_in(data))
    line, position = 1, 0
    end = data.find(records)
    for item in map(bytes, msgspec.json.decode(records, type=list[msgspec.Raw])):
        start = data.find(item, end)
        line += data.count(b"\n", position, start)
        position, end = start, start + len(item)
        yield line, _record(item)


def _record(text: str | bytes) -> dict[str, Any] | Unreadable:
    try:
        return _RECORD.decode(text)
    except msgspec.ValidationError as error:
        return Unreadable(f"is not a usable record: {error}")
    except (msgspec.DecodeError, RecursionError) as error:
        return Unreadable(f"is not one whole JSON object: {error}")


def _list_in(data: bytes) -> bytes | msgspec.Raw:
    """The file's list of records, still undecoded."""
    try:
        top = msgspec.json.decode(data, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        top = {}
    except (msgspec.DecodeError, RecursionError) as error:
        raise _syntax_error(data, str(error)) from None
    if isinstance(top, list):
        return data
    lists = [key for key, value in top.items() if _LIST_OF_OBJECTS.match(value)]
    if not lists:
        raise NoRecords("holds no list of records; for one record a line, name the file .jsonl")
    if len(lists) > 1:
        raise Unreadable(f"holds several lists of records, {some_of(lists)}: keep one")
    records: msgspec.Raw = top[lists[0]]
    return records


def _syntax_error(data: bytes, message: str) -> Unreadable:
    offset = _OFFSET.search(message)
    line = data.count(b"\n", 0, int(offset[1]) if offset else len(data.rstrip())) + 1
    hint = "; for one record a line, name the file .jsonl" if "trailing char" in message else ""
    return Unreadable(_OFFSET.sub("", message) + hint, line)
