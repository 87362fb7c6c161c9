"""A model that the user keeps in a folder."""

import hashlib
import json
from pathlib import Path
from typing import Any

from search_broker.plugin import ConfigError

_WEIGHTS = ("model.onnx", "onnx/model.onnx")
_POOLINGS = {"pooling_mode_cls_token": "cls", "pooling_mode_lasttoken": "last_token"}


class ModelFolder:
    def __init__(self, path: Path, pooling: str | None) -> None:
        self.path = path
        found = [name for name in _WEIGHTS if (path / name).is_file()]
        if not found:
            raise ConfigError(f"the embedder's path {path} has no {' or '.join(_WEIGHTS)}")
        self.weights = found[0]
        try:
            modes = self._config("1_Pooling/config.json")
            stated = (name for mode, name in _POOLINGS.items() if modes.get(mode))
            self.pooling = pooling or next(stated, "mean")
            self.max_tokens = self._config("sentence_bert_config.json").get("max_seq_length")
            self.name = f"onnx-{self._fingerprint()}-{self.pooling}"
        except (OSError, ValueError) as error:
            raise ConfigError(f"the model in {path} cannot be read: {error}") from None

    def _config(self, name: str) -> Any:
        file = self.path / name
        return json.loads(file.read_bytes()) if file.exists() else {}

    def _fingerprint(self) -> str:
        """The same wherever the folder is. A large model has its weights in `model.onnx_data`."""
        digest = hashlib.sha256()
        for file in sorted(self.path.glob(f"{self.weights}*")):
            with file.open("rb") as weights:
                digest.update(hashlib.file_digest(weights, "sha256").digest())
        return digest.hexdigest()[:16]
