"""The `local` embedder."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from search_broker.plugin import ConfigError, Embedder, Tokenizer, Vector, needs_extra
from search_broker_adapters.embedders.local.batching import Batcher
from search_broker_adapters.embedders.local.folder import ModelFolder
from search_broker_adapters.embedders.local.settings import DEFAULT_MODEL, LocalEmbedderSettings
from search_broker_adapters.local_models.loader import Loader, reported

if TYPE_CHECKING:
    from search_broker_adapters.embedders.local.model import Model

_NAMES_OF_THE_DEFAULT = ("all-minilm-l6-v2", "sentence-transformers/all-minilm-l6-v2")


class _Query(str):
    """Its type tells it from the documents in its batch."""


class LocalEmbedder(Embedder):
    Settings = LocalEmbedderSettings
    batch_size = 64
    model: str

    def __init__(self, settings: LocalEmbedderSettings) -> None:
        if find_spec("fastembed") is None:
            raise ConfigError(needs_extra("the `local` embedder", "local"))
        folder = None
        if settings.path and not settings.model:
            folder = ModelFolder(settings.path, settings.pooling)
            self.model = folder.name
        elif settings.model and settings.model.lower() not in _NAMES_OF_THE_DEFAULT:
            self.model = settings.model
        else:
            self.model = DEFAULT_MODEL
        self._batcher = Batcher(self._run, self.batch_size)
        key = (self.model, settings.max_tokens, settings.threads)
        self._loader = Loader(partial(_build, self.model, folder, settings), key, settings.path)

    async def prepare(self) -> None:
        await self.embed([""])

    async def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        return await self._batcher.embed(texts)

    async def embed_queries(self, texts: Sequence[str]) -> Sequence[Vector]:
        """A few models, such as jina-embeddings-v3, treat a query otherwise than a document."""
        return await self._batcher.embed(list(map(_Query, texts)))

    async def tokenizer(self) -> Tokenizer:
        if not self._loader.loaded:
            await self.prepare()
        model = self._loader.load()
        return Tokenizer(model.count_tokens, model.max_tokens)

    async def aclose(self) -> None:
        self._batcher.close(then=self._loader.unload)

    def _run(self, texts: list[str]) -> list[Vector]:
        model = self._loader.load()
        with reported("failed"):
            queries = model.embed_queries([text for text in texts if type(text) is _Query])
            documents = model.embed([text for text in texts if type(text) is not _Query])
            return [(queries if type(text) is _Query else documents).pop(0) for text in texts]


def _build(name: str, folder: ModelFolder | None, settings: LocalEmbedderSettings) -> "Model":
    from search_broker_adapters.embedders.local.model import Model

    return Model(name, folder, settings)
