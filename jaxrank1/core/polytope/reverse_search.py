"""A visit to every vertex under each of many arrays, by Avis and Fukuda's reverse search.

The vertices form a tree, so none needs remembering. In each step every lane moves to one child of
its vertex, and leaves the vertex on a shared stack if it has more. A lane at a leaf takes the next
from the stack, whichever array that belongs to.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrank1.core.lanes import first_largest, materialise, most, take, total
from jaxrank1.core.polytope import bases
from jaxrank1.core.polytope.bases import Basis, Design, pick
from jaxrank1.core.watch import Watch


class Findings(NamedTuple):
    """What the search has seen of each array."""

    value: jax.Array
    """The largest mass of a vertex, (N,)."""
    signature: jax.Array
    """Decides between vertices of equal mass, so that the order of the visits does not, (N,)."""
    x: jax.Array
    """That vertex, (N, E)."""
    volume: jax.Array
    """The sum of the determinants, (N,)."""


class _State(NamedTuple):
    nodes: jax.Array
    stack: jax.Array
    height: jax.Array
    findings: Findings


_CHILDREN = -1


def _pack(basis: Basis, array: jax.Array, children: jax.Array) -> jax.Array:
    """Nodes of shape (E + 4, E, T)."""
    first = jnp.arange(len(children))[:, None] == 0
    scalars = jnp.where(first, basis.determinant, array.astype(jnp.float32))
    rest = jnp.stack([basis.cells, basis.multipliers, scalars, children])
    return jnp.concatenate([basis.adjugate, rest])


def _unpack(nodes: jax.Array) -> tuple[Basis, jax.Array, jax.Array]:
    cells, multipliers, scalars, children = nodes[-4:]
    return Basis(cells, scalars[0], nodes[:-4], multipliers), scalars[1].astype(jnp.int32), children


def search(
    design: Design,
    logs: jax.Array,
    nudges: jax.Array,
    count: jax.Array,
    lanes: int,
    volume: int,
    watch: Watch,
) -> Findings:
    """Search under the first `count` of the arrays `logs` (N, AB).

    The bases are those of `logs + nudges`, which should have no ties, but the findings are those of
    `logs`. Whatever is lost to a tie, or to a full stack, is missing from the volume.
    """
    depth = volume.bit_length()  # About three times what the stack has been seen to need.
    roots = _roots(bases.first_basis(design, (logs + nudges).T))
    size = roots.shape[1]
    zeros = jnp.zeros_like(logs[:, 0])
    start = _State(
        jnp.zeros_like(roots, shape=(size + 4, size, lanes)).at[_CHILDREN].set(-1),
        jnp.pad(jnp.moveaxis(roots, -1, 0), ((0, lanes * depth), (0, 0), (0, 0))),
        count,
        Findings(zeros, zeros, jnp.zeros_like(logs[:, :size]), zeros),
    )

    def step(_: jax.Array, state: _State) -> _State:
        nodes, height = _pop(state)
        basis, array, children = _unpack(nodes)
        leaving, cell = materialise((first_largest(children), most(children)))
        siblings = jnp.where(jnp.arange(size)[:, None] == leaving, -1, children)
        stack, height = _push(state.stack, height, nodes, materialise(siblings))

        basis = materialise(bases.exchange(design, basis, leaving, jnp.maximum(cell, 0)))
        x, signature, slack, clear = _locate(design, basis, take(logs, array).T, nudges)
        sound = materialise(clear & (cell >= 0))
        value = jnp.where(sound, _mass(design, x), -1)
        seen = Findings(value, signature, x.T, jnp.where(sound, basis.determinant, 0))
        children = materialise(jnp.where(sound, bases.children(design, basis, slack), -1))
        findings = _record(state.findings, array, materialise(seen))
        return _State(_pack(basis, array, children), stack, height, findings)

    def finished(state: _State) -> jax.Array:
        return (state.height == 0) & (state.nodes[_CHILDREN].max() < 0)

    def done(_: jax.Array, state: _State) -> jax.Array:
        return state.findings.volume.sum() / (count * float(volume))

    # Each step visits a vertex that no other does.
    steps, cost = len(logs) * volume + 1, lanes * bases.vertex_operations(size, logs.shape[1])
    return watch.until(finished, step, start, most=steps, cost=cost, done=done).findings


def _roots(basis: Basis) -> jax.Array:
    """Nodes whose only child is `basis`: exchanging a cell for itself just changes the signs."""
    size, count = basis.cells.shape
    itself = jnp.where(jnp.arange(size)[:, None] == 0, basis.cells, -1)
    return _pack(Basis(basis.cells, *(-x for x in basis[1:])), jnp.arange(count), itself)


def _pop(state: _State) -> tuple[jax.Array, jax.Array]:
    idle = most(state.nodes[_CHILDREN]) < 0
    place = materialise(state.height - jnp.cumsum(idle, dtype=jnp.int32))
    popped = jnp.moveaxis(take(state.stack, jnp.clip(place, 0, len(state.stack) - 1)), 0, -1)
    nodes = jnp.where(materialise(idle & (place >= 0)), popped, state.nodes)
    return materialise(nodes), jnp.maximum(place[-1], 0)


def _push(
    stack: jax.Array, height: jax.Array, nodes: jax.Array, children: jax.Array
) -> tuple[jax.Array, jax.Array]:
    wanted = most(children) >= 0
    top = height + jnp.cumsum(wanted, dtype=jnp.int32)
    entries = jnp.moveaxis(nodes, -1, 0).at[:, _CHILDREN].set(children.T)
    stack = stack.at[jnp.where(wanted, top - 1, len(stack))].set(entries, mode="drop")
    return stack, jnp.minimum(top[-1], len(stack))


def _locate(
    design: Design, basis: Basis, logs: jax.Array, nudges: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """The point, its signature, its slack once nudged, and whether that is surely a vertex."""
    cells, logs = basis.cells.astype(jnp.int32), materialise(logs)
    tight, nudge = materialise((pick(logs, cells), take(nudges, cells)))
    columns = basis.adjugate.swapaxes(0, 1)
    terms = columns * tight[:, None]
    x, shift = materialise((total(terms), total(columns * nudge[:, None])))
    rounding = materialise(2 * jnp.finfo(x.dtype).eps * total(materialise(total(abs(terms)))))
    rows, cols = design.sums(x + shift)
    ceiling = (logs + nudges[:, None]).reshape(len(rows), len(cols), -1) * basis.determinant
    slack = ceiling - rows[:, None] - cols
    slack = materialise(jnp.where(slack > rounding, slack, rounding))
    touching = total(materialise(total(jnp.where(slack > rounding, 0.0, 1.0))))
    return x / basis.determinant, total(nudge), slack, touching == len(cells)


def _mass(design: Design, x: jax.Array) -> jax.Array:
    rows, cols = design.sums(x)
    peak = materialise(most(cols))
    rows, cols = materialise((jnp.exp(rows + peak), jnp.exp(cols - peak)))
    return total(rows) * total(cols)


def _record(old: Findings, array: jax.Array, seen: Findings) -> Findings:
    """Add each lane's vertex to the findings for its array."""
    value = old.value.at[array].max(seen.value)
    leads = seen.value == take(value, array)
    signature = jnp.where(value > old.value, 0, old.signature)
    signature = signature.at[array].max(jnp.where(leads, seen.signature, 0))
    wins = leads & (seen.signature == take(signature, array))
    x = old.x.at[jnp.where(wins, array, len(value))].set(seen.x, mode="drop")
    return Findings(value, signature, x, old.volume.at[array].add(seen.volume.astype(x.dtype)))
