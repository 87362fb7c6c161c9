"""One collection over the REST API, and what has been learnt about it. It owns no connection."""

import math
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
from yarl import URL

from search_broker.plugin import (
    BackendError,
    Fault,
    Filter,
    HttpClient,
    StatusError,
    Unenforceable,
    UnusableIndex,
    decode,
    tests_in,
)
from search_broker.plugin.remote_store import Renewable, in_time
from search_broker_adapters.qdrant.errors import explained
from search_broker_adapters.qdrant.filters import (
    Condition,
    possible_keys,
    required_index,
    to_qdrant,
)
from search_broker_adapters.qdrant.schema import Schema
from search_broker_adapters.qdrant.settings import QdrantSettings
from search_broker_adapters.qdrant.versions import lacking
from search_broker_adapters.translations import Translations

T = TypeVar("T")

_SCHEMA_SECONDS = 30
_INDEX_REQUIRED = re.compile(r'Index required but not found for "(.+)" of one of')
_NO_SUCH_VECTOR = re.compile(r"vector name|vector params for", re.IGNORECASE)


class _SchemaReply(msgspec.Struct):
    result: Schema


class _Reply(msgspec.Struct):
    result: Any


class _About(msgspec.Struct):
    version: str = ""


_ABOUT = msgspec.json.Decoder(_About)
_SCHEMA = msgspec.json.Decoder(_SchemaReply)
_REPLY = msgspec.json.Decoder(_Reply)


class MissingCollection(UnusableIndex):
    """No collection has the configured name."""


class _Known(NamedTuple):
    schema: Schema
    conditions: Translations[Condition]


class Collection:
    def __init__(self, settings: QdrantSettings, http: HttpClient) -> None:
        self._settings = settings
        self._naming = settings.naming()
        self._http = http
        self._url = self._http.at("collections", settings.collection)
        query = ("collections", settings.collection, "points", "query")
        self.query_url = self._http.at(*query)
        self.batch_url = self._http.at(*query, "batch")
        self.vector_name = settings.vector_name or ""
        self._known = Renewable(self._load, _SCHEMA_SECONDS)

    async def schema(self) -> Schema:
        return (await self._known.current.get()).schema

    async def vector_params(self, deadline: float) -> dict[str, Any]:
        """Those of the dense vector that is searched, if they can be had."""
        known = await self._known.latest(deadline)
        return known.schema.dense_params.get(self.vector_name, {}) if known else {}

    async def condition(self, filter: Filter, deadline: float = math.inf) -> Condition:
        schema, conditions = await self._known.current.get(deadline)
        return conditions.get(
            filter,
            lambda: to_qdrant(self._naming.with_parents(filter), schema, self._naming.metadata),
        )

    async def post(self, url: URL, body: Any, reply: msgspec.json.Decoder[T]) -> T:
        return decode(await self._send("POST", url, msgspec.json.encode(body)), reply)

    async def describe(self) -> Schema:
        return decode(await self._send("GET", self._url), _SCHEMA).result

    async def lacking(self) -> dict[str, str]:
        """What the server is too old for. A gateway may not say."""
        with suppress(BackendError):
            return lacking(decode(await in_time(self._send("GET", self._http.url)), _ABOUT).version)
        return {}

    async def call(self, method: str, path: str, body: Any, wait: bool = False) -> Any:
        """The result of a request under the collection's URL. `wait` is for changes."""
        url = self._http.at("collections", self._settings.collection, *filter(None, [path]))
        url = url.update_query(wait="true") if wait else url
        content = await in_time(self._send(method, url, msgspec.json.encode(body)))
        result = decode(content, _REPLY).result
        if wait and isinstance(result, dict) and result.get("status") == "wait_timeout":
            raise BackendError("the change was not applied in time", Fault.UNAVAILABLE)
        return result

    def renew(self) -> None:
        self._known.renew()

    async def find_vector(self) -> None:
        """Choose the only dense vector, unless the settings name one."""
        if self._settings.vector_name:
            return
        names = (await self.schema()).dense_names
        if len(names) > 1 and "" not in names:
            raise UnusableIndex(
                "vector_name",
                f"collection {self._settings.collection!r} has several vectors: set `vector_name`",
                f"one of {', '.join(map(repr, names))}",
            )
        self.vector_name = min(names, default="")

    async def attempt(self, request: Callable[[], Awaitable[T]], filter: Filter | None) -> T:
        """Make a request, and once more if the cached schema may be stale."""
        try:
            return await request()
        except StatusError as error:
            if not await self._learn_from(error):
                raise
        try:
            return await request()
        except StatusError as error:
            raise self._missing_index(error, filter) or error from None

    async def aclose(self) -> None:
        await self._known.aclose()

    async def _load(self) -> _Known:
        return _Known(await self.describe(), Translations())

    async def _learn_from(self, error: StatusError) -> bool:
        detail = error.detail or ""
        lacks_vector = not self._settings.vector_name and _NO_SUCH_VECTOR.search(detail)
        if error.status != 400 or not (lacks_vector or _INDEX_REQUIRED.search(detail)):
            return False
        known = self._known.current
        known.expire(known.peek(math.inf))
        await (self.find_vector() if lacks_vector else self.schema())
        return True

    def _missing_index(self, error: StatusError, filter: Filter | None) -> Unenforceable | None:
        """Strict mode's refusal, with the payload index that it needs."""
        refused = _INDEX_REQUIRED.search(error.detail or "")
        if not refused or not filter:
            return None
        for test in tests_in(self._naming.with_parents(filter)):
            if refused[1] in possible_keys(test.field, self._naming.metadata):
                return Unenforceable(
                    f"strict mode needs a payload index to test {test.field!r}: "
                    f"create one of type {required_index(test)} on {refused[1]!r}"
                )
        return None

    async def _send(self, method: str, url: URL, body: bytes | None = None) -> bytes:
        try:
            return await self._http.send(method, url, body)
        except StatusError as error:
            if error.status == 404:
                name = self._settings.collection
                raise MissingCollection("collection", f"collection {name!r} not found") from None
            raise explained(error) from None
