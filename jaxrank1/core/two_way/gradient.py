"""The derivative of a solution, from the cells that are tight at it."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import precision
from jaxrank1.core.two_way.solution import Solution

Tangent = Callable[[jax.Array, Solution, jax.Array], Solution]


def solution_tangent(
    tables: jax.Array,
    solution: Solution,
    tangents: jax.Array,
    free: np.ndarray | bool = False,
    dropped: np.ndarray | bool = False,
) -> Solution:
    """How π, r and s move when the tables move along `tangents`.

    Tight cells stay tight, so d log R_i + d log S_j = d log p_ij on their tree. The adjoint of
    that system is the Kuhn-Tucker one: multipliers λ on the tree, with row sums π r and column
    sums π s. Reverse mode solves it, and gives ∂π/∂p_ij = λ_ij / p_ij.

    The `free` cells count as they are, and the `dropped` ones bound nothing. Both masks have I ≥ J.
    """
    pi, r, s, converged = solution
    each = jnp.vectorize(
        functools.partial(_tangent, free, dropped), signature="(i,j),(),(i),(j),(i,j)->(),(i),(j)"
    )
    with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
        d_pi, d_r, d_s = each(tables, pi, r, s, tangents)
    return Solution(d_pi, d_r, d_s, jnp.zeros_like(converged))


def _tangent(
    free: np.ndarray | bool,
    dropped: np.ndarray | bool,
    table: jax.Array,
    pi: jax.Array,
    r: jax.Array,
    s: jax.Array,
    tangent: jax.Array,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    if len(r) < len(s):
        d_pi, d_s, d_r = _tangent(free, dropped, table.T, pi, s, r, tangent.T)
        return d_pi, d_r, d_s
    p = table / table.sum()
    d_p = (tangent - p * tangent.sum()) / table.sum()
    unit = jnp.where(free, 0, jnp.outer(r, s))
    # The fitted part touches the table, which gives its scale without a subtraction.
    scale = jnp.where((unit > 0) & (p > 0), p / unit, jnp.inf).min() if np.any(free) else pi
    R = jnp.where(scale < jnp.inf, scale, 0 * pi) * r
    bounds = jnp.where(dropped, jnp.inf, p)
    d_log_R, d_log_s = _follow_tight_cells(bounds, jnp.outer(R, s), d_p)
    d_R = R * d_log_R + _freed(bounds, s, d_p)
    d_s = s * d_log_s + _freed(bounds.T, R, d_p.T)
    d_pi = jnp.where(free, d_p, jnp.outer(d_R, s) + jnp.outer(R, d_s)).sum()
    return d_pi, (d_R - r * d_R.sum()) / scale, d_s - s * d_s.sum()


def _follow_tight_cells(
    p: jax.Array, model: jax.Array, d_p: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Solve x_i + y_j = d log p_ij on the tight cells.

    Ties add cycles to the tree, and then π has a kink. Least squares weighted by the cells picks
    a slope that treats tied cells alike, and that is zero at exact independence.
    """
    tight = (p > 0) & (p <= model * (1 + 4 * precision.tolerance(p.dtype)))
    weight, pull = jnp.where(tight, p, 0), jnp.where(tight, d_p, 0)
    per_row = _reciprocal(weight.sum(1))
    share = weight * per_row[:, None]
    # Eliminating the rows leaves a graph Laplacian on the columns. The heaviest has y = 0.
    links = (share.T @ weight) * (1 - jnp.eye(p.shape[1], dtype=p.dtype))
    degree = links.sum(1)
    grounded = jnp.arange(len(degree)) == model.sum(0).argmax()
    scale = jnp.where(grounded, 0, _reciprocal(jnp.sqrt(jnp.where(degree > 0, degree, 1))))
    laplacian = (jnp.diag(degree) - links) * jnp.outer(scale, scale)
    inverse = jnp.linalg.pinv(laplacian, hermitian=True)
    y = scale * (inverse @ (scale * (pull.sum(0) - share.T @ pull.sum(1))))
    return pull.sum(1) * per_row - share @ y, y


def _freed(p: jax.Array, S: jax.Array, d_p: jax.Array) -> jax.Array:
    """The growth of each R_i that a single zero cell holds at zero: a one-sided derivative."""
    blocks = (p == 0) & (S > 0)
    alone = blocks & (blocks.sum(1, keepdims=True) == 1)
    return jnp.where(alone, d_p * _reciprocal(S), 0).sum(1)


def _reciprocal(x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, 1 / jnp.where(x > 0, x, 1), 0)
