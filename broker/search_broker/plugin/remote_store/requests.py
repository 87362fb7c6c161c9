"""How large and how slow a store's requests may be."""

from collections.abc import Awaitable, Iterable, Iterator
from typing import TypeVar

import anyio

from search_broker.model.errors import BackendError, Fault

T = TypeVar("T")

REQUEST_SECONDS = 120
PAGE = 250
"""Documents in one reply, which must fit in `max_reply_size`."""

# Qdrant takes 32 MB in a request, and the smallest Amazon OpenSearch domains 10 MB.
_REQUEST_BYTES = 8 << 20


async def in_time(request: Awaitable[T]) -> T:
    with anyio.move_on_after(REQUEST_SECONDS):
        return await request
    raise BackendError(f"no reply within {REQUEST_SECONDS}s", Fault.UNAVAILABLE)


def request_sized(parts: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    total = 0
    for part in parts:
        if batch and total + len(part) > _REQUEST_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(part)
        total += len(part)
    if batch:
        yield batch
