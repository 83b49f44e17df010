"""Mutual independence: the largest rank-one tensor under each array."""

import dataclasses

import jax
import numpy as np

from jaxrank1.core.polytope import bases, tensor
from jaxrank1.runtime.chunks import padded, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run, watch
from jaxrank1.solver.driver import CERTIFIED_GAP, Solved

MAX_OPERATIONS = 400_000_000_000
"""The most arithmetic that one array may need."""

_EXACT_GAP = 1e-10
# An array whose bracket stays open is searched again with the next. The first suits nearly all,
# the small ones part near ties, and the last outweighs the rounding in a large array full of ties.
_NUDGES = (1e-5, 1e-8, 1e-7, 1e-3)
# Lanes stand idle at the end of a chunk, so it should keep them busy for many steps.
_CHUNK_STEPS = 256
_MOST_ARRAYS_PER_LANE = 8


@dataclasses.dataclass(frozen=True)
class ReverseSearch:
    """A visit to every vertex."""

    shape: tuple[int, ...]
    place: Place
    method, proves, open_ended = "exact", True, True

    def __post_init__(self) -> None:
        if self.operations > MAX_OPERATIONS:
            raise ValueError(
                f"A {'x'.join(map(str, self.shape))} array is too large for mutual independence. "
                "The limit is about 7x7x6, 5x5x4x4, 150x2x2 or ten axes of 2. Merge some levels, "
                "or group axes."
            )

    @property
    def operations(self) -> float:
        return tensor.operations(self.shape)

    def step(self, count: int) -> int:
        return min(self._slots, max(-(-count // self.place.threads), 1))

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        solved = Solved.unsearched(len(strata), self.shape, self.place.dtype)
        invalid = np.isnan(strata.reshape(len(strata), -1)[:, 0])
        for values in (solved.pi, solved.upper_bound, *solved.parameters):
            values[invalid] = np.nan
        todo = np.flatnonzero(~invalid)
        for nudge in _NUDGES:
            if not len(todo):
                break
            arrays = padded(strata[todo], self._slots)
            found = _bracket(arrays, np.float64(nudge), np.int32(len(todo)), run.ticket())
            pi, upper_bound, *factors = (
                unpadded(x, len(todo)) for x in (found.pi, found.upper_bound, *found.factors)
            )
            closed = upper_bound <= pi * (1 + CERTIFIED_GAP)
            solved.improve(todo, Solved(pi, upper_bound, closed, tuple(factors)))
            gap = _EXACT_GAP if nudge == _NUDGES[0] else CERTIFIED_GAP
            still_open = solved.upper_bound[todo] > solved.pi[todo] * (1 + gap)
            todo = todo[still_open & (run.time_used < 1)]
        return solved._replace(converged=solved.upper_bound <= solved.pi * (1 + CERTIFIED_GAP))

    @property
    def _slots(self) -> int:
        with self.place.entered():
            lanes = tensor.lanes(self.shape)
        steps = -(-lanes * _CHUNK_STEPS // bases.volume(self.shape))
        return min(steps, lanes * _MOST_ARRAYS_PER_LANE)


@Program
def _bracket(
    arrays: jax.Array, nudge: jax.Array, count: jax.Array, ticket: jax.Array
) -> tensor.Bracket:
    return tensor.bracket(arrays, nudge, count, watch(ticket, heeds_time=True))
