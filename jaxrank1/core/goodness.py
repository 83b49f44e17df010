"""The classical measures of fit, and the most likely tables that they compare counts with.

The batch is on the last axis. These fits run beside drawn tables, on their device. Those of
`models/likelihood.py` serve the host, which can't wait for a compilation at each new shape.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import materialise, most, total
from jaxrank1.core.watch import UNWATCHED, Watch

NEWTON_STEPS = 8
"""About how many a table takes."""

_MOST_STEPS = 500
_RIDGE, _GAIN = 1e-14, 1e-13  # Each as a share of the counts.


def g2(x: jax.Array, fit: jax.Array) -> jax.Array:
    """The likelihood-ratio statistic of counts (cells, N). Its terms don't cancel."""
    excess = x - fit
    return 2 * total(x * jnp.log1p(jnp.where(x > 0, excess / fit, 0)) - excess).clip(0)


def x2(x: jax.Array, fit: jax.Array) -> jax.Array:
    """Pearson's statistic. An empty cell that is fitted at 0 adds nothing."""
    return total(jnp.where(x == fit, 0, (x - fit) ** 2 / fit))


def dissimilarity(x: jax.Array, fit: jax.Array) -> jax.Array:
    """The share of the observations that would have to change cells to match the fit."""
    return total(jnp.abs(x - fit)) / (2 * total(x))


def independent_fit(x: jax.Array) -> jax.Array:
    """The product of the margins of tables (*shape, N), with their totals."""
    *shape, count = x.shape
    n = total(x.reshape(-1, count))
    shares = []
    for axis, size in enumerate(shape):
        margin = total(jnp.moveaxis(x, axis, -2).reshape(-1, size, count)) / jnp.maximum(n, 1)
        shares.append(jnp.expand_dims(margin, [k for k in range(len(shape)) if k != axis]))
    return functools.reduce(jnp.multiply, materialise([n, *shares]))


def newton_operations(cells: int, rank: int) -> float:
    """For one step on one table."""
    return 2 * rank**2 * (cells + rank) + 50 * cells


def loglinear_fit(
    x: jax.Array, basis: jax.Array, offset: jax.Array, watch: Watch = UNWATCHED
) -> jax.Array:
    """The most likely tables exp(offset + basis θ) for counts (cells, N), in float64.

    `basis` is orthonormal, and spans the constant. Where zeros leave no maximum, each step takes
    the fit closer to its limit. A table that has not converged gives NaN.
    """
    n = total(x)
    negligible = jnp.log(_GAIN * n / len(x))

    def newton(weights: jax.Array, residuals: jax.Array) -> jax.Array:
        curvature = jnp.einsum("ci,cj,cn->ijn", basis, basis, weights)
        curvature += jnp.eye(basis.shape[1])[..., None] * (_RIDGE * most(weights))
        return basis @ _solve(curvature, basis.T @ residuals)

    def step(_: jax.Array, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        logs, done = state
        fit = jnp.exp(logs)
        change = newton(fit, x - fit)
        # The likelihood is sure to rise if no cell that matters grows more than e-fold.
        room = jnp.maximum(negligible - logs, 1)
        moved = logs + change / jnp.maximum(most(change / room), 1)
        return jnp.where(done, logs, moved), done | (total(change * (x - fit)) <= _GAIN * n)

    smooth = x + 0.5
    start = offset[:, None] + newton(smooth, smooth * (jnp.log(smooth) - offset[:, None]))
    cost = x.shape[1] * newton_operations(*basis.shape)
    logs, done = watch.until(
        lambda state: state[1].all(), step, (start, n == 0), most=_MOST_STEPS, cost=cost
    )
    fit = jnp.exp(logs - most(logs))
    return jnp.where(done, fit * (n / total(fit)), jnp.nan)


def _solve(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """Gauss–Jordan elimination in every lane at once. Positive definite systems need no pivots."""

    def eliminate(k: jax.Array, rows: jax.Array) -> jax.Array:
        pivot, column = materialise((rows[k] / rows[k, k], rows[:, k]))
        return (rows - column[:, None] * pivot).at[k].set(pivot)

    rows = jnp.concatenate([matrix, vector[:, None]], 1)
    return lax.fori_loop(0, len(rows), eliminate, rows)[:, -1]
