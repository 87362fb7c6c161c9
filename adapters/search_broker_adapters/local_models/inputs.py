"""What a model reads: its weights, and texts."""

from collections.abc import Sequence
from pathlib import Path

from search_broker.plugin import ConfigError

WEIGHTS = ("model.onnx", "onnx/model.onnx")
# Tokenising reads all of a text before it truncates. Real text has about 5 characters a token.
_CHARACTERS_PER_TOKEN = 32


def find_weights(folder: Path, setting: str, names: Sequence[str] = WEIGHTS) -> str:
    for name in names:
        if (folder / name).is_file():
            return name
    raise ConfigError(f"{setting} {folder} has no {' or '.join(names)}")


def readable(text: str, max_tokens: int) -> str:
    # Half a surrogate pair in one caller's text would fail everyone in the batch.
    return text[: max_tokens * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()
