"""Depth-first branch and bound, with a table and a stack of boxes in each vector lane.

No lane looks at another, so a table's result does not depend on its batch.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core import precision, profile
from jaxrank1.core.lanes import least, materialise, take, take_lanes, total, transposed
from jaxrank1.core.tall import boxes
from jaxrank1.core.tall.boxes import Box
from jaxrank1.core.tall.incumbent import Incumbent, climbed
from jaxrank1.core.two_way import work_queue
from jaxrank1.core.two_way.algorithm import Algorithm, Peak
from jaxrank1.core.watch import Watch

_DEPTH = 24  # Room in the stack, for each column.
_STALLED = 0.9  # A box that keeps this much of its width is halved.
_TABLES_TO_A_LANE = 16  # The queue ends with idle lanes, for as long as one table takes.


class _Table(NamedTuple):
    p: jax.Array
    least_share: jax.Array


class _Search(NamedTuple):
    best: Incumbent
    box: Box
    height: jax.Array
    """How many boxes wait, or −1 once the one in hand is gone too."""
    steps: jax.Array


def suits(rows: int, cols: int) -> bool:
    """Whether it beats a search over both factors. Each column about trebles its boxes."""
    return 3 <= cols <= 7 and rows >= 3 * cols


def gap(rows: int, cols: int) -> float:
    """The optimum of a table that has `converged` is at most this fraction above its π."""
    return 5e-11 + 8 * boxes.rounding(rows, cols)


@functools.cache
def planner(rows: int, cols: int, patience: int) -> Algorithm:
    """The search, in float64. It gives a table up after `patience` times the usual boxes.

    That table is feasible, but has not `converged`.
    """
    kernel = functools.partial(_search, quota=patience * _usual_boxes(rows, cols))
    return Algorithm(
        kernel, 3 * rows * cols, operations(rows, cols), queued=2 * _TABLES_TO_A_LANE, overrun=16
    )


def operations(rows: int, cols: int) -> int:
    """Roughly the arithmetic for a table of counts."""
    return _usual_boxes(rows, cols) * _box_operations(rows, cols)


def _usual_boxes(rows: int, cols: int) -> int:
    return int(40 * 2.4 ** (cols - 2) * (rows / 20) ** 0.25)


def _box_operations(rows: int, cols: int) -> int:
    return 3000 + 50 * rows * cols


def _search(p: jax.Array, watch: Watch, quota: int) -> Peak:
    rows, cols, tile = p.shape
    kind, usual = profile.current(), _usual_boxes(rows, cols)
    lanes = min(max(tile // _TABLES_TO_A_LANE, kind.most_boxes // 2), tile)
    between_climbs = 2 ** (cols - 2)  # A climb tries every subset, so this keeps its share small.

    margin = materialise(total(p))
    S = materialise(margin / total(margin)[None])
    pi = materialise(total(materialise(least(p.swapaxes(0, 1) / S[:, None]))))
    high = jnp.minimum(margin / pi[None] * (1 + boxes.rounding(rows, cols)), 1)
    table = _Table(p, boxes.least_shares(p, precision.floor(p.dtype)))
    roots = materialise((table, Box(boxes.least_shares(p, 0), high, S), pi))

    def begin(job: jax.Array) -> tuple[_Table, _Search]:
        table, box, pi = jax.tree.map(lambda x: take_lanes(x, job), roots)
        none = jnp.zeros_like(job)
        return table, _Search(Incumbent(pi, box.point, jnp.zeros_like(pi)), box, none, none)

    def advance(
        table: _Table, state: _Search, stack: jax.Array, _: Watch
    ) -> tuple[_Search, jax.Array]:
        state = state._replace(best=materialise(climbed(table.p, state.best)))
        return lax.fori_loop(0, between_climbs, lambda _, x: _step(table, *x), (state, stack))

    def outcome(state: _Search) -> tuple[jax.Array, jax.Array]:
        proven = (state.height < 0) & (state.best.reach > 0)
        hopeless = (state.height >= _DEPTH * cols) | (state.steps >= quota)
        return proven | hopeless, jnp.vstack([state.best.S, proven.astype(p.dtype)])

    schedule = work_queue.Schedule(
        jobs=tile,
        lanes=lanes,
        burst=max(16 // between_climbs, kind.steps_between_checks),
        usual_steps=usual // between_climbs,
        most_steps=quota // between_climbs + 1,
        step_cost=between_climbs * _box_operations(rows, cols),
    )
    stack = jnp.zeros_like(p, shape=(lanes * (_DEPTH * cols + 1), 3 * cols))
    ends = materialise(work_queue.drain(begin, advance, outcome, schedule, watch, stack))
    return Peak(precision.floored(ends[:cols]), ends[cols] > 0)


def _step(table: _Table, state: _Search, stack: jax.Array) -> tuple[_Search, jax.Array]:
    """Shrink the box in hand, and then keep it, halve it or take the next."""
    best, old, height, steps = state
    rows, cols, lanes = table.p.shape
    busy = (height >= 0) & (height < _DEPTH * cols)
    box, empty, S, pi = boxes.shrink(table.p, old, best.pi * (1 + gap(rows, cols) / 2))
    best = best.offered(jnp.where(busy, pi, 0), S)
    ends = materialise(empty | best.covers(box.low, box.high))
    divides = materialise(~ends & (box.width() >= _STALLED * old.width()))
    # The far half goes first. By the time that the near one is needed, the climb has ended.
    far, near = boxes.halves(box, divides, table.least_share)

    bottom = jnp.arange(lanes, dtype=height.dtype) * (len(stack) // lanes)
    stack = stack.at[bottom + jnp.maximum(height, 0)].set(
        transposed(jnp.concatenate(near)),
        mode="promise_in_bounds",
        unique_indices=True,
        wrap_negative_indices=False,
    )
    top = materialise((bottom + jnp.maximum(height - 1, 0)) * 3 * cols)
    places = jnp.arange(3 * cols, dtype=top.dtype).reshape(3, cols, 1) + top[None, None]
    popped = (take(stack.ravel(), place) for place in places)
    box = Box(*(jnp.where(ends[None], new, kept) for new, kept in zip(popped, far, strict=True)))
    return _Search(best, box, jnp.where(busy, height + divides - ends, height), steps + 1), stack
