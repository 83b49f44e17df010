"""Depth-first branch and bound, with many boxes in hand at once and one stack for many tables.

At each step every lane divides its box, keeps one half and pushes the other. A lane whose box
proves empty pops the next, whichever table that belongs to. Tables (N, I, J) are positive and sum
to 1.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core import precision, profile
from jaxrank1.core.branch import relaxation
from jaxrank1.core.branch.relaxation import Box
from jaxrank1.core.lanes import either, materialise, take, transposed
from jaxrank1.core.two_way.local_search import value_at


class Standing(NamedTuple):
    """How the search stands for each table."""

    pi: jax.Array
    """The value of the incumbent."""
    S: jax.Array
    """Its column factor, (N, J)."""
    upper: jax.Array
    """In a `Frontier`, a bound on the boxes that were given up. From `advance`, on the table."""
    boxes: jax.Array
    """How many have been divided."""


class Goal(NamedTuple):
    """What a search looks for. It stays the same from one call of `advance` to the next."""

    gap: ArrayLike
    """Solutions count only if they beat the incumbent by this fraction."""
    level: ArrayLike
    """They must also beat this."""
    quota: ArrayLike
    """A table is given up after so many boxes."""
    enough: jax.Array
    """It is also given up once its incumbent passes this, (N,)."""

    def target(self, pi: jax.Array) -> jax.Array:
        return jnp.maximum(pi * (1 + self.gap), self.level)


class Lanes(NamedTuple):
    """The boxes in hand, along the last axis."""

    box: Box
    flow: jax.Array
    table: jax.Array
    busy: jax.Array


class Stack(NamedTuple):
    """The boxes that wait, one to a row."""

    boxes: jax.Array
    table: jax.Array
    height: jax.Array


class Frontier(NamedTuple):
    """The whole state of a search."""

    standing: Standing
    lanes: Lanes
    stack: Stack


def start(
    p: jax.Array, pi: jax.Array, S: jax.Array, wanted: jax.Array, *, lanes: int, depth: int
) -> Frontier:
    """A search of the `wanted` tables, with room for `depth` waiting boxes for each lane."""
    size, rows, cols = p.shape
    roots = relaxation.whole(jnp.moveaxis(p, 0, -1))
    idle = Lanes(
        jax.tree.map(lambda x: x[..., :1].repeat(lanes, -1), roots),
        jnp.zeros((rows, cols, lanes), jnp.float32),
        jnp.zeros(lanes, jnp.int32),
        jnp.zeros(lanes, bool),
    )
    table = jnp.arange(size, dtype=jnp.int32)
    slots = size + lanes * depth
    rows_of_stack = jnp.zeros((slots, _pack(roots).shape[1]), p.dtype)
    empty = Stack(rows_of_stack, jnp.zeros(slots, jnp.int32), jnp.int32(0))
    standing = Standing(pi, S, jnp.where(wanted, 0, jnp.ones_like(pi)), jnp.zeros_like(table))
    return Frontier(standing, idle, _push(empty, roots, table, wanted))


def advance(
    p: jax.Array, frontier: Frontier, goal: Goal, steps: jax.Array
) -> tuple[Frontier, Standing, jax.Array]:
    """Take about `steps` steps. Returns the state, the standing, and whether any box is left."""

    def any_left(frontier: Frontier) -> jax.Array:
        return frontier.lanes.busy.any() | (frontier.stack.height > 0)

    def burst(state: tuple[jax.Array, Frontier]) -> tuple[jax.Array, Frontier]:
        count = profile.current().steps_between_checks
        return state[0] - count, lax.fori_loop(0, count, lambda _, x: _step(p, x, goal), state[1])

    _, frontier = lax.while_loop(
        lambda state: (state[0] > 0) & any_left(state[1]), burst, (steps, frontier)
    )
    standing, lanes, stack = frontier
    waiting = jnp.arange(len(stack.table)) < stack.height
    upper = jnp.maximum(standing.upper, goal.target(standing.pi))
    upper = upper.at[lanes.table].max(jnp.where(lanes.busy, lanes.box.bound, 0))
    upper = upper.at[stack.table].max(
        jnp.where(waiting, _unpack(stack.boxes.T, lanes.box).bound, 0)
    )
    upper = jnp.minimum(upper * (1 + relaxation.rounding(p.shape[1:], p.dtype)), 1)
    return frontier, standing._replace(upper=upper), any_left(frontier)


def _step(tables: jax.Array, frontier: Frontier, goal: Goal) -> Frontier:
    standing = frontier.standing
    (box, flow, table, busy), stack = _pop(frontier.lanes, frontier.stack)
    own = tables if len(tables) == 1 else take(tables, table)
    p = transposed(own.reshape(len(own), -1)).reshape(*own.shape[1:], -1)
    target = materialise(goal.target(take(standing.pi, table)))
    above, below, flow = materialise(relaxation.divide(p, box, flow, target))

    S = materialise(precision.floored(above.s))
    value = value_at(p, S)
    value = materialise(jnp.where(busy & (value > take(standing.pi, table)), value, 0))
    record = functools.partial(_record, table, value, S, standing.pi, standing.S)
    pi, best = either(value.max() > 0, record, lambda: (standing.pi, standing.S))

    boxes = standing.boxes.at[table].add(busy.astype(jnp.int32))
    alive = busy & (above.bound > target)
    has_room = stack.height + _rank(alive) <= len(stack.table)
    busy = alive & has_room & take((boxes < goal.quota) & (pi <= goal.enough), table)
    upper = standing.upper.at[table].max(jnp.where(alive & ~busy, above.bound, 0))
    lanes = Lanes(above, flow, table, busy)
    return Frontier(Standing(pi, best, upper, boxes), lanes, _push(stack, below, table, busy))


def _record(
    table: jax.Array, value: jax.Array, S: jax.Array, pi: jax.Array, best: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Take each table's incumbent from the last of the lanes that improve on it most."""
    pi = pi.at[table].max(value)
    lane = jnp.where(value == pi[table], jnp.arange(len(table)), -1)
    winner = jnp.full(len(pi), -1).at[table].max(lane)
    return pi, jnp.where(winner[:, None] >= 0, S.T[winner], best)


def _pop(lanes: Lanes, stack: Stack) -> tuple[Lanes, Stack]:
    place = stack.height - _rank(~lanes.busy)
    place, pops = materialise((jnp.maximum(place, 0), ~lanes.busy & (place >= 0)))
    popped = _unpack(transposed(take(stack.boxes, place)), lanes.box)
    box = jax.tree.map(lambda new, old: jnp.where(pops, new, old), popped, lanes.box)
    table = jnp.where(pops, take(stack.table, place), lanes.table)
    height = stack.height - pops.sum(dtype=jnp.int32)
    box, table, busy, height = materialise((box, table, lanes.busy | pops, height))
    return Lanes(box, jnp.where(lanes.busy, lanes.flow, 0), table, busy), stack._replace(
        height=height
    )


def _push(stack: Stack, box: Box, table: jax.Array, pushes: jax.Array) -> Stack:
    place = jnp.where(pushes, stack.height + _rank(pushes) - 1, len(stack.table))
    return Stack(
        stack.boxes.at[place].set(_pack(box), mode="drop"),
        stack.table.at[place].set(table, mode="drop"),
        stack.height + pushes.sum(dtype=jnp.int32),
    )


def _rank(chosen: jax.Array) -> jax.Array:
    return jnp.cumsum(chosen, dtype=jnp.int32)


def _pack(box: Box) -> jax.Array:
    return transposed(jnp.vstack(box))


def _unpack(packed: jax.Array, like: Box) -> Box:
    ends = np.cumsum([len(x) if x.ndim == 2 else 1 for x in like])
    parts = jnp.split(packed, ends[:-1])
    return Box(*(part if x.ndim == 2 else part[0] for part, x in zip(parts, like, strict=True)))
