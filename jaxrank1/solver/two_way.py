"""The route for two-way tables of one shape."""

import numpy as np

from jaxrank1.core.two_way import enumeration, free_cells, local_search, sweep
from jaxrank1.core.two_way.algorithm import plan
from jaxrank1.core.two_way.compositions import level_size
from jaxrank1.messages import one_of
from jaxrank1.options import Method
from jaxrank1.runtime.place import Place
from jaxrank1.solver.branch.search import bracketing, standing_in
from jaxrank1.solver.driver import Route
from jaxrank1.solver.kernel import Kernel

_PLANNERS = {"exact": enumeration.planner, "local": local_search.planner, "levin": sweep.planner}
_TYPICAL_BOXES = 100  # Of a real table near the crossover.


def two_way_route(method: Method, shape: tuple[int, ...], count: int, place: Place) -> Route:
    """The route for about `count` tables. Raises ValueError past the method's limit."""
    rows, cols = max(shape), min(shape)
    if method not in ("auto", "branch"):
        return (Kernel(method, plan(_PLANNERS[method], shape), shape, place),)
    if cols > 2 and (method == "branch" or not enumeration.affordable(rows, cols)):
        local_search.check_size(rows, cols)
        return bracketing(shape, count, place)
    exact = Kernel("exact", plan(enumeration.planner, shape), shape, place)
    # The rounding of float32 is wider than the gap that certifies a search.
    if cols > 2 and place.dtype == np.float64 and _search_is_quicker(exact, count):
        # A search has stalled once it has cost about ten times as much as enumeration would.
        return standing_in(shape, count, place, exact.operations / 4), exact
    return (exact,)


def free_cells_route(method: Method, free: free_cells.Mask, place: Place) -> Route:
    one_of("With free cells, method", method, ("auto", "exact"))
    return (Kernel("exact", free_cells.algorithm(free), np.shape(free), place),)


def _search_is_quicker(exact: Kernel, count: int) -> bool:
    """Compare rough times in seconds, from a cold start."""
    rows, cols, profile = max(exact.shape), min(exact.shape), exact.place.profile
    visits = exact.operations * max(count, 2) / (2 * profile.operations_per_second)
    boxes = _TYPICAL_BOXES * rows * cols * count / profile.box_cells_per_second
    return 4 + boxes < 1.3 + 3e-6 * level_size(rows, cols) + visits
