"""Index tables for vectors α of J counts, which the enumeration moves between.

A vector that sums to i is numbered by its first J − 1 counts alone, smaller sums first. The
vectors of each level then keep their numbers in all later levels, and one table serves them all.
Number 0 stands for "no such vector".
"""

import math
from collections.abc import Callable, Sequence
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core.lanes import materialise

Indices = Sequence[np.ndarray | jax.Array]
"""One array for each column j."""

# The compiler makes many copies of a constant, so the device works out longer tables for itself.
_MOST_CONSTANTS = 1_000_000


def level_size(level: int, cols: int) -> int:
    """How many vectors of `cols` counts sum to `level`."""
    return math.comb(level + cols - 1, cols - 1) if level >= 0 else 0


def raised(level: int, cols: int) -> Indices:
    """The number of β + e_j, for each β that sums to `level`."""
    return _table(level, cols, lambda inner, start, stop, _: stop + inner)


def lowered(level: int, cols: int) -> Indices:
    """The number of α − e_j, for number 0 and each α that sums to `level`.

    The last column leaves α's number as it is. That is past the level below if α_J is 0.
    """

    def lower(inner: jax.Array, start: jax.Array, _: jax.Array, before: jax.Array) -> jax.Array:
        return (before + inner) * ((inner > 0) & (before + inner <= start))

    return _table(level, cols, lower, first=0)


def _table(level: int, cols: int, move: Callable[..., jax.Array], first: int = 1) -> Indices:
    """Build the table column by column.

    The vectors whose first J − 1 counts sum to c follow number `start`, in the order of those
    counts as a vector of their own. `move` takes the neighbour's number among those, with `start`
    for c, c + 1 and c − 1.
    """
    table: Indices = [np.arange(first, 2, dtype=np.int32)]
    for width in range(2, cols + 1):
        starts = np.array([level_size(c, width) for c in range(-2, level + 1)], np.int32)
        xp: ModuleType = np if starts[-1] * width <= _MOST_CONSTANTS else jnp
        number = first + xp.arange(int(starts[-1]) + 1 - first, dtype=np.int32)
        c = xp.searchsorted(starts[2:], number)
        before, start, stop = (xp.asarray(starts)[c + k] for k in range(3))
        moved = [move(xp.asarray(x)[number - start - first], start, stop, before) for x in table]
        table = [*moved, number] if xp is np else materialise([*moved, number])
    return table
