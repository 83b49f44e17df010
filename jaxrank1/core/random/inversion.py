"""Exact quantiles of urns, for a tile of draws at once. A draw is a uniform number's quantile.

A series gives it for a large mean, and a short sum for a small one. The few draws that these leave
in doubt are settled by a long sum.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core import profile
from jaxrank1.core.lanes import materialise
from jaxrank1.core.random import series
from jaxrank1.core.random.urns import Binomial, Urn

SMALL_MEAN = 8
_SHORT_SUM = 24  # A count with a small mean reaches this four times in a million.
_IN_DOUBT = -1.0


class _Precision(NamedTuple):
    """What it takes to be exact to rounding."""

    variance: int
    """From here on the series needs no check."""
    reach: float
    """No uniform number leads more standard deviations than this below the mean."""
    terms: int
    """They span a law of that variance."""
    small_terms: int
    """They span a law with a small mean."""
    run: int
    """Terms between divisions, too few to overflow."""


class _Mark(NamedTuple):
    """A place in the sum of a law's terms, which are at any scale."""

    k: jax.Array
    term: jax.Array
    before: jax.Array
    """The sum of the earlier terms."""


def quantile(urn: Urn, u: jax.Array) -> jax.Array:
    """The least k with P(X ≤ k) ≥ u. The urn's fields have the rank of u, and broadcast to it."""
    # A new function each time, or JAX would reuse a trace that was made for another kind of device.
    batchable = jax.custom_batching.custom_vmap(lambda *x: _quantile(*x))
    batchable.def_vmap(_batched)
    return batchable(urn, u)


def _quantile(urn: Urn, u: jax.Array) -> jax.Array:
    if profile.current().branches_are_cheap:
        k = _settle_doubts(urn, u, _by_quick_ways(urn, u))
    else:
        # What the draws of a block share would be stored, and split the kernel to be read back.
        urn = type(urn)(*(x + 0 * u for x in urn))
        summed = _by_runs(urn, u, _first_term(urn), _precision(urn).terms)
        narrow = urn.shape().variance < _precision(urn).variance
        k = jnp.where(narrow, summed, _by_series(urn, series.normal_quantile(u)))
    return jnp.where(k > urn.n, urn.n, k)


def _batched(
    size: int, batched: list[Urn | bool], urn: Urn, u: jax.Array
) -> tuple[jax.Array, bool]:
    """A caller's vmap joins the tile. Otherwise every draw would take every branch."""
    urn, u = jax.tree.map(lambda own, x: x if own else x[None], batched, [urn, u])
    return quantile(urn, jnp.broadcast_to(u, (size, *u.shape[1:]))), True


def draws_at_once() -> int:
    """How many draws fill the device, each with a few dozen words of working memory."""
    return profile.current().cache_bytes // 340


def streams_at_once(cells: int) -> int:
    """How many tables of so many cells to draw side by side. Eight fill a vector."""
    return max(min(draws_at_once(), 64 * draws_at_once() // cells), 8)


def _precision(urn: Urn) -> _Precision:
    if urn.n.dtype == jnp.float64:
        return _Precision(variance=300, reach=8.5, terms=320, small_terms=48, run=16)
    return _Precision(variance=32, reach=6.0, terms=80, small_terms=32, run=8)


def _by_quick_ways(urn: Urn, u: jax.Array) -> jax.Array:
    """A way that no draw needs is skipped. Which one a draw takes depends on its own urn alone."""
    small = (urn.mean < SMALL_MEAN).sum(dtype=jnp.int32)
    k = lax.cond(
        small < urn.mean.size,
        lambda: _by_series(urn, materialise(series.normal_quantile(u))),
        lambda: u,
    )
    return lax.cond(
        small > 0, lambda: jnp.where(urn.mean < SMALL_MEAN, _by_short_sum(urn, u), k), lambda: k
    )


def _by_series(urn: Urn, w: jax.Array) -> jax.Array:
    shape = urn.shape()
    x = shape.offset + series.deviation(w, shape.variance, shape.skew, shape.bend)
    k = lax.floor(x)
    clear = lax.abs(x - k - 0.5) < 0.5 - series.error_bound(w, urn.mean)
    return jnp.where(
        ~clear & (shape.variance < _precision(urn).variance), _IN_DOUBT, shape.whole + k
    )


def _by_short_sum(urn: Urn, u: jax.Array) -> jax.Array:
    if isinstance(urn, Binomial):
        # P(0) is known, which saves adding up the whole law first.
        left = materialise(u * lax.exp(urn.n * -lax.log1p(-urn.p)))
        k = _sums_below(urn, jnp.zeros((), u.dtype), _SHORT_SUM, left)
        return jnp.where(k < _SHORT_SUM, k, _IN_DOUBT)

    def of(terms: int) -> Callable[[], jax.Array]:
        return lambda: _by_runs(urn, u, jnp.zeros((), u.dtype), terms)

    precision = _precision(urn)
    if u.dtype != jnp.float64:
        return of(precision.small_terms)()
    # Terms past n are 0. The two round differently, which in float32 would change a draw at times.
    return lax.cond(urn.n.max() < precision.run, of(precision.run), of(precision.small_terms))


def _settle_doubts(urn: Urn, u: jax.Array, k: jax.Array) -> jax.Array:
    """Replace the draws that are in doubt, one at a time."""

    def last_in_doubt(k: jax.Array) -> jax.Array:
        return jnp.where(k < 0, lax.iota(jnp.int32, u.size), -1).max()

    def settle(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        turn, lane, k = state
        *fields, number = (
            lax.dynamic_index_in_dim(jnp.broadcast_to(x, u.shape).ravel(), lane, keepdims=False)
            for x in (*urn, u)
        )
        k = lax.dynamic_update_index_in_dim(k, _by_terms(type(urn)(*fields), number), lane, 0)
        return turn + 1, last_in_doubt(k), k

    start: tuple[jax.Array, ...] = jnp.int32(0), last_in_doubt(k.ravel()), k.ravel()
    *_, k = lax.while_loop(lambda state: (state[0] < u.size) & (state[1] >= 0), settle, start)
    return k.reshape(u.shape)


def _first_term(urn: Urn) -> jax.Array:
    below = _precision(urn).reach * lax.sqrt(urn.shape().variance)
    return jnp.maximum(lax.floor(urn.mean - below), 0)


def _by_terms(urn: Urn, u: jax.Array) -> jax.Array:
    """The long sum as a loop, which is quick to compile: first the total, and then its share u."""

    def add_up(target: jax.Array) -> tuple[_Mark, jax.Array]:
        def add(_: jax.Array, state: tuple[_Mark, jax.Array]) -> tuple[_Mark, jax.Array]:
            mark, found = state
            return _advance(urn, mark, 1), jnp.where(mark.before < target, mark.k, found)

        start = _Mark(_first_term(urn), jnp.ones_like(u), jnp.zeros_like(u))
        return lax.fori_loop(0, _precision(urn).terms, add, (start, start.k))

    return add_up(u * add_up(u)[0].before)[1]


def _by_runs(urn: Urn, u: jax.Array, start: jax.Array, terms: int) -> jax.Array:
    """A sum with no loop: find the run of terms that holds the quantile, and search only that."""
    run = _precision(urn).run
    marks = [_Mark(start, jnp.ones_like(u), jnp.zeros_like(u))]
    for _ in range(terms // run):
        marks.append(_advance(urn, marks[-1], run))
    target, found = u * marks.pop().before, marks[0]
    for mark in marks[1:]:
        found = jax.tree.map(functools.partial(jnp.where, mark.before < target), mark, found)
    return found.k + _sums_below(urn, found.k, run - 1, (target - found.before) / found.term)


def _advance(urn: Urn, mark: _Mark, count: int) -> _Mark:
    """The mark so many terms on, for the price of one division."""
    above, below, total = (jnp.full_like(mark.term, x) for x in (1, 1, 0))
    for up, down in urn.ratios(mark.k, count):
        total, above, below = (total + above) * down, above * up, below * down
    scale = mark.term / below
    return _Mark(mark.k + count, above * scale, mark.before + total * scale)


def _sums_below(urn: Urn, start: jax.Array, count: int, left: jax.Array) -> jax.Array:
    """How many of the partial sums from `start` on stay below `left`, in units of the first."""
    term, k = jnp.ones_like(left), jnp.zeros_like(left)
    for j, (up, down) in enumerate(urn.ratios(start, count)):
        left = left - term
        k = jnp.where(left > 0, j + 1, k)
        left, term = left * down, term * up
    return k
