"""opensearch-py's async client, on the transport that every adapter shares.

Its stock connection follows redirects, reads replies of any size, drops `Retry-After` and
decodes every document. On the shared transport it does none of these.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec
from opensearchpy import AsyncOpenSearch, AsyncTransport
from yarl import URL

from search_broker.plugin import BackendError, HttpClient, StatusError, Unenforceable, UnusableIndex
from search_broker_adapters.opensearch.settings import OpenSearchSettings
from search_broker_adapters.opensearch.signing import Signer


class _SharedTransport(AsyncTransport):
    """Returns each reply as bytes, and raises only `BackendError`."""

    def __init__(self, hosts: Any, *, settings: OpenSearchSettings) -> None:
        super().__init__(hosts)
        # OpenSearch 3.5 refuses an X-Request-Id that is not 32 hexadecimal digits.
        self._http = HttpClient(
            settings, settings.authorization(), id_header="x-opaque-id", direct=True
        )
        self._signer = Signer(settings.aws) if settings.aws else None
        self._url = lru_cache(maxsize=256)(self._build_url)

    async def perform_request(
        self,
        method: str,
        url: str,
        params: Mapping[str, Any] | None = None,
        body: Any = None,
        timeout: float | None = None,
        ignore: Any = (),
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        target = self._url(url, *(params or {}).items())
        if body is not None and not isinstance(body, bytes):
            body = msgspec.json.encode(body)
        if self._signer:
            headers = {**(headers or {}), **await self._signer.sign(method, str(target), body)}
        try:
            return await self._http.send(method, target, body, headers)
        except StatusError as error:
            raise _explained(error, unquote(url.split("/")[1])) from None

    async def close(self) -> None:
        await self._http.aclose()

    def _build_url(self, path: str, *params: tuple[str, str | bytes]) -> URL:
        base = self._http.url
        url = base.with_path(base.raw_path.rstrip("/") + path, encoded=True, keep_query=True)
        return url.update_query({k: v.decode() if isinstance(v, bytes) else v for k, v in params})


class Client(AsyncOpenSearch):
    """It can serve any number of indexes."""

    async def aclose(self) -> None:
        await self.close()


def connect(settings: OpenSearchSettings) -> Client:
    return Client(transport_class=_SharedTransport, settings=settings)


def names_one_index(index: str) -> bool:
    return not re.search(r"[*,:]|^[_<-]", index)


@contextmanager
def unless_serverless() -> Iterator[None]:
    """Amazon's Serverless answers a bare 404 to the calls that it lacks."""
    try:
        yield
    except StatusError as error:  # A missing index is a `MissingIndex` by now.
        if error.status != 404:
            raise


class _Cause(msgspec.Struct):
    type: str = ""
    reason: str | None = None
    index: str | None = None
    root_cause: list["_Cause"] = []


class _ErrorReply(msgspec.Struct):
    error: _Cause


def _explained(error: StatusError, index: str) -> BackendError:
    """The status alone misleads: a long query is a 500, and a closed index a 400."""
    if error.detail is None:
        return error
    try:
        outer = msgspec.json.decode(error.body, type=_ErrorReply).error
    except ValueError:
        return error
    cause = outer.root_cause[0] if outer.root_cause else outer
    if index == "_search":  # A scroll has no index in its path.
        index = cause.index or index
    if cause.type == "index_not_found_exception":
        return missing_index(index)
    if cause.type == "index_closed_exception":
        return UnusableIndex("index", f"index {index!r} is closed")
    if "does not support filters" in (cause.reason or ""):
        return Unenforceable("the index's k-NN engine takes no filter: use faiss or lucene")
    error.detail = f"{cause.type}: {cause.reason}"
    return error


class MissingIndex(UnusableIndex):
    """No index has the configured name."""


def missing_index(index: str) -> MissingIndex:
    return MissingIndex("index", f"no index matches {index!r}")
