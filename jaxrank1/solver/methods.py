"""Which algorithm serves a method, for a shape."""

from typing import Literal, NamedTuple, get_args

from jaxrank1.core import enumeration, frame, free_cells, sweep
from jaxrank1.solver import checks
from jaxrank1.solver.batches import Solved, solve_batch
from jaxrank1.solver.chunks import Advance
from jaxrank1.solver.devices import Place

Method = Literal["auto", "exact", "levin"]


class Route(NamedTuple):
    """A way to solve tables of one shape."""

    method: str
    algorithm: frame.Algorithm
    proves: bool

    def solve(self, stack: checks.Stack, place: Place, advance: Advance) -> Solved:
        return solve_batch(self.algorithm, self.proves, stack, place, advance)


def choose_route(
    method: Method, shape: tuple[int, ...], count: int, free: free_cells.Mask | None = None
) -> Route:
    """The route for `count` tables. Raises ValueError if they are past the method's limit."""
    checks.one_of("method", method, get_args(Method))
    if free is not None:
        checks.one_of("With free cells, method", method, ("auto", "exact"))
        return Route("exact", free_cells.algorithm(free), proves=True)
    if method == "auto":
        method = "exact" if enumeration.affordable(max(shape), min(shape)) else "levin"
    planner = enumeration.planner if method == "exact" else sweep.planner
    return Route(method, frame.plan(planner, shape), proves=method == "exact")
