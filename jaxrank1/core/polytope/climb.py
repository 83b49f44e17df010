"""A good vertex under each table, where there are too many to visit.

Each lane moves to its best neighbour until none is better. Between such climbs it follows a
distorted loss, which carries it away from one summit towards others.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core.lanes import first_largest, materialise, most, total
from jaxrank1.core.polytope import tableau
from jaxrank1.core.polytope.tableau import Design, Tableau, Ties, pick
from jaxrank1.core.watch import UNWATCHED, Watch

_LEAST_GAIN = 1e-15
_LINEAR = 1e-4  # At this bend the loss is nearly linear in the slacks, and has one summit.
_LEG = 64  # Rounding grows with each exchange, so a tableau is made afresh after so many.
_LANE_WEIGHTS = 2**17
_MOST_LANES = 8
_DRAWS = 101


class _State(NamedTuple):
    cells: jax.Array
    """Each lane's tight and then loose cells, (m, T)."""
    best_cells: jax.Array
    best_fits: jax.Array


def lanes(k: int, d: int) -> int:
    """The same on every device, since the result depends on it."""
    return max(min(_LANE_WEIGHTS // (k * d), _MOST_LANES), 1)


def operations(k: int, d: int) -> int:
    """Roughly the arithmetic of one round."""
    return 2 * min(k, 2 * d) * _step_operations(k, d)


def _step_operations(k: int, d: int) -> int:
    return 16 * lanes(k, d) * (k + 4) * (d + 6)


def best_fit(
    design: Design, table: jax.Array, ties: Ties, rounds: jax.Array, watch: Watch = UNWATCHED
) -> jax.Array:
    """The largest fit under `table` (m,) that so many `rounds` find."""
    size, m = lanes(*design.weights.shape), len(table)
    p, lane = jnp.broadcast_to(table[:, None], (m, size)), jnp.arange(size)
    rng = np.random.default_rng(0)
    noise = jnp.asarray(rng.standard_normal(2 * m + _DRAWS))
    spreads, bends = jnp.asarray(np.array([[4], [_LINEAR]]) ** rng.random((2, _DRAWS)))
    cost = operations(*design.weights.shape)

    def stage(n: jax.Array, state: _State) -> _State:
        # Even stages follow a distorted loss from each lane's best vertex. The first is linear.
        turn, true = n // 2 * size + lane, n % 2 == 1
        shifts = (turn * 7919 + jnp.arange(m)[:, None] * (1 + turn % 5)) % len(noise)
        spread = jnp.where(true | (turn == 0), 0, spreads[turn % _DRAWS])
        bend = jnp.where(true, 1, jnp.where(n == 0, _LINEAR, bends[turn % _DRAWS]))
        weights, part = p * jnp.exp(spread * noise[shifts]), watch.within(n / (2 * rounds), 0)

        def leg(_: jax.Array, now: tuple[_State, jax.Array]) -> tuple[_State, jax.Array]:
            fresh = tableau.tableau_at(design, p, ties, now[0].cells)
            at, arrived = _descend(fresh, weights / weights.sum(0), bend, ties, part)
            return _after(design, p, at, now[0]), arrived

        start = state._replace(cells=jnp.where(true, state.cells, state.best_cells)), jnp.bool_(0)
        return part.until(lambda now: now[1], leg, start, most=2 + 20 * m // _LEG, cost=cost)[0]

    first = tableau.cheapest_vertex(
        tableau.first_tableau(design, p, ties), ties, watch.within(0, 0)
    )
    nothing = jnp.zeros_like(p, jnp.int32)
    start = _after(design, p, first, _State(nothing, nothing, jnp.zeros_like(p)))
    fits = watch.repeat(2 * rounds, stage, start, cost=cost).best_fits
    return fits[:, fits.sum(0).argmax()]


def _after(design: Design, p: jax.Array, at: Tableau, old: _State) -> _State:
    cells = jnp.concatenate([at.tight, at.loose])
    fits = tableau.fit(design, p, at.loose, *at.slack[:2])
    better = fits.sum(0) >= old.best_fits.sum(0)
    return _State(
        cells, jnp.where(better, cells, old.best_cells), jnp.where(better, fits, old.best_fits)
    )


def _descend(
    start: Tableau, weights: jax.Array, bend: jax.Array, ties: Ties, watch: Watch
) -> tuple[Tableau, jax.Array]:
    """Towards the least Σ weights · (1 − exp(−bend · slack)), and whether all have arrived."""
    k, d, _ = start.weights.shape

    def step(_: jax.Array, state: tuple[Tableau, jax.Array]) -> tuple[Tableau, jax.Array]:
        at = state[0]
        slack = materialise(jnp.maximum(at.slack.ordered(ties), 1e-300))
        met = tableau.first_met(at.weights, slack)
        pivots = materialise(pick(at.weights, met))
        length = materialise(jnp.where(pivots < 0, -pick(slack, met) / pivots, 0))
        loose, tight, kept = materialise(
            (pick(weights, at.loose), pick(weights, at.tight), jnp.exp(-bend * slack))
        )
        moved = jnp.exp(-bend * (slack[:, None] + at.weights * length)) - kept[:, None]
        gain = total(materialise(loose[:, None] * moved)) + tight * jnp.expm1(-bend * length)
        gain = materialise(jnp.where(pivots < 0, gain, 0))
        edge, moves = materialise((first_largest(gain), most(gain) > _LEAST_GAIN))
        return tableau.exchange(at, edge, jnp.where(moves, pick(met, edge), -1)), ~moves.any()

    return tableau.until(
        lambda state: state[1],
        step,
        (start, jnp.bool_(False)),
        watch,
        most=_LEG,
        cost=_step_operations(k, d),
    )
