"""The query's vector, made once however many backends need it."""

import math

import anyio

from search_broker.model.contracts import Embedder, Vector
from search_broker.model.errors import BackendError
from search_broker.resilience.flight import SingleFlight
from search_broker.resilience.outcome import contained


class QueryEmbedder:
    """One configured embedder."""

    def __init__(self, name: str, plugin: Embedder, prefix: str, timeout: float | None) -> None:
        self.name = name
        self.plugin = plugin
        self._prefix = prefix
        self._timeout = timeout
        self._flights: SingleFlight[Vector] = SingleFlight()

    async def embed(self, text: str) -> Vector:
        try:
            return await self._flights.share(text, lambda: contained(self._embed(text)))
        except BackendError as error:
            reason = f"embedder {self.name!r}: {error.reason}"
            raise BackendError(reason, error.fault, detail=error.detail) from error

    async def _embed(self, text: str) -> Vector:
        with anyio.move_on_after(self._timeout):
            (vector,) = await self.plugin.embed([self._prefix + text])
            if not len(vector) or not math.isfinite(sum(vector)):
                raise BackendError("returned an unusable vector")
            return vector
        raise BackendError("no reply within its timeout")
