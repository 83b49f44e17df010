"""One attempt at an exact binomial draw, with no branches and no loops.

A mean of 10 or more uses the transformed rejection of W. Hörmann (1993), The generation of
binomial random variates, J. Stat. Comput. Simul. 46. A smaller one inverts the distribution.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrank1.core.layout import take

_SMALL_MEAN = 10
_INVERSION_STEPS = 46  # A count with a small mean exceeds this less than once in 2^53 draws.
_REMAINDERS = np.array(
    [
        math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
        for x in range(1, _SMALL_MEAN + 1)
    ]
)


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
    height = _log_quotient(v * (2.83 * b + 5.1) * spread * edge**2, b * (a + b * edge**2))
    accepted = (k >= 0) & (k <= n) & (height <= _log_odds_to_mode(n, p, mode, step))
    return jnp.where(accepted, k, -1)


def _log_odds_to_mode(n: jax.Array, p: jax.Array, mode: jax.Array, step: jax.Array) -> jax.Array:
    """log P(mode + step) / P(mode), arranged so that nothing of the size of n cancels."""
    k = mode + step
    return (
        step * _log_quotient(p * (n - mode + 1), (1 - p) * (mode + 1))
        - (k + 0.5) * _log_quotient(k + 1, mode + 1)
        - (n - k + 0.5) * _log_quotient(n - k + 1, n - mode + 1)
        + (_series(mode) + _series(n - mode) - _remainder(k) - _remainder(n - k))
    )


def _log_quotient(a: jax.Array, b: jax.Array) -> jax.Array:
    """log(a / b), to full relative precision also when a is close to b.

    XLA's logarithm is a scalar library call on a CPU; this one is vectorised.
    """
    width, digits = 8 * a.dtype.itemsize, jnp.finfo(a.dtype).nmant
    bits_a, bits_b = (lax.bitcast_convert_type(x, f"int{width}") for x in (a, b))
    # Multiply b by the power of two that brings it nearest to a.
    shift = (bits_a - bits_b + (1 << digits - 1)) & -(1 << digits)
    b = lax.bitcast_convert_type(bits_b + shift, a.dtype)
    power = ((shift >> width - 32).astype(jnp.int32) >> digits - (width - 32)).astype(a.dtype)
    z = (a - b) / (a + b)
    atanh = z * functools.reduce(lambda sum, k: sum * (z * z) + 1 / k, range(21, 0, -2), 0.0)
    return power * math.log(2) + 2 * atanh


def _remainder(k: jax.Array) -> jax.Array:
    """log k! less Stirling's formula for it."""
    index = jnp.clip(k.astype(jnp.int32), 0, _SMALL_MEAN - 1)
    return jnp.where(k < _SMALL_MEAN, take(jnp.asarray(_REMAINDERS, k.dtype), index), _series(k))


def _series(k: jax.Array) -> jax.Array:
    """The remainder for k ≥ 10."""
    x = 1 / (k + 1)
    y = x * x
    return x * (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y * (1 / 1188)))))
