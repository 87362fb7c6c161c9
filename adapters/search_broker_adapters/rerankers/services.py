"""The three rerank protocols. Each answers with positions in the list that it was sent."""

from abc import abstractmethod
from collections.abc import Awaitable, Iterable, Sequence

import msgspec
from pydantic import Field, JsonValue, SecretStr

from search_broker.plugin import (
    BackendError,
    HttpClient,
    RemoteSettings,
    Reranker,
    RerankSettings,
    ask_shortening,
    bearer,
)


class _ServiceSettings(RemoteSettings, RerankSettings):
    api_key: SecretStr | None = None
    """Sent as `Authorization: Bearer ...`."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request's body, such as vLLM's `truncate_prompt_tokens: -1`."""


class CohereSettings(_ServiceSettings):
    """Cohere's rerank API, which Jina, vLLM and llama.cpp also serve. `url` is the endpoint."""

    model: str | None = None
    """The model's name. A server with one model may not need it."""
    batch_size: int = Field(default=1000, ge=1)
    """The most documents in one request."""


class VoyageSettings(_ServiceSettings):
    """Voyage's rerank API. `url` is the endpoint."""

    model: str
    """The model's name."""
    batch_size: int = Field(default=100, ge=1, le=1000)
    """The most documents in one request. Voyage also limits a request's tokens."""


class TeiRerankSettings(_ServiceSettings):
    """Text Embeddings Inference. `url` is the endpoint, which ends in `/rerank`."""

    batch_size: int = Field(default=32, ge=1)
    """The most documents in one request: the server's `--max-client-batch-size`."""


class _Score(msgspec.Struct):
    index: int
    score: float | None


class _Relevance(_Score, rename={"score": "relevance_score"}):
    score: float | None


class _CohereReply(msgspec.Struct):
    results: list[_Relevance]


class _VoyageReply(msgspec.Struct):
    data: list[_Relevance]


_COHERE = msgspec.json.Decoder(_CohereReply)
_VOYAGE = msgspec.json.Decoder(_VoyageReply)
_TEI = msgspec.json.Decoder(list[_Score])


class _Service(Reranker):
    def __init__(self, settings: CohereSettings | VoyageSettings | TeiRerankSettings) -> None:
        self.batch_size = settings.batch_size
        self._http = HttpClient(settings, bearer(settings.api_key))
        model = getattr(settings, "model", None)
        self._options = ({"model": model} if model else {}) | settings.extra_body

    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float | None]:
        # llama.cpp scores in order until it meets a text that is too long, and then drops it all.
        order = sorted(range(len(texts)), key=lambda position: -len(texts[position]))

        def ask(longest: str) -> Awaitable[Iterable[_Score]]:
            # The model reads the query with each text, so the longer of the two is cut.
            most = len(longest)
            return self._request(query[:most], [texts[position][:most] for position in order])

        results, _ = await ask_shortening(ask, max(query, *texts, "", key=len))
        scores: dict[int, float | None] = {}
        for result in results:
            if not 0 <= result.index < len(texts) or order[result.index] in scores:
                raise BackendError("reply has a position that is repeated or out of range")
            scores[order[result.index]] = result.score
        return [scores.get(position) for position in range(len(texts))]

    async def aclose(self) -> None:
        await self._http.aclose()

    @abstractmethod
    async def _request(self, query: str, texts: Sequence[str]) -> Iterable[_Score]: ...


class CohereReranker(_Service):
    Settings = CohereSettings

    async def _request(self, query: str, texts: Sequence[str]) -> Iterable[_Score]:
        body = {"top_n": len(texts), **self._options, "query": query, "documents": texts}
        return (await self._http.post(self._http.url, body, _COHERE)).results


class VoyageReranker(_Service):
    Settings = VoyageSettings

    async def _request(self, query: str, texts: Sequence[str]) -> Iterable[_Score]:
        body = {"truncation": True, **self._options, "query": query, "documents": texts}
        return (await self._http.post(self._http.url, body, _VOYAGE)).data


class TeiReranker(_Service):
    Settings = TeiRerankSettings

    async def _request(self, query: str, texts: Sequence[str]) -> Iterable[_Score]:
        body = {"truncate": True, **self._options, "query": query, "texts": texts}
        return await self._http.post(self._http.url, body, _TEI)
