"""Array operations in the forms that XLA turns into vector code.

Kernels hold a tile of tables with the batch on the last axis, so that each vector lane works on
a table of its own. Nothing here changes a result.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from jaxrank1.core import profile
from jaxrank1.core.watch import UNWATCHED, Watch

Tree = TypeVar("Tree")

_LONGEST_CHAIN = 40
_STRANDS = 8  # A longer axis is cut in so many pieces, which are folded into one.


def materialise(tree: Tree) -> Tree:
    """Store the arrays, so that XLA does not compute them again inside each of their readers."""
    if profile.current().keeps_barriers:
        return lax.optimization_barrier(tree)
    # This compiler drops barriers before it fuses, but can't fuse across a loop that never runs.
    never = lax.optimization_barrier(False)
    return lax.while_loop(
        lambda state: state[0],
        lambda state: (False, lax.optimization_barrier(state[1])),
        (never, tree),
    )[1]


def transposed(x: jax.Array) -> jax.Array:
    """A matrix's transpose, stored that way round. XLA would rather only relabel it."""
    if not profile.current().needs_plain_loops:
        return x.T
    return materialise(materialise(x).T.ravel()).reshape(x.shape[::-1])


def take(rows: jax.Array, index: ArrayLike) -> jax.Array:
    """`rows[index]`, for indices known to be in range."""
    return rows.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def take_lanes(x: jax.Array, index: jax.Array) -> jax.Array:
    """`x[..., index]`, for indices known to be in range."""
    return x.at[..., index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def lesser(a: jax.Array, b: jax.Array) -> jax.Array:
    """The minimum in one instruction: `jnp.minimum` spends several more on NaN."""
    return lax.select(a < b, a, b)


def minimum(a: jax.Array, b: jax.Array) -> jax.Array:
    """The minimum of numbers that are not NaN, in the form that the device fuses best."""
    return lesser(a, b) if profile.current().needs_plain_loops else lax.min(a, b)


def greater(a: jax.Array, b: jax.Array) -> jax.Array:
    """The maximum in one instruction."""
    return lax.select(a > b, a, b)


def _fold(
    pair: Callable[[jax.Array, jax.Array], jax.Array],
    reduce: Callable[..., jax.Array],
    *xs: jax.Array,
    of: Callable[..., jax.Array] = lambda x: x,
) -> jax.Array:
    """Fold `of(*xs)` over the first axis. `of` is given slices, so its terms are never stored."""
    size = len(xs[0])
    if size > _LONGEST_CHAIN and not profile.current().needs_plain_loops:
        return reduce(of(*xs), axis=0)

    # A reduction walks down its axis one lane at a time; a chain of slices keeps all lanes busy.
    def chain(starts: range) -> jax.Array:
        parts = ([lax.slice_in_dim(x, k, k + starts.step) for x in xs] for k in starts)
        return functools.reduce(pair, (of(*part) for part in parts))

    if size <= _LONGEST_CHAIN:
        return lax.squeeze(chain(range(size)), [0])
    even = size - size % _STRANDS
    folded = _fold(pair, reduce, materialise(chain(range(0, even, even // _STRANDS))))
    return pair(folded, lax.squeeze(chain(range(even, size)), [0])) if even < size else folded


total = functools.partial(_fold, lax.add, jnp.sum)
"""The sum over the first axis."""
least = functools.partial(_fold, lesser, jnp.min)
"""The minimum over the first axis."""
most = functools.partial(_fold, greater, jnp.max)
"""The maximum over the first axis."""


def first_largest(x: jax.Array) -> jax.Array:
    """Where the maximum over the first axis is."""
    if len(x) > _LONGEST_CHAIN:
        place = lax.broadcasted_iota(jnp.int32, x.shape, 0)
        top = materialise(most(x))[None]
        return least(x, place, of=lambda value, k: jnp.where(value < top, len(x), k))
    best, where = x[0], jnp.zeros_like(x[0], jnp.int32)
    for k in range(1, len(x)):
        best, where = greater(x[k], best), jnp.where(x[k] > best, k, where)
    return where


def either(choice: jax.Array, first: Callable[[], Tree], second: Callable[[], Tree]) -> Tree:
    """The result of `first` or else of `second`. Where a branch is dear, both are worked out."""
    if profile.current().branches_are_cheap:
        return lax.cond(choice, first, second)
    return jax.tree.map(functools.partial(lax.select, choice), first(), second())


def accumulate(step: Callable[[Tree, Any], Tree], carry: Tree, xs: Any) -> Tree:
    """Fold `step` over the first axis of `xs`. A short axis becomes straight-line code."""
    length = len(jax.tree.leaves(xs)[0])
    if length > _LONGEST_CHAIN:
        return lax.scan(lambda carry, x: (step(carry, x), None), carry, xs, unroll=8)[0]
    for k in range(length):
        carry = step(
            carry, jax.tree.map(functools.partial(lax.index_in_dim, index=k, keepdims=False), xs)
        )
    return carry


def map_tiles(
    function: Callable[[Any], Tree],
    inputs: Any,
    blank: Tree,
    tile: int,
    count: jax.Array | None,
    watch: Watch = UNWATCHED,
    cost: float = 0,
) -> Tree:
    """Fill `blank` with `function` of each tile of `inputs`, along their first axes.

    With `count`, the tiles past that many items are skipped, so that one compiled program serves
    every smaller batch. `cost` is the arithmetic for each item, by which `watch` is paced.
    """
    size = len(jax.tree.leaves(inputs)[0])
    if size <= tile:
        return function(inputs) if size else blank

    # A last tile that would overhang is moved back by the dynamic slices, and repeats some items.
    def fill(k: jax.Array, outputs: Tree) -> Tree:
        part = function(jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, k * tile, tile), inputs))
        return jax.tree.map(
            lambda whole, x: lax.dynamic_update_slice_in_dim(whole, x, k * tile, 0), outputs, part
        )

    tiles = ((size if count is None else count) + tile - 1) // tile
    return watch.over(size * cost).repeat(tiles, fill, blank, cost=tile * cost)
