"""Exact quantiles of the binomial and hypergeometric laws, for a tile of draws at once.

A draw is the quantile of one uniform number. A series gives it for a large mean, and a short sum
for a small one. The few draws that these leave in doubt are settled by a long sum.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core import profile
from jaxrank1.core.lanes import lesser, materialise
from jaxrank1.core.random import series

_SMALL_MEAN = 8
_SHORT_SUM = 24  # A count with a small mean reaches this four times in a million.
_IN_DOUBT = -1.0


class _Precision(NamedTuple):
    """What it takes to be exact to rounding."""

    variance: int
    """From here on the series needs no check."""
    reach: float
    """No uniform number leads more standard deviations than this below the mean."""
    run: int
    """Terms between divisions, too few to overflow."""
    runs: int
    """They span a law of that variance."""
    small_runs: int
    """They span a law with a small mean."""


_PRECISIONS = {8: _Precision(300, 8.5, 16, 20, 3), 4: _Precision(32, 6.0, 8, 10, 4)}


class _Shape(NamedTuple):
    """A law's place among all urns. Its mode is the whole part of `whole + offset`."""

    whole: jax.Array
    offset: jax.Array
    variance: jax.Array
    skew: jax.Array
    bend: jax.Array | None


class _Mark(NamedTuple):
    """A place in the sum of a law's terms, which are at any scale."""

    k: jax.Array
    term: jax.Array
    before: jax.Array
    """The sum of the earlier terms."""


class Binomial(NamedTuple):
    """The successes in n trials with chance p ≤ 1/2."""

    n: jax.Array
    p: jax.Array

    @property
    def mean(self) -> jax.Array:
        return self.n * self.p

    def shape(self) -> _Shape:
        n, p = self
        return _Shape(*_product(n + 1, p), (n + 1) * (p * (1 - p)), 0.5 - p, None)

    def ratios(self, start: jax.Array, count: int) -> Iterator[tuple[jax.Array, jax.Array]]:
        """P(k + 1) / P(k) as a fraction, for `count` values of k from `start` on."""
        odds = self.p / (1 - self.p)
        first = (self.n - start) * odds
        return ((first - j * odds, start + (j + 1.0)) for j in range(count))

    def small_quantile(self, u: jax.Array) -> jax.Array:
        left = u * lax.exp(self.n * -lax.log1p(-self.p))
        k = _terms_below(self, jnp.zeros((), u.dtype), _SHORT_SUM, left)
        return jnp.where(k < _SHORT_SUM, k, _IN_DOUBT)


class Hypergeometric(NamedTuple):
    """The marked balls among n taken from `total`. At most half are marked, and half taken."""

    n: jax.Array
    marked: jax.Array
    total: jax.Array

    @property
    def mean(self) -> jax.Array:
        return self.n * self.marked / (self.total + 2)

    def shape(self) -> _Shape:
        scale = 1 / (self.total + 2)
        p, f = (self.marked + 1) * scale, (self.n + 1) * scale
        variance = (self.n + 1) * p * (1 - p) * (1 - f)
        skew = (0.5 - p) * (1 - 2 * f)
        return _Shape(*_product(self.n + 1, p), variance, skew, variance * scale)

    def ratios(self, start: jax.Array, count: int) -> Iterator[tuple[jax.Array, jax.Array]]:
        """P(k + 1) / P(k) as a fraction, for `count` values of k from `start` on."""
        scale = 1 / (self.total + 2)
        n, marked = self.n - start, (self.marked - start) * scale
        others = (self.total - self.marked - n + 1) * scale
        for j in range(count):
            yield (n - j) * (marked - j * scale), (start + (j + 1.0)) * (others + j * scale)

    def small_quantile(self, u: jax.Array) -> jax.Array:
        return _by_sum(self, u, jnp.zeros((), u.dtype), _precision(u).small_runs, unroll=True)


Urn = Binomial | Hypergeometric


def quantile(urn: Urn, u: jax.Array) -> jax.Array:
    """The least k with P(X ≤ k) ≥ u. The urn's fields broadcast to the shape of u."""
    small = urn.mean < _SMALL_MEAN
    if profile.current().needs_wide_tiles:
        # Each branch would wait for the host, which costs more than doing everything.
        k = jnp.where(small, urn.small_quantile(u), _by_series(urn, u))
        return lesser(jnp.where(k < 0, _by_long_sum(urn, u, unroll=True), k), urn.n)
    count = small.sum(dtype=jnp.int32)
    k = lax.cond(count < u.size, _by_series, lambda _, u: u, urn, u)
    k = lax.cond(
        count > 0, lambda: jnp.where(urn.mean < _SMALL_MEAN, urn.small_quantile(u), k), lambda: k
    )
    return lesser(_settle_each(urn, u, k), urn.n)


def _precision(u: jax.Array) -> _Precision:
    return _PRECISIONS[u.dtype.itemsize]


def _product(n: jax.Array, p: jax.Array) -> tuple[jax.Array, jax.Array]:
    """n p as a whole number and a small rest, so that a large n takes no digits from a draw."""
    unit = 2.0**12 if p.dtype == jnp.float64 else 2.0**4
    head = lax.floor(p * unit) / unit  # Its product with any allowed n is exact.
    whole = lax.floor(n * head)
    return whole, (n * head - whole) + n * (p - head)


def _by_series(urn: Urn, u: jax.Array) -> jax.Array:
    shape, w = urn.shape(), materialise(series.normal_quantile(u))
    x = shape.offset + series.deviation(w, shape.variance, shape.skew, shape.bend)
    k = lax.floor(x)
    clear = lax.abs(x - k - 0.5) < 0.5 - series.error_bound(w, urn.mean)
    doubtful = ~clear & (shape.variance < _precision(u).variance)
    return jnp.where(doubtful, _IN_DOUBT, shape.whole + k)


def _settle_each(urn: Urn, u: jax.Array, k: jax.Array) -> jax.Array:
    """Replace the draws that are in doubt, one at a time."""

    def last_in_doubt(k: jax.Array) -> jax.Array:
        return jnp.where(k.ravel() < 0, lax.iota(jnp.int32, k.size), -1).max()

    def settle(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        turn, lane, k = state
        index = jnp.unravel_index(lane, k.shape)
        one = [lax.dynamic_slice(x, index, (1,) * x.ndim).reshape(()) for x in (*urn, u)]
        found = _by_long_sum(type(urn)(*one[:-1]), one[-1], unroll=False)
        k = lax.dynamic_update_slice(k, found.reshape((1,) * k.ndim), index)
        return turn + 1, last_in_doubt(k), k

    start: tuple[jax.Array, ...] = jnp.int32(0), last_in_doubt(k), k
    return lax.while_loop(lambda state: (state[1] >= 0) & (state[0] < k.size), settle, start)[2]


def _by_long_sum(urn: Urn, u: jax.Array, unroll: bool) -> jax.Array:
    precision = _precision(u)
    start = jnp.maximum(lax.floor(urn.mean - precision.reach * lax.sqrt(urn.shape().variance)), 0)
    return _by_sum(urn, u, start, precision.runs, unroll)


def _by_sum(urn: Urn, u: jax.Array, start: jax.Array, runs: int, unroll: bool) -> jax.Array:
    """The quantile, if the law lies within so many runs of terms from `start` on."""
    run = _precision(u).run

    def add_run(mark: _Mark, _: None = None) -> tuple[_Mark, _Mark]:
        first, term, before = mark
        above, below, total = (jnp.full_like(u, x) for x in (1, 1, 0))
        for up, down in urn.ratios(first, run):
            total, above, below = (total + above) * down, above * up, below * down
        scale = term / below
        return _Mark(first + run, above * scale, before + total * scale), mark

    mark = _Mark(start, jnp.ones_like(u), jnp.zeros_like(u))
    if unroll:
        marks = []
        for _ in range(runs):
            mark, passed = add_run(mark)
            marks.append(passed)
        target, found = u * mark.before, marks[0]
        for mark in marks[1:]:
            found = jax.tree.map(functools.partial(jnp.where, mark.before < target), mark, found)
        first, term, before = found
    else:
        mark, stacked = lax.scan(add_run, mark, length=runs)
        target = u * mark.before
        which = (stacked.before < target).sum(dtype=jnp.int32) - 1
        first, term, before = (x[which] for x in stacked)
    return first + _terms_below(urn, first, run - 1, (target - before) / term)


def _terms_below(urn: Urn, start: jax.Array, count: int, left: jax.Array) -> jax.Array:
    """How many of the partial sums from `start` on stay below `left`, in units of the first."""
    term, k = jnp.ones_like(left), jnp.zeros_like(left)
    for j, (up, down) in enumerate(urn.ratios(start, count)):
        left = left - term
        k = jnp.where(left > 0, j + 1.0, k)
        left, term = left * down, term * up
    return k
