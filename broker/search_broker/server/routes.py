"""The endpoints."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files

import anyio
import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router

from search_broker.model.results import WriteResponse
from search_broker.server import events, openapi
from search_broker.server.access import HeaderScope
from search_broker.server.arguments import read_body, read_search, timeout_for
from search_broker.server.connections import Connection
from search_broker.server.documents import Delete, Get, GetResponse, Upsert, arguments_of
from search_broker.server.problems import Refusal, shed
from search_broker.server.reloading import Generation
from search_broker.server.setup import setup_of
from search_broker.server.writes import WriteRoom, reported, uninterrupted

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_PLAYGROUND = {
    f"/{file.name.removesuffix('index.html')}": (file, media_type)
    for file in (files("search_broker.server") / "playground").iterdir()
    if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
}
# Under the last, no script can turn a document's text into markup.
_ONLY_OUR_OWN = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


def _cancellable(
    handler: Callable[[Request, Generation, Connection], Awaitable[Response]],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        connection: Connection = request.scope["connection"]
        with anyio.CancelScope() as connection.work:
            return await handler(request, request.scope["generation"], connection)
        if connection.is_closed:
            raise ClientDisconnect
        raise shed()

    return endpoint


def _scope_of(request: Request, generation: Generation, connection: Connection) -> HeaderScope:
    scope = generation.access.scope(request.headers)
    connection.set_tenant(tuple([scope[f][0] for f in generation.settings.scope.required or scope]))
    return scope


@_cancellable
async def search(request: Request, generation: Generation, connection: Connection) -> Response:
    settings, headers = generation.settings, request.headers
    generation.access.require_key(headers)
    scope = _scope_of(request, generation, connection)
    arguments = await read_search(request, settings.server)
    connection.is_being_served = True
    arguments["scope"] = scope or None
    arguments["timeout"] = timeout_for(arguments["timeout"], headers, settings.timeout)
    if events.are_accepted(headers):
        responses = generation.broker.stream(**arguments)
        return events.Events(await anext(responses), responses)
    response = await generation.broker.search(**arguments)
    # The answer depends on who asked, so no shared cache may keep it.
    caching = "no-store" if response.degraded else "private, no-cache"
    return _json(response.to_json(), caching, vary="Accept")


@_cancellable
async def get(request: Request, generation: Generation, connection: Connection) -> Response:
    limits = generation.settings.server
    generation.access.require_key(request.headers)
    scope = _scope_of(request, generation, connection)
    body = await read_body(request, Get, limits.max_body_size, limits.client_timeout)
    connection.is_being_served = True
    documents = await generation.broker.get(**arguments_of(body, limits), scope=scope)
    return _json(msgspec.json.encode(GetResponse(documents)), "no-store")


async def _write(
    type: type[Upsert | Delete], request: Request, generation: Generation, connection: Connection
) -> Response:
    limits, access, broker = generation.settings.server, generation.access, generation.broker
    access.require_write_key(request.headers)
    room: WriteRoom = request.scope["write_room"]

    async def write() -> WriteResponse:
        scopes = access.for_write(_scope_of(request, generation, connection))
        async with room.reserve(request.headers, limits):
            connection.is_metered = False
            body = await read_body(request, type, limits.max_write_size, limits.client_timeout)
            connection.is_being_served = True
            method = broker.upsert if type is Upsert else broker.delete
            return await uninterrupted(method(**arguments_of(body, limits) | scopes))

    return _json((await reported(type.__name__.lower(), write())).to_json(), "no-store")


async def setup(request: Request) -> Response:
    generation: Generation = request.scope["generation"]
    generation.access.require_key(request.headers)
    return _json(msgspec.json.encode(setup_of(generation.broker)))


async def healthz(request: Request) -> Response:
    return PlainTextResponse("ok\n")


async def readyz(request: Request) -> Response:
    """Backends play no part: taking every replica out for their outage would only deepen it."""
    if request.scope["is_draining"]:
        return PlainTextResponse("draining\n", 503)
    return PlainTextResponse("ok\n")


async def metrics(request: Request) -> Response:
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    text = await anyio.to_thread.run_sync(generate_latest, registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


async def openapi_json(request: Request) -> Response:
    return _json(msgspec.json.encode(openapi.document(request.scope["generation"].settings.server)))


async def playground(request: Request) -> Response:
    if not request.scope["generation"].settings.server.playground:
        raise Refusal(404, "the playground is switched off")
    file, media_type = _PLAYGROUND[request.scope["path"]]
    return Response(file.read_bytes(), 200, {"content-security-policy": _ONLY_OUR_OWN}, media_type)


def _json(body: bytes, caching: str = "no-cache", **headers: str) -> Response:
    return Response(body, 200, {"cache-control": caching, **headers}, "application/json")


router = Router(
    [
        Route("/v1/search", search, methods=["GET", "POST"]),
        Route("/v1/get", get, methods=["POST"]),
        Route("/v1/upsert", _cancellable(partial(_write, Upsert)), methods=["POST"]),
        Route("/v1/delete", _cancellable(partial(_write, Delete)), methods=["POST"]),
        Route("/v1/setup", setup),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        Route("/metrics", metrics),
        Route("/openapi.json", openapi_json),
        *(Route(path, playground) for path in _PLAYGROUND),
    ],
    redirect_slashes=False,
)
