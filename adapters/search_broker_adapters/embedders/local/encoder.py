"""A transformer's ONNX file, run by ONNX Runtime. Loading it blocks."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from search_broker.plugin import BackendError, Vector
from search_broker_adapters.embedders.local.model import Model
from search_broker_adapters.embedders.local.settings import LocalEmbedderSettings

_POOLED_TOKENS = {"mean": slice(None), "cls": slice(1), "last_token": slice(-1, None)}


class Encoder(Model):
    def __init__(
        self,
        folder: Path,
        weights: str,
        pooling: str,
        trained_on: int | None,
        settings: LocalEmbedderSettings,
    ) -> None:
        size = sum(file.stat().st_size for file in folder.glob(f"{weights}*"))
        super().__init__(size, settings.threads)
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        self.max_tokens = _least(
            config.get("model_max_length"),
            config.get("max_length"),
            trained_on,
            settings.max_tokens,
        )
        self._tokenizer = _tokenizer(folder, self.max_tokens, config.get("truncation_side"))
        self._session = _session(folder / weights, self.threads_per_text)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [self._session.get_outputs()[0].name]
        self._pooled = _POOLED_TOKENS[pooling]

    def _embed(self, text: str, *, is_query: bool) -> Vector:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        zeros = np.zeros(ids.shape, np.int64)
        offered = {"input_ids": ids, "attention_mask": zeros + 1, "token_type_ids": zeros}
        inputs = {name: offered[name] for name in self._inputs if name in offered}
        [[states]] = self._session.run(self._outputs, inputs)
        # Some exports do their own pooling.
        total = np.atleast_2d(states)[self._pooled].sum(axis=0, dtype=np.float64)
        vector: Vector = (total / (np.sqrt(total @ total) or 1)).astype(np.float32).tolist()
        return vector

    def _count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text).ids)


def _least(*limits: Any) -> int:
    """For a limit that it does not know, transformers writes 1e30."""
    if known := [each for each in limits if type(each) is int and 0 < each < sys.maxsize]:
        return min(known)
    raise BackendError("the model's files do not say how many tokens it reads: set `max_tokens`")


def _tokenizer(folder: Path, max_tokens: int, side: str | None) -> Any:
    """The settings go in the JSON, which tokenizers 0.x and 1.x share. Their setters differ."""
    spec = json.loads((folder / "tokenizer.json").read_bytes())
    side = side or (spec.get("truncation") or {}).get("direction", "right")
    cut = {"max_length": max_tokens, "direction": side.title(), "strategy": "LongestFirst"}
    spec |= {"padding": None, "truncation": cut | {"stride": 0}}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _session(weights: Path, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read at the import.
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # It would keep a plan for every length of text.
    return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
