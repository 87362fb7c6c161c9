"""Fetching, loading and running a model with fastembed. All of it blocks, even the import."""

import logging
import threading
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from fastembed import TextEmbedding
from fastembed.common.model_description import DenseModelDescription, ModelSource, PoolingType
from huggingface_hub.constants import HF_HUB_CACHE
from tqdm import tqdm

from search_broker.plugin import BackendError, Vector
from search_broker_adapters.embedders.local.folder import ModelFolder
from search_broker_adapters.embedders.local.settings import DEFAULT_MODEL, LocalEmbedderSettings

# The default model was trained and scored on this many tokens, whatever its tokenizer files say.
_DEFAULT_MODEL_TOKENS = 256
# Tokenising reads all of a text before it truncates. Real text has about 5 characters a token.
_CHARACTERS_PER_TOKEN = 32
_registering = threading.Lock()
_in_use: "WeakValueDictionary[object, Model]" = WeakValueDictionary()


def shared_model(name: str, folder: ModelFolder | None, settings: LocalEmbedderSettings) -> "Model":
    """A reload keeps the model: a second copy would stay in the allocator even once it is freed."""
    files = sorted(settings.path.rglob("*")) if settings.path else []
    versions = tuple((file, file.stat().st_mtime_ns) for file in files if file.is_file())
    key = (name, versions, settings.max_tokens, settings.threads)
    return _in_use.get(key) or _in_use.setdefault(key, Model(name, folder, settings))


class Model:
    def __init__(self, name: str, folder: ModelFolder | None, settings: LocalEmbedderSettings):
        trained_on = None
        if folder:
            _register(name, folder.weights, folder.pooling)
            trained_on = folder.max_tokens
        elif name == DEFAULT_MODEL:
            _register(name, "onnx/model.onnx", "mean")
            trained_on = _DEFAULT_MODEL_TOKENS
        path = str(settings.path or _fetch(_describe(name)))
        # Without `cache_dir`, fastembed would make a folder in /tmp.
        self._model = TextEmbedding(
            name, cache_dir=path, specific_model_path=path, threads=settings.threads
        )
        tokenizer = self._model.model.tokenizer  # type: ignore[attr-defined]
        limits = (tokenizer.truncation["max_length"], trained_on, settings.max_tokens)
        self.max_tokens: int = min(filter(None, limits))
        tokenizer.enable_truncation(max_length=self.max_tokens)

    def embed(self, texts: list[str]) -> list[Vector]:
        """fastembed pads less by running texts of similar length together."""
        return [vector.tolist() for vector in self._model.embed(list(map(self._readable, texts)))]

    def embed_queries(self, texts: list[str]) -> list[Vector]:
        return [each.tolist() for each in self._model.query_embed(list(map(self._readable, texts)))]

    def count_tokens(self, text: str) -> int:
        readable = self._readable(text)
        return self._model.token_count(readable) if len(readable) == len(text) else self.max_tokens

    def _readable(self, text: str) -> str:
        # Half a surrogate pair in one caller's text would fail everyone in the batch.
        return text[: self.max_tokens * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()


def _register(name: str, weights: str, pooling: str) -> None:
    with _registering:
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


class _NoProgressBar(tqdm):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{**options, "disable": True})


def _fetch(model: DenseModelDescription) -> Path:
    """The cached copy if there is one, with no request; otherwise a download."""
    hub_log = logging.getLogger("huggingface_hub")  # It has its own handler, on stderr.
    level = hub_log.level
    hub_log.setLevel(logging.CRITICAL)
    try:
        # `optional` means one attempt, with no sleeping and no logging.
        return TextEmbedding.download_model(
            model, HF_HUB_CACHE, optional=True, tqdm_class=_NoProgressBar
        )
    except Exception as error:
        raise BackendError(
            f"the model {model.model!r} could not be downloaded; "
            "check the connection, or set `path` to a copy",
            detail=str(error.__cause__ or error).strip().partition("\n")[0],
        ) from None
    finally:
        hub_log.setLevel(level)
