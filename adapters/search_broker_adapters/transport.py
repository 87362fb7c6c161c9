"""HTTP for every remote plug-in: one pool for each service, and one reading of its failures.

It stands on aiohttp. httpx's own pool loses a slot for good whenever a request is cancelled at
the wrong moment, and a broker cancels requests as a matter of course.
"""

import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import aiohttp
import msgspec
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from pydantic import SecretStr
from yarl import URL

from search_broker.plugin import BackendError, ConfigError, Fault, RemoteSettings
from search_broker.telemetry.context import REQUEST_ID, passed_on
from search_broker_adapters.pool import Pool

T = TypeVar("T")

_FAULTS = {
    400: Fault.REJECTED,
    413: Fault.REJECTED,
    414: Fault.REJECTED,
    422: Fault.REJECTED,
    431: Fault.REJECTED,
    429: Fault.THROTTLED,
    502: Fault.UNAVAILABLE,
    503: Fault.UNAVAILABLE,
    504: Fault.UNAVAILABLE,
}


class StatusError(BackendError):
    """A reply that is not a success. Adapters may read a better reason from its body."""

    def __init__(self, status: int, body: bytes, retry_after: str | None) -> None:
        detail: str | None = body.decode(errors="replace")
        reason = f"HTTP {status}"
        if status in (401, 403):
            # These replies may quote part of a key, which no scrubber could recognise.
            reason, detail = f"{reason}: credentials refused", None
        elif 300 <= status < 400:
            reason, detail = f"{reason}: redirects are not followed; set url to the target", None
        fault = _FAULTS.get(status, Fault.BROKEN)
        super().__init__(reason, fault, detail=detail, retry_after=_seconds(retry_after))
        self.status = status
        self.body = body


class Transport:
    def __init__(
        self,
        settings: RemoteSettings,
        headers: Mapping[str, str] | None = None,
        request_id_header: str = REQUEST_ID,
    ) -> None:
        self._names = {REQUEST_ID: request_id_header}
        url = URL(settings.url.reveal())
        self.url = url.with_user(None)
        # Compression costs both ends more than it saves on the links that searches cross.
        self.headers = CIMultiDict(
            {"content-type": "application/json", "accept": "application/json"}
        )
        self.headers.update({"accept-encoding": "identity", "user-agent": "search-broker"})
        if url.user or url.password:
            self.headers["authorization"] = basic_auth(url.user or "", url.password or "")
        self.headers.update(headers or {})
        self.headers.update({k: v.get_secret_value() for k, v in settings.headers.items()})
        self.tls = _tls_context(settings) if url.scheme == "https" else None
        self._max_reply_size = settings.max_reply_size
        self._pool: Pool | None = None

    def at(self, *segments: str) -> URL:
        """The URL of a path under the service's own, which may have a prefix and a query."""
        return self.url.joinpath(*segments).with_query(self.url.query)

    async def send(
        self,
        method: str,
        url: URL,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """The body of a successful reply. The caller's cancel scope is the only time limit."""
        self._pool = self._pool or Pool(self.url, self.headers, self.tls, self._max_reply_size)
        if context := passed_on.get():
            headers = {**{self._names.get(k, k): v for k, v in context.items()}, **(headers or {})}
        try:
            reply, content = await self._pool.exchange(
                method, url.raw_path_qs, body or b"", headers
            )
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise _connection_error(error) from None
        if not 200 <= reply.code < 300:
            raise StatusError(reply.code, content, reply.headers.get("retry-after"))
        return content

    async def post(self, url: URL, body: Any, reply: msgspec.json.Decoder[T]) -> T:
        return decode(await self.send("POST", url, msgspec.json.encode(body)), reply)

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.aclose()


def decode(content: bytes, reply: msgspec.json.Decoder[T]) -> T:
    try:
        return reply.decode(content)
    except msgspec.ValidationError as error:
        raise BackendError("reply has the wrong shape", detail=str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BackendError("reply is not valid JSON", detail=str(error)) from None


def bearer(key: SecretStr | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key.get_secret_value().strip()}"} if key else {}


def basic_auth(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def _connection_error(error: Exception) -> BackendError:
    """aiohttp's own messages can hold the URL, and with it a key, so they are not passed on."""
    if isinstance(error, aiohttp.ClientSSLError):
        return BackendError("TLS handshake failed", Fault.UNAVAILABLE, detail=str(error.__cause__))
    if isinstance(error, aiohttp.ClientConnectorError):
        detail = f"{error.host}:{error.port}: {error.os_error.strerror or type(error).__name__}"
        if isinstance(error.os_error, ConnectionRefusedError):
            detail = f"{error.host}:{error.port} refused the connection"
        return BackendError("could not connect", Fault.UNAVAILABLE, detail=detail)
    if isinstance(error, HttpProcessingError):
        return BackendError("reply is not valid HTTP")
    return BackendError("connection lost before the reply ended", Fault.UNAVAILABLE)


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


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds or a date."""
    if retry_after:
        with suppress(ValueError):
            return max(0.0, float(retry_after))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
