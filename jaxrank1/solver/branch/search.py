"""Branch and bound as solvers: of many tables together, and of one that resists."""

import dataclasses
import math

import numpy as np

from jaxrank1.runtime.place import Place
from jaxrank1.runtime.run import Run
from jaxrank1.solver.branch.budget import Allowance
from jaxrank1.solver.branch.narrowing import narrow
from jaxrank1.solver.branch.programs import Programs
from jaxrank1.solver.branch.proof import Proof
from jaxrank1.solver.driver import CERTIFIED_GAP, Route, Solved, Solver

WORK = 3_000_000_000
"""The default budget of each table, in boxes times cells."""

_GAP = 0.75 * CERTIFIED_GAP
_EXACT_GAP = 5e-11  # A search that stands in for enumeration is as sharp as it.
_FIRST_TRY = 1 / 128  # The part of the budget that goes straight for a proof.
_TRY_TOGETHER = 1 / 16  # More in a batch, where a second search would cost several times as much.
_TOGETHER_UP_TO_CELLS = 5000


@dataclasses.dataclass(frozen=True)
class _Search:
    shape: tuple[int, ...]
    place: Place
    work: float
    """For each table."""
    method, proves = "branch", True

    @property
    def operations(self) -> float:
        cells = math.prod(self.shape)
        return 2_000 * cells + cells**4 // 20

    @property
    def _boxes(self) -> float:
        return self.work / max(math.prod(self.shape), 200)  # A box is never free.

    def _proof(self, tables: np.ndarray, size: int, gap: float) -> Proof:
        programs = Programs(max(self.shape), min(self.shape), size, self.place.dtype)
        return Proof(programs, tables, gap)


@dataclasses.dataclass(frozen=True)
class Together(_Search):
    """Tables share a frontier and go straight for a proof. Each is given up after its `work`."""

    size: int
    gap: float
    open_ended: bool

    def step(self, count: int) -> int:
        # Tables that share a search move each other's last digits, so this can't follow the cores.
        return max(min(self.size, -(-count // 2)), 1)

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        proof = self._proof(strata, self.size, self.gap)
        allowance = Allowance(math.inf, run, self.open_ended)
        proof.explore(allowance, _starts(self.shape))
        # A search that is given up has narrowed no bracket, so a time limit can't afford much.
        hurried = self.open_ended and run.timed
        proof.branch_all(allowance, self._boxes * (_FIRST_TRY / _TRY_TOGETHER if hurried else 1))
        return proof.result()


@dataclasses.dataclass(frozen=True)
class Alone(_Search):
    """One table's bracket, as narrow as its `work` or the time limit allows."""

    open_ended = True

    def step(self, count: int) -> int:
        return 1

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        proof = self._proof(strata, 1, _GAP)
        allowance = Allowance(math.inf if run.timed else self._boxes, run, timed=True)
        narrow(proof, allowance, _FIRST_TRY * self._boxes)
        return proof.result()


def bracketing(shape: tuple[int, ...], count: int, place: Place, work: float = WORK) -> Route:
    """Certify each of about `count` tables, or bracket its π as closely as the budget allows."""
    alone, size = Alone(shape, place, work), _size(shape, count, place)
    if size == 1:
        return (alone,)
    return Together(shape, place, _TRY_TOGETHER * work, size, _GAP, open_ended=True), alone


def standing_in(shape: tuple[int, ...], count: int, place: Place, work: float) -> Solver:
    """A search that is as sharp as enumeration, and leaves it the tables that need more `work`."""
    return Together(shape, place, work, _size(shape, count, place), _EXACT_GAP, open_ended=False)


def _starts(shape: tuple[int, ...]) -> int:
    """More of them pay as a restart gets dearer."""
    return max(min(shape) - 9, 1)


def _size(shape: tuple[int, ...], count: int, place: Place) -> int:
    """How many tables share a frontier. Its climbs cost the same however few they are."""
    cells = math.prod(shape)
    if count < 8 * _starts(shape) or cells > _TOGETHER_UP_TO_CELLS or min(shape) > 20:
        return 1
    return min(place.profile.tile(cells), 4 * place.profile.most_boxes)
