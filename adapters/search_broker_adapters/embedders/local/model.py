"""Fetching, loading and running a model with fastembed. All of it blocks, even the import."""

from fastembed import TextEmbedding
from fastembed.common.model_description import DenseModelDescription, ModelSource, PoolingType

from search_broker.plugin import BackendError, Vector
from search_broker_adapters.embedders.local.folder import ModelFolder
from search_broker_adapters.embedders.local.settings import DEFAULT_MODEL, LocalEmbedderSettings
from search_broker_adapters.local_models.inputs import readable
from search_broker_adapters.local_models.library import fetch, limit_tokens, registering

# The default model was trained and scored on this many tokens, whatever its tokenizer files say.
_DEFAULT_MODEL_TOKENS = 256
_ADVICE = "check the connection, or set `path` to a copy"


class Model:
    def __init__(self, name: str, folder: ModelFolder | None, settings: LocalEmbedderSettings):
        trained_on = None
        if folder:
            _register(name, folder.weights, folder.pooling)
            trained_on = folder.max_tokens
        elif name == DEFAULT_MODEL:
            _register(name, "onnx/model.onnx", "mean")
            trained_on = _DEFAULT_MODEL_TOKENS
        path = str(settings.path or fetch(_describe(name), _ADVICE))
        # Without `cache_dir`, fastembed would make a folder in /tmp.
        self._model = TextEmbedding(
            name, cache_dir=path, specific_model_path=path, threads=settings.threads
        )
        self.max_tokens = limit_tokens(self._model, trained_on, settings.max_tokens)

    def embed(self, texts: list[str]) -> list[Vector]:
        """fastembed pads less by running texts of similar length together."""
        return [vector.tolist() for vector in self._model.embed(list(map(self._readable, texts)))]

    def embed_queries(self, texts: list[str]) -> list[Vector]:
        return [each.tolist() for each in self._model.query_embed(list(map(self._readable, texts)))]

    def count_tokens(self, text: str) -> int:
        read = self._readable(text)
        return self._model.token_count(read) if len(read) == len(text) else self.max_tokens

    def _readable(self, text: str) -> str:
        return readable(text, self.max_tokens)


def _register(name: str, weights: str, pooling: str) -> None:
    with registering:
        if all(known["model"] != name for known in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                name,
                PoolingType(pooling.upper()),
                normalization=True,
                sources=ModelSource(hf=name),
                dim=0,  # Only a label: fastembed never checks it.
                model_file=weights,
            )


def _describe(name: str) -> DenseModelDescription:
    try:
        return TextEmbedding._get_model_description(name)
    except ValueError:
        raise BackendError(
            f"fastembed has no model {name!r}: choose one of "
            "TextEmbedding.list_supported_models(), or set `path` to a folder"
        ) from None
