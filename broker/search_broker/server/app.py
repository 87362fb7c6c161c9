"""The ASGI application: what happens around every request, and around the process's life."""

import asyncio
import random
import re
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, lru_cache
from types import FrameType

import anyio
from prometheus_client import Counter
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from search_broker.server.connections import Connection, Connections
from search_broker.server.problems import Refusal, refusal_for
from search_broker.server.reloading import Reloader
from search_broker.server.routes import router
from search_broker.server.signals import ignore_hangups, on_hangup
from search_broker.server.writes import WriteRoom
from search_broker.telemetry.context import REQUEST_ID, passed_on, trace_headers

_USABLE_REQUEST_ID = re.compile(r"[!-~]{1,128}")
_CLIENT_LEFT = 499
_MAX_URL_SIZE = 64 << 10

_responses = cache(
    Counter("search_broker_http_responses", "Responses to /v1/search.", ["status"]).labels
)


class Sidecar:
    def __init__(self, reloader: Reloader, connections: Connections) -> None:
        self.reloader = reloader
        self._connections = connections
        self._write_room = WriteRoom()
        self._is_draining = False
        self._lifecycle = Router(lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._lifecycle(scope, receive, send)
        elif connection := self._connections.of(scope):
            with connection.request(scope):
                # A copy, or an idle connection would keep a retired broker in memory.
                await self._serve({**scope, "app": self}, receive, send, connection)
        else:  # It has been closed already.
            await Response(status_code=_CLIENT_LEFT)(scope, receive, send)

    async def _serve(
        self, scope: Scope, receive: Receive, send: Send, connection: Connection
    ) -> None:
        headers = Headers(scope=scope)
        request_id = headers.get(REQUEST_ID, "")
        if not _USABLE_REQUEST_ID.fullmatch(request_id):
            request_id = random.randbytes(16).hex()

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] += [
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                if scope["path"] == "/v1/search":
                    _responses(message["status"]).inc()
            connection.respond(len(message.get("body", b"")))
            await send(message)

        generation = self.reloader.current
        scope.update(
            generation=generation,
            is_draining=self._is_draining,
            connection=connection,
            write_room=self._write_room,
        )
        origins = generation.settings.server.cors_origins
        app = _with_cors(*origins) if origins else _answer
        trace = trace_headers(headers.get("traceparent"), headers.get("tracestate"))
        passed_on.set({REQUEST_ID: request_id, **trace})  # It ends with this request's task.
        generation.requests += 1
        try:
            generation.access.require_known_host(headers)
            if len(scope["raw_path"]) + len("?") + len(scope["query_string"]) > _MAX_URL_SIZE:
                raise Refusal(400, f"the URL must be at most {_MAX_URL_SIZE:,} bytes")
            await app(scope, receive, stamped)
        except Refusal as refusal:
            await refusal.response()(scope, receive, stamped)
        finally:
            generation.requests -= 1

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        await self.reloader.start()
        self._handle_signals()
        async with anyio.create_task_group() as timeouts:
            timeouts.start_soon(self._connections.enforce_timeouts)
            # A generation retires once its requests are over, and a write is never cut short.
            async with anyio.create_task_group() as retiring:
                async with anyio.create_task_group() as watching:
                    watching.start_soon(self.reloader.watch, retiring)
                    yield
                    ignore_hangups()
                    watching.cancel_scope.cancel()
                await self.reloader.current.retire()
            timeouts.cancel_scope.cancel()

    def _handle_signals(self) -> None:
        stop_server = signal.getsignal(signal.SIGTERM)

        def drain(number: int, frame: FrameType | None) -> None:
            self._is_draining = True
            if callable(stop_server):
                stop_server(number, frame)

        signal.signal(signal.SIGTERM, drain)
        loop = asyncio.get_running_loop()
        on_hangup(lambda *_: loop.call_soon_threadsafe(self.reloader.asked.set))


@lru_cache(maxsize=1)
def _with_cors(*origins: str) -> ASGIApp:
    # Scope headers are left out: a page must not be able to pick its tenant.
    return CORSMiddleware(
        _answer,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["authorization", REQUEST_ID, "traceparent", "tracestate"],
        expose_headers=[REQUEST_ID, "retry-after"],
    )


async def _answer(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        await router(scope, receive, send)
        return
    except HTTPException as error:
        detail = "no such path or method: /openapi.json lists them"
        response = Refusal(error.status_code, detail, error.headers).response()
    except ClientDisconnect:
        response = Response(status_code=_CLIENT_LEFT)
    except Exception as error:
        response = refusal_for(error).response()
    await response(scope, receive, send)
