"""Vectors that the user made earlier: a .npy file with a row for each record."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search_broker.indexing.embedding import DocumentEmbedder
from search_broker.indexing.problems import BadInput, counted
from search_broker.indexing.survey import Survey

_ROWS_AT_ONCE = 2048
_SAME_VECTOR = 0.98
"""The least cosine between two runs of one model, allowing for quantised weights."""


class ReadyVectors:
    def __init__(self, path: Path) -> None:
        self._path = path
        matrix = self._open()
        if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "fiu":
            raise BadInput(
                f"{path} should be a matrix of numbers with a row for each record, "
                f"but holds {matrix.dtype} in the shape {matrix.shape}"
            )
        self._count: int = matrix.shape[0]
        self.dimensions: int = matrix.shape[1]

    def rows(self, start: int, count: int) -> NDArray[np.float32]:
        # Mapped anew each time, since pages of a lasting map would pile up in this process.
        with np.errstate(over="ignore"):
            return np.array(self._open()[start : start + count], dtype=np.float32)

    def check(self, records: int) -> None:
        if self._count != records:
            raise BadInput(
                f"{self._path} has {counted(self._count, 'row')}, "
                f"but the input has {counted(records, 'record')}"
            )
        for start in range(0, records, _ROWS_AT_ONCE):
            finite = np.isfinite(self.rows(start, _ROWS_AT_ONCE)).all(axis=1)
            if not finite.all():
                row = start + int(finite.argmin())
                raise BadInput(f"{self._path}: row {row}, counting from 0, has NaN or infinity")

    async def check_made_by(self, embedder: DocumentEmbedder, survey: Survey) -> None:
        """Queries will be embedded by it, and against another model's vectors would find noise."""
        samples = {row: d for row, d in survey.samples.items() if d.title or d.text}
        made = await embedder.embed([document.content for document in samples.values()])
        for (row, document), vector in zip(samples.items(), made, strict=True):
            ours, theirs = np.asarray(vector), self.rows(row, 1)[0]
            if len(ours) != self.dimensions:
                why = f"its vectors have {len(ours)} dimensions, not {self.dimensions}"
            elif ours @ theirs <= _SAME_VECTOR * np.linalg.norm(ours) * np.linalg.norm(theirs):
                why = f"its vector for {document.place} is not row {row}"
            else:
                continue
            raise BadInput(
                f"{self._path} does not match the embedder {embedder.name!r}: {why}. "
                "Check the model and the order of the rows, or leave out --vectors"
            )

    def _open(self) -> np.memmap[Any, Any]:
        try:
            matrix: np.memmap[Any, Any] = np.lib.format.open_memmap(self._path, mode="r")
        except OSError as error:
            raise BadInput(f"{self._path}: {error.strerror}") from None
        except (ValueError, EOFError) as error:
            raise BadInput(f"{self._path} is not a whole .npy file of numbers: {error}") from None
        return matrix
