"""What counts as a table, and errors that say what is wrong with one."""

import dataclasses
import decimal
import math
import numbers
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrank1.tables.labels import MAX_CELLS, Labels

_LARGEST_COPY_BYTES = 2**24
# Totals in this range leave room for every cell that matters, even in float32.
_SAFE_TOTALS = (1e-15, 1e30)


def as_array(tables: Any) -> np.ndarray:
    """Real numbers with at least two axes. An array is not copied."""
    if isinstance(tables, str | os.PathLike):
        raise ValueError("Expected a table, but got a name. Read a file with read_table first.")
    if isinstance(tables, jax.core.Tracer):
        raise ValueError("This call runs on the host. Under jit, vmap or grad, use jaxrank1.core.")
    if np.ma.is_masked(tables):
        tables = tables.astype(float).filled(np.nan)
    try:
        array = np.asarray(tables)
    except ValueError as error:
        raise ValueError(
            "The rows of a table must all have the same length, and a batch's tables one shape."
        ) from error
    if array.ndim < 2:
        found = f"has shape {array.shape}" if array.ndim else f"is of type {type(tables).__name__}"
        raise ValueError(f"A table is an array with 2 axes, but the input {found}.")
    shape = array.shape[-2:]
    if 0 in shape:
        raise ValueError(f"A table needs at least one row and one column, but has shape {shape}.")
    if math.prod(shape) > MAX_CELLS:
        size = "x".join(map(str, shape))
        raise ValueError(f"A {size} table is past the limit of {MAX_CELLS:,} cells.")
    if array.dtype == object:
        for cell in array.flat:
            if not isinstance(cell, numbers.Real | decimal.Decimal):
                raise ValueError(f"A table holds real numbers, but one cell is {cell!r}.")
        return array.astype(float)
    if not np.can_cast(array.dtype, np.longdouble):
        raise ValueError(f"A table holds real numbers, but the input's type is {array.dtype}.")
    return array


def kept(array: np.ndarray) -> np.ndarray:
    """The input, for a result to hold: a copy, unless that would take much memory."""
    return array.copy() if array.nbytes <= _LARGEST_COPY_BYTES else array


def table_name(batch_shape: tuple[int, ...], number: int) -> str:
    """How a message refers to one table of a batch."""
    index = tuple(map(int, np.unravel_index(number, batch_shape)))
    return f"Table {index[0] if len(index) == 1 else index}" if index else "The table"


@dataclasses.dataclass(frozen=True)
class Stack:
    """Tables of one shape, in the caller's memory, that are checked as they are handed out."""

    array: np.ndarray
    """Of shape (..., *shape)."""
    shape: tuple[int, ...]
    raises: bool = True
    """Whether an invalid table is an error. If not, it is handed out full of NaN."""
    name: Callable[[int], str] | None = None
    """The name of the table at a position, if that is not its index in `array`."""
    labels: Labels | None = None
    """To name a cell by."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.array.shape[: self.array.ndim - len(self.shape)]

    def __len__(self) -> int:
        return math.prod(self.batch_shape)

    def checked(self, start: int, stop: int, dtype: Any = np.float64) -> np.ndarray:
        """A run of the tables in `dtype`. Any that would leave its range are scaled down or up."""
        tables = self._run(start, stop)
        tables = np.asarray(tables, np.longdouble if tables.itemsize > 8 else np.float64, order="C")
        if not len(tables):
            return tables.astype(dtype)
        totals = np.einsum("nc->n", tables.reshape(len(tables), -1))
        low, high = _SAFE_TOTALS
        if not (tables.min() >= 0 and totals.min() > low and totals.max() < high):
            tables = self._repaired(tables, (totals > low) & (totals < high), start)
        return tables.astype(dtype, copy=False)

    def check_all(self) -> None:
        """Raise now for the first invalid table, rather than after the work on those before it."""
        step = max(2**17 // math.prod(self.shape), 1)
        for start in range(0, len(self) if self.raises else 0, step):
            self.checked(start, min(start + step, len(self)))

    def _run(self, start: int, stop: int) -> np.ndarray:
        if len(self.batch_shape) <= 1 or self.array.flags.c_contiguous:
            return self.array.reshape(-1, *self.shape)[start:stop]
        # Reshaping would copy the whole input.
        return self.array[np.unravel_index(np.arange(start, stop), self.batch_shape)]

    def _repaired(self, tables: np.ndarray, in_range: np.ndarray, start: int) -> np.ndarray:
        cells = tables.reshape(len(tables), -1)
        largest = cells.max(1)
        valid = (cells.min(1) >= 0) & (largest > 0) & (largest < np.inf)
        if self.raises and not valid.all():
            first = int(valid.argmin())
            raise ValueError(self._complaint(tables[first], start + first))
        scale = np.where(valid, np.where(in_range, 1, largest), np.nan)
        return (cells / scale[:, None]).reshape(tables.shape)

    def _complaint(self, table: np.ndarray, number: int) -> str:
        name = self.name(number) if self.name else table_name(self.batch_shape, number)
        wrong = np.argwhere(~(np.isfinite(table) & (table >= 0)))
        if not len(wrong):
            return f"{name} is all zero, so it has no population to take a share of."
        index = tuple(wrong[0].tolist())
        value = table[index]
        kind = "a NaN" if np.isnan(value) else "an infinite" if np.isinf(value) else "a negative"
        labels = self.labels or Labels.numbered(self.shape)
        cell = [labels.texts(axis)[k] for axis, k in enumerate(index, -len(index))]
        return (
            f"{name} has {kind} cell at ({', '.join(cell)}): {value:g}. "
            "Cells must be finite and 0 or more."
        )
