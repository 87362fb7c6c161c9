"""OpenAI's embeddings API, which vLLM, Ollama, llama.cpp and many others also serve."""

import struct
from collections.abc import Sequence

import msgspec

from search_broker.plugin import Vector
from search_broker_adapters.embedders.remote import RemoteEmbedder, RemoteEmbedderSettings


class OpenAISettings(RemoteEmbedderSettings):
    """OpenAI's embeddings API, or a compatible one. `url` is the host, the base URL that ends
    in `/v1`, or the whole endpoint."""

    model: str
    """The model's name."""


class _Embedding(msgspec.Struct):
    # Some servers ignore the request for base64.
    embedding: bytes | list[float]
    index: int = 0

    def vector(self) -> Vector:
        if isinstance(self.embedding, list):
            return self.embedding
        return list(struct.unpack(f"<{len(self.embedding) // 4}f", self.embedding))


class _Reply(msgspec.Struct):
    data: list[_Embedding]


_REPLY = msgspec.json.Decoder(_Reply)


class OpenAIEmbedder(RemoteEmbedder):
    Settings = OpenAISettings
    batch_size = 32  # Text Embeddings Inference serves this API too, and takes no more.

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        self.model = settings.model
        path = self._http.url.path.rstrip("/")
        if path.endswith("/embeddings"):
            self._url = self._http.url
        else:
            self._url = self._http.at("embeddings" if path else "v1/embeddings")

    async def _request(self, texts: Sequence[str]) -> Sequence[Vector]:
        body = {"model": self.model, "encoding_format": "base64", **self._options, "input": texts}
        reply = await self._http.post(self._url, body, _REPLY)
        return [item.vector() for item in sorted(reply.data, key=lambda item: item.index)]
