"""The `local` embedder."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec

from search_broker.plugin import ConfigError, Embedder, Tokenizer, Vector, needs_extra
from search_broker_adapters.embedders.local.folder import ModelFolder
from search_broker_adapters.embedders.local.model import Model
from search_broker_adapters.embedders.local.settings import DEFAULT_MODEL, LocalEmbedderSettings
from search_broker_adapters.local_models.loader import Loader, reported

_NAMES_OF_THE_DEFAULT = ("all-minilm-l6-v2", "sentence-transformers/all-minilm-l6-v2")


class LocalEmbedder(Embedder):
    Settings = LocalEmbedderSettings
    batch_size = 256  # Only at the end of one does a core stand idle.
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
        if settings.full_precision and self.model != DEFAULT_MODEL:
            raise ConfigError(
                "`full_precision` is only for the default model: leave it out, or, "
                "if `path` is a copy of that model, set `model: all-MiniLM-L6-v2`"
            )
        key = (self.model, settings.full_precision, settings.max_tokens, settings.threads)
        self._loader = Loader(partial(_build, self.model, folder, settings), key, settings.path)

    async def prepare(self) -> None:
        await self.embed([""])

    async def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        model = await self._loader.get()
        with reported("failed"):
            return await model.workers.map(model.embed, texts)

    async def embed_queries(self, texts: Sequence[str]) -> Sequence[Vector]:
        model = await self._loader.get()
        with reported("failed"):
            return await model.workers.map(model.embed_query, texts)

    async def tokenizer(self) -> Tokenizer:
        model = await self._loader.get()
        return Tokenizer(model.count_tokens, model.max_tokens)

    async def aclose(self) -> None:
        self._loader.close()


def _build(name: str, folder: ModelFolder | None, settings: LocalEmbedderSettings) -> Model:
    """The imports are slow, so they too are left to the loader's thread."""
    if folder:
        from search_broker_adapters.embedders.local.encoder import Encoder

        return Encoder(folder.path, folder.weights, folder.pooling, folder.max_tokens, settings)
    if name == DEFAULT_MODEL:
        from search_broker_adapters.embedders.local.default import default_model

        return default_model(settings)
    from search_broker_adapters.embedders.local.listed import ListedModel

    return ListedModel(name, settings)
