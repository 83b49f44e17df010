"""The one way in for whatever a call is given as its tables."""

from __future__ import annotations

import dataclasses
import decimal
import math
import numbers
import os
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from jaxrank1.messages import NUMBER, option
from jaxrank1.tables.labels import MAX_CELLS, Labelled, split_labels

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "ArrayLike | pd.DataFrame | pd.Series | Labelled"
Tables: TypeAlias = "Table | Sequence[Table] | Mapping[Any, Table]"
Totals = Literal["drop", "keep"]


@dataclasses.dataclass(frozen=True)
class Assorted:
    """Tables that differ in shape or labels, and so make no one array."""

    tables: list[Labelled]
    keys: list[Hashable] | None
    """Those of a dict. A list has none."""


def intake(
    tables: Tables, *, totals: Totals | None = None, invalid: str = "raise", multiway: bool = False
) -> Labelled | Assorted:
    """Real numbers with at least two axes, and their labels. An array is not copied.

    `multiway` says that the caller's model speaks of more axes than the last two.
    """
    keys = list(tables) if isinstance(tables, Mapping) else None
    values, labels = split_labels(tables, totals=totals, invalid=invalid)
    if not isinstance(values, list | tuple):
        return Labelled(as_array(values), labels)
    if values and all(np.isscalar(item) or all(map(np.isscalar, item)) for item in values):
        return Labelled(as_array(values), None)
    found = []
    for number, item in enumerate(values):
        try:
            found.append(as_array(item))
        except ValueError as error:
            raise ValueError(f"Table {number}: {error}") from None
    if len({array.shape for array in found}) == 1:
        return Labelled(np.stack(found), None)
    return Assorted([Labelled(array, None) for array in found], keys)


def as_array(tables: Any) -> np.ndarray:
    """Real numbers with at least two axes. An array is not copied."""
    if isinstance(tables, str | os.PathLike):
        raise ValueError("Expected a table, but got a name. Read a file with read_table first.")
    if (jax := sys.modules.get("jax")) and isinstance(tables, jax.core.Tracer):
        raise ValueError("This call runs on the host. Under jit, vmap or grad, use jaxrank1.core.")
    if np.ma.is_masked(tables):
        tables = tables.astype(float).filled(np.nan)
    try:
        array = np.asarray(tables)
    except ValueError as error:
        raise ValueError("The rows of a table must all have the same length.") from error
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


def sample_sizes(table: Labelled, axes: int) -> np.ndarray:
    """The totals over the last `axes` axes, if the valid `table` counts observations."""
    cells, last = np.asarray(table.values, float), tuple(range(-axes, 0))
    whole = np.round(cells)
    # Counts that were scaled and scaled back may be off in their last digits.
    if (np.abs(cells - whole) > 1e-12 * cells).any():
        raise ValueError(
            "A table holds proportions or fractional counts, which don't tell the sample size. "
            f"Pass whole counts, or give the number of observations with {option('n', NUMBER)}."
        )
    return whole.sum(last)
