"""Vertices of the polyhedron of log-linear tables under a given one, and the edges between them.

A cell's *slack* is the logarithm of the table over the fit. With m cells and d parameters, a vertex
has d tight cells, whose slack is 0, and they fix the slack of the k = m − d loose ones. Lanes are
on the last axis of every array. All of it needs float64.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrank1.core import profile
from jaxrank1.core.lanes import first_largest, least, materialise, take, total
from jaxrank1.core.watch import State, Watch

CANCELLED = 1e-10
"""A difference that is this small beside its terms is rounding, and stands for an exact 0."""

_OFF_MODEL = 1e-10
_BURST = 16  # On an accelerator the host waits for each check of a loop's condition.


class Design(NamedTuple):
    """A model in which the first d cells determine the rest."""

    weights: jax.Array | np.ndarray
    """(k, d). Less its offset, the logarithm of cell d + i is Σ_e weights[i, e] · that of e."""
    offset: jax.Array | np.ndarray
    """(m,)."""


class Ties(NamedTuple):
    """How a search orders what a table leaves level. No setting makes a bracket wrong."""

    nudge: jax.Array | np.float64
    """Cells are raised by uneven shares of up to this."""
    depth: jax.Array | np.float64
    """The logarithm of a zero cell counts as minus this."""


class Slack(NamedTuple):
    """A slack in three parts, so that zeros and nudges cost the finite part no digits."""

    infinite: jax.Array
    """The multiple of log 0 that the fit has to lose."""
    finite: jax.Array
    nudge: jax.Array

    def ordered(self, ties: Ties) -> jax.Array:
        """One number, which is 0 only by rare chance."""
        return ties.depth * self.infinite + self.finite + self.nudge


class Tableau(NamedTuple):
    """A choice of tight cells. It is a vertex if no slack is negative."""

    tight: jax.Array
    """The cells' numbers, (d, T)."""
    loose: jax.Array
    """(k, T)."""
    slack: Slack
    """Of the loose cells, each part (k, T)."""
    weights: jax.Array
    """(k, d, T): how fast each loose cell's slack grows with that of each tight one."""
    prices: jax.Array
    """(d, T): how fast a fixed linear cost grows with it."""


class Bracket(NamedTuple):
    """For each of N tables, a fit under it, and a mass that no fit exceeds."""

    fitted: jax.Array
    """(N, m)."""
    upper_bound: jax.Array


def pick(x: jax.Array, index: jax.Array, axis: int = 0) -> jax.Array:
    """Each lane's own entry along an axis. XLA gathers fastest through flat indices."""
    places = jnp.arange(x.size, dtype=jnp.int32).reshape(x.shape)
    stride = math.prod(x.shape[axis:][1:])
    return take(x.ravel(), lax.index_in_dim(places, 0, axis, keepdims=False) + stride * index)


def difference(a: jax.Array, b: jax.Array) -> jax.Array:
    """a − b, exactly 0 where they cancel."""
    return jnp.where(abs(a - b) > CANCELLED * abs(a), a - b, 0)


def heights(p: jax.Array, offset: jax.Array | np.ndarray) -> tuple[jax.Array, jax.Array]:
    """The infinite and finite parts of log p − offset, for tables (m, T)."""
    # Any finite part gives a zero cell the same limit. Uneven ones keep zero cells from tying.
    uneven = _shares(len(p), seed=1)[:, None]
    return -(p <= 0).astype(p.dtype), jnp.where(p > 0, jnp.log(p), uneven) - offset[:, None]


def first_tableau(design: Design, p: jax.Array, ties: Ties) -> Tableau:
    """The first d cells of each table (m, T) made tight."""
    (k, d), lanes = design.weights.shape, p.shape[1]
    cells = jnp.broadcast_to(jnp.arange(d + k, dtype=jnp.int32)[:, None], p.shape)
    weights = jnp.broadcast_to(design.weights[..., None], (k, d, lanes))
    parts = _parts(design, p, ties)
    return _tableau(cells, parts[:, d:] - design.weights @ parts[:, :d], weights)


def tableau_at(design: Design, p: jax.Array, ties: Ties, cells: jax.Array) -> Tableau:
    """The first d of these `cells` (m, T) made tight, without the rounding of past exchanges."""
    d = design.weights.shape[1]
    rows = jnp.concatenate([jnp.eye(d), design.weights])[cells.T]
    weights = (rows[:, d:] @ jnp.linalg.inv(rows[:, :d])).transpose(1, 2, 0)
    weights = jnp.where(abs(weights) > CANCELLED, weights, 0)
    parts = jnp.take_along_axis(_parts(design, p, ties), cells[None], 1)
    return _tableau(
        cells, parts[:, d:] - jnp.einsum("kdt,pdt->pkt", weights, parts[:, :d]), weights
    )


def _parts(design: Design, p: jax.Array, ties: Ties) -> jax.Array:
    nudge = jnp.broadcast_to(ties.nudge * _shares(len(p), seed=0)[:, None], p.shape)
    return jnp.stack([*heights(p, design.offset), nudge])


def _tableau(cells: jax.Array, slack: jax.Array, weights: jax.Array) -> Tableau:
    d, infinite = weights.shape[1], jnp.where(abs(slack[0]) > CANCELLED, slack[0], 0)
    prices = jnp.broadcast_to(1 + _shares(d, seed=2)[:, None], weights.shape[1:])
    return Tableau(cells[:d], cells[d:], Slack(infinite, slack[1], slack[2]), weights, prices)


def exchange(old: Tableau, edge: jax.Array, row: jax.Array) -> Tableau:
    """Loosen tight cell number `edge` (T,) until loose cell number `row` (T,) is tight.

    A lane whose `row` is negative stays as it is.
    """
    k, d, _ = old.weights.shape
    moves, at = row >= 0, jnp.maximum(row, 0)
    column, line = materialise((pick(old.weights, edge, 1), pick(old.weights, at)))
    inverse, leaving, entering, price, gone = materialise(
        (
            jnp.where(moves, 1 / pick(column, at), 0),
            pick(old.tight, edge),
            pick(old.loose, at),
            pick(old.prices, edge),
            Slack(*(pick(part, at) for part in old.slack)),
        )
    )
    in_row = jnp.arange(k, dtype=jnp.int32)[:, None] == row
    in_column = (jnp.arange(d, dtype=jnp.int32)[:, None] == edge) & moves
    # The edge's own column is replaced, as is the row: both start from 0 and follow the same rule.
    column, line = materialise(
        (jnp.where(in_row, 1, column), jnp.where(in_column, -1, line) * inverse)
    )
    kept = jnp.where(in_row[:, None] | in_column, 0, old.weights)
    step = Slack(*(column * (part * inverse) for part in gone))
    infinite, finite, nudge = (jnp.where(in_row, 0, part) for part in old.slack)
    return materialise(
        Tableau(
            jnp.where(in_column, entering, old.tight),
            jnp.where(in_row, leaving, old.loose),
            Slack(difference(infinite, step.infinite), finite - step.finite, nudge - step.nudge),
            difference(kept, column[:, None] * line),
            jnp.where(in_column, 0, old.prices) - price * line,
        )
    )


def cheapest_vertex(start: Tableau, ties: Ties, watch: Watch) -> Tableau:
    """The dual simplex method: from positive prices to the vertex whose prices are positive."""
    k, d, lanes = start.weights.shape

    def step(_: jax.Array, now: Tableau) -> Tableau:
        slack = materialise(now.slack.ordered(ties))
        row = materialise(first_largest(-slack))
        rates = materialise(pick(now.weights, row) / now.prices)
        return exchange(
            now, *materialise((first_largest(rates), jnp.where(least(slack) < 0, row, -1)))
        )

    def finished(now: Tableau) -> jax.Array:
        return ~(now.slack.ordered(ties) < 0).any()

    return until(finished, step, start, watch, most=20 * (k + d), cost=8 * k * d * lanes)


def first_met(weights: jax.Array, slack: jax.Array) -> jax.Array:
    """For each edge, the loose cell whose positive `slack` (k, T) runs out first along it."""
    return materialise(first_largest(weights * materialise(-1 / slack)[:, None]))


def loss(p: jax.Array, slack: Slack) -> jax.Array:
    """What the fit leaves of these cells. It is −∞ where the fit has no limit."""
    left = jnp.where(p > 0, p - p * jnp.exp(-slack.finite), 0)
    return total(
        materialise(
            jnp.where(slack.infinite == 0, left, jnp.where(slack.infinite > 0, p, -jnp.inf))
        )
    )


def fit(
    design: Design, p: jax.Array, loose: jax.Array, infinite: jax.Array, finite: jax.Array
) -> jax.Array:
    """The fit whose `loose` cells (k, T) have this slack, scaled to lie under the tables (m, T).

    It is 0 if rounding has led the slack out of the model, so a fit is never wrong.
    """
    d, places = design.weights.shape[1], jnp.zeros_like(p).at[loose, jnp.arange(p.shape[1])]
    infinite, finite = places.set(infinite), places.set(finite)
    table = jnp.stack(heights(p, design.offset))
    logs = table - jnp.stack([infinite, finite])
    error = (
        abs(logs[:, d:] - design.weights @ logs[:, :d]) / jnp.abs(design.weights).sum(1)[:, None]
    )
    # Huge slacks would hide an error in the rounding of this very check.
    error = error.max(1) + jnp.finfo(p.dtype).eps * abs(logs).max(1)
    sound = (error <= _OFF_MODEL * (1 + abs(table).max(1))).all(0) & (infinite >= 0).all(0)
    kept = (p > 0) & (infinite == 0) & sound
    finite = jnp.where(kept, finite, jnp.inf)
    return jnp.where(kept, p * jnp.exp(finite.min(0) - finite), 0)


def until(
    finished: Callable[[State], jax.Array],
    step: Callable[[jax.Array, State], State],
    state: State,
    watch: Watch,
    *,
    most: int,
    cost: float,
    done: Callable[[jax.Array, State], jax.Array] | None = None,
) -> State:
    """`watch.until` for steps that do no harm once finished, so that several can go unchecked."""
    burst = 1 if profile.current().branches_are_cheap else _BURST

    def steps(n: jax.Array, state: State) -> State:
        return step(n, state) if burst == 1 else lax.fori_loop(0, burst, step, state)

    return watch.until(finished, steps, state, most=most, cost=burst * cost, done=done)


def _shares(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random(count)
