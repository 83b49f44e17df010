"""The closed form for models that make several contrasts equal, such as a common odds ratio.

A contrast is a combination of the logarithms of some cells, and no two share a cell. Given their
common value, each is best met by lowering just one of its cells. That loss is concave on either
side of the contrast's observed value, so the best common value is one of the observed ones.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrank1.core import profile
from jaxrank1.core.lanes import first_largest, least, map_tiles, materialise, total
from jaxrank1.core.polytope import tableau
from jaxrank1.core.polytope.tableau import Bracket, difference
from jaxrank1.core.watch import UNWATCHED, Watch

_Value = tuple[jax.Array, jax.Array]
"""The infinite and the finite part."""


class Contrasts(NamedTuple):
    """K contrasts of up to c cells. A lone one must be 0."""

    cells: jax.Array
    """(c, K)."""
    coefficients: jax.Array
    """(c, K), of both signs in each contrast, and 0 in the places that it doesn't need."""


def lanes(c: int, K: int) -> int:
    return profile.current().tile(48 * c * K)


def operations(c: int, K: int) -> int:
    return 12 * c * K * (K + 8)


def solve(
    model: Contrasts,
    offset: jax.Array,
    tables: jax.Array,
    count: jax.Array,
    watch: Watch = UNWATCHED,
) -> Bracket:
    """Solve the first `count` of the `tables` (N, m)."""
    blank = Bracket(jnp.zeros_like(tables), tables.sum(1))
    size, cost = lanes(*model.cells.shape), operations(*model.cells.shape)
    return map_tiles(
        lambda tile: _solve(model, offset, tile.T), tables, blank, size, count, watch, cost
    )


def _solve(model: Contrasts, offset: jax.Array, tables: jax.Array) -> Bracket:
    (c, K), z = model.cells.shape, model.coefficients[..., None]
    p, inverse = materialise((tables[model.cells], jnp.where(z == 0, 0, 1 / z)))
    infinite, finite = (total(z * x[model.cells]) for x in tableau.heights(tables, offset))
    infinite = jnp.where(abs(infinite) > tableau.CANCELLED * abs(z).max(0), infinite, 0)
    observed = materialise((infinite, finite))

    def losses(common: _Value) -> jax.Array:
        """What it costs to meet each contrast through each of its cells, (c, K, T)."""
        far = difference(observed[0], common[0])
        slack = inverse * materialise(jnp.where(far == 0, observed[1] - common[1], far * 1e300))
        return jnp.where((slack >= 0) & (z != 0), p - p * jnp.exp(-slack), jnp.inf)

    def attempt(h: jax.Array, best: tuple[jax.Array, _Value]) -> tuple[jax.Array, _Value]:
        common = (observed[0][h], observed[1][h])
        loss = total(materialise(least(losses(common))))
        return jax.tree.map(
            lambda new, old: jnp.where(loss < best[0], new, old), (loss, common), best
        )

    common = (jnp.zeros_like(tables[0]), jnp.zeros_like(tables[0]))
    if K > 1:
        common = jax.lax.fori_loop(0, K, attempt, (common[0] + jnp.inf, common))[1]
    costs = materialise(losses(common))
    lowered = materialise(first_largest(-costs))
    # The slack gives the cell's fit more exactly than its loss would.
    far = difference(observed[0], common[0]) != 0
    chosen = jnp.arange(c)[:, None, None] == lowered
    share = jnp.where(far, 0, jnp.exp(-abs(inverse * (observed[1] - common[1]))))
    fitted = tables.at[model.cells].multiply(jnp.where(chosen, share, 1))
    return Bracket(fitted.T, fitted.sum(0))
