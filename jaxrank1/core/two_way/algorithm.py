"""All that the algorithms share: from any stack of tables to tiles, and back to a `Solution`."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from jaxrank1.core import precision, profile
from jaxrank1.core.lanes import least, map_tiles, materialise, total, transposed
from jaxrank1.core.two_way.gradient import Tangent, solution_tangent
from jaxrank1.core.two_way.solution import Solution
from jaxrank1.core.watch import UNWATCHED, Watch


class Peak(NamedTuple):
    """What a kernel finds for T tables."""

    S: jax.Array
    """The column factor (J, T), at any scale."""
    converged: jax.Array | bool = True
    pi: jax.Array | None = None
    """Its value, if the kernel has that to rounding. A caller who wants no more is spared S."""


Kernel = Callable[[jax.Array, Watch], Peak]
Finish = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array, jax.Array]]


class Algorithm(NamedTuple):
    """A search for the column factor, made for one shape (I, J) with I ≥ J."""

    kernel: Kernel
    """Maps T positive tables (I, J, T) that sum to 1 to their best column factors."""
    words: int
    """Numbers in working memory for each table. It sets the size of a tile."""
    operations: int
    """Roughly the arithmetic for each table. It sets the size of a chunk."""
    lanes: int = 1
    """Vector lanes that each table fills, if the kernel follows several starts at once."""
    queued: int = 1
    """How many usual tiles to take at once, if the kernel queues its own work."""
    overrun: int = 1
    """How many times the usual `operations` a table may well take."""
    finish: Finish | None = None
    """Maps the true cells and S to π, R and S, for a model other than plain independence."""
    tangent: Tangent = solution_tangent
    """The derivative of that model's solution."""

    def tile(self, dtype: DTypeLike) -> int:
        """How many tables the kernel takes at once on the default platform."""
        table_bytes = self.words * jnp.dtype(dtype).itemsize
        return self.queued * profile.current().tile(self.queued * table_bytes, self.lanes)


Planner = Callable[[int, int], Algorithm]
"""Makes the algorithm for I rows and J ≤ I columns, or raises ValueError past its limits."""


def plan(planner: Planner, shape: tuple[int, ...]) -> Algorithm:
    """The algorithm for tables of this shape, either way round."""
    if len(shape) < 2 or 0 in shape[-2:]:
        raise ValueError(f"A table needs at least one row and one column, but got shape {shape}.")
    return planner(max(shape[-2:]), min(shape[-2:]))


def solve_traced(planner: Planner, tables: ArrayLike) -> Solution:
    """Solve tables of shape (..., I, J), under any of JAX's transformations."""
    tables = as_floats(tables)
    return _transformable(plan(planner, tables.shape))(tables)


def as_floats(tables: ArrayLike) -> jax.Array:
    """The tables in their own float32 or float64, or else in JAX's default of the two."""
    tables = jnp.asarray(tables)
    if jnp.iscomplexobj(tables):
        raise ValueError(f"A table holds real numbers, but got {tables.dtype}.")
    return tables if tables.dtype in (jnp.float32, jnp.float64) else tables.astype(float)


@functools.lru_cache(maxsize=128)
def _transformable(algorithm: Algorithm) -> Callable[[jax.Array], Solution]:
    @jax.custom_batching.custom_vmap
    def stacked(tables: jax.Array) -> Solution:
        flat = solve_stack(algorithm, tables.reshape(-1, *tables.shape[-2:]))
        return jax.tree.map(lambda x: x.reshape(tables.shape[:-2] + x.shape[1:]), flat)

    # A caller's vmap joins the stack, and so gets the same tiles and bounded memory.
    stacked.def_vmap(lambda _size, _batched, tables: (stacked(tables), Solution._make([True] * 4)))

    # The flag passes through as a number, since shard_map rejects the tangent of a boolean.
    @jax.custom_jvp
    def solve(tables: jax.Array) -> Solution:
        solution = stacked(tables)
        return solution._replace(converged=solution.converged.astype(tables.dtype))

    @solve.defjvp
    def _(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[Solution, Solution]:
        solution = solve(*primals)
        return solution, algorithm.tangent(*primals, solution, *tangents)

    @jax.jit
    def flagged(tables: jax.Array) -> Solution:
        solution = solve(tables)
        return solution._replace(converged=solution.converged > 0)

    return flagged


def solve_stack(
    algorithm: Algorithm,
    tables: jax.Array,
    count: jax.Array | None = None,
    watch: Watch = UNWATCHED,
) -> Solution:
    """Solve a stack (N, I, J) tile by tile. With `count`, later tables are only padding.

    If `watch` stops the work, the tables that were not finished are feasible but not `converged`.
    """
    chex.assert_rank(tables, 3)
    size, rows, cols = tables.shape
    if rows < cols:
        pi, s, r, converged = solve_stack(algorithm, tables.swapaxes(1, 2), count, watch)
        return Solution(pi, r, s, converged)
    blank = Solution(
        jnp.zeros_like(tables, shape=size),
        jnp.full_like(tables, 1 / rows, shape=(size, rows)),
        jnp.full_like(tables, 1 / cols, shape=(size, cols)),
        jnp.zeros_like(tables, bool, shape=size),
    )
    tile = min(algorithm.tile(tables.dtype), size)
    whole = jnp.maximum(size if count is None else count, max(tile, 1))
    longest = algorithm.overrun * algorithm.operations

    def solve_tile(part: tuple[jax.Array, jax.Array]) -> Solution:
        tables, numbers = part
        inside = watch.within(jnp.minimum(numbers[0], whole - tile) / whole, tile / whole)
        return _solve_tile(algorithm, tables, inside.over(tile * longest))

    numbered = (tables, jnp.arange(size))
    return map_tiles(solve_tile, numbered, blank, tile, count, watch, algorithm.operations)


def _solve_tile(algorithm: Algorithm, tables: jax.Array, watch: Watch) -> Solution:
    cells = transposed(tables.reshape(len(tables), -1)).reshape(*tables.shape[1:], -1)
    mass = total(total(jnp.where(cells >= 0, cells, jnp.nan)))
    mass = materialise(jnp.where((mass > 0) & (mass < jnp.inf), mass, jnp.nan))
    p = cells / mass[None, None]
    S, converged, value = algorithm.kernel(materialise(precision.floored(p)), watch)
    if watch is not UNWATCHED:
        # A kernel that was stopped may return anything. The question waits for S to be ready.
        S, value = jnp.where(((least(S) > 0) & (total(S) < jnp.inf))[None], S, 1), None
        converged &= watch.ask(1 + 0 * S[0, 0])
    pi, R, S = (algorithm.finish or _fit_under)(materialise(p), S)
    pi = pi if value is None else value
    pi = jnp.where(pi > 1 - 8 * jnp.finfo(pi.dtype).eps, 1, pi)
    invalid = 0 * mass  # NaN where the table is invalid, and 0 elsewhere.
    row_mass, col_mass = materialise((total(R) + invalid, total(S) + invalid))
    r, s = R / row_mass[None], S / col_mass[None]
    return Solution(pi + invalid, r.T, s.T, converged & (mass > 0))


def _fit_under(p: jax.Array, S: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """π and factors that fit under the true cells, from a column factor for the floored ones."""
    S = materialise(S / total(S)[None])
    # At a zero cell R_i S_j ≤ floor. Either S_j is negligible and goes, or R_i becomes 0.
    negligible = math.sqrt(len(p) * precision.floor(p.dtype))
    R = materialise(_largest_factor(p.swapaxes(0, 1), jnp.where(negligible < S, S, 0)))
    S = materialise(_largest_factor(p, R))
    return total(R) * total(S), R, S


def _largest_factor(p: jax.Array, R: jax.Array) -> jax.Array:
    """The largest S with R S' ≤ p."""
    return least(jnp.where(R[:, None] > 0, p / R[:, None], jnp.inf))
