"""Vectors that the user made earlier: a .npy file with a row for each record."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search_broker.files.problems import BadInput, counted

_ROWS_AT_ONCE = 2048


class VectorFile:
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

    def _open(self) -> np.memmap[Any, Any]:
        try:
            matrix: np.memmap[Any, Any] = np.lib.format.open_memmap(self._path, mode="r")
        except OSError as error:
            raise BadInput(f"{self._path}: {error.strerror}") from None
        except (ValueError, EOFError) as error:
            raise BadInput(f"{self._path} is not a whole .npy file of numbers: {error}") from None
        return matrix
