"""The route for two-way tables of one shape."""

import functools
import math
from typing import NamedTuple

import numpy as np

from jaxrank1.core.tall import search as tall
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
_MOST_TALL_OPERATIONS = 2e12  # For one table: less than the general search may take after it.
_TYPICAL_BOXES = 1000  # Of a real table near the crossover.


class Quote(NamedTuple):
    """A route, and about how many seconds it takes. Only the comparisons matter."""

    compiling: float
    running: float
    route: Route


def two_way_route(method: Method, shape: tuple[int, ...], count: int, place: Place) -> Route:
    """The route for about `count` tables. Raises ValueError past the method's limit."""
    rows, cols = max(shape), min(shape)
    if method not in ("auto", "branch"):
        return (Kernel(method, plan(_PLANNERS[method], shape), shape, place),)
    if cols <= 2 or (method == "auto" and enumeration.affordable(rows, cols)):
        return quickest(method, shape, count, place).route
    local_search.check_size(rows, cols)
    return (*_tall(shape, place, math.inf, time_share=0.5), *bracketing(shape, count, place))


@functools.lru_cache(maxsize=64)
def quickest(method: Method, shape: tuple[int, ...], count: int, place: Place) -> Quote:
    """The best way to the exact optimum, for a shape that can be enumerated."""
    rows, cols, profile = max(shape), min(shape), place.profile
    exact = Kernel("exact", plan(enumeration.planner, shape), shape, place)
    # Long index tables take time to compile and don't fit in the cache. Many rows need loops.
    size = level_size(rows, cols) / 200_000
    work = exact.operations * (1 + 2 * size) * (3 if rows > 18 and cols > 2 else 1)
    rate = profile.peak_operations_per_second
    quotes = [Quote(0.6 + min(size, 3), count * work / rate, (exact,))]
    if method == "exact" or cols <= 2 or place.dtype != np.float64:
        return quotes[0]  # The rounding of float32 is wider than the gap that certifies a search.
    if searches := _tall(shape, place, work):
        quotes.append(Quote(2.5, count * searches[0].operations / rate, (*searches, exact)))
    else:
        boxes = count * _TYPICAL_BOXES * rows * cols / profile.box_cells_per_second
        # A search has stalled once it has cost about ten times as much as enumeration would.
        quotes.append(Quote(3, boxes, (standing_in(shape, count, place, work / 100), exact)))
    # One table waits for the whole compilation, but a batch is seldom the last of its shape.
    return min(quotes, key=lambda quote: quote.compiling / (1 + count / 3) + quote.running)


def free_cells_route(method: Method, free: free_cells.Mask, place: Place) -> Route:
    one_of("With free cells, method", method, ("auto", "exact"))
    return (Kernel("exact", free_cells.algorithm(free), np.shape(free), place),)


def _tall(
    shape: tuple[int, ...], place: Place, otherwise: float, time_share: float = math.inf
) -> Route:
    """The search over the short side, if it suits the shape and the precision.

    It is the more patient, the more operations the next solver would `otherwise` take.
    """
    rows, cols = max(shape), min(shape)
    if place.dtype != np.float64 or not tall.suits(rows, cols):
        return ()
    usual = tall.operations(rows, cols)
    patience = math.ceil(min(max(4 * otherwise / usual, 16), 128, _MOST_TALL_OPERATIONS / usual))
    algorithm, gap = tall.planner(rows, cols, patience), tall.gap(rows, cols)
    return (Kernel("branch", algorithm, shape, place, gap, time_share),)
