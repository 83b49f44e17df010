"""Which algorithm serves a method, for a shape."""

import numbers
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.core.two_way import enumeration, free_cells, local_search, sweep
from jaxrank1.core.two_way.algorithm import Algorithm, plan
from jaxrank1.core.two_way.compositions import level_size
from jaxrank1.messages import one_of
from jaxrank1.solver import checks, search
from jaxrank1.solver.batches import Solved, solve_batch
from jaxrank1.solver.chunks import Advance
from jaxrank1.solver.devices import Place

Method = Literal["auto", "exact", "branch", "local", "levin"]

_PLANNERS = {"exact": enumeration.planner, "local": local_search.planner, "levin": sweep.planner}
_EXACT_GAP = 5e-11  # A search that stands in for enumeration is as sharp as it.


class Route(NamedTuple):
    """A way to solve tables of one shape."""

    method: str
    algorithm: Algorithm | None
    """None for branch and bound, which the host drives."""
    proves: bool
    """Whether every valid table comes back certified."""
    batch: int = 1
    """About how many tables will come, in all."""

    @property
    def open_ended(self) -> bool:
        """Whether it searches until it has a proof or its budget is spent."""
        return self.algorithm is None and not self.proves

    def solve(
        self,
        stack: checks.Stack,
        place: Place,
        advance: Advance,
        time_limit: float | None = None,
        progress: bool | None = None,
    ) -> Solved:
        """Only an open-ended route heeds `time_limit`, or shows its gap."""
        if self.algorithm:
            return solve_batch(self.algorithm, self.proves, stack, place, advance)
        if self.open_ended:
            return search.search(
                stack, place, advance, batch=self.batch, time_limit=time_limit, progress=progress
            )
        exact = plan(enumeration.planner, stack.shape)
        # A search has stalled once it has cost about ten times as much as enumeration would.
        work = exact.operations / 4
        solved, stalled = search.attempt(stack, place, advance, self.batch, _EXACT_GAP, work)
        if len(stalled):
            tables = np.concatenate([stack.checked(k, k + 1) for k in stalled])
            again = solve_batch(
                exact, True, checks.Stack(tables, stack.shape), place, lambda _: None
            )
            for output, values in zip(solved, again, strict=True):
                output[stalled] = values
        return solved


def check_time_limit(method: Method, time_limit: Any) -> None:
    """Refuse a limit that is no length of time, or that the method could not heed."""
    if time_limit is None:
        return
    if isinstance(time_limit, bool) or not (
        isinstance(time_limit, numbers.Real) and float(time_limit) > 0
    ):
        raise ValueError(f"time_limit must be a positive number of seconds, not {time_limit!r}.")
    one_of("With a time_limit, method", method, ("auto", "branch"))


def choose_route(
    method: Method,
    shape: tuple[int, ...],
    count: int,
    free: free_cells.Mask | None = None,
    dtype: DTypeLike = np.float64,
) -> Route:
    """The route for `count` tables. Raises ValueError if they are past the method's limit."""
    one_of("method", method, get_args(Method))
    if free is not None:
        one_of("With free cells, method", method, ("auto", "exact"))
        return Route("exact", free_cells.algorithm(free), proves=True)
    rows, cols = max(shape), min(shape)
    if cols <= 2 and method == "branch":
        method = "exact"
    if method == "auto" and enumeration.affordable(rows, cols):
        # The rounding of float32 is wider than the gap that certifies a search.
        if np.dtype(dtype) == np.float64 and _search_is_quicker(rows, cols, count):
            return Route("branch", None, True, count)
        method = "exact"
    if method in ("auto", "branch"):
        local_search.check_size(rows, cols)
        return Route("branch", None, False, count)
    return Route(method, plan(_PLANNERS[method], shape), proves=method == "exact")


def _search_is_quicker(rows: int, cols: int, count: int) -> bool:
    """Compare rough times on a CPU, in seconds, from a cold start."""
    if cols <= 2:
        return False
    operations = enumeration.planner(rows, cols).operations
    enumerating = 1.3 + 3e-6 * level_size(rows, cols) + 1.2e-10 * operations * max(count, 2)
    # Real tables near the crossover take a few hundred boxes.
    searching = 4 + 2.4e-6 * rows * cols * count
    return searching < enumerating
