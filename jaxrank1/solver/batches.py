"""Running one of the traceable algorithms over a stack of any length."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrank1.core.two_way.algorithm import Algorithm, solve_stack
from jaxrank1.solver import checks
from jaxrank1.solver.chunks import Advance, Shares, in_chunks
from jaxrank1.solver.devices import Place, compiled

# A CPU chunk takes a few milliseconds: long beside a call from Python, short beside a batch.
_CPU_CHUNK_OPERATIONS = 50_000_000
_CPU_CHUNK_CELLS = 2**17
_CPU_LEAST_TILES = 4  # Each call pays for fresh pages of working memory, once for all its tiles.
# An accelerator can't skip part of a tile, so small batches get smaller programs.
_ACCELERATOR_GROWTH = 16
_ACCELERATOR_LEAST = 768


class Solved(NamedTuple):
    """The results for a stack (N, I, J)."""

    pi: np.ndarray
    r: np.ndarray
    s: np.ndarray
    converged: np.ndarray
    upper_bound: np.ndarray
    certified: np.ndarray


def chunk_size(algorithm: Algorithm, shape: tuple[int, ...], count: int, place: Place) -> int:
    """The slots of each device in the program for `count` tables. It takes very few values."""
    with place.entered():
        tile = algorithm.tile(place.dtype)
    if place.on_cpu:
        wanted = min(
            _CPU_CHUNK_OPERATIONS // algorithm.operations, _CPU_CHUNK_CELLS // math.prod(shape)
        )
        return tile * max(wanted // tile, _CPU_LEAST_TILES)
    size = tile
    while size // _ACCELERATOR_GROWTH >= max(count / len(place.devices), _ACCELERATOR_LEAST):
        size //= _ACCELERATOR_GROWTH
    return size


def chunk_step(count: int, size: int, operations: int, place: Place) -> int:
    """How many of `count` items go in each chunk. A few costly ones are shared among the cores."""
    slots = size * len(place.devices)
    if place.on_cpu and count * operations > _CPU_CHUNK_OPERATIONS / 4:
        return min(slots, -(-count // place.threads))
    return slots


@functools.lru_cache(maxsize=128)
def program(algorithm: Algorithm, shape: tuple[int, ...], size: int, place: Place) -> Any:
    """The compiled function from (tables, count of each device) to their `Solution`."""
    return compiled(
        _counted(algorithm),
        place,
        jax.ShapeDtypeStruct((size, *shape), place.dtype),
        jax.ShapeDtypeStruct((1,), np.int32),
    )


@functools.lru_cache(maxsize=128)
def _counted(algorithm: Algorithm) -> Callable[..., Any]:
    return lambda tables, count: solve_stack(algorithm, tables, count[0])


def solve_batch(
    algorithm: Algorithm, proves: bool, stack: checks.Stack, place: Place, advance: Advance
) -> Solved:
    """Solve the stack chunk by chunk. `proves` says that the algorithm finds the optimum."""
    count, (rows, cols) = len(stack), stack.shape
    outputs = (
        np.empty(count, place.dtype),
        np.empty((count, rows), place.dtype),
        np.empty((count, cols), place.dtype),
        np.empty(count, bool),
    )
    if count == 1:
        place, size = place.first_device(), 1
    else:
        size = chunk_size(algorithm, stack.shape, count, place)
    devices = len(place.devices)

    def work(start: int, stop: int) -> int:
        shares = Shares(stop - start, size, devices)
        tables = shares.spread(stack.checked(start, stop, place.dtype))
        solution = program(algorithm, stack.shape, size, place)(tables, shares.counts)
        for output, values in zip(outputs, solution, strict=True):
            output[start:stop] = shares.collect(values)
        return stop - start

    step = chunk_step(count, size, algorithm.operations, place)
    in_chunks(work, count, step, place, advance)
    pi = outputs[0]
    if proves:
        return Solved(*outputs, pi.copy(), ~np.isnan(pi))
    return Solved(*outputs, np.where(np.isnan(pi), pi, 1), np.zeros(count, bool))
