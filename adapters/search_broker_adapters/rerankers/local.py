"""The `local` reranker."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, TypeAdapter, field_validator

from search_broker.plugin import ConfigError, ConfigPath, Reranker, RerankSettings, needs_extra
from search_broker_adapters.local_models.inputs import WEIGHTS, find_weights
from search_broker_adapters.local_models.loader import Loader, reported

if TYPE_CHECKING:
    from search_broker_adapters.rerankers.cross_encoder import CrossEncoder

# In a batch. With fewer, cores wait for the longest pair; with more, a deadline wastes more work.
_PAIRS_PER_THREAD = 2


class LocalRerankSettings(RerankSettings):
    """An ONNX cross-encoder run in this process by fastembed. Needs the `local` extra."""

    model: str | Path = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """A Hugging Face repository with ONNX files, which is downloaded once into `HF_HOME`. Or a
    folder with `tokenizer.json`, `tokenizer_config.json` and the weights."""
    window: int = Field(default=20, ge=1, le=1000)
    """How many of the best fused hits to rerank. A core scores some tens of abstracts a second."""
    weights: str | None = Field(default=None, pattern=r"\.onnx$")
    """Which of the model's files to run, such as an 8-bit one. By default, `onnx/model.onnx`, or
    a folder's `model.onnx`."""
    max_tokens: int | None = Field(default=None, ge=8)
    """Cut a query and a document, together, shorter than the model's own limit."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """How many cores the model may use. By default, all."""

    @field_validator("model", mode="plain", json_schema_input_type=str)
    @classmethod
    def _name_or_folder(cls, model: Any) -> str | Path:
        if not isinstance(model, str | Path) or not model:
            raise ValueError("should be a model's name, such as `owner/model`, or a folder")
        folder = TypeAdapter(ConfigPath).validate_python(model)
        is_name = isinstance(model, str) and model.count("/") == 1 and model[0] not in "./~"
        return model if is_name and not folder.is_dir() else folder


class LocalReranker(Reranker):
    Settings = LocalRerankSettings
    batch_size = _PAIRS_PER_THREAD
    is_embedded = True

    def __init__(self, settings: LocalRerankSettings) -> None:
        if find_spec("fastembed") is None:
            raise ConfigError(needs_extra("the `local` reranker", "local"))
        model, weights = settings.model, settings.weights
        folder = model if isinstance(model, Path) else None
        if folder:
            weights = find_weights(
                folder, "the reranker's folder", [weights] if weights else WEIGHTS
            )
        key = (model, weights, settings.max_tokens, settings.threads)
        self._loader = Loader(partial(_build, *key), key, folder)

    async def prepare(self) -> None:
        await self.score("", [""])

    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        model = await self._loader.get()
        self.batch_size = _PAIRS_PER_THREAD * model.threads
        with reported("failed"):
            return await model.score(query, texts)

    async def aclose(self) -> None:
        self._loader.close()


def _build(*arguments: Any) -> "CrossEncoder":
    from search_broker_adapters.rerankers.cross_encoder import CrossEncoder

    return CrossEncoder(*arguments)
