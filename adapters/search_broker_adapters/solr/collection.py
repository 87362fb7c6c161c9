"""One collection: its schema, and requests to it. The connections are its owner's."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from search_broker.plugin import (
    BackendError,
    Candidate,
    HttpClient,
    Refreshing,
    StatusError,
    UnusableIndex,
    decode,
)
from search_broker_adapters.solr.schema import Schema

T = TypeVar("T")

_INTERNAL = ("score", "_version_", "_root_")
_SCHEMA_MAX_AGE = 5.0


class _Found(msgspec.Struct, rename="camel"):
    docs: list[dict[str, Any]]
    num_found: int
    num_found_exact: bool = True


class Reply(msgspec.Struct, rename="camel"):
    response: _Found
    response_header: dict[str, Any] = {}
    highlighting: dict[str, dict[str, list[str]]] = {}
    facets: dict[str, Any] = {}
    debug: dict[str, Any] = {}

    def candidates(self, schema: Schema) -> list[Candidate]:
        lists, found = schema.guessed_lists(), []
        for doc in self.response.docs:
            if (id := doc.get(schema.unique_key)) is None:
                raise BackendError(f"a hit has no {schema.unique_key!r}: store the unique key")
            fields = {
                name: value[0] if name in lists and _is_singleton(value) else value
                for name, value in doc.items()
                if name not in _INTERNAL
            }
            marked = {
                name: each for name, each in self.highlighting.get(str(id), {}).items() if each
            }
            found.append(Candidate(id, doc.get("score"), fields, marked or None))
        return found


class _SchemaReply(msgspec.Struct):
    schema: Schema


_REPLY, _SCHEMA = msgspec.json.Decoder(Reply), msgspec.json.Decoder(_SchemaReply)


class Collection:
    def __init__(self, http: HttpClient, name: str) -> None:
        self._http = http
        self._name = name
        self._schema = Refreshing(self._load_schema, _SCHEMA_MAX_AGE)

    async def schema(self, deadline: float, wanted: Iterable[str] = ()) -> Schema:
        """It is read again if it lacks a wanted field, which any new document may add."""
        schema = await self._schema.get(deadline)
        if not all(map(schema.properties, wanted)):
            self._schema.expire(schema)
        return await self._schema.get(deadline)

    async def select(self, params: dict[str, Any], scope: Any = None) -> Reply:
        # As a parameter, `fq` would replace the handler's default and be replaced by its invariant.
        others = {name: value for name, value in params.items() if name != "fq"}
        body = msgspec.json.encode({"params": others, "filter": params.get("fq", [])})
        return await self._send("POST", "select", body, _REPLY, scope)

    async def aclose(self) -> None:
        await self._schema.aclose()

    async def _load_schema(self) -> Schema:
        return (await self._send("GET", "schema", None, _SCHEMA, None)).schema

    async def _send(
        self, method: str, path: str, body: bytes | None, reply: msgspec.json.Decoder[T], scope: Any
    ) -> T:
        # Solr expands ${...} in a body before parsing it, unless the URL says not to.
        url = self._http.at(self._name, path).update_query(wt="json", expandMacros="false")
        try:
            return decode(
                await self._http.send(method, url, body, scope={self._name: scope}), reply
            )
        except StatusError as error:
            if error.status == 404:
                fix = "Correct `collection`, and see that `url` ends in /solr."
                reason = f"there is no collection {self._name!r}"
                raise UnusableIndex("collection", reason, fix) from None
            if error.status == 403 and path == "schema":
                raise BackendError(f"{error.reason}: it needs `schema-read` permission") from None
            raise


def _is_singleton(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 1
