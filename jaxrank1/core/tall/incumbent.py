"""The best solution so far, its climb to a vertex, and the region around it that is no better.

Scale a subset B of the columns by m ≥ 1. The rows that are tight in B shrink by m and no other row
grows, so the value is at most (a / m + ā)(m s + s̄), where a and s are the sums of R and S inside
and ā and s̄ those outside. That is the value at m = 1 again when m = a s̄ / (ā s), B's *reach*.

Any change to log S is a sum of such moves along a chain of subsets, and for each chain the bound
from the tight cells is convex in log S. So no S is better if its ratios to the incumbent are all
within the least reach of each other.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core.lanes import first_largest, least, materialise, most, total

NEGLIGIBLE = 1e-12
"""A column with a smaller share of S is left out, and a cell with less slack is tight."""


class Incumbent(NamedTuple):
    """One for each lane, along the last axis."""

    pi: jax.Array
    S: jax.Array
    """It sums to 1, and is 0 in the columns that are left out."""
    reach: jax.Array
    """The least of any subset, or 0 while the climb goes on."""

    def offered(self, pi: jax.Array, S: jax.Array) -> "Incumbent":
        """The incumbent once it has been compared with the solution S, whose value is `pi`."""
        better = materialise(pi > self.pi * (1 + 8 * NEGLIGIBLE))
        return Incumbent(
            jnp.where(better, pi, self.pi),
            jnp.where(better[None], S, self.S),
            jnp.where(better, 0, self.reach),
        )

    def covers(self, low: jax.Array, high: jax.Array) -> jax.Array:
        """Whether no S between `low` and `high` is better."""
        return most(jnp.where(high > NEGLIGIBLE, high / self.S, 0)) < self.reach * least(
            low / self.S
        )


def climbed(p: jax.Array, best: Incumbent) -> Incumbent:
    """Scale the subset of least reach until one more row is tight in it, if that is a gain."""
    cols = p.shape[1]
    S = materialise(jnp.where(best.S > NEGLIGIBLE, best.S, 0))
    bit = (1 << np.arange(cols))[:, None]
    ratios = p.swapaxes(0, 1) * materialise(1 / S)[:, None]
    R = materialise(least(ratios))
    tight = materialise(total(jnp.where(ratios <= R[None] * (1 + NEGLIGIBLE), bit[..., None], 0)))

    subsets = jnp.arange(2**cols)[:, None]
    R_mass = materialise(total(R))
    R_out = materialise(
        total(tight[:, None], R[:, None], of=lambda t, R: jnp.where(t & subsets[None] == 0, R, 0))
    )
    S_in = materialise(total(jnp.where(bit[:, None] & subsets[None] != 0, S[:, None], 0)))
    S_out = S_in[::-1]
    reaches = (R_mass[None] - R_out) * S_out / (R_out * S_in)
    reaches = materialise(jnp.where((S_in > 0) & (S_out > 0) & (R_out > 0), reaches, jnp.inf))
    reach, subset = materialise((least(reaches), first_largest(-reaches)))

    inside = bit & subset[None] != 0
    slack = least(jnp.where(inside[:, None], ratios, jnp.inf)) / R
    m = materialise(least(materialise(jnp.where(tight & subset[None] == 0, slack, jnp.inf))))
    gains = (m > reach * (1 + NEGLIGIBLE)) & (m < jnp.inf)
    m = materialise(jnp.where(gains, m, 1))
    S = materialise(jnp.where(inside, S * m[None], S))
    S_mass = materialise(total(S))
    R_mass = total(jnp.where(tight & subset[None] == 0, R, R * materialise(1 / m)[None]))
    return Incumbent(R_mass * S_mass, S / S_mass[None], jnp.where(gains, 0, reach))
