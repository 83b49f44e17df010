"""One attempt at an exact binomial draw, with no branches and no loops.

A mean of 10 or more uses the transformed rejection of W. Hörmann (1993), The generation of
binomial random variates, J. Stat. Comput. Simul. 46. A smaller one inverts the distribution.
"""

import jax
import jax.numpy as jnp

from jaxrank1.core.random.factorials import curvature, log_quotient

_SMALL_MEAN = 10
_INVERSION_STEPS = 46  # A count with a small mean exceeds this less than once in 2^53 draws.


def attempt(n: jax.Array, p: jax.Array, log_q: jax.Array, u: jax.Array, v: jax.Array) -> jax.Array:
    """A draw from Binomial(n, p ≤ 1/2), or −1 if the uniform numbers u and v are rejected.

    `log_q` is log(1 − p).
    """
    return jnp.where(n * p < _SMALL_MEAN, _invert(n, p, log_q, u), _propose(n, p, u, v))


def _invert(n: jax.Array, p: jax.Array, log_q: jax.Array, u: jax.Array) -> jax.Array:
    odds = p / (1 - p)
    growth = (n + 1) * odds
    mass, count = jnp.exp(n * log_q), jnp.zeros_like(u)
    for k in range(1, _INVERSION_STEPS + 1):
        u = u - mass
        count = jnp.where(u > 0, k, count)
        mass = mass * (growth * (1 / k) - odds)
    return jnp.where((count <= n) & (count < _INVERSION_STEPS), count, -1)


def _propose(n: jax.Array, p: jax.Array, u: jax.Array, v: jax.Array) -> jax.Array:
    spread = jnp.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    mode = jnp.floor((n + 1) * p)
    edge = 0.5 - jnp.abs(u - 0.5)
    # Counted from the mode, so that a large n takes no digits from the random part.
    step = jnp.floor((2 * a / edge + b) * (u - 0.5) + (n * p - mode + 0.5))
    k = mode + step
    height = log_quotient(v * (2.83 * b + 5.1) * spread * edge**2, b * (a + b * edge**2))
    slope = log_quotient(p * (n - mode + 1), (1 - p) * (mode + 1))
    against_mode = step * slope - curvature(mode, k) - curvature(n - mode, n - k)
    return jnp.where((k >= 0) & (k <= n) & (height <= against_mode), k, -1)
