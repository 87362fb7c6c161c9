"""Embedding documents, in batches."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from search_broker.model.contracts import Embedder, Vector
from search_broker.model.errors import BackendError, Fault
from search_broker.model.shortening import embed_start
from search_broker.resilience.guard import CANARY_TEXT
from search_broker.telemetry.logs import warn
from search_broker.writing.patience import Patience, Retrier, may_be_requests_fault

# A token is at least a byte, and OpenAI takes 300,000 in a request. JSON spells a byte in six at
# most, and Text Embeddings Inference takes 2 MB.
_BATCH_BYTES = 290_000
# A 500 may be chance. If it comes three times, waiting longer is unlikely to help.
_RETRIES_IF_BROKEN = 2


class EmbedderFailed(BackendError):
    """The embedder is to blame, and not the backend that wanted its vectors."""


class DocumentEmbedder:
    def __init__(self, name: str, plugin: Embedder, prefix: str, patience: Patience) -> None:
        self._retrier = Retrier(patience, _RETRIES_IF_BROKEN)
        self.name = name
        self.plugin = plugin
        self.prefix = prefix
        self._dimensions: int | None = None

    async def dimensions(self) -> int:
        return self._dimensions or len((await self.embed(["dimensions"]))[0])

    async def embed(self, texts: Sequence[str], ids: Sequence[str] = ()) -> list[Vector]:
        """With `ids`, a failure names the document that caused it."""
        texts = [self.prefix + text for text in texts]
        vectors: dict[int, Vector] = {}
        try:
            for batch in _batches(texts, self.plugin.batch_size):
                made = await self._splitting(
                    [texts[n] for n in batch], ids and [ids[n] for n in batch]
                )
                vectors.update(zip(batch, made, strict=True))
        except BackendError as error:
            reason = f"embedder {self.name!r}: {error.reason}"
            raise EmbedderFailed(reason, error.fault, detail=error.detail) from error
        return [vectors[position] for position in range(len(texts))]

    async def _splitting(self, texts: Sequence[str], ids: Sequence[str]) -> Sequence[Vector]:
        """Halving finds the text at fault, and gets under a service's own lower limits."""
        try:
            return await (self._call(texts) if len(texts) > 1 else self._cutting(texts[0], ids))
        except BackendError as error:
            if not may_be_requests_fault(error) or (len(texts) == 1 and not ids):
                raise
            await self._call([CANARY_TEXT])  # If this fails too, no document is to blame.
            if len(texts) == 1:
                reason = f"document {ids[0]!r}: {error.reason}"
                raise BackendError(reason, Fault.REJECTED, detail=error.detail) from error
        half = len(texts) // 2
        first = await self._splitting(texts[:half], ids[:half])
        return [*first, *await self._splitting(texts[half:], ids[half:])]

    async def _cutting(self, text: str, ids: Sequence[str]) -> Sequence[Vector]:
        vectors, is_cut = await embed_start(self._call, text)
        if is_cut and ids:
            warn("only the start of a long document was embedded", embedder=self.name, id=ids[0])
        return vectors

    async def _call(self, texts: Sequence[str]) -> Sequence[Vector]:
        return await self._retrier.call(partial(self._attempt, texts))

    async def _attempt(self, texts: Sequence[str]) -> Sequence[Vector]:
        vectors = await self.plugin.embed(texts)
        if len(vectors) != len(texts):
            raise BackendError(f"returned {len(vectors)} vectors for {len(texts)} texts")
        for vector in vectors:
            if not 0 < len(vector) == len(vectors[0]) or not math.isfinite(sum(vector)):
                raise BackendError("returned an unusable vector")
        self._dimensions = len(vectors[0])
        return vectors


def _batches(texts: Sequence[str], most: int) -> Iterator[list[int]]:
    """Positions. A batch is padded to its longest text, so texts of a like length go together."""
    batch: list[int] = []
    total = 0
    for size, position in sorted((len(text.encode()), n) for n, text in enumerate(texts)):
        if batch and (len(batch) == most or total + size > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(position)
        total += size
    if batch:
        yield batch
