"""The HTTP client of one service."""

import os
import ssl
import zlib
from collections.abc import AsyncIterable, Mapping
from contextlib import aclosing
from functools import lru_cache, partial
from itertools import count
from typing import Any, TypeVar, cast

import httpx
import msgspec
from multidict import CIMultiDict
from pydantic import SecretStr
from yarl import URL

from search_broker.model.errors import BackendError, ConfigError, Fault
from search_broker.model.shortening import TooLong
from search_broker.plugin.http.connections import Connections, Reply, Route
from search_broker.plugin.http.failures import status_error
from search_broker.settings.credentials import basic_auth
from search_broker.settings.remote import RemoteSettings
from search_broker.telemetry.context import REQUEST_ID, passed_on

T = TypeVar("T")


class HttpClient:
    """Applies a service's connection settings, and raises only `BackendError`.

    It follows no redirects, keeps no cookies and has no timeout: the caller's deadline cancels it.
    A request may be sent twice, so it must be harmless to repeat.

    `id_header` names a header that the service echoes, in place of `X-Request-Id`.
    `direct` skips httpx's request and response objects, unless `auth` needs them.
    """

    def __init__(
        self,
        settings: RemoteSettings,
        headers: Mapping[str, str] | None = None,
        *,
        id_header: str = REQUEST_ID,
        direct: bool = False,
    ) -> None:
        url = URL(settings.url.reveal())
        self.url = url.with_user(None)
        self._headers = CIMultiDict(
            {"content-type": "application/json", "accept": "application/json"}
        )
        # Compression costs both ends more than it saves on the links that searches cross.
        self._headers.update({"accept-encoding": "identity", "user-agent": "search-broker"})
        if url.user or url.password:
            self._headers["authorization"] = basic_auth(url.user or "", url.password or "")
        self._headers.update(headers or {})
        self._headers.update({k: v.get_secret_value() for k, v in settings.headers.items()})
        self._auth = settings.auth
        self._is_direct = direct and settings.auth is None
        self._max_reply_size = settings.max_reply_size
        self._id_header = id_header
        self._ids = map(f"{os.urandom(10).hex()}{{:012x}}".format, count())
        self._httpx_url = lru_cache(maxsize=8)(_httpx_url)
        tls = _tls_context(settings) if url.scheme == "https" else None
        proxy = settings.proxy.reveal() if settings.proxy else None
        reuse = self._headers.get("connection", "").lower() != "close"
        self._connect = partial(Connections, tls, proxy, id_header, reuse)
        self._connections: Connections | None = None

    def at(self, *segments: str) -> URL:
        """The URL of a path under the service's own, which may have a prefix and a query."""
        return self.url.joinpath(*segments).with_query(self.url.query)

    async def send(
        self,
        method: str,
        url: URL,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        scope: Mapping[str, Any] | None = None,
    ) -> bytes:
        """The body of a successful reply. Any other raises `StatusError`.

        Pass the query's `scope`, so that a duplicate of another scope's reply is never accepted.
        """
        sent, scope_key = self._headers_with(headers), repr(scope) if scope else ""
        if self._is_direct:
            send = partial(self._send_direct, method, url, body, sent)
            reply = await self._exchange(send, sent[self._id_header], (url, body), scope_key)
        else:
            encoded = [(name.encode(), value.encode()) for name, value in sent.items()]
            request = httpx.Request(method, self._httpx_url(url), headers=encoded, content=body)
            reply = await self._authenticated(request, scope_key)
        if not 200 <= reply.status < 300:
            raise status_error(reply.status, reply.body, reply.headers.get("retry-after"))
        return reply.body

    async def post(self, url: URL, body: Any, reply: msgspec.json.Decoder[T]) -> T:
        """Send JSON, and decode the JSON that comes back."""
        return decode(await self.send("POST", url, msgspec.json.encode(body)), reply)

    def as_transport(self) -> httpx.AsyncBaseTransport:
        """For a vendor's library that is built on httpx. Closing it closes this client."""
        return _Transport(self)

    async def aclose(self) -> None:
        if self._connections:
            await self._connections.aclose()

    def _headers_with(self, own: Mapping[str, str] | None) -> CIMultiDict[str]:
        headers, context = self._headers.copy(), passed_on.get() or {}
        headers.update(context)
        id = next(self._ids)
        if self._id_header == REQUEST_ID:
            headers.setdefault(REQUEST_ID, id)
        else:
            search_id = headers.pop(REQUEST_ID) if REQUEST_ID in context else None
            headers.setdefault(self._id_header, f"{search_id}/{id}" if search_id else id)
        headers.update(own or {})
        return headers

    async def _authenticated(self, request: httpx.Request, scope: str) -> Reply:
        """`AsyncClient` would run the flow too, but it keeps cookies and logs whole URLs."""
        if self._auth is None:
            return await self._request(request, scope)
        try:
            async with aclosing(self._auth.async_auth_flow(request)) as flow:
                request = await anext(flow)
                while True:
                    await request.aread()
                    reply = await self._request(request, scope)
                    try:
                        request = await flow.asend(_response(reply, request))
                    except StopAsyncIteration:
                        return reply
        except BackendError:
            raise
        except Exception as error:  # Its message may quote a credential.
            raise BackendError(f"auth raised {type(error).__name__}") from None

    async def _request(self, request: httpx.Request, scope: str) -> Reply:
        id, target = (
            request.headers.get(self._id_header, ""),
            (request.url.raw_path, request.content),
        )
        return await self._exchange(partial(self._send_by_httpx, request), id, target, scope)

    async def _exchange(self, send: Any, id: str, target: object, scope: str) -> Reply:
        self._connections = self._connections or self._connect()
        try:
            return await self._connections.exchange(send, id, hash((target, scope)), scope)
        except ValueError:
            raise BackendError("a header has a forbidden character", Fault.REJECTED) from None

    async def _send_by_httpx(self, request: httpx.Request, route: Route) -> Reply:
        response = await route.transport.handle_async_request(request)
        try:
            body = await self._read(cast(httpx.AsyncByteStream, response.stream), response.headers)
        finally:
            await response.aclose()
        return Reply(response.status_code, response.headers, response.headers.raw, body)

    async def _send_direct(
        self, method: str, url: URL, body: bytes | None, headers: CIMultiDict[str], route: Route
    ) -> Reply:
        async with route.session.request(
            method, url, data=body, headers=headers, allow_redirects=False
        ) as response:
            content = await self._read(response.content.iter_any(), response.headers)
        return Reply(response.status, response.headers, response.raw_headers, content)

    async def _read(self, stream: AsyncIterable[bytes], headers: Mapping[str, str]) -> bytes:
        is_compressed = headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_compressed else None
        chunks, remaining = [], self._max_reply_size
        async for chunk in stream:
            if inflater:
                try:
                    chunk = b"" if inflater.eof else inflater.decompress(chunk, remaining + 1)
                except zlib.error:
                    raise BackendError("reply cannot be decompressed") from None
            chunks.append(chunk)
            if (remaining := remaining - len(chunk)) < 0:
                # How much a backend sends is mostly down to the caller's limit and fields.
                reason = f"reply is over max_reply_size ({self._max_reply_size:,} bytes)"
                raise BackendError(reason, Fault.REJECTED)
        return b"".join(chunks)


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, client: HttpClient) -> None:
        self._client = client

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        request.headers.update(self._client._headers_with(None))
        await request.aread()
        return _response(await self._client._authenticated(request, ""), request)

    async def aclose(self) -> None:
        await self._client.aclose()


def decode(content: bytes, reply: msgspec.json.Decoder[T]) -> T:
    try:
        return reply.decode(content)
    except msgspec.ValidationError as error:
        raise BackendError("reply has the wrong shape", detail=str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BackendError("reply is not valid JSON", detail=str(error)) from None


def bearer(key: SecretStr | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key.get_secret_value().strip()}"} if key else {}


def _httpx_url(url: URL) -> httpx.URL:
    try:
        return httpx.URL(str(url))
    except httpx.InvalidURL:  # yarl has checked all but its length
        raise TooLong("the URL is too long", Fault.REJECTED) from None


def _response(reply: Reply, request: httpx.Request) -> httpx.Response:
    """The body has been decompressed already."""
    headers = [pair for pair in reply.raw_headers if pair[0].lower() != b"content-encoding"]
    return httpx.Response(reply.status, headers=headers, content=reply.body, request=request)


def _tls_context(settings: RemoteSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_cert)
    except OSError as error:
        raise ConfigError(f"ca_cert: cannot load {settings.ca_cert}: {error}") from None
    if not settings.verify_tls:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if settings.client_cert:
        try:
            # Without a password, OpenSSL would prompt on the terminal for an encrypted key.
            context.load_cert_chain(settings.client_cert, settings.client_key, password="")
        except OSError as error:
            raise ConfigError(f"client_cert: cannot load {settings.client_cert}: {error}") from None
    return context
