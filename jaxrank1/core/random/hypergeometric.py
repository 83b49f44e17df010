"""Tables with given margins, exactly as independence would give them.

Each cell is hypergeometric given the earlier ones.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import greater, lesser
from jaxrank1.core.random.inversion import quantile
from jaxrank1.core.random.uniform import Streams
from jaxrank1.core.random.urns import Hypergeometric


def draw(margins: Sequence[jax.Array], streams: Streams) -> jax.Array:
    """Counts (B, L, strata, cells), with one axis of cells for each margin (B, strata, size)."""
    total, counts, *others = (
        jnp.repeat(x.T[..., None], streams.replicate.shape[1], -1)
        for x in (margins[0].sum(2), *margins)
    )
    first = 0
    for margin in others:
        counts = _two_way(counts, margin, total, streams, first)
        first += len(counts)
    return counts.transpose(2, 3, 1, 0)


def _two_way(
    rows: jax.Array, columns: jax.Array, total: jax.Array, streams: Streams, first: int
) -> jax.Array:
    """Counts (cells, strata, B, L). The cells are numbered from `first`, for their streams."""
    strata, width = len(total), len(columns)

    def fill_cell(
        state: tuple[jax.Array, jax.Array], column: tuple[jax.Array, jax.Array]
    ) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        (wanted, pool), (cell, room) = state, column
        u = streams.uniform(cell * strata + lax.iota(jnp.int32, strata), room.dtype)
        count = _marked_taken(wanted, room, pool, u)
        return (wanted - count, pool - room), count

    def fill_row(
        state: tuple[jax.Array, jax.Array], row: tuple[jax.Array, jax.Array]
    ) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        (room, pool), (i, wanted) = state, row
        cells = first + i * width + lax.iota(jnp.int32, width - 1)
        (last, _), counts = lax.scan(fill_cell, (wanted, pool), (cells, room[:-1]))
        counts = jnp.concatenate([counts, last[None]])
        return (room - counts, pool - wanted), counts

    numbers = lax.iota(jnp.int32, len(rows) - 1)
    (last, _), counts = lax.scan(fill_row, (columns, total), (numbers, rows[:-1]))
    return jnp.concatenate([counts.reshape(-1, *total.shape), last])


def _marked_taken(taken: jax.Array, marked: jax.Array, total: jax.Array, u: jax.Array) -> jax.Array:
    """Draw the least likely of the four kinds of ball, and work back to the marked ones taken."""
    few_taken, few_marked = lesser(taken, total - taken), lesser(marked, total - marked)
    urn = Hypergeometric(lesser(few_taken, few_marked), greater(few_taken, few_marked), total)
    k = quantile(urn, u)
    k = jnp.where(few_marked < marked, few_taken - k, k)
    return jnp.where(few_taken < taken, marked - k, k)
