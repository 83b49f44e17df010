"""Exact multinomial tables, drawn cell by cell as binomials of what is left."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core import binomial
from jaxrank1.core.layout import materialise, take
from jaxrank1.core.uniform import uniform


class Urns(NamedTuple):
    """B distributions over K cells, and the replicates to draw from each."""

    chance: jax.Array
    """(B, K): a cell's share of itself and the later cells, or the later cells' if that is less."""
    flipped: jax.Array
    """(B, K): where `chance` is the later cells' share."""
    refill: jax.Array
    """(B, K): observations that are added before the cell. The first cell's is n."""
    key: jax.Array
    """(B, 2), uint32."""
    first: jax.Array
    """(B,), uint32: the number of the first replicate."""


class _Progress(NamedTuple):
    attempts: jax.Array
    cell: jax.Array
    left: jax.Array
    counts: jax.Array


def draw(urns: Urns, each: int) -> jax.Array:
    """`each` consecutive replicates of each urn, as counts of shape (B · each, K).

    A replicate depends only on its urn, key and number. Each moves on to its next cell as soon
    as a draw is accepted, so that none waits for the rejections of the others.
    """
    blocks, cells = urns.chance.shape
    lanes, dtype = blocks * each, urns.chance.dtype
    replicate = (urns.first[:, None] + jnp.arange(each, dtype=jnp.uint32)[None]).ravel()
    lane = jnp.arange(lanes, dtype=jnp.int32)
    key, replicate, offset, log_q = materialise(
        (jnp.repeat(urns.key.T, each, 1), replicate, lane // each * cells, jnp.log1p(-urns.chance))
    )

    def advance(state: _Progress) -> _Progress:
        where = offset + jnp.minimum(state.cell, cells - 1)
        p, q, flipped, refill = materialise(
            [take(x.ravel(), where) for x in (urns.chance, log_q, urns.flipped, urns.refill)]
        )
        u, v = materialise([uniform(key, replicate, 2 * state.attempts + k, dtype) for k in (0, 1)])
        n = state.left + refill
        drawn = materialise(binomial.attempt(n, p, q, u, v))
        count = jnp.where(flipped, n - drawn, drawn)
        # A rejected count is overwritten by the next attempt, and a finished lane's goes nowhere.
        slot = jnp.where(state.cell < cells, lane * cells + state.cell, lanes * cells + lane)
        return _Progress(
            state.attempts + 1,
            state.cell + (drawn >= 0).astype(jnp.int32),
            jnp.where(drawn >= 0, n - count, state.left),
            state.counts.at[slot].set(
                count, mode="drop", unique_indices=True, wrap_negative_indices=False
            ),
        )

    start = _Progress(
        jnp.uint32(0),
        jnp.zeros_like(replicate, jnp.int32),
        jnp.zeros_like(replicate, dtype),
        jnp.zeros_like(urns.chance, shape=lanes * cells),
    )
    end = lax.while_loop(lambda state: state.cell.min() < cells, advance, start)
    return end.counts.reshape(lanes, cells)
