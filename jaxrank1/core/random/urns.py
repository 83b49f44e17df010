"""The binomial and hypergeometric laws, in the terms that their quantiles are worked out from."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

MAX_N = {np.dtype(np.float64): 10**12, np.dtype(np.float32): 10**6}
"""The largest sample size at which draws are exact in each precision."""


class Shape(NamedTuple):
    """The parameters of a law's series. Its mode is the whole part of `whole + offset`."""

    whole: jax.Array
    offset: jax.Array
    variance: jax.Array
    skew: jax.Array
    bend: jax.Array | None


class Binomial(NamedTuple):
    """The successes in n trials with chance p ≤ 1/2."""

    n: jax.Array
    p: jax.Array

    @property
    def mean(self) -> jax.Array:
        return self.n * self.p

    def shape(self) -> Shape:
        n, p = self
        return Shape(*_product(n + 1, p), (n + 1) * (p * (1 - p)), 0.5 - p, None)

    def ratios(self, start: jax.Array, count: int) -> Iterator[tuple[jax.Array, jax.Array]]:
        """P(k + 1) / P(k) as a fraction, for `count` values of k from `start` on."""
        odds = self.p / (1 - self.p)
        first = (self.n - start) * odds
        return ((first - j * odds, start + (j + 1)) for j in range(count))


class Hypergeometric(NamedTuple):
    """The marked balls among n taken from `total`, where n ≤ `marked` ≤ `total` / 2."""

    n: jax.Array
    marked: jax.Array
    total: jax.Array

    @property
    def mean(self) -> jax.Array:
        """Nearly: an empty urn needs the 2."""
        return self.n * self.marked / (self.total + 2)

    def shape(self) -> Shape:
        scale = 1 / (self.total + 2)
        p, taken = (self.marked + 1) / (self.total + 2), (self.n + 1) * scale
        variance = (self.n + 1) * p * (1 - p) * (1 - taken)
        skew = (0.5 - p) * (1 - 2 * taken)
        return Shape(*_product(self.n + 1, p), variance, skew, variance * scale)

    def ratios(self, start: jax.Array, count: int) -> Iterator[tuple[jax.Array, jax.Array]]:
        """P(k + 1) / P(k) as a fraction, for `count` values of k from `start` on."""
        scale = 1 / (self.total + 2)
        n, marked = self.n - start, (self.marked - start) * scale
        others = (self.total - self.marked - n + 1) * scale
        for j in range(count):
            yield (n - j) * (marked - j * scale), (start + (j + 1)) * (others + j * scale)


Urn = Binomial | Hypergeometric


def _product(n: jax.Array, p: jax.Array) -> tuple[jax.Array, jax.Array]:
    """n p as a whole number and a small rest, so that a large n takes few digits from a draw."""
    unit = 2.0 ** (jnp.finfo(p.dtype).nmant - MAX_N[p.dtype].bit_length())
    head = lax.floor(p * unit) / unit  # Its product with n is exact.
    whole = lax.floor(n * head)
    return whole, (n * head - whole) + n * (p - head)
