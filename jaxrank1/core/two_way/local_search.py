"""A local search for large tables, from many starts, with polynomial steps.

A move scales a subset B of the columns by the best factor there is. With each row's least ratio
inside B and outside it, that is a table with two columns, which has a closed form. Levin's sweep
tries all 2^J subsets. This one tries 2J: each stage in the growth of a spanning tree of tight
cells, and then each branch of that tree. At a vertex, the branches give the polyhedron's edges.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core import precision, profile
from jaxrank1.core.lanes import (
    either,
    first_largest,
    least,
    lesser,
    materialise,
    most,
    total,
)
from jaxrank1.core.two_way import two_columns
from jaxrank1.core.two_way.algorithm import Algorithm, Peak, solve_traced
from jaxrank1.core.two_way.solution import Solution
from jaxrank1.core.watch import UNWATCHED, Watch

MAX_CELLS = 1_000_000
"""The largest table that is taken."""

# Numbers of starts, each with the fewest sweeps that make so many worth having.
_EFFORTS = ((192, 16), (96, 16), (48, 16), (16, 16), (8, 3), (1, 0))
_MOST_SWEEPS = 64
_PATIENCE = 3  # Ties allow many trees, so one idle sweep proves little.
_OPERATIONS = 4_000_000_000  # What one table may cost, unless one sweep costs more.
_SPREAD = 2.5  # The standard deviation of log S among the starts.


def local(table: ArrayLike) -> Solution:
    """A local maximum of π with P ≥ π r s', for each table of shape (..., I, J).

    It is the best from up to 192 fixed starts, so it repeats. `converged` is False if the best
    was still rising when the work allowed for one table ran out. Otherwise like `exact`.
    """
    return solve_traced(planner, table)


@functools.cache
def planner(rows: int, cols: int) -> Algorithm:
    """The search, with as many starts as the shape can afford."""
    if cols <= 2:
        return two_columns.planner(rows, cols)
    check_size(rows, cols)
    starts, sweeps = effort(rows, cols)
    kernel = functools.partial(_best_of_starts, starts=starts, sweeps=sweeps)
    operations = min(sweeps, _usual_sweeps(cols)) * sweep_operations(rows, cols, starts)
    return Algorithm(kernel, 3 * starts * rows * (cols + 8), operations, lanes=starts)


def check_size(rows: int, cols: int) -> None:
    """Refuse a table on which a single sweep would take too long."""
    if rows * cols > MAX_CELLS:
        raise ValueError(
            f"A {rows}x{cols} table is too large to search. With more than two rows and columns, "
            f"the limit is {MAX_CELLS:,} cells."
        )


def sweep_operations(rows: int, cols: int, starts: int) -> int:
    """Roughly the arithmetic of one sweep. A start or two would leave most of each vector idle."""
    return max(starts, 4) * cols * rows * (8 * cols + 4 * min(rows, 200))


def effort(rows: int, cols: int) -> tuple[int, int]:
    """How many starts a table gets, and the most sweeps for each."""
    for starts, fewest in _EFFORTS:
        sweeps = _OPERATIONS // sweep_operations(rows, cols, starts)
        if sweeps >= fewest:
            break
    return starts, min(max(sweeps, 1), _MOST_SWEEPS)


def _usual_sweeps(cols: int) -> int:
    return 4 + cols // 2


def start_factors(count: int, cols: int) -> np.ndarray:
    """The starts as multiples of the column margin, (count, J). The first is the margin itself."""
    size, keep = np.random.default_rng(0).normal(size=(count, 2, cols + 1)).swapaxes(0, 1)
    factors = np.exp(_SPREAD * size[:, 1:])
    # A table with zeros may be best with few columns, so every third start leaves some out.
    factors[2::3] *= (keep[:, 1:] > keep[:, :1] / 2)[2::3]
    factors[0] = 1
    return factors


def _best_of_starts(p: jax.Array, watch: Watch, starts: int, sweeps: int) -> Peak:
    rows, cols, tile = p.shape
    # The starts fill a CPU's vectors. An accelerator needs the whole tile.
    together = tile if profile.current().needs_wide_tiles else 1
    factors = np.tile(start_factors(starts, cols).T.astype(p.dtype), together)
    cost = min(sweeps, _usual_sweeps(cols)) * sweep_operations(rows, cols, starts * together)

    def solve_next(k: jax.Array, found: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        tables = lax.dynamic_slice_in_dim(p, k * together, together, 2)
        tables = tables.repeat(starts, 2) if together > 1 else tables
        S, seeds = precision.floored(total(tables) * factors), np.tile(np.arange(starts), together)
        inside = watch.within(k * together / tile, together / tile).over(cost)
        S, pi, converged, _ = climb(tables, S, jnp.asarray(seeds), sweeps, inside)
        best = pi.reshape(together, starts).argmax(1) + starts * jnp.arange(together)
        return tuple(
            lax.dynamic_update_slice_in_dim(whole, x[..., best], k * together, whole.ndim - 1)
            for whole, x in zip(found, (S, converged), strict=True)
        )

    blank: tuple[jax.Array, ...] = (total(p), jnp.zeros_like(p[0, 0], bool))
    return Peak(*watch.repeat(tile // together, solve_next, blank, cost=cost))


def climb(
    p: jax.Array, S: jax.Array, seeds: jax.Array, sweeps: int | jax.Array, watch: Watch = UNWATCHED
) -> tuple[jax.Array, ...]:
    """From each S (J, T): a vertex at least as good, its π, `converged`, and the sweeps taken.

    `p` is (I, J, T), or (I, J, 1) for many starts on one table. `seeds` (T,) vary the trees.
    If `watch` stops it, S is still at least as good and π is its value.
    """
    cols = len(S)
    rise = 1 + 16 * jnp.finfo(p.dtype).eps
    everything = total(total(p)) / rise

    def finished(state: tuple[jax.Array, ...]) -> jax.Array:
        _, pi, idle, done = state
        solved = pi >= everything
        ended = (idle >= _PATIENCE) | (solved.any() if p.shape[-1] == 1 else solved)
        return ended.all() | (done >= sweeps)

    def fraction(done: jax.Array, _: object = None) -> jax.Array:
        return jnp.maximum(done / sweeps, jnp.tanh(done / _usual_sweeps(cols)))

    def again(done: jax.Array, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        S, pi, idle, _ = state
        root = (seeds + done * (1 + cols // _PATIENCE)) % cols
        inside = watch.within(fraction(done), fraction(done + 1) - fraction(done))
        moved = _sweep(p, S, root.astype(jnp.int32), inside)
        value, going = value_at(p, moved), idle < _PATIENCE
        idle = jnp.where(going & (value > pi * rise), 0, idle + 1)
        return jnp.where(going[None], moved, S), jnp.where(going, value, pi), idle, done + 1

    pi = value_at(p, S)
    state: tuple[jax.Array, ...] = (S, pi, jnp.zeros_like(pi, jnp.int32), jnp.int32(0))
    cost = sweep_operations(len(p), *S.shape)
    S, pi, idle, done = watch.until(
        finished, again, state, most=_MOST_SWEEPS, cost=cost, done=fraction
    )
    return S, pi, (idle > 0) | (pi >= everything), done


def value_at(p: jax.Array, S: jax.Array) -> jax.Array:
    """(ΣR)(ΣS) for the largest R that S allows."""
    R = least(p.swapaxes(0, 1), materialise(1 / S)[:, None], of=jnp.multiply)
    return total(materialise(R)) * total(S)


def _sweep(p: jax.Array, S: jax.Array, root: jax.Array, watch: Watch) -> jax.Array:
    cols = len(S)
    column = jnp.arange(cols, dtype=jnp.int32)[:, None]

    def grow(
        S: jax.Array, R: jax.Array, tree: jax.Array, branches: jax.Array
    ) -> tuple[jax.Array, ...]:
        """Link the set in hand to one more column, by the tightest row that they share."""
        tightness = R[:, None] * S[None] / p
        hold = materialise(most(jnp.where(tree[:, None], tightness.swapaxes(0, 1), 0)))
        pull = materialise(most(tightness * hold[:, None]))
        child = column == materialise(first_largest(jnp.where(tree, -1, pull)))[None]
        hold = materialise(most(jnp.where(child[:, None], tightness.swapaxes(0, 1), 0)))
        pull = materialise(most(tightness * hold[:, None]))
        parent = column == materialise(first_largest(jnp.where(tree, pull, -1)))[None]
        above = (branches & parent[None]).any(1) | child
        return tree | child, branches | (above[:, None] & child[None])

    def step(k: jax.Array, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        S, tree, branches = state
        growing = k < cols - 1
        branch = lax.dynamic_index_in_dim(branches, k - cols + 1, keepdims=False) & (
            column != root[None]
        )
        S, R = _move(p, S, materialise(jnp.where(growing, tree, branch)))
        return S, *either(growing, lambda: grow(S, R, tree, branches), lambda: (tree, branches))

    tree = column == root[None]
    branches = tree[:, None] & tree[None]
    cost = sweep_operations(len(p), *S.shape) / (2 * cols)
    state: tuple[jax.Array, ...] = (S, tree, branches)
    return watch.repeat(2 * cols - 1, step, state, cost=cost)[0]


def _move(p: jax.Array, S: jax.Array, B: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Scale the columns in B by the best factor, then let R and S grow until they are tight."""
    S, over_S = materialise((S, 1 / S))
    ratios = p.swapaxes(0, 1) * over_S[:, None]
    sides = [
        least(jnp.where(side[:, None], ratios, jnp.inf))
        * materialise(total(jnp.where(side, S, 0)))[None]
        for side in (B, ~B)
    ]
    pair = materialise(jnp.stack(sides, 1))
    split = _best_split(pair)
    R = materialise(lesser(pair[:, 0] / split[None], pair[:, 1]))
    R = materialise(R / materialise(total(R))[None])
    return materialise(least(p * materialise(1 / R)[:, None])), R


def _best_split(pair: jax.Array) -> jax.Array:
    """S_1 / S_2 at the optimum of tables (I, 2, T)."""
    if two_columns.preferred(len(pair), 2):
        S = two_columns.best_row(pair)
        return S[0] / S[1]
    odds, over = materialise((pair[:, 0] / pair[:, 1], pair[:, 1] / pair[:, 0]))
    values = materialise(
        total(
            lesser(
                pair[:, 0, None] * over[None],
                jnp.broadcast_to(pair[:, 1, None], (len(pair), *over.shape)),
            )
        )
        * (1 + odds)
    )
    return materialise(most(jnp.where(values == materialise(most(values))[None], odds, 0)))
