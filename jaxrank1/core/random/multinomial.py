"""Exact multinomial tables, drawn cell by cell as binomials of what is left."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core.lanes import materialise
from jaxrank1.core.random.uniform import Streams
from jaxrank1.core.random.urns import Binomial, quantile


class Urns(NamedTuple):
    """B distributions over K cells. Each field has shape (B, K)."""

    chance: jax.Array
    """A cell's share of itself and the later cells, or the later cells' if that is less."""
    flipped: jax.Array
    """Where `chance` is the later cells' share."""
    refill: jax.Array
    """Observations that are added before the cell. The first cell's is n."""


def draw(urns: Urns, streams: Streams) -> jax.Array:
    """Counts (L, K), for L streams that are divided among the urns in equal runs."""
    blocks, cells = urns.chance.shape

    def place(left: jax.Array, cell: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        number, p, flipped, refill = cell
        u = materialise(streams.uniform(number, p.dtype).reshape(blocks, -1))
        n = left + refill
        k = quantile(Binomial(n, p), jnp.where(flipped, 1 - u, u))
        count = jnp.where(flipped, n - k, k)
        return n - count, count.ravel()

    left = jnp.zeros_like(streams.replicate, urns.chance.dtype).reshape(blocks, -1)
    columns = jnp.arange(cells, dtype=jnp.uint32), *(x.T[..., None] for x in urns)
    return lax.scan(place, left, columns)[1].T
