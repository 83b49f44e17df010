"""Logarithms of ratios of factorials, in which nothing of the size of the factorials cancels."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrank1.core.lanes import take

_TABULATED = 10
_REMAINDERS = np.array(
    [
        math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
        for x in range(1, _TABULATED + 1)
    ]
)


def curvature(m: jax.Array, k: jax.Array) -> jax.Array:
    """log(k! / m!) less its linear part, (k − m)(log(m + 1) − 1)."""
    return (k + 0.5) * log_quotient(k + 1, m + 1) + _remainder(k) - _remainder(m)


def log_quotient(a: jax.Array, b: jax.Array) -> jax.Array:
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
    series = jnp.zeros_like(z)
    for k in range(21, 0, -2):
        series = series * (z * z) + 1 / k
    return power * math.log(2) + 2 * z * series


def _remainder(k: jax.Array) -> jax.Array:
    """log k! less Stirling's formula for it."""
    x = 1 / (k + 1)
    y = x * x
    series = x * (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y * (1 / 1188)))))
    index = jnp.clip(k.astype(jnp.int32), 0, _TABULATED - 1)
    return jnp.where(k < _TABULATED, take(jnp.asarray(_REMAINDERS, k.dtype), index), series)
