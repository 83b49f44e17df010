"""A visit to every vertex under each of many tables, by Avis and Fukuda's reverse search.

The vertices form a tree, so none needs remembering for long. In each step the lanes take the top
edges from a shared stack, whichever tables those belong to, go to their ends, and stack the edges
that lead on from there.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxrank1.core import profile
from jaxrank1.core.lanes import least, map_tiles, materialise, most, take, total
from jaxrank1.core.polytope import findings, tableau
from jaxrank1.core.polytope.findings import Findings
from jaxrank1.core.polytope.tableau import Bracket, Design, Tableau, Ties, pick
from jaxrank1.core.watch import UNWATCHED, Watch

_LEVELS = 8, 24  # The store holds so many steps' vertices. A tree of a million needs about ten.
_MOST_LANES = 6144
_BYTES_PER_WEIGHT = 16


class _State(NamedTuple):
    store: Tableau
    """The vertices that edges on the stack start from."""
    owners: jax.Array
    """The table of each."""
    stack: jax.Array
    height: jax.Array
    findings: Findings
    visits: jax.Array


def lanes(k: int, d: int) -> int:
    """How many vertices are in hand at once, and how many tables share a stack."""
    words = (k + 2) * (d + 4)
    affordable = profile.current().memory_bytes // (8 * words * (_LEVELS[1] + 4))
    return max(min(profile.current().tile(_BYTES_PER_WEIGHT * words), _MOST_LANES, affordable), 1)


def operations(k: int, d: int) -> int:
    """Roughly the arithmetic for one vertex."""
    return 4 * (k + 4) * (d + 6)


def search(
    design: Design,
    tables: jax.Array,
    count: jax.Array,
    ties: Ties,
    vertices: jax.Array,
    watch: Watch = UNWATCHED,
) -> tuple[Bracket, jax.Array]:
    """Brackets for the first `count` of the `tables` (N, m), and the visits that each took.

    `vertices` are two counts for one table: what to expect, and where to give up.
    """
    size = lanes(*design.weights.shape)

    def tile(inputs: tuple[jax.Array, jax.Array]) -> tuple[Bracket, jax.Array]:
        p, numbers = inputs[0].T, inputs[1]
        own = jnp.minimum(count - numbers[0], len(numbers))
        part = watch.within(numbers[0] / count, own / count)
        end = _walk(design, p, own, ties, own * vertices, part)
        return findings.bracket(design, p, end.findings), jnp.full(len(numbers), end.visits / own)

    blank = Bracket(jnp.zeros_like(tables), tables.sum(1)), jnp.zeros(len(tables))
    return map_tiles(tile, (tables, jnp.arange(len(tables), dtype=jnp.int32)), blank, size, count)


def _walk(
    design: Design,
    p: jax.Array,
    count: jax.Array,
    ties: Ties,
    vertices: jax.Array,
    watch: Watch,
) -> _State:
    (k, d), tables, size = design.weights.shape, p.shape[1], lanes(*design.weights.shape)
    lane, numbers = jnp.arange(size, dtype=jnp.int32), jnp.arange(tables, dtype=jnp.int32)
    levels = min(max(math.comb(k + d, d).bit_length() // 2, _LEVELS[0]), _LEVELS[1])
    capacity = max(size, 8) * levels + 8  # Rows a power of two apart would share a cache set.
    # An edge is one number: its vertex's place in the store, the row that it meets, and its column.
    rows, columns, span = k + 1, jnp.int32(d), (k + 1) * d
    roots = tableau.cheapest_vertex(
        tableau.first_tableau(design, p, ties), ties, watch.within(0, 0)
    )
    store, owners = jax.tree.map(
        lambda x: jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, capacity - tables)]), (roots, numbers)
    )
    stack = jnp.pad(numbers * span, (0, 2 * capacity + size * d))
    start = _State(store, owners, stack, count, findings.none(tables, k), jnp.zeros(()))

    def first_free(state: _State, height: jax.Array) -> jax.Array:
        return jnp.where(height > 0, take(state.stack, jnp.maximum(height - 1, 0)) // span + 1, 0)

    def step(_: jax.Array, state: _State) -> _State:
        # As the store fills, fewer lanes work, so that a deep tree fits too.
        room = (capacity - size - first_free(state, state.height)) // (levels // 2)
        taken = jnp.minimum(state.height, jnp.clip(room, 1, size))
        height = state.height - taken
        place = jnp.maximum(height + jnp.minimum(lane, taken - 1), 0)
        code, free = take(state.stack, place), first_free(state, height)
        line = lax.div(code, columns)
        parent, edge, row = materialise((line // rows, code - line * columns, line % rows - 1))
        old, owner = materialise(
            jax.tree.map(lambda x: _fetch(x, parent), (state.store, state.owners))
        )
        new = tableau.exchange(old, edge, row)

        slack = materialise(new.slack.ordered(ties))
        sound = materialise((lane < taken) & (least(slack) > 0) & (free + size <= capacity))
        met = tableau.first_met(new.weights, slack)
        pivots = materialise(pick(new.weights, met))
        codes = ((free + lane) * rows + met + 1) * d + jnp.arange(d, dtype=jnp.int32)[:, None]
        store, owners = jax.tree.map(
            lambda whole, x: lax.dynamic_update_slice_in_dim(whole, x, free, -1),
            (state.store, state.owners),
            (new, owner),
        )
        return _State(
            store,
            owners,
            *_push(state.stack, height, codes, _leads_to_child(new, met, pivots) & sound),
            findings.record(state.findings, p, owner, sound, new, pivots < 0),
            state.visits + taken,
        )

    return tableau.until(
        lambda state: (state.height == 0) | (state.visits > vertices[1]),
        step,
        start,
        watch,
        most=2**31,
        cost=size * operations(k, d),
        done=lambda _, state: jnp.tanh(state.visits / vertices[0]),
    )


def _fetch(x: jax.Array, places: jax.Array) -> jax.Array:
    """`x[..., places]`. Through flat indices XLA needs no transposition."""
    starts = x.shape[-1] * jnp.arange(math.prod(x.shape[:-1]), dtype=jnp.int32)
    return take(x.ravel(), starts.reshape(*x.shape[:-1], 1) + places)


def _leads_to_child(at: Tableau, met: jax.Array, pivots: jax.Array) -> jax.Array:
    """Whether the simplex method, by Bland's rule, would come straight back along each edge.

    It does if the price of each tight cell before the one that is `met` is then positive, and those
    of one row all are when the edge's rate lies in an interval.
    """
    inverse, rising = materialise(1 / at.prices), at.prices > 0
    rates, last = (at.weights * inverse).swapaxes(0, 1), jnp.iinfo(jnp.int32).max
    up, down = materialise((jnp.where(rising, at.tight, last), jnp.where(rising, last, at.tight)))
    high = materialise(least(jnp.where(up[:, None] < at.loose, rates, jnp.inf)))
    low = materialise(most(jnp.where(down[:, None] < at.loose, rates, -jnp.inf)))
    rate = pivots * inverse * (1 + 1e-14)  # It may be the end of the interval itself.
    return rising & (pivots < 0) & (pick(low, met) < rate) & (rate <= pick(high, met))


def _push(
    stack: jax.Array, height: jax.Array, codes: jax.Array, wanted: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Add the `wanted` codes (d, T), lane after lane. The stack's last place takes the others."""
    flags, edges = materialise(wanted.astype(jnp.int32)), jnp.arange(len(wanted))
    if len(flags) > 32:
        within = jnp.cumsum(flags, 0, jnp.int32)
    else:
        within = materialise(
            total(jnp.where(edges[:, None, None] <= edges[:, None], flags[:, None], 0))
        )
    ends = materialise(height + jnp.cumsum(within[-1], dtype=jnp.int32))
    places = stack.at[jnp.where(flags > 0, ends - within, len(stack) - 1).ravel()]
    stack = places.set(codes.ravel(), mode="drop", wrap_negative_indices=False)
    return stack, jnp.minimum(ends[-1], len(stack) - 1)
