"""Finding the default model's files. All of it blocks, even the import."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

from search_broker_adapters.embedders.local.encoder import Encoder
from search_broker_adapters.embedders.local.folder import EIGHT_BIT
from search_broker_adapters.embedders.local.settings import (
    DEFAULT_MODEL,
    DOWNLOAD_ADVICE,
    LocalEmbedderSettings,
)
from search_broker_adapters.local_models.inputs import WEIGHTS, find_weights

_FULL = "onnx/model.onnx"
# It was trained and scored on this many tokens, whatever its tokenizer files say.
_TOKENS = 256
# A firewall may drop the request in silence, at every start.
_SECONDS_FOR_THE_HUB = 1


def default_model(settings: LocalEmbedderSettings) -> Encoder:
    if folder := settings.path:
        names = WEIGHTS if settings.full_precision else (EIGHT_BIT, *WEIGHTS)
        weights = find_weights(folder, "the embedder's path", names)
    else:
        folder, weights = _from_hub(_FULL if settings.full_precision else EIGHT_BIT)
    return Encoder(folder, weights, "mean", _TOKENS, settings)


def _from_hub(weights: str) -> tuple[Path, str]:
    """Cached weights need no request. The full ones stand in for 8-bit ones out of reach."""
    if folder := _cached(weights):
        return folder, weights
    if not (folder := _cached(_FULL)):
        return _download(weights), weights
    with suppress(Exception):  # Each version of the hub's client has its own HTTP library's.
        get_hf_file_metadata(hf_hub_url(DEFAULT_MODEL, weights), timeout=_SECONDS_FOR_THE_HUB)
        return _download(weights), weights
    return folder, _FULL


def _cached(weights: str) -> Path | None:
    if not isinstance(found := try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json"), str):
        return None
    folder = Path(found).parent
    is_whole = all((folder / name).is_file() for name in (weights, "tokenizer_config.json"))
    return folder if is_whole else None


def _download(weights: str) -> Path:
    # fastembed takes longer to import than the model does to load.
    from fastembed.common.model_description import BaseModelDescription, ModelSource

    from search_broker_adapters.local_models.library import fetch

    description = BaseModelDescription(
        DEFAULT_MODEL, ModelSource(hf=DEFAULT_MODEL), weights, "", license="", size_in_GB=0
    )
    return fetch(description, DOWNLOAD_ADVICE)
