"""Independence outside some free cells, which are fitted exactly: quasi-independence.

The free cells' constraints are dropped, and R_i S_j is summed over the others. The optimum is
still a vertex. It needs float64, since factors can differ by several powers of the floor.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import precision
from jaxrank1.core.lanes import least, materialise, most, total
from jaxrank1.core.two_way import enumeration
from jaxrank1.core.two_way.algorithm import Algorithm, Peak
from jaxrank1.core.two_way.gradient import solution_tangent
from jaxrank1.core.watch import Watch

Mask = tuple[tuple[bool, ...], ...]


@functools.lru_cache(maxsize=128)
def algorithm(mask: Mask) -> Algorithm:
    """The enumeration for tables with these cells free."""
    free = np.array(mask)
    free = free.T if len(free) < free.shape[1] else free
    plain = enumeration.visit_vertices(*free.shape)
    dropped = (free & ~_bridges(~free))[..., None]

    def kernel(p: jax.Array, watch: Watch) -> Peak:
        return enumeration.best_vertex(materialise(jnp.where(dropped, jnp.inf, p)), watch, ~free)

    def finish(p: jax.Array, S: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        S = materialise(S / most(S)[None])
        bounds = jnp.where(dropped, jnp.inf, precision.floored(p)) / S[None]
        R = materialise(least(bounds.swapaxes(0, 1)))
        fitted = materialise(jnp.where(free[..., None], 0, jnp.minimum(R[:, None] * S[None], p)))
        # A row or column that takes no part has the factor 0, unless none takes part.
        by_row, by_column = total(fitted.swapaxes(0, 1)), total(fitted)
        nothing = (total(by_row) == 0).astype(p.dtype)[None]
        pi = total(by_row) + total(total(jnp.where(free[..., None], p, 0)))
        return pi, jnp.where(by_row > 0, R, nothing), jnp.where(by_column > 0, S, nothing)

    tangent = functools.partial(solution_tangent, free=free, dropped=dropped[..., 0])
    return plain._replace(kernel=kernel, finish=finish, tangent=tangent)


def _bridges(bound: np.ndarray) -> np.ndarray:
    """The fewest further cells that connect all rows and columns.

    Blocks that no bound cell links can be scaled freely against each other. Keeping the
    constraint of one free cell between two of them fixes that scale, and excludes no fit.
    """
    rows, cols = bound.shape
    bridges = np.zeros_like(bound)
    block = np.arange(rows + cols)
    for i, j in [*np.argwhere(bound), *np.argwhere(~bound)]:
        if block[i] != block[rows + j]:
            block[block == block[i]] = block[rows + j]
            bridges[i, j] = not bound[i, j]
    return bridges
