"""The ways to solve one block of a design, and the choice among them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from jaxrank1.core.polytope import climb, contrasts, walk
from jaxrank1.core.polytope.tableau import Design, Ties
from jaxrank1.runtime.chunks import chunk_slots, padded, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run, watch
from jaxrank1.solver.driver import CERTIFIED_GAP

if TYPE_CHECKING:
    from jaxrank1.models.blocks import Block

MAX_OPERATIONS = 300_000_000_000
"""The most arithmetic that a walk may be expected to need for one table."""
ROUNDING = 1e-12
"""Sums of logarithms leave less than this error in a share."""

_MOST_WEIGHTS = 250_000  # A walk holds hundreds of tableaux.
_OVERRUN = 3  # A walk is given up at so many times the limit.
_LONG_SHOT = 100  # With a time limit, one is tried up to so many times it.
_LONG_WALK = MAX_OPERATIONS / 100
_PROBE = MAX_OPERATIONS / 300
_EXACT_GAP = 1e-10
# A table whose bracket stays open is walked again with the next. The first suits nearly all, the
# second parts near ties, and the last outweighs the rounding in a large table that is full of ties.
_TIES = ((1e-6, 2.0**12), (1e-9, 2.0**12), (1e-7, 2.0**20), (1e-3, 2.0**16))
_CLIMB_OPERATIONS = 20_000_000_000
_CLIMB_ROUNDS = 8
_COVER_OPERATIONS = 3_000_000_000  # Of a small table.
_COVER_WORK = 3_000_000  # Covers times rounds.
_COVER_PATIENCE = 25  # The rounds in which a bound must gain a hundredth of the gap.


class Found(NamedTuple):
    """For tables (N, m) that each sum to 1 or 0."""

    fitted: np.ndarray
    gap: np.ndarray
    """The most by which a fit can be larger."""

    def improve(self, which: np.ndarray, fitted: np.ndarray, upper_bound: np.ndarray) -> None:
        old, new = self.fitted[which].sum(1), fitted.sum(1)
        gap = np.minimum(old + self.gap[which], upper_bound) - np.maximum(old, new)
        self.gap[which] = np.where(gap > ROUNDING, gap, 0)
        self.fitted[which[new > old]] = fitted[new > old]

    def open(self, gap: float = CERTIFIED_GAP) -> np.ndarray:
        return np.flatnonzero(self.gap > gap * self.fitted.sum(1))


@dataclasses.dataclass(frozen=True)
class Plan:
    """How one block is solved: by its closed form, by a walk, or with only a bracket."""

    block: "Block"
    vertices: float
    """A rough count. It is 0 where a closed form needs none."""
    place: Place

    @property
    def proves(self) -> bool:
        return self._walk_operations <= MAX_OPERATIONS

    @property
    def operations(self) -> float:
        if (model := self.block.contrasts) is not None:
            return contrasts.operations(*model.cells.shape)
        if self.proves:
            return self._walk_operations
        return _CLIMB_ROUNDS * climb.operations(*self.block.weights.shape) + _COVER_OPERATIONS

    def solve(self, tables: np.ndarray, bounds: bool, run: Run) -> Found:
        found = Found(np.zeros_like(tables), tables.sum(1))
        if (model := self.block.contrasts) is not None:
            shape, which = model.cells.shape, np.arange(len(tables))
            slots = _slots(contrasts.lanes(*shape), tables.shape[1], self.operations, self.place)
            solve = functools.partial(_contrasts, model, self.block.offset)
            found.improve(which, *_in_slots(solve, tables, slots, run))
            return found
        work = self._walk_operations
        # A time limit replaces the limit on work, as long as the walk has some chance to end.
        walks = self.proves or (run.timed and bounds and work < _LONG_SHOT * MAX_OPERATIONS)
        # A long walk that is cut short has little to show, so then the bracket comes first.
        if early := not walks or (run.timed and work > _LONG_WALK):
            with run.piece(run.planned / (4 if walks else 1)) as piece:
                self._bracket(tables, found, bounds, piece)
        if walks:
            self._walk(tables, found, run)
        if not early:
            self._bracket(tables, found, bounds, run)
        return found

    @property
    def _walk_operations(self) -> float:
        return self.vertices * walk.operations(*self.block.weights.shape)

    def _walk(self, tables: np.ndarray, found: Found, run: Run) -> None:
        weights, which = self.block.weights, found.open()
        limit = math.inf if run.timed else _OVERRUN * MAX_OPERATIONS
        most = limit / walk.operations(*weights.shape)
        for ties in _TIES:
            if not len(which) or (run.time_used == 1 and ties != _TIES[0]):
                return
            design, counts = Design(weights, self.block.offset), (self.vertices, most)
            *bracket, visits = _walked(design, tables[which], ties, counts, self.place, run)
            found.improve(which, *bracket)
            if visits.max() > most:
                return
            which = found.open(_EXACT_GAP if ties == _TIES[0] else CERTIFIED_GAP)

    def _bracket(self, tables: np.ndarray, found: Found, bounds: bool, run: Run) -> None:
        """A climb for the fit, and covers for the bound."""
        design = Design(self.block.weights, self.block.offset)
        affordable = _CLIMB_OPERATIONS // climb.operations(*design.weights.shape)
        rounds = np.int32(min(max(affordable, 1), _CLIMB_ROUNDS) * (4 if run.timed else 1))
        numbers, ties = found.open(), _ties(_TIES[0])
        half = run.planned / max(2 * len(numbers), 1)
        for number in numbers:
            if run.stop.is_set():
                return
            which, table = np.array([number]), tables[number]
            with run.piece(half) as piece:
                fit = np.asarray(_climb(design, table, ties, rounds, piece.ticket()))
                found.improve(which, fit[None], np.ones(1))
            if bounds and found.gap[number] > CERTIFIED_GAP:
                with run.piece(half) as piece:
                    loss = _covered(self.block, table, 1 - found.fitted[number].sum(), piece)
                found.improve(which, fit[None], np.array([1 - loss]))


@functools.lru_cache(maxsize=4)
def plan_for(block: "Block", most_vertices: float, place: Place) -> Plan:
    (k, d), cost = block.weights.shape, walk.operations(*block.weights.shape)
    if block.contrasts is not None:
        return Plan(block, 0, place)
    if k * d > _MOST_WEIGHTS:
        return Plan(block, math.inf, place)
    if most_vertices * cost <= MAX_OPERATIONS:
        return Plan(block, most_vertices, place)
    if (guess := _guess(k, d)) * cost < _LONG_WALK:
        return Plan(block, guess, place)
    with place.entered():
        return Plan(block, _probed(block.weights, _PROBE / cost, place), place)


def _guess(k: int, d: int) -> float:
    """Small designs have about the square root of the number of ways to choose the tight cells."""
    return math.sqrt(min(math.comb(k + d, d), 10**100))


def _probed(weights: np.ndarray, most: float, place: Place) -> float:
    """Count the vertices with more and more of the constraints, and extrapolate past `most`."""
    (k, d), rng = weights.shape, np.random.default_rng(0)
    table, order = np.r_[np.ones(d), 1 + rng.random(k)][None], rng.permutation(k)
    sizes, counts = [0.5], [1.0]
    while sizes[-1] < k:
        size = min(int(1.3 * sizes[-1]) + 1, k)
        design = Design(weights * (order < size)[:, None], np.zeros(k + d))
        count = _walked(design, table, _TIES[0], (most, most), place, Run())[2][0]
        if count > most:
            break
        sizes, counts = [*sizes, size], [*counts, count]
    else:
        return counts[-1]
    # The count grows like a power of the constraints, whose exponent fades once they outnumber
    # the parameters.
    last, earlier = sizes[-1], max(len(sizes) - 3, 0)
    power = math.log(counts[-1] / counts[earlier]) / math.log(last / sizes[earlier])
    knee = min(max(last, d), k)
    growth = math.log(knee / last) + (1 - (knee / k) ** 0.7) / 0.7
    return max(counts[-1] * math.exp(min(power * growth, 200)), most)


def _walked(
    design: Design,
    tables: np.ndarray,
    ties: tuple[float, float],
    vertices: tuple[float, float],
    place: Place,
    run: Run,
) -> list[np.ndarray]:
    """The fits, the bounds and the visits. One program serves every design of a size."""
    k, d = design.weights.shape
    slots = _slots(walk.lanes(k, d), k + d, _guess(k, d) * walk.operations(k, d), place)
    return _in_slots(
        functools.partial(_walk, design, _ties(ties), np.array(vertices, float)), tables, slots, run
    )


def _covered(block: "Block", table: np.ndarray, loss: float, run: Run) -> float:
    """The least loss that covers can prove, where the best fit has this `loss`."""
    from jaxrank1.solver.covering import Covering

    search, losses = Covering(block.weights, block.offset, table), [-1.0] * _COVER_PATIENCE
    rounds = _COVER_WORK // search.size
    for n in itertools.count() if run.timed else range(rounds):
        gap = loss - search.loss
        if run.time_used == 1 or gap < ROUNDING or search.loss - losses[n] <= gap / 100:
            break
        search.improve()
        losses.append(search.loss)
        run.report(n / rounds)
    return search.loss


def _ties(values: tuple[float, float]) -> Ties:
    return Ties(*map(np.float64, values))


def _slots(lanes: int, cells: int, operations: float, place: Place) -> int:
    """The same for every batch, so that a table and its resamples share a program."""
    return min(chunk_slots(lanes, cells, operations, 2**31, place), lanes * 8)


def _in_slots(
    program: Callable[..., object], tables: np.ndarray, slots: int, run: Run
) -> list[np.ndarray]:
    outputs = []
    for start in range(0, max(len(tables), 1), slots):
        some = tables[start : start + slots]
        with run.piece(run.planned * len(some) / max(len(tables), 1)) as piece:
            found = program(padded(some, slots), np.int32(len(some)), piece.ticket())
            outputs.append([unpadded(x, len(some)) for x in jax.tree.leaves(found)])
    return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]


_walk = Program(
    lambda design, ties, vertices, tables, count, ticket: walk.search(
        design, tables, count, ties, vertices, watch(ticket, heeds_time=True)
    )
)
_climb = Program(
    lambda design, table, ties, rounds, ticket: climb.best_fit(
        design, table, ties, rounds, watch(ticket, heeds_time=True)
    )
)
_contrasts = Program(
    lambda model, offset, tables, count, ticket: contrasts.solve(
        model, offset, tables, count, watch(ticket, heeds_time=False)
    )
)
