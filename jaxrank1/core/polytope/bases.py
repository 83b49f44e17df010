"""Vertices of the polyhedron {x : Σ_k x_k[c_k] ≤ log p_c for each cell c}, and edges between them.

The x_k are the logarithms of a tensor's factors. Setting x_k[0] = 0 on all axes but the first fixes
their scales, and leaves E = 1 + Σ(n_k − 1) coordinates. A vertex is named by a basis of E tight
cells. Lanes are on the last axis of every array.
"""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrank1.core.lanes import (
    accumulate,
    first_largest,
    greater,
    least,
    materialise,
    take,
    total,
)

Shape = tuple[int, ...]


def dimension(shape: Shape) -> int:
    """E."""
    return 1 + sum(n - 1 for n in shape)


def volume(shape: Shape) -> int:
    """What the determinants of all the vertices add up to, and so the most that there can be.

    The bases triangulate a product of simplices, and this is its normalised volume.
    """
    steps = [n - 1 for n in shape]
    return math.prod(map(math.comb, itertools.accumulate(steps), steps))


def vertex_operations(size: int, cells: int) -> int:
    """Roughly the arithmetic of one visit, with E = `size`."""
    return size * (6 * cells + 40 * size + 4 * size**2)


def coordinates(shape: Shape) -> list[np.ndarray]:
    """For each axis, where x_k lies among the coordinates, once a zero is put before them."""
    ends = [dimension(shape[:k]) for k in range(1, len(shape))]
    first, *others = np.split(1 + np.arange(dimension(shape)), ends)
    return [first, *(np.append(0, part) for part in others)]


class Design:
    """Which coordinates add up to each cell, with the array unfolded into an A by B table."""

    def __init__(self, shape: Shape) -> None:
        parts = coordinates(shape)
        split = min(range(1, len(shape)), key=lambda k: math.prod(shape[:k]) + math.prod(shape[k:]))
        self._halves = [list(itertools.product(*half)) for half in (parts[:split], parts[split:])]
        units = np.eye(1 + dimension(shape), dtype=np.float32)[:, 1:]
        self.cells = units[list(itertools.product(*parts))].sum(1)
        """Of shape (AB, E), with a one for each coordinate of a cell."""

    def sums(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """What each row and each column adds to its cells, for coordinates on the first axis."""
        x = materialise(jnp.concatenate([jnp.zeros_like(x[:1]), x]))
        rows, cols = (sum(take(x, axis) for axis in np.transpose(half)) for half in self._halves)
        return materialise((jnp.asarray(rows), jnp.asarray(cols)))


class Basis(NamedTuple):
    """All of it is small whole numbers, which float32 holds exactly."""

    cells: jax.Array
    """The tight cells' flat indices, (E, T)."""
    determinant: jax.Array
    """(T,)."""
    adjugate: jax.Array
    """(E, E, T), with determinant · x_j = Σ_f adjugate[j, f] log p[cells[f]]."""
    multipliers: jax.Array
    """The determinant times the weights that give these cells the first basis's margins, (E, T)."""


def pick(rows: jax.Array, index: jax.Array) -> jax.Array:
    """`rows[index]`, lane by lane."""
    return jnp.take_along_axis(
        rows, index, 0, mode="promise_in_bounds", wrap_negative_indices=False
    )


def first_basis(design: Design, logs: jax.Array) -> Basis:
    """A vertex under `logs` (AB, T): one coordinate after another rises until it meets a cell."""
    terms = jnp.asarray(design.cells)
    size, lanes = terms.shape[1], logs.shape[1]
    completed_by = size - 1 - design.cells[:, ::-1].argmax(1)

    def rise(state: tuple[jax.Array, jax.Array], j: jax.Array) -> tuple[tuple, jax.Array]:
        slack, adjugate = state
        cell = jnp.where((completed_by == j)[:, None], slack, jnp.inf).argmin(0)
        row = (jnp.arange(size) == j)[:, None] - total(take(terms, cell).T[:, None] * adjugate)
        return (slack - terms[:, j, None] * pick(slack, cell[None]), adjugate.at[j].set(row)), cell

    blank = jnp.zeros_like(logs, jnp.float32, shape=(size, size, lanes))
    (_, adjugate), cells = lax.scan(rise, (logs, blank), jnp.arange(size))
    return Basis(cells.astype(jnp.float32), blank[0, 0] + 1, adjugate, blank[0] + 1)


def exchange(design: Design, basis: Basis, leaving: jax.Array, cell: jax.Array) -> Basis:
    """The basis with `cell` (T,) in place number `leaving` (T,)."""
    terms = materialise(take(jnp.asarray(design.cells), cell.astype(jnp.int32)).T)
    weights = materialise(total(terms[:, None] * basis.adjugate))
    rows = jnp.concatenate([basis.adjugate, basis.multipliers[None], weights[None]])
    column = materialise(pick(rows.swapaxes(0, 1), leaving[None, None]).swapaxes(0, 1))
    determinant = -column[-1, 0]
    leaves = jnp.arange(len(weights))[:, None] == leaving

    def eliminate(rows: jax.Array, column: jax.Array) -> jax.Array:
        others = jnp.round((determinant * rows + column * weights) / basis.determinant)
        return jnp.where(leaves, -column, others)

    return Basis(
        jnp.where(leaves, cell, basis.cells),
        determinant,
        eliminate(basis.adjugate, column[:-2]),
        eliminate(basis.multipliers, column[-2]),
    )


def children(design: Design, basis: Basis, slack: jax.Array) -> jax.Array:
    """The cell that each edge meets if the vertex there is a child of this one, and else −1.

    A vertex's parent lies along the edge that frees its least multiplier, with ties going to the
    earliest cell. That is the simplex method, so parents lead to the first basis from everywhere.
    `slack` (A, B, T) must be positive, even on the tight cells.
    """
    rows, cols = design.sums(basis.adjugate.astype(slack.dtype))
    nearness = materialise(-1 / slack)
    a = _first_met(rows, cols, nearness.swapaxes(0, 1))
    b = _first_met(cols, rows, nearness)
    cell = (a * len(cols) + b).astype(jnp.float32)
    # Entry (f, e) is the weight of tight cell f in the cell that edge e meets.
    weights = materialise(pick(rows, a[:, None]) + pick(cols, b[:, None])).swapaxes(0, 1)
    pivot = materialise(pick(weights, jnp.arange(len(a))[None, :, None])[0])
    mu = basis.multipliers
    lead = mu * (weights + basis.determinant) - pivot * mu[:, None]
    returns = least(lead + jnp.where(basis.cells[:, None] > cell, 0.5, 0)) > 0
    return jnp.where((mu > 0) & (pivot < 0) & returns, cell, -1)


def _first_met(rows: jax.Array, cols: jax.Array, nearness: jax.Array) -> jax.Array:
    """The row of the cell whose slack runs out first along each edge."""

    def add_column(rates: jax.Array, column: tuple[jax.Array, jax.Array]) -> jax.Array:
        return greater(rates, (rows + column[0]) * column[1][:, None])

    rates = accumulate(add_column, jnp.zeros_like(rows), (cols, nearness))
    return materialise(first_largest(materialise(rates)))
