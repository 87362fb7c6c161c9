"""Loading and running a cross-encoder with fastembed. The import and the loading block."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fastembed.common.model_description import BaseModelDescription, ModelSource
from fastembed.common.utils import available_core_count
from fastembed.rerank.cross_encoder import TextCrossEncoder

from search_broker.plugin import BackendError
from search_broker_adapters.local_models.inputs import readable
from search_broker_adapters.local_models.library import fetch, limit_tokens, registering
from search_broker_adapters.rerankers.pool import Pool


class CrossEncoder:
    """Each core runs one pair at a time. So nothing is padded, no thread spins in wait for
    another, and a score cannot depend on other texts, as it does in a batch with 8-bit weights."""

    def __init__(
        self, model: str | Path, weights: str | None, max_tokens: int | None, threads: int | None
    ) -> None:
        if isinstance(model, str):
            model, weights = _download(model, weights)
        # Without `cache_dir`, fastembed would make a folder in /tmp.
        self._model = TextCrossEncoder(
            _registered(str(weights)), str(model), threads=1, specific_model_path=str(model)
        )
        # fastembed reads a model's first number, which in a classifier means "not relevant".
        shape = self._model.model.model.get_outputs()[0].shape  # type: ignore[attr-defined]
        if len(shape) != 2 or (isinstance(shape[1], int) and shape[1] != 1):
            raise BackendError(f"the model is not a cross-encoder with one score: it gives {shape}")
        self._max_tokens = limit_tokens(self._model, max_tokens)
        self.threads = threads or available_core_count()
        self._pool = Pool(self.threads)

    async def score(self, query: str, texts: Sequence[str]) -> list[float]:
        by_length = sorted(set(texts), key=len)  # The longest go first, so the cores end together.
        found = await self._pool.run([partial(self._score, query, text) for text in by_length])
        scores = dict(zip(by_length, found, strict=True))
        return [scores[text] for text in texts]

    def _score(self, query: str, text: str) -> float:
        limit = self._max_tokens
        [score] = self._model.rerank(readable(query, limit), [readable(text, limit)])
        return score


def _download(name: str, weights: str | None) -> tuple[Path, str]:
    """fastembed knows where the files of the models that it lists are."""
    listed = {each["model"].lower(): each for each in TextCrossEncoder.list_supported_models()}
    known = listed.get(name.lower(), {})
    description = BaseModelDescription(
        model=name,
        sources=ModelSource(hf=known["sources"]["hf"] if known else name),
        model_file=weights or known.get("model_file", "onnx/model.onnx"),
        additional_files=[] if weights else known.get("additional_files", []),
        description="",
        license="",
        size_in_GB=0,
    )
    folder = fetch(description, "check the name and the connection, or set `model` to a folder")
    if not (folder / description.model_file).is_file():
        raise BackendError(
            f"the model {name!r} has no {description.model_file}; "
            "set `weights` to one of its ONNX files, or export it and set `model` to the folder"
        )
    return folder, description.model_file


def _registered(weights: str) -> str:
    """Given a folder, fastembed still wants a listed name, from which it takes the file's."""
    name = f"onnx-{weights.encode().hex()}"  # It ignores a name's case.
    with registering:
        if all(known["model"] != name for known in TextCrossEncoder.list_supported_models()):
            TextCrossEncoder.add_custom_model(name, ModelSource(hf=name), weights)
    return name
