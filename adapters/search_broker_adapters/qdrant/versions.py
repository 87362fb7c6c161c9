"""What needs which Qdrant."""

import re

_LEAST = {
    "searching": (1, 10, 0),
    "feedback": (1, 13, 0),
    "qdrant/bm25": (1, 15, 2),
    "creating a collection": (1, 15, 4),  # Its metadata is how we know that we made it.
}


def lacking(version: str) -> dict[str, str]:
    """What this version cannot do, and from which one it can. An unknown one lacks nothing."""
    numbers = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
    return {
        what: f"{what} needs Qdrant {'.'.join(map(str, least))}, and this is {version}"
        for what, least in _LEAST.items()
        if len(numbers) == 3 and numbers < least
    }
