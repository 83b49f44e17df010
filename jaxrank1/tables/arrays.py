"""Arrays and nested lists as real numbers, with nothing lost on the way."""

import decimal
import numbers
import os
import sys
from itertools import chain
from typing import Any

import numpy as np

from jaxrank1.tables.labels import check_cells


def as_array(tables: Any) -> np.ndarray:
    """Real numbers with at least two axes. An array is not copied."""
    if isinstance(tables, str | os.PathLike):
        raise ValueError("Expected a table, but got a name. Read a file with read_table first.")
    if (jax := sys.modules.get("jax")) and isinstance(tables, jax.core.Tracer):
        raise ValueError("This call runs on the host. Under jit, vmap or grad, use jaxrank1.core.")
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(tables):
        tables = _densified(tables)
    try:
        array = np.asarray(unmasked(tables))
    except ValueError as error:
        raise ValueError("The rows of a table must all have the same length.") from error
    if array.ndim < 2:
        found = f"has shape {array.shape}" if array.ndim else f"is of type {type(tables).__name__}"
        raise ValueError(f"A table is an array with 2 axes, but the input {found}.")
    shape = array.shape[-2:]
    if 0 in shape:
        raise ValueError(f"A table needs at least one row and one column, but has shape {shape}.")
    check_cells(shape)
    if array.dtype == object:
        for cell in array.flat:
            if not isinstance(cell, numbers.Real | decimal.Decimal):
                raise ValueError(f"A table holds real numbers, but one cell is {cell!r}.")
        return array.astype(float)
    if not np.can_cast(array.dtype, np.longdouble):
        raise ValueError(f"A table holds real numbers, but the input's type is {array.dtype}.")
    return array


def is_a(value: object, module: str, name: str) -> bool:
    """Like isinstance, but a library that the user hasn't imported stays so."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_crosstab(value: object) -> bool:
    """SciPy doesn't export the class of its result."""
    return type(value).__name__ == "CrosstabResult"


def is_plain_list(tables: object) -> bool:
    """Whether these are nested lists in which NumPy would overlook no label and no mask."""
    level = [tables]
    while (kinds := set(map(type, level))) and kinds <= {list, tuple}:
        level = list(chain.from_iterable(level))  # type: ignore[arg-type]
    return type(tables) in (list, tuple) and all(
        kind is np.ndarray or issubclass(kind, numbers.Number) for kind in kinds
    )


def is_one_table(items: Any) -> bool:
    """Whether the items of a list are rows or cells, and not tables."""
    first = items[0] if len(items) else 0
    if isinstance(first, list | tuple) and not is_crosstab(first):
        return not first or not (isinstance(first[0], list | tuple) or np.ndim(first[0]))
    if is_a(first, "pandas", "Series"):
        return first.index.nlevels == 1  # type: ignore[union-attr]
    return np.isscalar(first) or getattr(first, "ndim", 2) < 2


def unmasked(cells: Any) -> Any:
    if is_a(cells, "numpy.ma", "MaskedArray") and np.ma.is_masked(cells):
        return cells.astype(float).filled(np.nan)
    return cells


def _densified(table: Any) -> np.ndarray:
    check_cells(table.shape)
    cells, array = table.tocoo(), table.toarray()
    # Entries for one cell add up, and must not hide a negative one.
    negative = cells.data < 0
    array[tuple(axis[negative] for axis in cells.coords)] = cells.data[negative]
    return array
