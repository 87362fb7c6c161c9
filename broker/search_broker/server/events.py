"""A streamed search as server-sent events: one whole response in each."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

import anyio
import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from search_broker.model.results import SearchResponse
from search_broker.server.connections import Connection
from search_broker.server.problems import refusal_for, shed

MEDIA_TYPE = "text/event-stream"

_QUALITY = re.compile(r";\s*q=([01](?:\.\d{0,3})?)\s*(?:;|$)")


def are_accepted(headers: Headers) -> bool:
    """Only by name, since `*/*` is what every client sends, and not if JSON is preferred."""
    accept = ",".join(headers.getlist("accept")).lower()
    if MEDIA_TYPE not in accept:
        return False
    qualities = {
        each.partition(";")[0].strip(): float(match[1]) if (match := _QUALITY.search(each)) else 1
        for each in accept.split(",")
    }
    return 0 < qualities.get(MEDIA_TYPE, 0) >= qualities.get("application/json", 0)


class Events(Response):
    """The first response is in hand, so any error before it has had a status of its own."""

    media_type = MEDIA_TYPE

    def __init__(self, first: SearchResponse, rest: AsyncGenerator[SearchResponse]) -> None:
        self._first, self._rest = first, rest
        # The last has nginx pass each event on at once.
        self.init_headers(
            {"cache-control": "no-store", "vary": "Accept", "x-accel-buffering": "no"}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["connection"]
        async with aclosing(self._rest):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            event, has_more = _event(self._first)
            while True:
                await send({"type": "http.response.body", "body": event, "more_body": has_more})
                if not has_more or connection.is_closed:
                    return
                event, has_more = await self._next(connection)

    async def _next(self, connection: Connection) -> tuple[bytes, bool]:
        refusal = shed()
        connection.is_being_served = True
        with anyio.CancelScope() as connection.work:
            try:
                return _event(await anext(self._rest))
            except Exception as error:
                refusal = refusal_for(error)
        return b"event: error\ndata: %b\n\n" % msgspec.json.encode(refusal.problem), False


def _event(response: SearchResponse) -> tuple[bytes, bool]:
    """And whether another follows."""
    return b"data: %b\n\n" % response.to_json(), not response.is_final
