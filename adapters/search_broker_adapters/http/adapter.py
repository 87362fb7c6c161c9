"""Asking a JSON search API."""

from typing import Any

import msgspec

from search_broker.plugin import Adapter, BackendQuery, CandidateList
from search_broker_adapters.http.reply import ReplyReader
from search_broker_adapters.http.settings import HttpSettings
from search_broker_adapters.transport import Transport, decode

_ANY_JSON: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


class HttpAdapter(Adapter):
    Settings = HttpSettings

    def __init__(self, settings: HttpSettings) -> None:
        self._method = settings.method
        self._request = settings.request()
        self._reader = ReplyReader(settings.reply)
        self._http = Transport(settings)
        self.needs_vector = "vector" in self._request.placeholders
        self.scores_are_distances = settings.reply.scores_are_distances

    async def search(self, query: BackendQuery) -> CandidateList:
        values = {"query": query.text, "limit": query.limit, "vector": query.vector}
        params, body = self._request.render(values)
        url = self._http.url.extend_query(_parameters(params)) if params else self._http.url
        content = None if body is None else msgspec.json.encode(body)
        return self._reader.read(
            decode(await self._http.send(self._method, url, content), _ANY_JSON)
        )

    async def aclose(self) -> None:
        await self._http.aclose()


def _parameters(params: dict[str, Any]) -> list[tuple[str, str]]:
    """Text goes as it is, a list repeats its name, and anything else goes as JSON."""
    return [
        (name, item if isinstance(item, str) else msgspec.json.encode(item).decode())
        for name, value in params.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
