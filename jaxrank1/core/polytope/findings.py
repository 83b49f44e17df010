"""What a walk has seen of each table: its best vertex, and whether it has missed any.

Each edge has a 64-bit name, which its cheaper end adds to a checksum and its dearer end takes away.
The vertices are connected, so if one is missed some edge is seen from one end alone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrank1.core.lanes import materialise, take, total
from jaxrank1.core.polytope import tableau
from jaxrank1.core.polytope.tableau import Bracket, Design, Tableau

_LOSS_UNIT = 2.0**-46
_NAME_BITS = 15
_UNSEEN = 2**62


class Findings(NamedTuple):
    rank: jax.Array
    """The least loss, then some bits of its name, so that ties ignore the order of visits."""
    best: jax.Array
    """Its loose cells and the infinite and finite parts of their slack, (N, 3, k)."""
    checksum: jax.Array


def none(tables: int, k: int) -> Findings:
    return Findings(
        jnp.full(tables, _UNSEEN), jnp.zeros((tables, 3, k)), jnp.zeros(tables, jnp.uint64)
    )


def record(
    old: Findings, p: jax.Array, owner: jax.Array, sound: jax.Array, at: Tableau, ends: jax.Array
) -> Findings:
    """Add each `sound` lane's vertex to its `owner` among the tables `p` (m, N).

    `ends` (d, T) says which of its edges end, at another vertex.
    """
    keys = materialise(_mixed(at.tight.astype(jnp.uint64) + jnp.uint64(0x632BE59BD9B4E019)))
    name = materialise(total(keys))
    edges = _mixed(name - keys)
    signed = materialise(jnp.where(ends & sound, jnp.where(at.prices > 0, edges, -edges), 0))

    loss = tableau.loss(materialise(take(p.ravel(), at.loose * p.shape[1] + owner)), at.slack)
    units = jnp.floor(jnp.maximum(loss, -1) / _LOSS_UNIT).astype(jnp.int64)
    own = units << _NAME_BITS | (name >> 64 - _NAME_BITS).astype(jnp.int64)
    own = materialise(jnp.where(sound, own, _UNSEEN))
    rank = old.rank.at[owner].min(own, mode="promise_in_bounds")
    winner = jnp.where(sound & (own == take(rank, owner)), owner, len(rank))
    rows = jnp.stack([at.loose.astype(p.dtype), *at.slack[:2]]).transpose(2, 0, 1)
    return Findings(
        rank,
        old.best.at[winner].set(rows, mode="drop"),
        old.checksum.at[owner].add(total(signed), mode="promise_in_bounds"),
    )


def bracket(design: Design, p: jax.Array, found: Findings) -> Bracket:
    """The best vertex's fit, and its mass as the bound if no vertex was missed."""
    loose, infinite, finite = found.best.transpose(1, 2, 0)
    seen = found.rank < _UNSEEN
    fitted = tableau.fit(design, p, loose.astype(jnp.int32), infinite, finite)
    loss = jnp.maximum(found.rank >> _NAME_BITS, 0) * _LOSS_UNIT
    bound = p.sum(0) - jnp.where(seen & (found.checksum == 0), loss, 0)
    return Bracket(jnp.where(seen, fitted, 0).T, bound)


def _mixed(x: jax.Array) -> jax.Array:
    x = (x ^ x >> 31) * jnp.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> 29) * jnp.uint64(0xBF58476D1CE4E5B9)
    return x ^ x >> 32
