"""When two candidates are the same document."""

import re
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE | re.ASCII)


def keys_of(ids: Iterable[object]) -> list[str]:
    """What ids are compared by: their text, and for a UUID its digits.

    Qdrant returns a UUID in lower case with hyphens, however it was written elsewhere.
    """
    return [
        text.replace("-", "").lower() if len(text) >= 32 and _UUID.fullmatch(text) else text
        for text in map(str, ids)
    ]


def first_of_each(keys: Iterable[str], items: Iterable[T]) -> dict[str, T]:
    """Each key's first item, in order: a document counts once, and later ranks close up."""
    firsts: dict[str, T] = {}
    for key, item in zip(keys, items, strict=True):
        if key not in firsts:
            firsts[key] = item
    return firsts
