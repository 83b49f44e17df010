"""Exact multinomial tables, drawn cell by cell as binomials of what is left."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import materialise, store, take
from jaxrank1.core.random import binomial
from jaxrank1.core.random.uniform import Streams


class Urns(NamedTuple):
    """B distributions over K cells. Each field has shape (B, K)."""

    chance: jax.Array
    """A cell's share of itself and the later cells, or the later cells' if that is less."""
    flipped: jax.Array
    """Where `chance` is the later cells' share."""
    refill: jax.Array
    """Observations that are added before the cell. The first cell's is n."""


class _Progress(NamedTuple):
    attempts: jax.Array
    cell: jax.Array
    left: jax.Array
    counts: jax.Array


def draw(urns: Urns, streams: Streams) -> jax.Array:
    """Counts (L, K), for L streams that are divided among the urns in equal runs.

    Each stream moves on to its next cell as soon as a draw is accepted, so that none waits for
    the rejections of the others.
    """
    blocks, cells = urns.chance.shape
    lanes, dtype = len(streams.replicate), urns.chance.dtype
    lane = jnp.arange(lanes, dtype=jnp.int32)
    offset, log_q = materialise((lane // (lanes // blocks) * cells, jnp.log1p(-urns.chance)))

    def advance(state: _Progress) -> _Progress:
        where = offset + jnp.minimum(state.cell, cells - 1)
        p, q, flipped, refill = materialise(
            [take(x.ravel(), where) for x in (urns.chance, log_q, urns.flipped, urns.refill)]
        )
        u, v = streams.pair(state.attempts, dtype)
        n = state.left + refill
        drawn = materialise(binomial.attempt(n, p, q, u, v))
        count = jnp.where(flipped, n - drawn, drawn)
        return _Progress(
            state.attempts + 1,
            state.cell + (drawn >= 0).astype(jnp.int32),
            jnp.where(drawn >= 0, n - count, state.left),
            store(state.counts, state.cell, count),
        )

    start = _Progress(
        jnp.uint32(0),
        jnp.zeros_like(streams.replicate, jnp.int32),
        jnp.zeros_like(streams.replicate, dtype),
        jnp.zeros_like(urns.chance, shape=(lanes, cells)),
    )
    return lax.while_loop(lambda state: state.cell.min() < cells, advance, start).counts
