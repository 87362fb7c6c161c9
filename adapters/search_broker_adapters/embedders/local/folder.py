"""A model that the user keeps in a folder."""

import hashlib
import json
from pathlib import Path
from typing import Any

from search_broker.plugin import ConfigError
from search_broker_adapters.local_models.inputs import WEIGHTS, find_weights

EIGHT_BIT = "onnx/model_quantized.onnx"
# By the names that sentence-transformers gives them, in flags and later in `pooling_mode`.
_POOLINGS = {
    **dict.fromkeys(("cls_token", "cls"), "cls"),
    **dict.fromkeys(("mean_tokens", "mean"), "mean"),
    "lasttoken": "last_token",
}


class ModelFolder:
    def __init__(self, path: Path, pooling: str | None) -> None:
        self.path = path
        self.weights = find_weights(path, "the embedder's path", (*WEIGHTS, EIGHT_BIT))
        try:
            self.pooling = pooling or self._stated_pooling()
            self.max_tokens = self._config("sentence_bert_config.json").get("max_seq_length")
            self.name = f"onnx-{self._fingerprint()}-{self.pooling}"
        except (OSError, ValueError) as error:
            raise ConfigError(f"the model in {path} cannot be read: {error}") from None

    def _stated_pooling(self) -> str:
        config = self._config("1_Pooling/config.json")
        flags = [name.partition("pooling_mode_")[2] for name, is_on in config.items() if is_on]
        stated = config.get("pooling_mode") or [*filter(None, flags)] or "mean"
        mode = "+".join(map(str, stated)) if isinstance(stated, list) else str(stated)
        if mode not in _POOLINGS:
            raise ValueError(f"its pooling is {mode!r}, and only mean, cls and lasttoken are run")
        return _POOLINGS[mode]

    def _config(self, name: str) -> dict[str, Any]:
        file = self.path / name
        config = json.loads(file.read_bytes()) if file.exists() else {}
        if not isinstance(config, dict):
            raise ValueError(f"{name} is not a JSON object")
        return config

    def _fingerprint(self) -> str:
        """The same wherever the folder is. A large model has its weights in `model.onnx_data`."""
        digest = hashlib.sha256()
        for file in sorted(self.path.glob(f"{self.weights}*")):
            with file.open("rb") as weights:
                digest.update(hashlib.file_digest(weights, "sha256").digest())
        return digest.hexdigest()[:16]
