"""Embedding documents, with the patience that a long job calls for."""

import math
from collections.abc import Sequence

import anyio

from search_broker.model.contracts import Embedder, Vector
from search_broker.model.errors import BackendError, Fault
from search_broker.resilience.outcome import contained

_CALL_LIMIT = 300.0
"""The embedder's own `timeout` is for one query, and far too short for a batch of documents."""
_PATIENCE = 120.0
"""Long enough to outlast a limit of so many tokens a minute."""
_PATIENCE_AT_FIRST = 5.0
"""A service that has never answered is more likely misconfigured than restarting."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 20.0


class DocumentEmbedder:
    def __init__(self, name: str, plugin: Embedder, prefix: str) -> None:
        self.name = name
        self.plugin = plugin
        self.prefix = prefix
        self._dimensions: int | None = None

    async def dimensions(self) -> int:
        return self._dimensions or len((await self.embed(["dimensions"]))[0])

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        # A batch is padded to its longest text, so texts of a like length go together.
        order = sorted(range(len(texts)), key=lambda position: len(texts[position]))
        vectors: dict[int, Vector] = {}
        for start in range(0, len(order), self.plugin.batch_size):
            batch = order[start : start + self.plugin.batch_size]
            try:
                made = await self._persist([self.prefix + texts[position] for position in batch])
            except BackendError as error:
                reason = f"embedder {self.name!r}: {error.reason}"
                raise BackendError(reason, error.fault, detail=error.detail) from error
            vectors.update(zip(batch, made, strict=True))
        return [vectors[position] for position in range(len(texts))]

    async def _persist(self, texts: Sequence[str]) -> Sequence[Vector]:
        started, pause = anyio.current_time(), _FIRST_PAUSE
        while True:
            try:
                return await self._attempt(texts)
            except BackendError as error:
                is_there = self._dimensions or error.fault is Fault.THROTTLED
                patience = _PATIENCE if is_there else _PATIENCE_AT_FIRST
                wait = max(pause, error.retry_after or 0)
                may_pass = error.fault in (Fault.THROTTLED, Fault.UNAVAILABLE)
                if not may_pass or anyio.current_time() + wait > started + patience:
                    raise
            await anyio.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _attempt(self, texts: Sequence[str]) -> Sequence[Vector]:
        with anyio.move_on_after(_CALL_LIMIT):
            vectors = await contained(self.plugin.embed(texts))
            if len(vectors) != len(texts):
                raise BackendError(f"returned {len(vectors)} vectors for {len(texts)} texts")
            for vector in vectors:
                self._dimensions = self._dimensions or len(vector)
                if not 0 < len(vector) == self._dimensions or not math.isfinite(sum(vector)):
                    raise BackendError("returned an unusable vector")
            return vectors
        raise BackendError(f"no reply within {_CALL_LIMIT:g}s")
