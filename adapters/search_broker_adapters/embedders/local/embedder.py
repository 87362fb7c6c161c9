"""The `local` embedder."""

import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from search_broker.plugin import BackendError, ConfigError, Embedder, Tokenizer, Vector, needs_extra
from search_broker_adapters.embedders.local.batching import Batcher
from search_broker_adapters.embedders.local.folder import ModelFolder
from search_broker_adapters.embedders.local.settings import DEFAULT_MODEL, LocalEmbedderSettings

if TYPE_CHECKING:
    from search_broker_adapters.embedders.local.model import Model

_NAMES_OF_THE_DEFAULT = ("all-minilm-l6-v2", "sentence-transformers/all-minilm-l6-v2")
# Searches fail at once for this long after a failed load, rather than each wait for a download.
_SECONDS_BETWEEN_LOADS = 30


class _Query(str):
    """Its type tells it from the documents in its batch."""


class LocalEmbedder(Embedder):
    Settings = LocalEmbedderSettings
    batch_size = 64
    model: str

    def __init__(self, settings: LocalEmbedderSettings) -> None:
        if find_spec("fastembed") is None:
            raise ConfigError(needs_extra("the `local` embedder", "local"))
        self._settings = settings
        self._folder = None
        if settings.path and not settings.model:
            self._folder = ModelFolder(settings.path, settings.pooling)
            self.model = self._folder.name
        elif settings.model and settings.model.lower() not in _NAMES_OF_THE_DEFAULT:
            self.model = settings.model
        else:
            self.model = DEFAULT_MODEL
        self._batcher = Batcher(self._run, self.batch_size)
        self._loaded: Model | None = None
        self._failure: BackendError | None = None
        self._next_load = 0.0

    async def prepare(self) -> None:
        await self.embed([""])

    async def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        return await self._batcher.embed(texts)

    async def embed_queries(self, texts: Sequence[str]) -> Sequence[Vector]:
        """A few models, such as jina-embeddings-v3, treat a query otherwise than a document."""
        return await self._batcher.embed(list(map(_Query, texts)))

    async def tokenizer(self) -> Tokenizer:
        if not self._loaded:
            await self.prepare()
        model = self._loaded or self._load()
        return Tokenizer(model.count_tokens, model.max_tokens)

    async def aclose(self) -> None:
        self._batcher.close(then=self._unload)

    def _unload(self) -> None:
        """A closed broker is freed only by a full collection, which a server seldom runs."""
        self._loaded = None

    def _run(self, texts: list[str]) -> list[Vector]:
        try:
            model = self._loaded or self._load()
            queries = model.embed_queries([text for text in texts if type(text) is _Query])
            documents = model.embed([text for text in texts if type(text) is not _Query])
            return [(queries if type(text) is _Query else documents).pop(0) for text in texts]
        except BackendError:
            raise
        except Exception as error:
            problem = "failed" if self._loaded else "could not be loaded"
            raise BackendError(f"the model {problem}", detail=str(error)) from error

    def _load(self) -> "Model":
        from search_broker_adapters.embedders.local.model import shared_model

        if self._failure and time.monotonic() < self._next_load:
            raise self._failure.with_traceback(None)
        try:
            self._loaded = shared_model(self.model, self._folder, self._settings)
        except BackendError as error:
            self._failure, self._next_load = error, time.monotonic() + _SECONDS_BETWEEN_LOADS
            raise
        return self._loaded
