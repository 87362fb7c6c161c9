"""`local-vector`: exact cosine similarity over a memory-mapped matrix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from search_broker.plugin import (
    And,
    BackendError,
    BackendQuery,
    Fault,
    Filter,
    OneOf,
    Plan,
    Record,
    Selection,
    Store,
    Vector,
    readings,
    require_same_model,
    split_key,
)
from search_broker_adapters.local.adapter import LocalAdapter, LocalSettings
from search_broker_adapters.local.folder import Folder, Layout
from search_broker_adapters.local.matrix import FLOAT, Floats
from search_broker_adapters.local.ranking import Ranking
from search_broker_adapters.local.snapshot import Snapshot
from search_broker_adapters.local.store import LocalStore


class LocalVectorSettings(LocalSettings):
    """Exact cosine search in this process, with no server. Needs the `local` extra."""


class LocalVectorAdapter(LocalAdapter):
    Settings = LocalVectorSettings
    needs_vector = True

    def __init__(self, settings: LocalVectorSettings) -> None:
        super().__init__(Folder(settings.path, "vector"))

    def writer(self) -> Store:
        return _VectorStore(self._reader)

    async def stored_vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None
    ) -> dict[str, Vector]:
        """The unit vectors of documents that pass the filter, by key or by a field's value."""
        return await self._threads.run(self._stored_vectors, field, ids, filter)

    def _stored_vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None
    ) -> dict[str, Vector]:
        snapshot = self._reader.current()
        vectors: dict[str, Vector] = {}
        for id in ids:
            selection = Selection(keys=[id], filter=filter)
            if field is not None:
                named = OneOf(field, readings(id))
                selection = Selection(filter=named if filter is None else And((named, filter)))
            for row in snapshot.select(selection):
                if snapshot.rows.has_vector[row]:
                    vectors[id] = snapshot.rows.matrix[row].tolist()
                    break
        return vectors

    def _rank(self, snapshot: Snapshot, query: BackendQuery) -> Ranking:
        require_same_model(snapshot.layout.model, query.model)
        direction = _unit(query.vector, snapshot.layout.dimensions, "the query")
        stored = snapshot.rows
        rows = np.flatnonzero(stored.has_vector & snapshot.matching(Selection(filter=query.filter)))
        if not len(rows):
            return Ranking(stored, rows=(), scores=())
        # A dot product for each row, not one matrix product: BLAS would spread that over threads
        # that fight with other searches, and round equal rows differently by their position.
        scores = (stored.matrix[:, np.newaxis] @ direction)[rows, 0]
        best = _best(scores, query.limit)
        return Ranking(
            stored, rows[best].tolist(), scores[best].clip(-1, 1).tolist(), to_cosine=float
        )


def _best(scores: Floats, limit: int) -> NDArray[np.intp]:
    """The positions of the highest scores, best first. The earliest wins a tie."""
    cut = max(0, len(scores) - limit)
    contenders = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:limit]]


def _unit(vector: Vector | None, dimensions: int | None, owner: str) -> Floats:
    values = np.asarray(() if vector is None else vector, np.float64)
    if dimensions and values.shape != (dimensions,):
        problem = f"has {values.size} dimensions, but the index has {dimensions}"
    elif not 0 < (largest := np.abs(values).max(initial=0)) < np.inf:
        problem = "is all zeros or not finite, so it has no direction"
    else:
        values = values / largest  # Or its squares might overflow.
        return np.asarray(values / np.sqrt(values @ values), FLOAT)
    raise BackendError(f"the vector of {owner} {problem}", Fault.REJECTED)


class _VectorStore(LocalStore):
    def _layout(self, stored: Layout | None, plan: Plan) -> Layout:
        stored = stored or Layout()
        require_same_model(stored.model, plan.model)
        if stored.dimensions and plan.dimensions and stored.dimensions != plan.dimensions:
            raise BackendError(
                f"the index holds vectors of {stored.dimensions} dimensions, not "
                f"{plan.dimensions}: use the model that made them, or build a new index",
                Fault.REJECTED,
            )
        return Layout(
            model=stored.model or plan.model, dimensions=stored.dimensions or plan.dimensions
        )

    def _vectors(self, records: Sequence[Record], layout: Layout) -> Sequence[Floats | None]:
        dimensions, units = layout.dimensions, list[Floats | None]()
        for record in records:
            unit = None
            if record.vector is not None:
                unit = _unit(record.vector, dimensions, f"document {split_key(record.id)[0]!r}")
                dimensions = len(unit)
            units.append(unit)
        return units
