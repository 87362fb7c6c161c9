"""Cursors.

An offset would repeat or skip hits whenever a backend reorders, fails or recovers between pages.
So a cursor lists the hits already shown, and the next page is the best of the rest. It holds
only hashes and can only hide hits, so it needs no secret and any replica can read it.
"""

import binascii
import struct
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Sequence
from hashlib import blake2b
from itertools import islice

from msgspec import Struct

from search_broker.model.errors import InvalidQuery

MAX_CURSOR_LENGTH = 2_000_000
# While a list is missing, its hits may yet be shown. But a loop over pages has to end.
_MAX_EMPTY_PAGES = 2

_VERSION = 1
_HEADER = struct.Struct("<BBH")
_HASH_SIZE = 8


class Cursor(Struct, frozen=True):
    depth: int
    shown: bytes = b""
    empty_pages: int = 0

    def page(self, order: Sequence[str], limit: int) -> Sequence[str]:
        """The best keys that have not been shown."""
        if not self.shown:
            return order[:limit]
        shown = {self.shown[at : at + _HASH_SIZE] for at in range(0, len(self.shown), _HASH_SIZE)}
        return list(islice((key for key in order if _hash(key.encode()) not in shown), limit))

    def next(
        self, page: Sequence[str], has_more: bool, is_whole: bool, search: bytes
    ) -> str | None:
        """The cursor for the page after this one, if there may be one.

        `search` is everything that makes this search the same search on every page.
        """
        empty_pages = 0 if page else self.empty_pages + 1
        is_waiting = not is_whole and empty_pages <= _MAX_EMPTY_PAGES and (page or self.shown)
        if not has_more and not is_waiting:
            return None
        hashes = [_hash(key.encode()) for key in page]
        body = b"".join([_HEADER.pack(_VERSION, empty_pages, self.depth), self.shown, *hashes])
        return urlsafe_b64encode(_hash(search + body) + body).rstrip(b"=").decode()


def read_cursor(token: object, search: bytes, depth: int, max_depth: int) -> Cursor:
    if not isinstance(token, str) or len(token) > MAX_CURSOR_LENGTH:
        raise InvalidQuery("cursor must be the next_cursor of an earlier response")
    try:
        data = b64decode(token + "=" * (-len(token) % 4), b"-_", validate=True)
        checksum, body = data[:_HASH_SIZE], data[_HASH_SIZE:]
        version, empty_pages, earlier_depth = _HEADER.unpack_from(body)
    except (binascii.Error, ValueError, struct.error):
        raise InvalidQuery("cursor is damaged") from None
    is_as_written = urlsafe_b64encode(data).rstrip(b"=").decode() == token
    if not is_as_written or version != _VERSION or checksum != _hash(search + body):
        raise InvalidQuery(
            "cursor is damaged, or belongs to a search with other arguments: "
            "only its limits, what it returns and its timeout may change between pages"
        )
    # A smaller limit must not shorten the lists that the first page was cut from.
    depth = min(max(depth, earlier_depth), max_depth)
    return Cursor(depth, body[_HEADER.size :], empty_pages)


def _hash(data: bytes) -> bytes:
    return blake2b(data, digest_size=_HASH_SIZE).digest()
