"""Hugging Face's Text Embeddings Inference."""

from collections.abc import Sequence

import msgspec

from search_broker.plugin import Vector
from search_broker_adapters.embedders.remote import RemoteEmbedder, RemoteEmbedderSettings

_REPLY = msgspec.json.Decoder(list[list[float]])


class TeiSettings(RemoteEmbedderSettings):
    """Text Embeddings Inference. `url` is the server, with or without `/embed`."""

    model: str | None = None
    """The model that the server runs. An index records it, for when its vectors cannot tell."""


class TeiEmbedder(RemoteEmbedder):
    Settings = TeiSettings
    batch_size = 32  # The server's default `--max-client-batch-size`.

    def __init__(self, settings: TeiSettings) -> None:
        super().__init__(settings)
        self.model = settings.model
        url = self._http.url
        self._url = url if url.path.rstrip("/").endswith("/embed") else self._http.at("embed")

    async def _request(self, texts: Sequence[str]) -> Sequence[Vector]:
        body = {"truncate": True, **self._options, "inputs": texts}
        return await self._http.post(self._url, body, _REPLY)
