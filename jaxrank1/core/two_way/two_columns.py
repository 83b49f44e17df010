"""Levin's closed form for tables with two columns, or two rows, in O(I log I)."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core.two_way.algorithm import Algorithm, Peak, solve_traced
from jaxrank1.core.two_way.solution import Solution

_SORT_PAYS_FROM = 200  # Shorter tables are enumerated faster than XLA sorts them.


def closed_form(table: ArrayLike) -> Solution:
    """The largest π for each table of shape (..., 2, J) or (..., I, 2). Otherwise like `exact`."""
    return solve_traced(planner, table)


def preferred(rows: int, cols: int) -> bool:
    """Whether the closed form is the quickest way to solve the shape."""
    return cols == 1 or (cols == 2 and rows >= _SORT_PAYS_FROM)


@functools.cache
def planner(rows: int, cols: int) -> Algorithm:
    """The closed form. A single column is independent as it stands."""
    if cols > 2:
        raise ValueError(f"The closed form needs two rows or two columns, but got {rows}x{cols}.")
    if cols == 1:
        return Algorithm(lambda p, _: Peak(jnp.ones_like(p[0])), 4 * rows, 10 * rows)
    return Algorithm(lambda p, _: Peak(best_row(p)), 12 * rows, 300 * rows * rows.bit_length())


def best_row(p: jax.Array) -> jax.Array:
    """S is proportional to one row g. Rows with lower odds are tight on the left, others right."""
    # Positive numbers have the order of their bits, which XLA sorts nearly twice as fast.
    bits = lax.bitcast_convert_type(p[:, 0] / p[:, 1], f"int{8 * p.dtype.itemsize}")
    bits, right = lax.sort((bits, p[:, 1]), dimension=0, is_stable=False, num_keys=1)
    odds = lax.bitcast_convert_type(bits, p.dtype)
    up_to_g = lax.cumsum(odds * right, 0)
    after_g = jnp.pad(lax.cumsum(right[1:], 0, reverse=True), ((0, 1), (0, 0)))
    pi = (1 + odds) * (up_to_g / odds + after_g)
    best = jnp.take_along_axis(odds, pi.argmax(0)[None], 0)
    return jnp.concatenate([best, jnp.ones_like(best)])
