"""The global optimum, from a visit to every vertex with no branches.

F_i(α) = min_j F_{i−1}(α − e_j) p_ij is the cheapest assignment of the first i rows that puts α_j
of them in column j. Each β that sums to I − 1 names the vertex S_j = F_I(β + e_j).
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core import precision
from jaxrank1.core.lanes import first_largest, materialise, minimum, most, take
from jaxrank1.core.two_way import two_columns
from jaxrank1.core.two_way.algorithm import Algorithm, Peak
from jaxrank1.core.two_way.compositions import Indices, level_size, lowered, raised
from jaxrank1.core.watch import UNWATCHED, Watch

MAX_PRODUCTS = 6_000_000
"""The most values of F_I that one table may need. It admits 13x13, 18x10 and 300x4."""
MAX_OPERATIONS = 20_000_000_000
"""The most arithmetic that one table may need. It admits 1,500x3."""

# Straight-line code is faster than a loop, but more of it than this compiles too slowly.
_UNROLLED_ROWS = 14
_UNROLLED_CELLS = 100
_GATHER = 8  # A product from a gathered entry takes as long as so many plain operations.


def affordable(rows: int, cols: int) -> bool:
    """Whether `exact` takes tables with I = `rows` ≥ J = `cols`."""
    return cols <= 2 or can_visit(rows, cols)


def can_visit(rows: int, cols: int) -> bool:
    """Whether the vertices are few enough for the enumeration itself."""
    # The first test spares a huge table the binomial coefficient.
    return (
        cols < 20
        and level_size(rows, cols) <= MAX_PRODUCTS
        and _operations(rows, cols) <= MAX_OPERATIONS
    )


@functools.cache
def planner(rows: int, cols: int) -> Algorithm:
    """The quickest exact algorithm for the shape."""
    if two_columns.preferred(rows, cols):
        return two_columns.planner(rows, cols)
    return visit_vertices(rows, cols)


def visit_vertices(rows: int, cols: int) -> Algorithm:
    """The enumeration itself."""
    if not can_visit(rows, cols):
        raise ValueError(
            f"A {rows}x{cols} table has too many vertices to visit them all. The limit is about "
            "13x13, 18x10, 300x4 or 1,500x3, either way round."
        )
    words = 3 * level_size(rows, cols) + 3 * rows * cols
    return Algorithm(best_vertex, words, _operations(rows, cols))


def _operations(rows: int, cols: int) -> int:
    return 2 * cols * level_size(rows, cols + 1) + _scoring(rows, cols)


def _scoring(rows: int, cols: int) -> int:
    return 2 * rows * cols * level_size(rows - 1, cols)


class _Products(NamedTuple):
    """A way to hold products of I cells that neither underflows nor overflows."""

    first_row: jax.Array
    cells: jax.Array
    times: Callable[[jax.Array, jax.Array], jax.Array]
    infinity: float
    factor: Callable[[list[jax.Array]], list[jax.Array]]
    """Turns the J products of a vertex into S, at some scale."""

    @property
    def direct(self) -> bool:
        """Whether they are held as they are, and not as logarithms."""
        return self.times is lax.mul


def _products(p: jax.Array) -> _Products:
    rows, span = len(p), -math.log(precision.floor(p.dtype))
    if (rows + 1) * span / 2 < -math.log(jnp.finfo(p.dtype).tiny):
        return _Products(p[0] * math.exp(rows * span / 2), p, lax.mul, math.inf, lambda F: F)
    cells, unit, infinity = jnp.log(p), 1.0, math.inf
    if p.dtype == jnp.float32:
        # Sums of logarithms would lose too many of its digits; in fixed point they lose none.
        infinity = np.iinfo(np.int32).max
        unit = 2.01 * rows * span / infinity
        cells = jnp.round(jnp.minimum(cells, 0) / unit).astype(jnp.int32)

    def factor(F: list[jax.Array]) -> list[jax.Array]:
        ratios = [jnp.exp((F_j - F[0]).astype(p.dtype) * unit) for F_j in F[1:]]
        return [jnp.ones_like(F[0], p.dtype), *ratios]

    cells = materialise(cells)
    return _Products(cells[0], cells, lax.add, infinity, factor)


def best_vertex(p: jax.Array, watch: Watch, counted: np.ndarray | None = None) -> Peak:
    """The kernel. With a mask `counted`, only its cells add to a vertex's value.

    Cells outside the mask may then be infinite, to drop their constraints.
    """
    rows, cols, _ = p.shape
    products, up = _products(p), raised(rows - 1, cols)
    scoring = _scoring(rows, cols) / _operations(rows, cols)
    F = _assignments(products, lowered(rows, cols), watch.within(0, 1 - scoring))

    def vertices(block: jax.Array) -> list[jax.Array]:
        # XLA would store all the factors before a loop over blocks. Only exponentials repay that.
        loops = products.direct and rows * cols > _UNROLLED_CELLS
        tied = materialise((F, block))[0] if loops else F
        return products.factor([take(tied, up_j) for up_j in up])

    values = _values(p, vertices, counted, watch.within(1 - scoring, scoring))
    best = materialise(first_largest(values))
    numbers = jnp.stack([take(jnp.asarray(up_j), best) for up_j in up])
    winner = jnp.take_along_axis(
        F, numbers, 0, mode="promise_in_bounds", wrap_negative_indices=False
    )
    S = materialise(jnp.stack(products.factor(list(winner))))
    # Sums of logarithms carry more rounding than the refit does.
    return Peak(S, pi=most(values) if products.direct and counted is None else None)


def _assignments(products: _Products, down: Indices, watch: Watch = UNWATCHED) -> jax.Array:
    """F_I, with infinity at number 0."""
    rows, cols, _ = products.cells.shape

    def add_row(k: int | jax.Array, F: jax.Array, done: int, level: int) -> jax.Array:
        row = lax.dynamic_index_in_dim(products.cells, done + k, keepdims=False)
        sources = [down_j[: 1 + level_size(level, cols)] for down_j in down]
        terms = (
            products.times(take(F, source * (source < len(F))), row[j][None])
            for j, source in enumerate(sources)
        )
        return materialise(functools.reduce(minimum, terms))

    first = jnp.pad(products.first_row[::-1], ((1, 0), (0, 0)), constant_values=products.infinity)
    F = materialise(first)
    for done, level in itertools.pairwise(_stages(rows, cols)):
        F = add_row(0, F, done, level)
        if level > done + 1:
            begun, ended = (
                level_size(k, cols + 1) / level_size(rows, cols + 1) for k in (done, level)
            )
            step = functools.partial(add_row, done=done + 1, level=level)
            stage = watch.within(begun, ended - begun)
            F = stage.repeat(level - done - 1, step, F, cost=_GATHER * cols * F.size)
    return F


def _stages(rows: int, cols: int) -> list[int]:
    """The levels at which F grows. Between two of them, one loop works at the larger size."""
    if rows <= _UNROLLED_ROWS:
        return list(range(1, rows + 1))
    # Each stage takes time to compile, so there are four, placed to waste the least arithmetic.
    return sorted({1, *(round(rows * (k / 4) ** (1.7 / cols)) for k in range(1, 5))})


def _values(
    p: jax.Array,
    vertices: Callable[[jax.Array], list[jax.Array]],
    counted: np.ndarray | None,
    watch: Watch,
) -> jax.Array:
    """(ΣR)(ΣS) at each vertex, where R_i = min_j p_ij / S_j."""
    rows, cols, tile = p.shape
    blocks = -(-rows * cols // _UNROLLED_CELLS)
    height = -(-rows // blocks)

    def in_blocks(x: ArrayLike) -> jax.Array:
        padded = jnp.pad(x, ((0, blocks * height - rows), (0, 0), (0, 0)))
        return padded.reshape(blocks, height, cols, -1)

    def add_block(k: jax.Array, values: jax.Array) -> jax.Array:
        cells, weights = jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, k, 0, False), stacked)
        S = vertices(k)
        inverse = [1 / S_j for S_j in S]
        R = [functools.reduce(minimum, _scaled(row, inverse)) for row in cells]
        if weights is None:
            return values + _sum(R) * _sum(S)
        value = _sum([R_i * _sum(_scaled(row, S)) for R_i, row in zip(R, weights, strict=True)])
        # A tree that needs a dropped constraint is no vertex, and has an infinite product.
        return values + jnp.where((_sum(S) < jnp.inf) & (_sum(inverse) < jnp.inf), value, 0)

    weights = None if counted is None else in_blocks(counted[..., None].astype(p.dtype))
    stacked = (in_blocks(p), weights)
    start = jnp.zeros_like(p, shape=(level_size(rows - 1, cols), tile))
    cost = (2 * height + _GATHER) * cols * start.size
    return materialise(watch.repeat(blocks, add_block, start, cost=cost))


def _scaled(row: jax.Array, columns: list[jax.Array]) -> list[jax.Array]:
    return [lax.mul(lax.slice_in_dim(row, j, j + 1), x) for j, x in enumerate(columns)]


def _sum(terms: list[jax.Array]) -> jax.Array:
    return functools.reduce(lax.add, terms)
