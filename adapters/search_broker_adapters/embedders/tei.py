"""Hugging Face's Text Embeddings Inference."""

from collections.abc import Sequence

import msgspec

from search_broker.plugin import Vector
from search_broker_adapters.embedders.remote import RemoteEmbedder, RemoteEmbedderSettings

_REPLY = msgspec.json.Decoder(list[list[float]])


class TeiSettings(RemoteEmbedderSettings):
    """Text Embeddings Inference. `url` is the server, with or without `/embed`."""


class TeiEmbedder(RemoteEmbedder):
    Settings = TeiSettings

    def __init__(self, settings: TeiSettings) -> None:
        super().__init__(settings)
        url = self._http.url
        self._url = url if url.path.rstrip("/").endswith("/embed") else self._http.at("embed")

    async def _request(self, texts: Sequence[str]) -> Sequence[Vector]:
        body = {"inputs": texts, "truncate": True, **self._options}
        return await self._http.post(self._url, body, _REPLY)
