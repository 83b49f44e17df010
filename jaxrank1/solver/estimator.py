"""π under any model: each stratum solved by itself, then pooled."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.core.two_way.algorithm import Algorithm
from jaxrank1.messages import one_of
from jaxrank1.solver import checks, tensors
from jaxrank1.solver.chunks import Advance
from jaxrank1.solver.devices import Place, choose_place
from jaxrank1.solver.methods import Method, Route, choose_route
from jaxrank1.solver.models import Model, fitted_part, quotient


class Estimate(NamedTuple):
    """The results for N tables."""

    pi: np.ndarray
    upper_bound: np.ndarray
    certified: np.ndarray
    stratum_pi: np.ndarray
    """(N, strata). NaN for an empty stratum."""
    factors: tuple[np.ndarray, ...]
    """(N, strata, size) for each group."""


@dataclasses.dataclass(frozen=True)
class Estimator:
    """A model, with the way and the place to solve it."""

    model: Model
    route: Route | None
    """For parts that are two-way tables. Tensors have one way only."""
    place: Place

    @classmethod
    def choose(
        cls, model: Model, method: Method, dtype: DTypeLike | None, count: int
    ) -> "Estimator":
        """The estimator for about `count` tables. Raises ValueError past a limit."""
        shape = _solved_shape(model)
        place = choose_place(dtype, needs_float64=model.free is not None or len(shape) > 2)
        if len(shape) == 2:
            return cls(
                model,
                choose_route(method, shape, count * model.strata, model.free, place.dtype),
                place,
            )
        one_of("With three or more groups, method", method, ("auto", "exact"))
        tensors.check_size(shape)
        return cls(model, None, place)

    def for_truth(self) -> "Estimator":
        """A method that proves nothing may be the subject of a study, but can't give its truth."""
        if self.route and self.route.method in ("levin", "local"):
            return self.choose(self.model, "auto", self.place.dtype, 1)
        return self

    @property
    def part_shape(self) -> tuple[int, ...]:
        """The shape in which parts are solved."""
        return _solved_shape(self.model)

    @property
    def algorithm(self) -> Algorithm | None:
        """What solves a part without leaving the device, if anything does."""
        return self.route.algorithm if self.route else None

    def estimate(self, tables: np.ndarray, advance: Advance = lambda _: None) -> Estimate:
        """Solve valid float64 tables (N, *shape). A table of NaN gives NaN."""
        parts = self.model.split(tables).reshape(-1, *self.part_shape)
        mass = parts.sum(tuple(range(1, parts.ndim))).reshape(len(tables), self.model.strata)
        stack = checks.Stack(parts, self.part_shape, raises=False)

        def advance_parts(count: float) -> None:
            advance(count / self.model.strata)

        if self.route:
            two_way = self.route.solve(stack, self.place, advance_parts)
            pi, upper_bound, certified = two_way.pi, two_way.upper_bound, two_way.certified
            found = iter((two_way.r, two_way.s))
        else:
            pi, factors, upper_bound, certified = tensors.solve_tensors(
                stack, self.place, advance_parts
            )
            found = iter(factors)
        kept = _solved_groups(self.model)
        return Estimate(
            pool(pi, mass),
            pool(upper_bound, mass),
            (certified.reshape(mass.shape) | (mass == 0)).all(1),
            pi.reshape(mass.shape),
            tuple(
                (next(found) if group in kept else 1 + 0 * pi).reshape(*mass.shape, size)
                for group, size in enumerate(self.model.part_shape)
            ),
        )


def pool(pi: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The mean of the strata's π, weighted by their `mass` (N, strata)."""
    if mass.shape[1] == 1:
        return pi
    weighted = np.where(mass == 0, 0, pi.reshape(mass.shape) * mass)
    return quotient(weighted.sum(1), mass.sum(1)).astype(pi.dtype)


def fitted_tables(
    model: Model, tables: np.ndarray, stratum_pi: np.ndarray, factors: tuple[np.ndarray, ...]
) -> np.ndarray:
    """The part of tables (N, *shape) that the model explains."""
    parts = model.split(tables)
    flat = [x.reshape(len(parts), size) for x, size in zip(factors, model.part_shape, strict=True)]
    fitted = fitted_part(parts, stratum_pi.ravel(), flat, model.mask)
    return model.join(np.where(parts == 0, 0, fitted))


def _solved_groups(model: Model) -> list[int]:
    """A group with one level is independent of anything, so it can go while two groups stay."""
    by_size = np.argsort(np.negative(model.part_shape), kind="stable").tolist()
    return sorted(by_size[: max(2, sum(size > 1 for size in model.part_shape))])


def _solved_shape(model: Model) -> tuple[int, ...]:
    return tuple(model.part_shape[group] for group in _solved_groups(model))
