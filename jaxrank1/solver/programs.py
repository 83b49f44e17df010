"""The compiled programs that the host drives during a branch and bound."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.branch import frontier
from jaxrank1.core.two_way import local_search
from jaxrank1.core.two_way.algorithm import Algorithm, solve_stack
from jaxrank1.solver.devices import Place

_MOST_LANES = 3072


class Programs(NamedTuple):
    """Compiled for groups of `size` tables of one shape, with I ≥ J."""

    size: int
    lanes: int
    starts: int
    """How many starts each table gets in one call of `climb`."""
    climb: Any
    start: Any
    advance: Any
    finish: Any


def group_size(rows: int, cols: int, place: Place) -> int:
    """How many tables share a frontier, in a batch."""
    with place.entered():
        return min(profile.current().tile(rows * cols, 1), 4 * _MOST_LANES)


@functools.lru_cache(maxsize=32)
def programs(rows: int, cols: int, size: int, place: Place) -> Programs:
    """Compile the four programs side by side, for the place's first device."""
    depth = 64 + 8 * min(cols, 64)
    with place.entered():
        lane_bytes = 64 * rows * cols + 8 * depth * (2 * rows + 3 * cols)
        lanes = min(profile.current().tile(lane_bytes, 1), _MOST_LANES)
        starts = min(local_search.effort(rows, cols)[0], lanes) if size == 1 else 1
        start = functools.partial(frontier.start, lanes=lanes, depth=depth)
        p, pi, S, points, number = (
            jax.ShapeDtypeStruct(shape, place.dtype)
            for shape in [(size, rows, cols), (size,), (size, cols), (size * starts, cols), ()]
        )
        count = jax.ShapeDtypeStruct((), np.int32)
        wanted = jax.ShapeDtypeStruct((size,), bool)
        state = jax.eval_shape(start, p, pi, S, wanted)

    goal = frontier.Goal(number, number, count, pi)  # type: ignore[arg-type]
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(place.compile, _climb, p, points, count, count),
            pool.submit(place.compile, start, p, pi, S, wanted),
            pool.submit(place.compile, frontier.advance, p, state, goal, count, donate_argnums=1),
            pool.submit(place.compile, _finish, p, S),
        ]
        return Programs(size, lanes, starts, *(job.result() for job in jobs))


def _climb(p: jax.Array, S: jax.Array, seed: jax.Array, sweeps: jax.Array) -> tuple[jax.Array, ...]:
    # In a group, each table takes the same path wherever it lies.
    seeds = seed + jnp.arange(len(S)) // len(p)
    S, *rest = local_search.climb(jnp.moveaxis(p, 0, -1), S.T, seeds, sweeps)
    return S.T, *rest


def _finish(tables: jax.Array, S: jax.Array) -> Any:
    # A group is never larger than this algorithm's tile, so the kernel is asked for all of S.
    return solve_stack(Algorithm(lambda *_: (S.T, True), 1, 1), tables)
