"""Tables of one shape, which are checked as they are handed out."""

import functools
import math
from collections.abc import Callable

import numpy as np

from jaxrank1.tables.labels import Labels

# Totals in this range leave room for every cell that matters, even in float32.
_SAFE_TOTALS = (1e-15, 1e30)
_CELLS_AT_A_TIME = 2**17

Naming = Callable[[int], tuple[str, Labels | None]]
"""For a message about the table at a position: its name, and the labels of its cells."""


class Stack:
    """The tables in the last axes of an array, which may be the caller's own."""

    def __init__(
        self, array: np.ndarray, shape: tuple[int, ...], naming: Naming | None = None
    ) -> None:
        """An invalid table is an error if it can be named, and else is handed out full of NaN."""
        self.array, self.shape, self._naming = array, shape, naming
        self._batch_shape = array.shape[: array.ndim - len(shape)]
        self._marks = np.zeros(math.prod(self._batch_shape))

    def __len__(self) -> int:
        return len(self._marks)

    def checked(self, which: slice | np.ndarray) -> np.ndarray:
        """Some tables in float64. Any that would leave float32's range are scaled down or up."""
        tables = self._take(which)
        tables = np.asarray(tables, np.longdouble if tables.itemsize > 8 else np.float64, order="C")
        if not len(tables):
            return tables.astype(np.float64)
        cells = tables.reshape(len(tables), -1)
        marks = np.einsum("nc,c->n", cells, _weights(cells.shape[1]))
        low, high = _SAFE_TOTALS
        if not (cells.min() >= 0 and marks.min() > low and marks.max() < high):
            scale = self._scales(cells, (marks > low) & (marks < high), which)
            cells = cells / scale[:, None]
            marks = np.einsum("nc,c->n", cells, _weights(cells.shape[1])) + np.log(scale)
        self._marks[which] = marks
        return cells.reshape(tables.shape).astype(np.float64, copy=False)

    def check_all(self) -> None:
        """Raise now for the first invalid table, rather than after the work on those before it."""
        step = max(_CELLS_AT_A_TIME // math.prod(self.shape), 1)
        for start in range(0, len(self), step):
            self.checked(slice(start, min(start + step, len(self))))

    def unchanged(self) -> np.ndarray:
        """All the tables, (N, *shape), if they are still those that were handed out."""
        now = Stack(self.array, self.shape)
        now.check_all()
        seen = self._marks != 0
        if not np.allclose(now._marks[seen], self._marks[seen], 1e-13, 0, equal_nan=True):
            raise ValueError(
                "The input has changed since it was solved, and it was too large for the result "
                "to keep a copy. Read model and residual before you change it, or solve a copy."
            )
        return self.array.reshape(-1, *self.shape)

    def _take(self, which: slice | np.ndarray) -> np.ndarray:
        if len(self._batch_shape) <= 1 or self.array.flags.c_contiguous:
            return self.array.reshape(-1, *self.shape)[which]
        # Reshaping would copy the whole input.
        return self.array[np.unravel_index(self._numbers(which), self._batch_shape)]

    def _numbers(self, which: slice | np.ndarray) -> np.ndarray:
        return np.arange(*which.indices(len(self))) if isinstance(which, slice) else which

    def _scales(
        self, cells: np.ndarray, in_range: np.ndarray, which: slice | np.ndarray
    ) -> np.ndarray:
        largest = cells.max(1)
        valid = (cells.min(1) >= 0) & (largest > 0) & (largest < np.inf)
        if self._naming and not valid.all():
            first = int(valid.argmin())
            name, labels = self._naming(int(self._numbers(which)[first]))
            raise ValueError(f"{name} {_complaint(cells[first].reshape(self.shape), labels)}")
        return np.where(valid, np.where(in_range, 1, largest), np.nan)


@functools.lru_cache(maxsize=4)
def _weights(cells: int) -> np.ndarray:
    """Uneven, so that one sum gives a table's scale and also shows any later change to it."""
    return 1.5 + np.sin(np.arange(1.0, cells + 1) ** 2) / 2


def _complaint(table: np.ndarray, labels: Labels | None) -> str:
    wrong = np.argwhere(~(np.isfinite(table) & (table >= 0)))
    if not len(wrong):
        return "is all zero, so it has no population to take a share of."
    index = tuple(wrong[0].tolist())
    value = table[index]
    kind = "a NaN" if np.isnan(value) else "an infinite" if np.isinf(value) else "a negative"
    labels = labels or Labels.numbered(table.shape)
    cell = [labels.texts(axis)[k] for axis, k in enumerate(index, -len(index))]
    return f"has {kind} cell at ({', '.join(cell)}): {value:g}. Cells must be finite and 0 or more."
