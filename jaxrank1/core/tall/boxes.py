"""An upper bound on π over a box of column factors, and the part of the box that is left.

With Σs = 1, π = Σ_i min_j p_ij / s_j. Share each row among the columns in any way, and let m_j be
the mass that column j gets. Then for any μ,

    π ≤ Σ_j (m_j / s_j + μ s_j) − μ,

and each term is convex, so it is largest at an end of the box. The error is of the second order in
the box's width if the rows go to their tightest columns at the right point, near ties shared.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrank1.core.lanes import first_largest, greater, least, lesser, materialise, most, total

# None of these bears on the bound's truth. They were tuned for the fewest boxes.
_SOFTNESS = 0.13  # The slack within which a row is shared, for each unit of the box's width.
_STRIDE = 4.5  # How far the point moves, for each unit of softness and of imbalance.
_INWARDS = 0.17  # How far it is then drawn to the centre.
_LEAST_CUT = 0.3  # As a fraction of the ceiling.


class Box(NamedTuple):
    """The column factors with low ≤ s ≤ high, each (J, T)."""

    low: jax.Array
    high: jax.Array
    point: jax.Array
    """A guess at where the bound peaks."""

    def width(self) -> jax.Array:
        return total(self.high - self.low)


class Shrunk(NamedTuple):
    """What one look at the table says about a box."""

    box: Box
    """It holds the optimum, if the old box did and that beats the target."""
    empty: jax.Array
    S: jax.Array
    """Where the table was looked at."""
    pi: jax.Array
    """The value there."""


def rounding(rows: int, cols: int) -> float:
    """More than the relative error of any sum here."""
    return 4 * (rows + cols) * float(jnp.finfo(jnp.float64).eps)


def least_shares(p: jax.Array, above: float) -> jax.Array:
    """For each column, the least s_j at which one of its cells `above` a size can be tight."""
    rows = materialise(total(p.swapaxes(0, 1)))[:, None]
    shares = least(p, rows, of=lambda cell, row: jnp.where(cell > above, cell / row, 1))
    return shares * (1 - rounding(*p.shape[:2]))


def shrink(p: jax.Array, box: Box, target: jax.Array) -> Shrunk:
    """Bound the box, and cut off the ends that can't beat `target`."""
    error = rounding(*p.shape[:2])
    rise, fall = materialise((1 + error - total(box.low), total(box.high) - 1 + error))
    low = materialise(_between(box.high - fall[None], box.low, box.high))
    high = materialise(_between(box.low + rise[None], low, box.high))
    S = _summing_to_one(Box(low, high, box.point))
    softness = materialise(_SOFTNESS * total(high - low) + 1e-13)
    R_mass, m = _masses(p, S, softness)

    # At the ends of the box a term is x high + μ low and x low + μ high. The best μ is some x.
    x = materialise(m / (low * high))
    base, spare = materialise((total(x * low), 1 - 2 * error - total(low)))
    rests = total((high - low)[:, None] * jnp.maximum(x[:, None], x[None]))
    rests = materialise(rests * (1 + error) - x * spare[None])
    rest = least(rests)
    mu = materialise(most(jnp.where(rests == rest[None], x, 0)))[None]
    room = materialise(base * (1 + error) + rest - target)

    # A term must be at least `need`, which it is not between the two roots of a quadratic.
    at_low, at_high = x * high + mu * low, x * low + mu * high
    need = greater(at_low, at_high) * (1 - error) - room[None]
    root = materialise(need + jnp.sqrt(greater(need * need - 4 * mu * m, jnp.zeros_like(need))))
    left = Box(
        jnp.where(at_low < need, _between(root / (2 * mu), low, high), low),
        jnp.where(at_high < need, _between(2 * m / root, low, high), high),
        S * (1 + _STRIDE * softness[None] * (mu - x) / (mu + x)),
    )
    return materialise(Shrunk(left, (room <= 0) | (rise < 0) | (fall < 0), S, R_mass * total(S)))


def _between(x: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
    """x, clipped. NaN goes to `low`."""
    return lesser(greater(x, low), high)


def _summing_to_one(box: Box) -> jax.Array:
    """The box's point, moved inside it and then towards a corner."""
    S = _between(box.point, box.low, box.high)
    S = materialise(S + _INWARDS * ((box.low + box.high) / 2 - S))
    excess = total(S) - 1
    way = jnp.where(excess[None] > 0, box.low, box.high) - S
    share = materialise(-excess / total(way))[None]
    return materialise(_between(S + share * way, box.low, box.high))


def _masses(p: jax.Array, S: jax.Array, softness: jax.Array) -> tuple[jax.Array, jax.Array]:
    """ΣR at S, and m when each row is shared among the columns within `softness` of tight."""
    over_S = materialise(1 / S)
    ceiling = materialise(
        least(p.swapaxes(0, 1), over_S[:, None], of=jnp.multiply) * (1 + softness)[None]
    )
    weight = materialise(greater(ceiling[:, None] - p * over_S[None], jnp.zeros_like(p)))
    scale = materialise(1 / total(weight.swapaxes(0, 1)))
    return materialise(
        (
            total(ceiling) / (1 + softness),
            total(weight, scale[:, None], p, of=lambda w, s, p: w * s * p),
        )
    )


def halves(box: Box, divides: jax.Array, least_share: jax.Array) -> tuple[Box, Box]:
    """The half away from the box's point and the half around it, or else the whole box twice.

    At the optimum a column is either left out, or has at least its `least_share`.
    """
    low, high, point = box
    high = jnp.where(high < least_share, low, high)
    errors = materialise(jnp.square(high - low) / (high + low))
    line = materialise(jnp.where(divides, first_largest(errors), -1))
    chosen = jnp.arange(len(low), dtype=line.dtype)[:, None] == line[None]
    cut = greater(jnp.sqrt(low * high), _LEAST_CUT * high)
    cut = materialise(jnp.where(low < least_share, lesser(least_share, high), cut))
    top = jnp.where(cut > least_share, cut, low)

    def half(upper: jax.Array) -> Box:
        return Box(
            jnp.where(chosen & upper, cut, low), jnp.where(chosen & ~upper, top, high), point
        )

    above = point > cut
    return half(~above), half(above)
