"""A flow between the rows and columns of a box that nearly maximises Σ F_ij d_ij − β (Σu − 1).

Its row sums are at most b, and its column sums at most β u. The dual problem is to find shortfalls
with ξ_i + η_j ≥ d_ij and Σ u_j η_j ≤ Σu − 1 that make Σ b_i ξ_i least. A poor flow only weakens the
bound that is built on it, so this is one proximal step from the parent's flow, in float32.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import greater, lesser, materialise, most, total

_SINKHORN_STEPS = 16
_COOLING = 25.0  # The mean conflict, in units of the temperature.
_FRESH_FLOW = 0.8  # The even flow that joins the parent's, so that any cell can come into use.
_LARGEST_EXPONENT = 25.0
_LEAST_CAPACITY = 1e-18  # Keeps products in range, and is far below any rounding in the bound.
_TINY = 1e-36


class Transport(NamedTuple):
    """A flow that is within its capacities up to rounding, and a nearly optimal dual."""

    flow: jax.Array
    beta: jax.Array
    xi: jax.Array
    eta: jax.Array
    row_width: jax.Array
    """The largest conflict in each row. No row need fall further short."""
    col_width: jax.Array


def transport(
    d: jax.Array,
    b: jax.Array,
    u: jax.Array,
    spare: jax.Array,
    eta: jax.Array,
    beta: jax.Array,
    flow: jax.Array,
) -> Transport:
    """Improve on the guesses `eta`, `beta` and `flow`. `spare` is Σu − 1."""
    row_width, col_width = materialise((most(d.swapaxes(0, 1)), most(d)))
    b, u = (jnp.maximum(x.astype(d.dtype), _LEAST_CAPACITY) for x in (b, u))
    spare, eta, beta = (x.astype(d.dtype) for x in (spare, eta, beta))
    b, u, spare, eta = materialise((b, u, spare, _clip(eta, 0, col_width)))
    col_mass = total(u)
    width = (total(b * row_width) / total(b) + total(u * col_width) / col_mass) / 2
    cold, col_mass = materialise((_COOLING / (width + 1e-15), col_mass))

    # The flow is K_ij A_i E_j. A and E are capped where a shortfall would turn negative.
    xi = materialise(positive(most(d.swapaxes(0, 1) - eta[:, None])))
    fresh = b[:, None] * materialise(u * (_FRESH_FLOW / col_mass))[None]
    K = materialise(jnp.where(d > 0, flow + fresh, 0) * _exp((d - xi[:, None] - eta[None]) * cold))
    most_A, most_E = materialise((_exp(xi * cold), _exp(eta * cold)))

    def fill_rows(E: jax.Array) -> jax.Array:
        return materialise(b / (total(K.swapaxes(0, 1), E[:, None], of=jnp.multiply) + _TINY))

    def fill_cols(A: jax.Array) -> jax.Array:
        return materialise(u / (total(K, A[:, None], of=jnp.multiply) + _TINY))

    def sinkhorn(_: int, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        A, E, beta = state
        A = materialise(lesser(_overshoot(A, fill_rows(E)), most_A))
        share = fill_cols(A)
        # One Newton step towards the β at which the columns use up what they have to spare.
        short = materialise(positive(eta * cold - jnp.log(share * beta)))
        slope = greater(total(jnp.where(short > 0, u, 0)), col_mass / 5)
        beta = materialise(beta * jnp.exp(_clip((total(u * short) - spare * cold) / slope, -1, 1)))
        return A, lesser(_overshoot(E, share * beta), most_E), beta

    start = (jnp.ones_like(b), jnp.ones_like(u), beta)
    A, E, beta = lax.fori_loop(0, _SINKHORN_STEPS, sinkhorn, start)
    A = materialise(lesser(fill_rows(E), most_A))
    E = materialise(lesser(fill_cols(A) * beta, most_E))
    xi, eta = xi - jnp.log(A) / cold, eta - jnp.log(E) / cold

    # The bound is valid because of these lines alone, whatever went before them.
    flow = materialise(K * A[:, None] * E[None])
    excess = materialise(_clip(b / total(flow.swapaxes(0, 1)), 0, 1))
    flow = materialise(flow * excess[:, None])
    beta = greater(beta, most(materialise(total(flow) / u)))
    xi, eta = _clip(xi, 0, row_width), _clip(eta, 0, col_width)
    return materialise(Transport(flow, beta, xi, eta, row_width, col_width))


def positive(x: jax.Array) -> jax.Array:
    """max(x, 0), and 0 for NaN."""
    return greater(x, jnp.zeros_like(x))


def _clip(x: jax.Array, low: float, high: float | jax.Array) -> jax.Array:
    return lesser(greater(x, jnp.full_like(x, low)), jnp.full_like(x, high))


def _exp(x: jax.Array) -> jax.Array:
    return jnp.exp(_clip(x, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _overshoot(old: jax.Array, new: jax.Array) -> jax.Array:
    """Go half as far again, which speeds Sinkhorn's steps up."""
    return new * jnp.sqrt(_clip(new / old, 0.5, 2))
