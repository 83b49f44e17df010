"""The compiled programs that the host drives during a branch and bound."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.branch import frontier
from jaxrank1.core.two_way import local_search
from jaxrank1.core.two_way.algorithm import Algorithm, Peak, solve_stack
from jaxrank1.core.two_way.solution import Solution
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import watch


class Programs:
    """For `size` tables of one shape, with I ≥ J, on the default device."""

    def __init__(self, rows: int, cols: int, size: int, dtype: np.dtype) -> None:
        kind, depth = profile.current(), 64 + 8 * min(cols, 64)
        lane_bytes = 64 * rows * cols + 8 * depth * (2 * rows + 3 * cols)
        self.size, self.dtype = size, dtype
        # One table's boxes soon run short, while many tables keep more lanes busy.
        self.lanes = min(kind.tile(lane_bytes) * (1 if size == 1 else 2), kind.most_boxes)
        self.starts = min(local_search.effort(rows, cols)[0], self.lanes) if size == 1 else 1
        """How many starts each table gets in one call of `climb`."""
        p, pi, S, points, number = (
            jax.ShapeDtypeStruct(shape, dtype)
            for shape in [(size, rows, cols), (size,), (size, cols), (size * self.starts, cols), ()]
        )
        count, wanted = jax.ShapeDtypeStruct((), np.int32), jax.ShapeDtypeStruct((size,), bool)
        goal = frontier.Goal(number, number, count, pi)  # type: ignore[arg-type]
        here = Place(tuple(profile.default_devices()), dtype, kind)

        def compiled(program: Program[Any], *arguments: object) -> Any:
            with here.entered():
                return program.compile(*arguments)

        with ThreadPoolExecutor() as pool:  # Side by side, they take half as long to compile.
            climb = pool.submit(copy_context().run, compiled, _climb, p, points, *[count] * 3)
            finish = pool.submit(copy_context().run, compiled, _finish, p, S)
            self.start = compiled(_start, self.lanes, depth, p, pi, S, wanted)
            self.advance = compiled(_advance, p, self.start.out_info, goal, count)
            self.climb, self.finish = climb.result(), finish.result()


@Program
def _climb(
    p: jax.Array, S: jax.Array, seed: jax.Array, sweeps: jax.Array, ticket: jax.Array
) -> tuple[jax.Array, ...]:
    # Among others, each table takes the same path wherever it lies.
    seeds = seed + jnp.arange(len(S)) // len(p)
    watched = watch(ticket, heeds_time=True).within(0, 0)
    S, *rest = local_search.climb(jnp.moveaxis(p, 0, -1), S.T, seeds, sweeps, watched)
    return S.T, *rest


@Program
def _finish(tables: jax.Array, S: jax.Array) -> Solution:
    # There are never more tables than this algorithm's tile, so the kernel is asked for all of S.
    return solve_stack(Algorithm(lambda *_: Peak(S.T), 1, 1), tables)


_start = Program(lambda lanes, depth, *x: frontier.start(*x, lanes=lanes, depth=depth), static=2)
_advance = Program(frontier.advance, donated=(1,))
