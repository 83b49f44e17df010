"""An upper bound on π over a box, and the two smaller boxes that are left to search.

Write the model as R s' ≤ p, with Σs = 1 and π = ΣR. A box has the ceilings R ≤ b and s ≤ u. In
terms of the shortfalls ξ = 1 − R/b and η = 1 − s/u, a cell allows only

    ξ_i + η_j ≥ d_ij,   where   d_ij = max(1 − p_ij / (b_i u_j), 0)   is its conflict.

That is the cell's convex hull. It errs by ξ_i η_j, the second order in the width of the box. Take
any flow F ≥ 0 with row sums at most b and column sums at most β u. Adding up the cells with these
weights gives

    π ≤ Σb + β (Σu − 1) − Σ F_ij d_ij.

Only an optimum need be kept, and it has a flow of its own: the multipliers of the constraints. That
runs through tight cells alone, with row sums R and column sums π s. A tight cell of column j
carries at most R_i = p_ij / s_j, and one of row i at most π s_j = π p_ij / R_i. So

    π s_j² ≤ Σ_i p_ij   and   R_i² / π ≤ Σ_j p_ij,   over the cells that are tight.

Boxes lie along the last axis of every array. Each step allows for its own rounding.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxrank1.core import precision
from jaxrank1.core.branch.transport import positive, transport
from jaxrank1.core.lanes import first_largest, greater, least, lesser, materialise, total


class Box(NamedTuple):
    """The solutions with a ≤ R ≤ b and l ≤ s ≤ u."""

    a: jax.Array
    b: jax.Array
    l: jax.Array
    u: jax.Array
    bound: jax.Array
    """No optimum in the box beats both this and the target."""
    s: jax.Array
    """Where the parent's relaxation peaked: a hint for this one's, and a candidate solution."""
    beta: jax.Array
    """The parent's β, as a hint."""


def rounding(shape: tuple[int, ...], dtype: DTypeLike) -> float:
    """More than the relative error of any sum over a table's rows and then its columns."""
    return (sum(shape) + 8) * float(jnp.finfo(dtype).eps)


def whole(p: jax.Array) -> Box:
    """The box of all solutions, for positive tables (I, J, T) that sum to 1."""
    b, s = total(p.swapaxes(0, 1)) * (1 + rounding(p.shape[:2], p.dtype)), total(p)
    one = jnp.ones_like(b[0])
    return Box(jnp.zeros_like(b), b, jnp.zeros_like(s), jnp.ones_like(s), one, s, one / 2)


def divide(
    p: jax.Array, box: Box, flow: jax.Array, target: jax.Array
) -> tuple[Box, Box, jax.Array]:
    """Two boxes that hold each optimum in `box` above `target`, and the flow that bounds them.

    `flow` is the parent's, or zeros. Neither box needs a search if `bound` is at most `target`.
    """
    error = rounding(p.shape[:2], p.dtype)
    a, b, l, u = _shrunk(p, box, target, error)
    row_mass, col_mass, over_b, over_u = materialise((total(b), total(u), 1 / b, 1 / u))
    d = materialise(positive(1 - p * over_b[:, None] * over_u[None]).astype(jnp.float32))
    plan = transport(d, b, u, col_mass - 1, 1 - box.s * over_u, box.beta, flow)
    beta = plan.beta.astype(p.dtype)

    row_saving, col_saving = materialise(_line_sums(plan.flow * d))
    saving = total(col_saving).astype(p.dtype) * (1 - 2 * rounding(p.shape[:2], d.dtype))
    allowance = 2 * error * (row_mass + beta * col_mass)
    relaxed = materialise(row_mass + beta * (col_mass - 1) - saving + allowance)
    bound = lesser(lesser(relaxed, row_mass * col_mass * (1 + error)), box.bound)

    # Leaving a line's own flow out of the sum shows how far short the line can fall.
    room = relaxed - target
    a, l = greater(b - room - row_saving, a), greater(u - (room + col_saving) / beta, l)
    s = u * (1 - plan.eta.astype(p.dtype))
    parent = materialise(Box(a, b, l, u, bound, s, jnp.clip(beta, target / 5, target * 5)))

    # Cutting a line lowers the bound on one side through its flow, on the other through conflicts.
    b_single, u_single = materialise((b.astype(d.dtype), (beta * u).astype(d.dtype)))
    blame = jnp.concatenate(
        [
            row_saving * total(d.swapaxes(0, 1), u_single[:, None], of=_weighted_square),
            col_saving * total(d, b_single[:, None], of=_weighted_square),
        ]
    )
    shortfall = 0.3 * jnp.concatenate([plan.xi + plan.row_width, plan.eta + plan.col_width])
    line = materialise(first_largest(materialise(blame)))
    return *_halves(parent, line, shortfall.astype(p.dtype)), plan.flow


def _shrunk(p: jax.Array, box: Box, target: jax.Array, error: float) -> tuple[jax.Array, ...]:
    """The floors and ceilings (a, b, l, u), narrowed by what each line needs of the other side."""

    def under(p: jax.Array, ceiling: jax.Array, floor: jax.Array) -> jax.Array:
        scale = materialise((1 + error) / floor)[:, None]
        return materialise(lesser(least(p, scale, of=jnp.multiply), ceiling))

    def afford(
        p: jax.Array, x: jax.Array, other: jax.Array, need: jax.Array | int, rate: jax.Array
    ) -> jax.Array:
        """One Newton step towards the largest x_j with Σ_i min(other_i, p_ij / x_j) ≥ `need`.

        Nor can `rate` x_j² pass the sum of the cells that may be tight.
        """
        lines, reach = (p, other[:, None]), materialise(x * (1 + error))[None]
        roomy = total(*lines, of=lambda cell, y: jnp.where(cell <= y * reach, 0, y))
        cramped = total(*lines, of=lambda cell, y: jnp.where(cell <= y * reach, cell, 0))
        roomy, cramped = materialise((roomy, cramped * (1 + error)))
        lowered = cramped / (need * (1 - error) - roomy)
        lowered = jnp.where((lowered > 0) & (lowered < x), lowered, x)
        return materialise(lesser(jnp.sqrt(cramped / rate) * (1 + error) + tiny, lowered))

    def raised(l: jax.Array, b: jax.Array) -> jax.Array:
        """A column with too few tight cells at its floor must rise to where it gains another."""
        lines = (p, materialise((1 - error) / b)[:, None])
        tight = total(*lines, of=lambda cell, y: jnp.where(cell * y <= l[None], cell, 0))
        step = least(*lines, of=lambda cell, y: jnp.where(cell * y <= l[None], 1, cell * y))
        return materialise(jnp.where(tight * (1 + error) <= target * l * l, step, l))

    tiny = precision.floor(p.dtype)
    l = raised(box.l, box.b)
    b, u = under(p.swapaxes(0, 1), box.b, l), under(p, box.u, box.a)
    b = afford(p.swapaxes(0, 1), b, u, 1, 1 / box.bound)
    return box.a, b, l, afford(p, u, b, target, target)


def _weighted_square(x: jax.Array, weight: jax.Array) -> jax.Array:
    return x * x * weight


def _line_sums(cells: jax.Array) -> tuple[jax.Array, jax.Array]:
    return total(cells.swapaxes(0, 1)), total(cells)


def _halves(box: Box, line: jax.Array, shortfall: jax.Array) -> tuple[Box, Box]:
    """The parts above and below a cut in one line. Rows are numbered first, then columns."""
    rows = len(box.b)
    chosen = jnp.arange(len(shortfall), dtype=line.dtype)[:, None] == line[None]
    at_row, at_col = chosen[:rows], chosen[rows:]
    R, s = materialise((box.b * (1 - shortfall[:rows]), box.u * (1 - shortfall[rows:])))
    above = box._replace(
        a=jnp.where(at_row, greater(R, box.a), box.a), l=jnp.where(at_col, greater(s, box.l), box.l)
    )
    return above, box._replace(b=jnp.where(at_row, R, box.b), u=jnp.where(at_col, s, box.u))
