"""A good vertex under each table, where there are too many to visit.

Each lane moves to its best neighbour until none is better. Between such climbs it follows a
distorted loss, which carries it away from one summit towards others.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core.lanes import first_largest, materialise, most, take, total
from jaxrank1.core.polytope import tableau
from jaxrank1.core.polytope.tableau import Design, Tableau, Ties, pick
from jaxrank1.core.watch import UNWATCHED, Watch

_LEAST_GAIN = 1e-12
_LINEAR = 1e-3  # At this curvature the loss is nearly linear in the slacks, with one summit.
_LANE_WEIGHTS = 2**17
_MOST_LANES = 8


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
    size, cells = lanes(*design.weights.shape), len(table)
    p = jnp.broadcast_to(table[:, None], (cells, size))
    rng = np.random.default_rng(0)
    noise, draws = rng.standard_normal(2 * cells + 101), rng.random((2, 101))
    lane = jnp.arange(size)

    def stage(n: jax.Array, state: tuple[Tableau, jax.Array]) -> tuple[Tableau, jax.Array]:
        at, best = state
        turn = n // 2 * size + lane
        # The first distortion is only linear. The later ones also weigh the cells at random.
        spread = jnp.where(turn == 0, 0, 0.3 * 10 ** take(jnp.asarray(draws[0]), turn % 101))
        shifts = (turn * 7919 + jnp.arange(cells)[:, None] * (1 + turn % 5)) % len(noise)
        weights = p * jnp.exp(spread * take(jnp.asarray(noise), shifts))
        bend = jnp.where(n == 0, _LINEAR, _LINEAR ** take(jnp.asarray(draws[1]), turn % 101) ** 2)
        true = n % 2 == 1
        weights = jnp.where(true, p, weights / jnp.maximum(weights.sum(0), 1e-300))
        part = watch.within(n / (2 * rounds), 0)
        at = _descend(at, weights, jnp.where(true, 1, bend), ties, part)
        fits = tableau.fit(design, p, at.loose, *at.slack[:2])
        found = fits[:, fits.sum(0).argmax()]
        return at, jnp.where(found.sum() > best.sum(), found, best)

    start = tableau.cheapest_vertex(
        tableau.first_tableau(design, p, ties), ties, watch.within(0, 0)
    )
    cost = operations(*design.weights.shape)
    return watch.repeat(2 * rounds, stage, (start, jnp.zeros_like(table)), cost=cost)[1]


def _descend(
    start: Tableau, weights: jax.Array, bend: jax.Array, ties: Ties, watch: Watch
) -> Tableau:
    """To a vertex where no neighbour has a smaller Σ weights · (1 − exp(−bend · slack))."""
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
        gain = materialise(jnp.where(pivots < 0, gain / bend, 0))
        edge, moves = materialise((first_largest(gain), most(gain) > _LEAST_GAIN))
        return tableau.exchange(at, edge, jnp.where(moves, pick(met, edge), -1)), ~moves.any()

    return tableau.until(
        lambda state: state[1],
        step,
        (start, jnp.bool_(False)),
        watch,
        most=20 * (k + d),
        cost=_step_operations(k, d),
    )[0]
