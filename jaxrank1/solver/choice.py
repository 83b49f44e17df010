"""From a model and a method to the route that solves it."""

from dataclasses import replace

from numpy.typing import DTypeLike

from jaxrank1.messages import one_of
from jaxrank1.models.model import Model
from jaxrank1.options import Method
from jaxrank1.runtime.place import Place, choose_place
from jaxrank1.solver.driver import Route
from jaxrank1.solver.polytope import Polytope
from jaxrank1.solver.two_way import free_cells_route, two_way_route


def choose_route(
    model: Model, method: Method, dtype: DTypeLike | None, count: int
) -> tuple[Route, Place]:
    """How and where to solve about `count` tables. Raises ValueError past a limit."""
    shape, two_way = model.stratum_shape, model.has_own_solvers
    place = choose_place(dtype, needs_float64=model.free is not None or not two_way)
    if not two_way:
        one_of("For this model, method", method, ("auto", "exact"))
        return (Polytope.of(model, method == "exact", place),), place
    if model.free is not None:
        return free_cells_route(method, model.free, place), place
    return two_way_route(method, shape, count * model.strata, place), place


def for_pi_alone(route: Route) -> Route:
    """The route without its work on bounds that can't close, which would take most of the time."""
    return tuple(replace(x, bounds=False) if isinstance(x, Polytope) else x for x in route)
