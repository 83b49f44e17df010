"""Tables with given margins, exactly as independence would give them.

Each cell is hypergeometric given the earlier ones, and is drawn by the ratio of uniforms of
E. Stadlober (1990), J. Comput. Appl. Math. 31.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import materialise, store, take
from jaxrank1.core.random.factorials import curvature, log_quotient
from jaxrank1.core.random.uniform import Streams


class _Progress(NamedTuple):
    attempts: jax.Array
    cell: jax.Array
    row_left: jax.Array
    """What the current row has still to place."""
    pool: jax.Array
    """The room in this and the later columns."""
    unplaced: jax.Array
    """The total of the rows not yet begun."""
    room: jax.Array
    counts: jax.Array


def draw(margins: Sequence[jax.Array], streams: Streams) -> jax.Array:
    """Counts (L, cells) of arrays with one axis for each of the margins (L, size)."""
    counts = margins[0]
    for axis, margin in enumerate(margins[1:]):
        counts = _two_way(counts, margin, streams.split(1, purpose=1 + axis))
    return counts


def attempt(
    total: jax.Array, marked: jax.Array, taken: jax.Array, u: jax.Array, v: jax.Array
) -> jax.Array:
    """How many of those taken are marked, or −1 if the uniform numbers u and v are rejected."""
    fewest, most = jnp.maximum(taken + marked - total, 0), jnp.minimum(taken, marked)
    mean = taken * (marked / total)
    variance = mean * (1 - marked / total) * ((total - taken) / (total - 1))
    width = 2 * math.sqrt(2 / math.e) * jnp.sqrt(variance + 0.5) + 3 - 2 * math.sqrt(3 / math.e)
    mode = jnp.clip(jnp.floor((taken + 1) * ((marked + 1) / (total + 2))), fewest, most)
    step = jnp.floor(mean - mode + 0.5 + width * (v - 0.5) / u)
    a, b, c, d = mode, marked - mode, taken - mode, total - marked - taken + mode
    against_mode = step * log_quotient((b + 1) * (c + 1), (a + 1) * (d + 1)) - (
        curvature(a, a + step)
        + curvature(b, b - step)
        + curvature(c, c - step)
        + curvature(d, d + step)
    )
    k = mode + step
    accepted = (k >= fewest) & (k <= most) & (2 * jnp.log(u) <= against_mode)
    return jnp.where(fewest == most, most, jnp.where(accepted, k, -1))


def _two_way(rows: jax.Array, columns: jax.Array, streams: Streams) -> jax.Array:
    (lanes, height), width = rows.shape, columns.shape[1]
    lane, cells = jnp.arange(lanes, dtype=jnp.int32), height * width

    def advance(state: _Progress) -> _Progress:
        i, j = jnp.divmod(jnp.minimum(state.cell, cells - 1), width)
        row, room = materialise(
            (take(rows.ravel(), lane * height + i), take(state.room.ravel(), lane * width + j))
        )
        wanted = jnp.where(j == 0, row, state.row_left)
        pool = jnp.where(j == 0, state.unplaced, state.pool)
        drawn = materialise(attempt(pool, room, wanted, *streams.pair(state.attempts, rows.dtype)))
        done = (drawn >= 0) & (state.cell < cells)
        return _Progress(
            state.attempts + 1,
            state.cell + done.astype(jnp.int32),
            jnp.where(done, wanted - drawn, wanted),
            jnp.where(done, pool - room, pool),
            jnp.where(done & (j == 0), state.unplaced - row, state.unplaced),
            store(state.room, jnp.where(done, j, width), room - drawn),
            store(state.counts, state.cell, drawn),
        )

    total = rows.sum(1)
    counts = jnp.zeros_like(rows, shape=(lanes, cells))
    start = _Progress(
        jnp.uint32(0), jnp.zeros_like(total, jnp.int32), total, total, total, columns, counts
    )
    return lax.while_loop(lambda state: state.cell.min() < cells, advance, start).counts
