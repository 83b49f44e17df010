"""Quantiles in closed form: the normal's, and a series in 1 / σ for draws from an urn.

scripts/derive_quantiles.py works out the coefficients.
"""

import functools
import itertools
import json
import math
from collections.abc import Sequence
from importlib import resources

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def normal_quantile(u: jax.Array) -> jax.Array:
    """Φ⁻¹(u) to rounding, for u at least 2^−53 from 0 and 1."""
    x = lax.sqrt(4 - _log(4 * u * (1 - u))) - 2
    above, below = _coefficients()[0]
    return (2 * u - 1) * _polynomial(above, x) / _polynomial(below, x)


def deviation(
    w: jax.Array, variance: jax.Array, skew: jax.Array, bend: jax.Array | None
) -> jax.Array:
    """How far an urn's quantile lies from its centre, where the normal's is w.

    A binomial has no `bend`.
    """
    table = _coefficients()[1]
    spread = lax.sqrt(variance)
    step, w2, skew2 = 1 / spread, w * w, skew * skew

    def coefficient(m: int, j: int) -> jax.Array:
        rows = table[m, j, m % 2 :: 2]
        return _polynomial(
            [row[0] if bend is None else _polynomial(row, bend) for row in rows], skew2
        )

    # Each order is odd in w and even in the skew, or the other way round.
    orders = [
        _polynomial([coefficient(m, j) for j in range(1 - m % 2, m + 2, 2)], w2)
        for m in range(len(table))
    ]
    step2 = step * step
    return w * spread * _polynomial(orders[::2], step2) + skew * _polynomial(orders[1::2], step2)


def error_bound(w: jax.Array, mean: jax.Array) -> jax.Array:
    """Several times the largest error of `deviation` in any urn with this mean."""
    t = (w * w + 2) / mean
    return 4e-6 * mean * t**5 * (t + 0.25) * (w * w + 8)


@functools.cache
def _coefficients() -> tuple[list[list[float]], np.ndarray]:
    """The normal's two polynomials, and the urn's by the powers of 1 / σ, w, skew and bend."""
    stored = json.loads(resources.files(__package__).joinpath("quantiles.json").read_text())
    *powers, values = map(np.array, zip(*stored["urn"], strict=True))
    table = np.zeros([axis.max() + 1 for axis in powers])
    table[*powers] = values
    return stored["normal"], table


def _polynomial(coefficients: Sequence[jax.Array | float], x: jax.Array) -> jax.Array:
    """Horner's rule, from the constant term up. Leading zeros cost nothing."""
    terms = itertools.dropwhile(lambda c: isinstance(c, float) and not c, reversed(coefficients))
    value = jnp.asarray(next(terms, 0), x.dtype)
    for c in terms:
        value = value * x + jnp.asarray(c, x.dtype)
    return value


def _log(x: jax.Array) -> jax.Array:
    """XLA's logarithm is a scalar library call on a CPU; this one is vectorised."""
    width, digits = 8 * x.dtype.itemsize, jnp.finfo(x.dtype).nmant
    bits, one = (lax.bitcast_convert_type(y, f"int{width}") for y in (x, jnp.ones_like(x)))
    # Divide by the nearest power of two.
    shift = (bits - one + (1 << digits - 1)) & -(1 << digits)
    x = lax.bitcast_convert_type(bits - shift, x.dtype)
    power = ((shift >> width - 32).astype(jnp.int32) >> digits - (width - 32)).astype(x.dtype)
    z = (x - 1) / (x + 1)
    return power * math.log(2) + z * _polynomial([2 / k for k in range(1, 22, 2)], z * z)
