"""One of the traceable two-way algorithms, as a solver."""

import dataclasses
import math

import jax
import numpy as np

from jaxrank1.core.two_way.algorithm import Algorithm, solve_stack
from jaxrank1.core.two_way.solution import Solution
from jaxrank1.runtime.chunks import chunk_slots, chunk_step, padded, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run, watch
from jaxrank1.solver.driver import Solved


@dataclasses.dataclass(frozen=True)
class Kernel:
    """It needs no steering, so drawn tables reach it without leaving the device."""

    method: str
    algorithm: Algorithm
    shape: tuple[int, ...]
    place: Place
    open_ended = False

    @property
    def operations(self) -> float:
        return self.algorithm.operations

    @property
    def proves(self) -> bool:
        return self.method == "exact"

    def slots(self, count: int) -> int:
        if count == 1:
            return 1
        with self.place.entered():
            tile = self.algorithm.tile(self.place.dtype)
        return chunk_slots(tile, math.prod(self.shape), self.operations, count, self.place)

    def step(self, count: int) -> int:
        return chunk_step(self.slots(count), self.operations, count, self.place)

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        slots = padded(strata.astype(self.place.dtype, copy=False), self.slots(count))
        found = _solve(self.algorithm, slots, np.int32(len(strata)), run.ticket())
        pi, r, s, converged = (unpadded(x, len(strata)) for x in found)
        return Solved(pi, np.where(converged & self.proves, pi, 1 + 0 * pi), converged, (r, s))

    def pi(self, slots: jax.Array | np.ndarray, count: int, run: Run) -> np.ndarray:
        """π alone, for the first `count` slots."""
        return unpadded(_pi(self.algorithm, slots, np.int32(count), run.ticket()), count)


def _solution(
    algorithm: Algorithm, tables: jax.Array, count: jax.Array, ticket: jax.Array
) -> Solution:
    watching = watch(ticket, heeds_time=False).over(len(tables) * algorithm.operations)
    return solve_stack(algorithm, tables, count, watching)


_solve = Program(_solution, static=1)
_pi = Program(lambda *arguments: _solution(*arguments).pi, static=1)
