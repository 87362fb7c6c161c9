"""Fetching a model and limiting its input with fastembed. All of it blocks, even the import."""

import logging
import threading
from pathlib import Path
from typing import Any

from fastembed.common.model_description import BaseModelDescription
from fastembed.common.model_management import ModelManagement
from huggingface_hub.constants import HF_HUB_CACHE
from tqdm import tqdm

from search_broker.plugin import BackendError

registering = threading.Lock()


class _NoProgressBar(tqdm):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{**options, "disable": True})


def fetch(model: BaseModelDescription, advice: str) -> Path:
    """The cached copy if there is one, with no request; otherwise a download."""
    hub_log = logging.getLogger("huggingface_hub")  # It has its own handler, on stderr.
    level = hub_log.level
    hub_log.setLevel(logging.CRITICAL)
    try:
        # `optional` means one attempt, with no sleeping and no logging.
        return ModelManagement.download_model(
            model, HF_HUB_CACHE, optional=True, tqdm_class=_NoProgressBar
        )
    except Exception as error:
        raise BackendError(
            f"the model {model.model!r} could not be downloaded; {advice}",
            detail=str(error.__cause__ or error).strip().partition("\n")[0],
        ) from None
    finally:
        if level != logging.CRITICAL:  # Or another download silenced it, and will undo that.
            hub_log.setLevel(level)


def limit_tokens(model: Any, *limits: int | None) -> int:
    """Cuts what a fastembed model reads to the least of these and its own limit."""
    tokenizer = model.model.tokenizer
    least: int = min(filter(None, (tokenizer.truncation["max_length"], *limits)))
    tokenizer.enable_truncation(max_length=least)
    return least
