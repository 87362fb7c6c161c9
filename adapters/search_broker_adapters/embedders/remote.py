"""What the embedding services have in common."""

from abc import abstractmethod
from collections.abc import Sequence

from pydantic import Field, JsonValue, SecretStr

from search_broker.plugin import (
    BackendError,
    Embedder,
    EmbedderSettings,
    HttpClient,
    RemoteSettings,
    Vector,
    bearer,
)


class RemoteEmbedderSettings(RemoteSettings, EmbedderSettings):
    api_key: SecretStr | None = None
    """Sent as `Authorization: Bearer ...`."""
    dimensions: int | None = Field(default=None, ge=1)
    """Ask for shorter vectors, from a model that can make them."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request's body, such as vLLM's `truncate_prompt_tokens: -1`."""


class RemoteEmbedder(Embedder):
    def __init__(self, settings: RemoteEmbedderSettings) -> None:
        self._http = HttpClient(settings, bearer(settings.api_key))
        dimensions = {"dimensions": settings.dimensions} if settings.dimensions else {}
        self._options = dimensions | settings.extra_body

    async def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        vectors = await self._request(texts)
        if len(vectors) != len(texts):
            raise BackendError(f"returned {len(vectors)} vectors for {len(texts)} texts")
        return vectors

    async def aclose(self) -> None:
        await self._http.aclose()

    @abstractmethod
    async def _request(self, texts: Sequence[str]) -> Sequence[Vector]: ...
