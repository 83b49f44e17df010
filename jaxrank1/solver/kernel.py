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
    gap: float = 0
    """How far above π the optimum may be, as a fraction, where a proof has converged."""
    time_share: float = math.inf
    """The part of a time limit that it may use. It gives no bracket, so a later solver must."""
    open_ended = False

    @property
    def operations(self) -> float:
        return self.algorithm.operations

    @property
    def proves(self) -> bool:
        return self.method in ("exact", "branch")

    def slots(self, count: int) -> int:
        if count == 1:
            return 1
        with self.place.entered():
            tile = self.algorithm.tile(self.place.dtype)
        slots = chunk_slots(tile, math.prod(self.shape), self.operations, count, self.place)
        # A queue's tile is as long as a whole chunk should be, unless its tables are quickly done.
        is_long = tile * self.operations > self.place.profile.chunk_operations
        return min(slots, tile) if self.algorithm.queued > 1 and is_long else slots

    def step(self, count: int) -> int:
        return chunk_step(self.slots(count), self.operations, count, self.place)

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        slots = padded(strata.astype(self.place.dtype, copy=False), self.slots(count))
        found = _solve(self.algorithm, self.time_share, slots, np.int32(len(strata)), run.ticket())
        pi, r, s, converged = (unpadded(x, len(strata)) for x in found)
        if self.proves and not self.gap and converged.all():
            return Solved(pi, pi, converged, (r, s))
        bound = np.where(converged & self.proves, pi * (1 + self.gap), 1 + 0 * pi)
        return Solved(pi, np.minimum(bound, 1), converged, (r, s))

    def pi(
        self, slots: jax.Array | np.ndarray, count: int, run: Run
    ) -> tuple[np.ndarray, np.ndarray]:
        """π alone for the first `count` slots, and which valid ones have not converged."""
        found = _pi(self.algorithm, self.time_share, slots, np.int32(count), run.ticket())
        pi, converged = (unpadded(x, count) for x in found)
        return pi, ~converged & ~np.isnan(pi)


def _solution(
    algorithm: Algorithm, time_share: float, tables: jax.Array, count: jax.Array, ticket: jax.Array
) -> Solution:
    return solve_stack(algorithm, tables, count, watch(ticket, True, time_share))


def _pi_alone(
    algorithm: Algorithm, time_share: float, *arrays: jax.Array
) -> tuple[jax.Array, jax.Array]:
    solution = _solution(algorithm, time_share, *arrays)
    return solution.pi, solution.converged


_solve = Program(_solution, static=2)
_pi = Program(_pi_alone, static=2)
