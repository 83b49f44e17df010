"""The traceable call that gives the optimum."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxrank1.core.two_way import enumeration, free_cells
from jaxrank1.core.two_way.algorithm import as_floats, solve_traced
from jaxrank1.core.two_way.solution import Solution


def exact(table: ArrayLike, *, free: ArrayLike | Literal["diagonal"] | None = None) -> Solution:
    """The largest π with P ≥ π r s', for each table of shape (..., I, J).

    Traceable and differentiable, in the table's float32 or float64. A table with a negative or
    non-finite cell, or with no mass, gives NaN.

    Args:
        table: Counts or probabilities.
        free: Cells that are fitted exactly and count towards π: "diagonal", or a boolean mask of
            shape (I, J) that is known before tracing. It needs float64.

    Raises:
        ValueError: If there are too many vertices, or `free` does not suit the table.

    Example:
        >>> round(float(exact([[3.0, 1.0], [1.0, 3.0]]).pi), 4)
        0.6667
    """
    if free is None:
        return solve_traced(enumeration.planner, table)
    tables = as_floats(table)
    if tables.dtype != jnp.float64:
        raise ValueError("Free cells need the range of float64. Turn on jax_enable_x64.")
    return solve_traced(lambda *_: free_cells.algorithm(_mask(free, tables.shape[-2:])), tables)


def _mask(free: ArrayLike | str, shape: tuple[int, ...]) -> free_cells.Mask:
    if isinstance(free, jax.core.Tracer):
        raise ValueError("free must be known before tracing. Pass a NumPy array, not an argument.")
    if isinstance(free, str) and free == "diagonal":
        if shape[0] != shape[1]:
            raise ValueError(f"A free diagonal needs a square table, but got shape {shape}.")
        free = np.eye(shape[0], dtype=bool)
    mask = np.asarray(free)
    if mask.shape != shape or not np.isin(mask, (0, 1)).all():
        raise ValueError(f'free must be "diagonal" or a boolean mask of shape {shape}.')
    return tuple(map(tuple, mask.astype(bool).tolist()))
