"""Exact multinomial tables, drawn by halving: each split of a group of cells is one binomial.

When there are m groups, group i holds the cells i, i + m, i + 2m, … and gives part of its count
to the new group i + m.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core.random.inversion import draws_at_once, quantile, streams_at_once
from jaxrank1.core.random.uniform import Streams
from jaxrank1.core.random.urns import MAX_N, Binomial
from jaxrank1.core.two_way.algorithm import as_floats

_rows = functools.partial(lax.dynamic_slice_in_dim, allow_negative_indices=False)
_with_rows = functools.partial(
    lax.dynamic_update_slice_in_dim, axis=0, allow_negative_indices=False
)


def multinomial(
    key: jax.Array, p: ArrayLike, n: ArrayLike, n_tables: int, *, first: ArrayLike = 0
) -> jax.Array:
    """Draw samples of size `n` from the table `p`, as counts of shape (n_tables, *p.shape).

    `p` may have any shape and scale. If `n` is an array, its shape begins that of `p`, and each
    entry is a sample of its own: one n for each row fixes the row totals, and one for each table
    of a stack draws a batch. The samples are numbered from `first`, and each depends only on
    `key`, `p`, `n` and its number.

    Traceable in all but `n_tables`. The counts have the float32 or float64 of `p`, and are exact
    up to an n of 10^6 or 10^12. A sample is NaN if its n is past that or no whole number of 0 or
    more, or if it has a negative or non-finite cell or nothing to draw from. Raises ValueError if
    the shapes don't fit.

    >>> tables = multinomial(jax.random.key(0), [[0.4, 0.1], [0.2, 0.3]], 50, 1000)
    >>> tables.shape, int(tables[0].sum())
    ((1000, 2, 2), 50)
    """
    p, n = as_floats(p), jnp.asarray(float(n) if isinstance(n, int) else n)
    if n.ndim >= p.ndim or n.shape != p.shape[: n.ndim] or not p.size:
        raise ValueError(
            f"p needs cells for each entry of n, along its later axes, but p has shape {p.shape} "
            f"and n has shape {n.shape}."
        )
    if not 0 <= n_tables <= 2**32:
        raise ValueError(f"n_tables must be from 0 to 2^32, but got {n_tables}.")
    lines = lax.stop_gradient(p).reshape(n.size, -1)
    counts = _numbered(key, lines, lax.stop_gradient(n).ravel(), jnp.uint32(first), n_tables)
    return counts.reshape(n_tables, *p.shape)


@functools.partial(jax.jit, static_argnames="count")
def _numbered(
    key: jax.Array, p: jax.Array, n: jax.Array, first: jax.Array, count: int
) -> jax.Array:
    whole, n = n == jnp.floor(n), n.astype(p.dtype)
    top = p.max(1)
    valid = whole & (n >= 0) & (n <= MAX_N[p.dtype]) & (p >= 0).all(1) & (top < jnp.inf)
    valid &= (top > 0) | (n == 0)
    scale = jnp.where(top > 2.0**64, 2.0**-64, 1)  # So that no sum overflows.
    p = jnp.where(valid[:, None], p * scale[:, None], 0)
    n, keys = jnp.where(valid, n, 0), jax.random.bits(key, (1, 2), jnp.uint32)
    # Under shard_map, what a loop carries must vary between devices if any of the inputs does.
    zero = 0 * (keys.sum(dtype=jnp.uint32) + first + valid.sum(dtype=jnp.uint32))
    n, keys = n + zero.astype(n.dtype), keys + zero
    tiles = -(-count // streams_at_once(p.size))
    each = -(-count // tiles) if count else 1
    counts = lax.map(
        lambda start: draw(p[None], n[None], Streams.runs(keys, start[None], each)),
        first + each * jnp.arange(tiles, dtype=jnp.uint32),
    )
    return jnp.where(valid[:, None], counts.reshape(-1, *p.shape)[:count], jnp.nan)


def draw(p: jax.Array, n: jax.Array, streams: Streams) -> jax.Array:
    """Counts (B, L, lines, cells), of n (B, lines) in proportion to p (B, lines, cells)."""
    _, lines, cells = p.shape
    size, lanes = lines * cells, streams.replicate.shape
    # Few streams take several splits at a step; not too many, which the first levels can't fill.
    width = max(min(draws_at_once() // streams.replicate.size, size // 32), 1)
    chances, flips = (jnp.pad(x, ((0, width), (0, 0)))[..., None] for x in _splits(p))

    def split(counts: jax.Array, step: jax.Array) -> tuple[jax.Array, None]:
        old, new, valid = step
        place = lax.iota(jnp.int32, width)
        whole, flip = _rows(counts, old, width), _rows(flips, new, width)
        n = jnp.where((place < valid)[:, None, None], whole, 0)
        # The count then grows with u on either side of a flip, and so moves smoothly with p.
        u = streams.uniform(new + place, p.dtype)
        k = quantile(Binomial(n, _rows(chances, new, width)), jnp.where(flip, 1 - u, u))
        moved = jnp.where(flip, n - k, k)
        return _with_rows(_with_rows(counts, whole - moved, old), moved, new), None

    steps = [
        (old, m * lines + old, min(m, cells - m) * lines - old)
        for m in _levels(cells)
        for old in range(0, min(m, cells - m) * lines, width)
    ]
    counts = jnp.broadcast_to(n.T[..., None], (lines, *lanes))
    counts = jnp.pad(counts, ((0, size - lines + width), (0, 0), (0, 0)))
    counts = lax.scan(split, counts, jnp.asarray(np.array(steps, np.int32)).reshape(-1, 3))[0]
    return counts[:size].reshape(cells, lines, *lanes).transpose(2, 3, 1, 0)


def _levels(cells: int) -> list[int]:
    """How many groups there are before each round of splits."""
    return [1 << level for level in range((cells - 1).bit_length())]


def _splits(p: jax.Array) -> tuple[jax.Array, jax.Array]:
    """For the split that makes each group: the smaller side's share, and if that is the old side.

    Both are (cells × lines, B), from sums in which nothing cancels.
    """
    weights, sides = p.transpose(2, 1, 0), []
    for m in reversed(_levels(p.shape[2])):
        old, new = weights[:m], weights[m:]
        sides.append((old[: len(new)], new))
        weights = old + jnp.pad(new, ((0, m - len(new)), (0, 0), (0, 0)))
    sides.append((weights, weights))  # The first groups, which no split makes.
    old, new = (jnp.concatenate(x[::-1]).reshape(-1, len(p)) for x in zip(*sides, strict=True))
    return jnp.where(old + new == 0, 0, jnp.minimum(old, new) / (old + new)), new > old
