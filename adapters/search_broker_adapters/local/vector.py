"""`local-vector`: exact cosine similarity over a memory-mapped matrix."""

from collections.abc import Callable, Sequence

import numpy as np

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
        vector = () if query.vector is None else query.vector
        (direction,) = _units([vector], snapshot.layout.dimensions, lambda _: "the query")
        stored = snapshot.rows
        rows = np.flatnonzero(stored.has_vector & snapshot.matching(Selection(filter=query.filter)))
        if not len(rows):
            return Ranking(stored, rows=(), scores=())
        best, scores = snapshot.nearest.best(stored.matrix, rows, direction, query.limit)
        return Ranking(stored, best.tolist(), scores.clip(-1, 1).tolist(), to_cosine=float)


def _units(
    vectors: Sequence[Vector], dimensions: int | None, owner: Callable[[int], str]
) -> Floats:
    def refusal(position: int, problem: str) -> BackendError:
        return BackendError(f"the vector of {owner(position)} {problem}", Fault.REJECTED)

    dimensions = dimensions or len(vectors[0])
    for at, vector in enumerate(vectors):
        if len(vector) != dimensions:
            raise refusal(at, f"has {len(vector)} dimensions, but the index has {dimensions}")
    values = np.array(vectors, np.float64)
    largest = np.abs(values).max(axis=1, keepdims=True, initial=0)
    if not (is_usable := (largest > 0) & (largest < np.inf)).all():
        raise refusal(int(is_usable.argmin()), "is all zeros or not finite, so it has no direction")
    values /= largest  # Or their squares might overflow.
    values /= np.sqrt(values[:, np.newaxis] @ values[:, :, np.newaxis])[:, 0]
    return values.astype(FLOAT)


class _VectorStore(LocalStore):
    takes_arrays = True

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
        ids = [record.id for record in records if record.vector is not None]
        vectors = [record.vector for record in records if record.vector is not None]
        if not vectors:
            return super()._vectors(records, layout)
        units = iter(
            _units(vectors, layout.dimensions, lambda at: f"document {split_key(ids[at])[0]!r}")
        )
        return [None if record.vector is None else next(units) for record in records]
