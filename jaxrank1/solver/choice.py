"""From a model and a method to the route that solves it."""

from numpy.typing import DTypeLike

from jaxrank1.messages import one_of
from jaxrank1.models.model import Model
from jaxrank1.options import Method
from jaxrank1.runtime.place import Place, choose_place
from jaxrank1.solver.driver import Route
from jaxrank1.solver.polytope import ReverseSearch
from jaxrank1.solver.two_way import free_cells_route, two_way_route


def choose_route(
    model: Model, method: Method, dtype: DTypeLike | None, count: int
) -> tuple[Route, Place]:
    """How and where to solve about `count` tables. Raises ValueError past a limit."""
    shape = model.stratum_shape
    place = choose_place(dtype, needs_float64=model.free is not None or len(shape) > 2)
    if len(shape) > 2:
        one_of("With three or more groups, method", method, ("auto", "exact"))
        return (ReverseSearch(shape, place),), place
    if model.free is not None:
        return free_cells_route(method, model.free, place), place
    return two_way_route(method, shape, count * model.strata, place), place
