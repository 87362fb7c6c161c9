"""One index: its settings, and requests to it. The connections are its owner's."""

import math
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from search_broker.plugin import (
    BackendError,
    HttpClient,
    Refreshing,
    StatusError,
    Unenforceable,
    UnusableIndex,
    decode,
)
from search_broker_adapters.meilisearch.filters import attribute

Document = dict[str, Any]

_MAX_AGE = 5.0
_DEFAULT_MAX_HITS, _DEFAULT_CUTOFF_MS = 1000, 1500


class Result(msgspec.Struct, rename="camel"):
    hits: list[Document]
    estimated_total_hits: int
    processing_time_ms: int = 0


class _Results(msgspec.Struct):
    results: list[Result]


class Layout(msgspec.Struct, frozen=True):
    primary_key: str
    max_hits: int
    """No search returns or counts more."""
    cutoff_ms: float
    """A search that took this long was cut short. Its reply does not say so."""
    shows_all: bool
    """It is known that hits have every attribute."""


_RESULTS, _OBJECT = msgspec.json.Decoder(_Results), msgspec.json.Decoder(Document)


class Index:
    def __init__(self, http: HttpClient, name: str, id_field: str | None) -> None:
        self._http = http
        self._id_field = id_field
        self._name = name
        self.layout = Refreshing(self._load_layout, _MAX_AGE)

    async def search(
        self, queries: Sequence[Document], tested: Sequence[str] = (), scope: Any = None
    ) -> list[Result]:
        """Run the queries, and prove in the same request that the tested fields can be used."""
        sent = [{"indexUid": self._name} | each for each in (*map(_holder_of, tested), *queries)]
        body = msgspec.json.encode({"queries": sent})
        try:
            url = self._http.at("multi-search")
            reply = await self._http.send("POST", url, body, scope={self._name: scope})
        except StatusError as error:
            raise self._explained(error, tested) from None
        results = decode(reply, _RESULTS).results
        if len(results) != len(sent):
            raise BackendError("reply has the wrong shape")
        for name, result in zip(tested, results, strict=False):
            if result.hits == [{}]:
                raise Unenforceable(f"hits do not show {name!r}: add it to `displayedAttributes`")
        return results[len(tested) :]

    async def get(self, *path: str) -> Document | None:
        """A resource of the index, or None if the key may not read it."""
        try:
            reply = await self._http.send("GET", self._http.at("indexes", self._name, *path))
        except StatusError as error:
            if error.status == 403:
                return None
            raise self._explained(error, ()) from None
        return decode(reply, _OBJECT)

    async def _load_layout(self) -> Layout:
        """What a key that may only search cannot read is inferred from a search."""
        [some] = await self.search([{"limit": 20}])
        key = (await self.get() or {}).get("primaryKey") or self._id_field or _likely_key(some.hits)
        if not (settings := await self.get("settings")):
            # The total is the lesser of the limit and the index's size. Limits are round numbers.
            most = some.estimated_total_hits
            is_limit = (most and most % 100 == 0) or most > _DEFAULT_MAX_HITS
            return Layout(key, most if is_limit else _DEFAULT_MAX_HITS, _DEFAULT_CUTOFF_MS, False)
        return Layout(
            key,
            settings.get("pagination", {}).get("maxTotalHits", _DEFAULT_MAX_HITS),
            settings.get("searchCutoffMs", math.inf) or _DEFAULT_CUTOFF_MS,
            settings.get("displayedAttributes") == ["*"],
        )

    def _explained(self, error: StatusError, tested: Sequence[str]) -> BackendError:
        if re.search(rb'"code": ?"index_not_found"', error.body):
            return UnusableIndex("index", f"there is no index {self._name!r}")
        if found := re.search(rb'queries\[(\d+)\].*"code": ?"invalid_search_filter"', error.body):
            if (n := int(found[1])) < len(tested):
                name = tested[n]
                return Unenforceable(
                    f"{name!r} is not filterable: add it to `filterableAttributes`"
                )
            return Unenforceable("enable equality and comparison in `filterableAttributes`")
        return error


def _likely_key(hits: Sequence[Document]) -> str:
    """Meilisearch's own guess, the one attribute that ends in `id`, unless its values repeat."""
    names = {name for hit in hits for name in hit if name.lower().endswith("id")}
    unique = [name for name in names if len({str(hit.get(name)) for hit in hits}) == len(hits)]
    return unique[0] if len(unique) == 1 else "id"


def _holder_of(name: str) -> Document:
    field = attribute(name)
    has_value = f"{field} EXISTS AND {field} IS NOT NULL AND {field} IS NOT EMPTY"
    return {"filter": has_value, "limit": 1, "attributesToRetrieve": [name]}
