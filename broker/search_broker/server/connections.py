"""Clients that leave early, and clients that never finish asking."""

from typing import Any

import anyio
from starlette.requests import ClientDisconnect, Request
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from search_broker.resilience.later import Later

# Most searches are over by then, and are spared the cost of a task to watch them.
_WATCH_AFTER = 0.1
_MAX_HEAD_SIZE = 1 << 20


class WhileConnected:
    """Cancels its block, and raises ClientDisconnect, when the client has gone."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._scope = anyio.CancelScope()

    def __enter__(self) -> None:
        self._scope.__enter__()
        self._watcher = Later(_WATCH_AFTER, self._watch)

    def __exit__(self, *exc_info: Any) -> None:
        self._watcher.cancel()
        if self._scope.__exit__(*exc_info):
            raise ClientDisconnect

    async def _watch(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self._scope.cancel()


class BoundedHttp(HttpToolsProtocol):
    """httptools would keep a URL and headers of any size in memory."""

    _head_size: int | None = 0  # None while a body is being read

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_size is not None:
            self._head_size += len(data)
            if self._head_size > _MAX_HEAD_SIZE and not self.transport.is_closing():
                self.send_400_response(f"The URL and headers exceed {_MAX_HEAD_SIZE:,} bytes.")

    def on_message_begin(self) -> None:
        self._head_size = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_size = None
        super().on_headers_complete()
