"""Mutual independence: the largest rank-one tensor under each array of a stack."""

from typing import NamedTuple

import jax
import numpy as np

from jaxrank1.core.polytope import bases, tensor
from jaxrank1.solver import checks
from jaxrank1.solver.chunks import Advance, Shares, in_chunks
from jaxrank1.solver.devices import Place, compiled

MAX_OPERATIONS = 400_000_000_000
"""The most arithmetic that one array may need."""

_CERTIFIED_GAP = 1e-6
_EXACT_GAP = 1e-10
# An array whose bracket stays open is searched again with the next. The first suits nearly all,
# the small ones part near ties, and the last outweighs the rounding in a large array full of ties.
_NUDGES = (1e-5, 1e-8, 1e-7, 1e-3)
# Lanes stand idle at the end of a chunk, so it should keep them busy for many steps.
_CHUNK_STEPS = 256
_MOST_ARRAYS_PER_LANE = 8


class SolvedTensors(NamedTuple):
    """The results for a stack (N, n_1, ..., n_K)."""

    pi: np.ndarray
    factors: tuple[np.ndarray, ...]
    upper_bound: np.ndarray
    certified: np.ndarray


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse a shape that has too many vertices."""
    if tensor.operations(shape) > MAX_OPERATIONS:
        raise ValueError(
            f"A {'x'.join(map(str, shape))} array is too large for mutual independence. The limit "
            "is about 7x7x6, 5x5x4x4, 150x2x2 or ten axes of 2. Merge some levels, or group axes."
        )


def solve_tensors(stack: checks.Stack, place: Place, advance: Advance) -> SolvedTensors:
    """Solve the stack chunk by chunk. Invalid arrays give NaN."""
    check_size(stack.shape)
    count = len(stack)
    pi, upper_bound = np.full(count, np.nan), np.full(count, np.nan)
    factors = tuple(np.full((count, n), np.nan) for n in stack.shape)
    size = _chunk_size(stack.shape, place)

    def work(start: int, stop: int) -> int:
        arrays = stack.checked(start, stop)
        todo = start + np.flatnonzero(~np.isnan(arrays.reshape(len(arrays), -1)[:, 0]))
        pi[todo], upper_bound[todo] = 0, 1
        for nudge in _NUDGES:
            if not len(todo):
                break
            found = _brackets(arrays[todo - start], nudge, size, place)
            better = found.pi >= pi[todo]
            for output, values in zip((pi, *factors), (found.pi, *found.factors), strict=True):
                output[todo[better]] = values[better]
            upper_bound[todo] = np.clip(found.upper_bound, pi[todo], upper_bound[todo])
            gap = _EXACT_GAP if nudge == _NUDGES[0] else _CERTIFIED_GAP
            todo = todo[upper_bound[todo] > pi[todo] * (1 + gap)]
        return stop - start

    step = min(size * len(place.devices), max(-(-count // place.threads), 1))
    in_chunks(work, count, step, place, advance)
    return SolvedTensors(pi, factors, upper_bound, upper_bound <= pi * (1 + _CERTIFIED_GAP))


def _chunk_size(shape: tuple[int, ...], place: Place) -> int:
    with place.entered():
        lanes = tensor.lanes(shape)
    return min(-(-lanes * _CHUNK_STEPS // bases.volume(shape)), lanes * _MOST_ARRAYS_PER_LANE)


def _brackets(arrays: np.ndarray, nudge: float, size: int, place: Place) -> tensor.Bracket:
    program = compiled(
        _program,
        place,
        jax.ShapeDtypeStruct((size, *arrays.shape[1:]), np.float64),
        jax.ShapeDtypeStruct((1,), np.float64),
        jax.ShapeDtypeStruct((1,), np.int32),
    )
    shares = Shares(len(arrays), size, len(place.devices))
    found = program(shares.spread(arrays), np.full(len(place.devices), nudge), shares.counts)
    return jax.tree.map(shares.collect, found)


def _program(arrays: jax.Array, nudge: jax.Array, count: jax.Array) -> tensor.Bracket:
    return tensor.bracket(arrays, nudge[0], count[0])
