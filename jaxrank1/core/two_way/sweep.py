"""Levin's sweep over subsets of the columns: a local search, from one start for each column.

All subsets are scored at once, and the first that improves, in cyclic order from the current one,
makes the move. That is the paper's path. A start that ends hands its lane to the next one.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core import precision, profile
from jaxrank1.core.lanes import (
    accumulate,
    first_largest,
    least,
    lesser,
    materialise,
    take_lanes,
    total,
)
from jaxrank1.core.two_way import two_columns, work_queue
from jaxrank1.core.two_way.algorithm import Algorithm, Peak, solve_traced
from jaxrank1.core.two_way.solution import Solution
from jaxrank1.core.watch import Watch

MAX_OPERATIONS = 1_000_000_000_000
"""The most arithmetic that one table may be expected to need. It admits 21x21 and 40,000x3."""

_BLOCK_COLUMNS = 8  # The subsets of this many columns are in memory at once.


def levin(table: ArrayLike, *, max_moves: int | None = None) -> Solution:
    """A local maximum of π with P ≥ π r s', for each table of shape (..., I, J).

    Each start makes at most `max_moves` moves, by default 10 I J. If one is cut short,
    `converged` is False and the result is still feasible. Otherwise like `exact`.
    """
    return solve_traced(functools.partial(planner, max_moves=max_moves), table)


def affordable(rows: int, cols: int) -> bool:
    """Whether `levin` takes tables with I = `rows` ≥ J = `cols`."""
    return cols <= 2 or (cols < 31 and _operations(rows, cols) <= MAX_OPERATIONS)


@functools.cache
def planner(rows: int, cols: int, max_moves: int | None = None) -> Algorithm:
    """The sweep. With two columns it ends at the closed form, which long tables go to directly."""
    if max_moves is not None and max_moves < 0:
        raise ValueError(f"max_moves must be 0 or more, but got {max_moves}.")
    if two_columns.preferred(rows, cols):
        return two_columns.planner(rows, cols)
    if not affordable(rows, cols):
        raise ValueError(
            f"A {rows}x{cols} table has too many subsets to sweep. The limit is about 21x21, "
            "100x16 or 40,000x3, either way round."
        )
    kernel = functools.partial(
        _sweep, max_moves=10 * rows * cols if max_moves is None else max_moves
    )
    return Algorithm(kernel, 3 * rows * cols, _operations(rows, cols), queued=8)


def _operations(rows: int, cols: int) -> int:
    return cols * _usual_moves(rows, cols) * _scan_operations(rows, cols)


def _usual_moves(rows: int, cols: int) -> int:
    return 2 * (rows + cols)


def _scan_operations(rows: int, cols: int) -> int:
    return 8 * rows * 2**cols


_Triple = tuple[jax.Array, jax.Array, jax.Array]


class _Climb(NamedTuple):
    """The state of one start of one table in each lane, along the last axis."""

    R: jax.Array
    S: jax.Array
    """The columns' factor before the latest move, and so the final one once there is none."""
    subset: jax.Array
    """Bit j says whether column j is in B. It is 0 once no subset improves."""
    moves: jax.Array


class _Side(NamedTuple):
    """What a subset B of the columns contributes to the test in step [2]."""

    slack: jax.Array
    """The least p_ij / (R_i S_j) over B, for each row. A is the rows where it is 1."""
    inside: jax.Array
    """The sum of S over B."""
    outside: jax.Array
    """The sum of S over the other columns."""


def _sweep(p: jax.Array, watch: Watch, max_moves: int) -> Peak:
    rows, cols, tile = p.shape
    # Step [0]. Each start of each table is a job.
    starts = jax.vmap(lambda column: column / total(column)[None], 1, 1)(p).reshape(rows, -1)
    starts = materialise(starts)

    def begin(job: jax.Array) -> tuple[jax.Array, _Climb]:
        R = take_lanes(starts, job)
        none = jnp.zeros_like(R[0], jnp.int32)
        return take_lanes(p, job % tile), _Climb(R, jnp.zeros_like(R[:cols]), none + 1, none)

    def advance(p: jax.Array, state: _Climb, _: None, watch: Watch) -> tuple[_Climb, None]:
        state = state._replace(S=materialise(least(p / state.R[:, None])))  # Step [5].
        Q = materialise(p / (state.R[:, None] * state.S[None]))
        subset = materialise(_first_improving(Q, state, watch))
        moving = (subset > 0) & (state.moves < max_moves)
        R = jnp.where(moving[None], _move(Q, state, subset), state.R)
        return _Climb(R, state.S, subset, state.moves + 1), None

    def outcome(state: _Climb) -> tuple[jax.Array, jax.Array]:
        stopped = state.subset == 0
        return stopped | (state.moves > max_moves), jnp.vstack([state.S, stopped.astype(p.dtype)])

    subsets = 2 ** min(cols, _BLOCK_COLUMNS)
    lane_bytes = p.dtype.itemsize * (subsets + 2 * rows * (cols + math.isqrt(subsets)))
    # There are several jobs for each lane, unless there are few in all.
    lanes = min(
        2 * profile.current().tile(2 * lane_bytes, 1), max(cols * tile // 8, 96), cols * tile
    )
    burst = max(min(max(2, (rows + cols) // 4), 4), profile.current().steps_between_checks)
    schedule = work_queue.Schedule(
        cols * tile,
        lanes,
        burst,
        _usual_moves(rows, cols),
        max_moves + 1,
        _scan_operations(rows, cols),
    )
    ends = materialise(work_queue.drain(begin, advance, outcome, schedule, watch, None))
    S, stopped = ends[:cols].reshape(cols, cols, tile), ends[cols].reshape(cols, tile)
    best = materialise(first_largest(total(S)))
    return Peak(jnp.take_along_axis(S, best[None, None], 1)[:, 0], least(stopped) > 0)


def _first_improving(Q: jax.Array, state: _Climb, watch: Watch) -> jax.Array:
    """Steps [1] to [3]: the next subset that passes the test, or 0."""
    rows, cols, lanes = Q.shape
    held = min(cols, _BLOCK_COLUMNS)
    split = held // 2

    def all_sides(first: int, last: int) -> _Side:
        return jax.vmap(lambda B: _side(Q[:, first:last], state.S[first:last], B[None]))(
            jnp.arange(2 ** (last - first), dtype=jnp.int32)
        )

    # A subset joins one half from each list, which costs I steps, not I J.
    lows, highs = materialise((all_sides(0, split), all_sides(split, held)))
    numbers = jnp.arange(2**held, dtype=jnp.int32).reshape(-1, 2**split)

    def wait(high: _Side, low: _Side, subset: jax.Array) -> jax.Array:
        ahead = (subset - state.subset) & (2**cols - 1)
        return jnp.where(_improves(high, low, state.R), ahead, 2**cols)

    def scan_block(block: jax.Array, soonest: jax.Array) -> jax.Array:
        upper = highs
        if cols > held:
            top = _side(Q[:, held:], state.S[held:], block[None])
            upper = materialise(jax.vmap(_join, (0, None))(highs, top))
        waits = jax.vmap(jax.vmap(wait, (None, 0, 0)), (0, None, 0))(
            upper, lows, numbers + (block << held)
        )
        return lesser(soonest, least(materialise(least(materialise(waits)))))

    none = jnp.full_like(state.subset, 2**cols)
    cost = lanes * _scan_operations(rows, held)
    soonest = watch.repeat(2 ** (cols - held), scan_block, none, cost=cost)
    return jnp.where(soonest < none, (state.subset + soonest) & (2**cols - 1), 0)


def _side(Q: jax.Array, S: jax.Array, subset: jax.Array) -> _Side:
    member = (subset[None] >> jnp.arange(len(S), dtype=jnp.int32)[:, None]) & 1 == 1
    slack = least(jnp.where(member[:, None], Q.swapaxes(0, 1), jnp.inf))
    return _Side(slack, total(jnp.where(member, S, 0)), total(jnp.where(member, 0, S)))


def _join(a: _Side, b: _Side) -> _Side:
    return _Side(lesser(a.slack, b.slack), a.inside + b.inside, a.outside + b.outside)


def _tight(slack: jax.Array) -> jax.Array:
    return slack <= 1 + precision.tolerance(slack.dtype)


def _improves(high: _Side, low: _Side, R: jax.Array) -> jax.Array:
    """Whether m σ > ρ. It is false, through ∞ · 0, if B is empty or A holds every row."""

    def add_row(sums: _Triple, row: _Triple) -> _Triple:
        (m, in_A, outside_A), (high_slack, low_slack, R_i) = sums, row
        slack = lesser(high_slack, low_slack)
        A = _tight(slack)
        tied = lax.select(A, R_i, zero)
        return lesser(m, lax.select(A, infinity, slack)), in_A + tied, outside_A + (R_i - tied)

    zero, infinity = jnp.zeros_like(R[0]), jnp.full_like(R[0], jnp.inf)
    m, in_A, outside_A = accumulate(add_row, (infinity, zero, zero), (high.slack, low.slack, R))
    gain, loss = m * outside_A * (high.inside + low.inside), in_A * (high.outside + low.outside)
    return gain > loss * (1 + precision.tolerance(R.dtype))


def _move(Q: jax.Array, state: _Climb, subset: jax.Array) -> jax.Array:
    """Step [4], as a product and a division: the paper's 1 − τ cancels when m is huge."""
    slack = materialise(_side(Q, state.S, subset).slack)
    m = materialise(least(jnp.where(_tight(slack), jnp.inf, slack)))
    R = materialise(jnp.where(_tight(slack), state.R, state.R * m[None]))
    return R / total(R)[None]
