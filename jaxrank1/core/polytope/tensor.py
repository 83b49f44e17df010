"""The largest rank-one tensor under an array with three or more axes, in float64.

In logarithms this maximises a convex function over a polyhedron, so the optimum is a vertex.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.polytope import bases, reverse_search
from jaxrank1.core.polytope.bases import Shape
from jaxrank1.core.watch import UNWATCHED, Watch

_NEGLIGIBLE = 1e-15  # A factor's probabilities under this become 0.
_ROUNDING = 1e-12  # Sums of logarithms leave less than this relative error in a mass.
_MOST_LANES = 6144


class Bracket(NamedTuple):
    """For each array, a rank-one tensor under it, and a mass that no such tensor exceeds."""

    pi: jax.Array
    factors: tuple[jax.Array, ...]
    upper_bound: jax.Array


def operations(shape: Shape) -> int:
    """Roughly the arithmetic for one array."""
    return bases.volume(shape) * bases.vertex_operations(bases.dimension(shape), math.prod(shape))


def lanes(shape: Shape) -> int:
    """How many vertices are in hand at once on the default platform."""
    words = 2 * math.prod(shape) + 6 * bases.dimension(shape) ** 2
    return min(profile.current().tile(8 * words, 1), _MOST_LANES)


def bracket(
    arrays: jax.Array, nudge: jax.Array, count: jax.Array, watch: Watch = UNWATCHED
) -> Bracket:
    """Solve the first `count` of the valid `arrays` (N, n_1, ..., n_K).

    Ties are broken by raising the cells by shares of up to `nudge`. The bracket closes unless that
    reorders a near tie at the optimum, or is so small that rounding hides it.
    """
    order = _balanced(arrays.shape[1:])
    p = arrays.transpose(0, *(1 + k for k in order))
    shape, p = p.shape[1:], p.reshape(len(p), -1)
    p = p / p.sum(1, keepdims=True)
    # π ≥ 1 / cells, so a tensor that is under this floor at a cell has a negligible factor there.
    # It is uneven so that zero cells don't tie.
    shares = np.random.default_rng(0).random(p.shape[1])
    floor, nudges = _NEGLIGIBLE ** len(shape) / ((2 + shares[::-1]) * p.shape[1]), nudge * shares
    logs, volume = jnp.log(jnp.maximum(p, floor)), bases.volume(shape)
    found = reverse_search.search(
        bases.Design(shape), logs, nudges, count, lanes(shape), volume, watch
    )
    x = jnp.pad(found.x, ((0, 0), (1, 0)))
    factors = [jax.nn.softmax(x[:, axis]) for axis in bases.coordinates(shape)]
    factors = [jnp.where(factor > _NEGLIGIBLE, factor, 0) for factor in factors]
    fitted = functools.reduce(lambda a, b: (a[..., None] * b[:, None]).reshape(len(p), -1), factors)
    pi = jnp.where(fitted > 0, p / fitted, jnp.inf).min(1)
    # Bases that fill the volume have every tensor's margins in the hull of one of them, so the
    # largest of their masses bounds π even where the nudge has made a basis slightly infeasible.
    bound = jnp.where(found.volume == volume, found.value * (1 + _ROUNDING), 1)
    pi = jnp.where(pi > 1 - _ROUNDING, 1, pi)
    return Bracket(pi, tuple(factors[k] for k in np.argsort(order)), jnp.clip(bound, pi, 1))


def _balanced(shape: Shape) -> list[int]:
    """An order of the axes that unfolds into a nearly square table."""
    halves: tuple[list[int], list[int]] = ([], [])
    for axis in sorted(range(len(shape)), key=lambda k: -shape[k]):
        min(halves, key=lambda half: math.prod(shape[k] for k in half)).append(axis)
    return halves[0] + halves[1]
