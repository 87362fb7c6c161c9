"""Truncating a text that a service finds too long. Few state their limit, so it is retried."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from search_broker.model.errors import BackendError

T = TypeVar("T")

QUERY_CUT = "the query was too long, so part of it was used"
"""The `partial` of a list that answers a shortened query."""

# Every service takes this many characters, so something other than the text is too long.
_SHORTEST = 8


class TooLong(BackendError):
    """The service refused a request for its length. Its fault is `Fault.REJECTED`."""


def first_part(text: str, share: float = 0.5) -> str:
    """Ends between words, unless that would lose much more."""
    part = text[: int(len(text) * share)]
    whole_words = part.rpartition(" ")[0]
    return whole_words if 2 * len(whole_words) > len(part) else part


async def ask_shortening(
    ask: Callable[[str], Awaitable[T]], text: str, shorten: Callable[[str], str] = first_part
) -> tuple[T, bool]:
    """Retry with shorter text while it is `TooLong`. Also says whether any was cut."""
    asked = text
    while True:
        try:
            return await ask(asked), asked is not text
        except TooLong:
            if len(asked) <= _SHORTEST:
                raise
            asked = shorten(asked)


async def embed_start(embed: Callable[[list[str]], Awaitable[T]], text: str) -> tuple[T, bool]:
    """Most services embed the start of a long document. This does so for those that refuse it.

    Its vector lasts, so more requests are spent on keeping its text than on a query's.
    """
    return await ask_shortening(lambda part: embed([part]), text, partial(first_part, share=0.8))
