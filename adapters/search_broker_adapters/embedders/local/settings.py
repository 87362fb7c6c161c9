"""The `local` embedder's section of the YAML."""

from typing import Literal

from pydantic import Field

from search_broker.plugin import ConfigPath, EmbedderSettings

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DOWNLOAD_ADVICE = "check the connection, or set `path` to a copy"


class LocalEmbedderSettings(EmbedderSettings):
    """An ONNX model run in this process. Needs the `local` extra."""

    model: str | None = Field(default=None, min_length=1)
    """A model that fastembed lists. By default, all-MiniLM-L6-v2. It is downloaded once, into
    Hugging Face's cache (`HF_HOME`)."""
    full_precision: bool = False
    """Run all-MiniLM-L6-v2 with its 32-bit weights, and not the quicker 8-bit ones. Either can
    search and add to an index that the other made."""
    path: ConfigPath | None = None
    """A folder with `tokenizer.json`, `tokenizer_config.json` and `model.onnx` or
    `onnx/model.onnx`. If it is a copy of a listed model, set `model` too."""
    pooling: Literal["mean", "cls"] | None = None
    """How the model in `path` makes one vector of its tokens. By default, what its
    `1_Pooling/config.json` says, or else `mean`."""
    max_tokens: int | None = Field(default=None, ge=8)
    """Cut texts shorter than the model's own limit."""
    threads: int | None = Field(default=None, ge=1)
    """How many cores the model may use. By default, all."""
