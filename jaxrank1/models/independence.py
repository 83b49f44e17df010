"""Independence of groups of axes. Each group is flattened to one axis of a stratum."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from jaxrank1.core.two_way import enumeration
from jaxrank1.models.likelihood import by_scaling
from jaxrank1.models.model import Model, mass, quotient
from jaxrank1.models.terms import Term, margin


@dataclasses.dataclass(frozen=True)
class Independence(Model):
    """A stratum's fit is the outer product of a vector for each group, outside its free cells."""

    @functools.cached_property
    def stratum_shape(self) -> tuple[int, ...]:
        return tuple(self.mask_shape[group] for group in self._solved_groups)

    @property
    def terms(self) -> list[Term]:
        return [margin(self.stratum_shape, axes) for axes in self._margins]

    @property
    def is_plain(self) -> bool:
        return self.free is None

    @property
    def has_own_solvers(self) -> bool:
        *_, cols, rows = sorted(shape := self.stratum_shape)
        return len(shape) == 2 and (self.free is None or enumeration.can_visit(rows, cols))

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        return self.stratum_shape if self.has_own_solvers else super().parameter_sizes

    @property
    def most_vertices(self) -> float:
        """The normalised volume of a product of simplices, which the vertices triangulate."""
        steps = [size - 1 for size in self.stratum_shape]
        return min(math.prod(map(math.comb, itertools.accumulate(steps), steps)), 10**100)

    @property
    def degrees_of_freedom(self) -> int:
        shape, free = self.stratum_shape, self.mask
        if free is None:
            return self.strata * (math.prod(shape) - 1 - sum(size - 1 for size in shape))
        if len(shape) > 2:
            return super().degrees_of_freedom
        # The other cells link rows to columns, and each cycle among them is one constraint.
        bound = ~free if shape[0] >= shape[1] else ~free.T
        links = (bound.T / np.maximum(bound.sum(1), 1)) @ bound
        rank = bound.any(1).sum() + np.linalg.matrix_rank(np.diag(bound.sum(0)) - links, tol=1e-9)
        return self.strata * int(bound.sum() - rank)

    def proven_share(self, tables: np.ndarray) -> np.ndarray:
        """The fullest line of each stratum, along any axis."""
        strata = self.split(tables)
        lines = [strata.sum(k).reshape(len(strata), -1).max(1) for k in range(1, strata.ndim)]
        return np.max(lines, 0).reshape(-1, self.strata).sum(1)

    def closest(self, tables: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
        if self.free is not None:
            return self._closest_by_margins(self._margins, tables, guess)
        strata = self.split(tables)
        axes, total = set(range(1, strata.ndim)), mass(strata)
        margins = (strata.sum(tuple(axes - {axis}), keepdims=True) for axis in axes)
        return self.join(math.prod((quotient(x, total) for x in margins), start=total))

    def pattern(self, parameters: Sequence[np.ndarray]) -> np.ndarray:
        if not self.has_own_solvers:
            return super().pattern(parameters)
        axes = set(range(1, 1 + len(parameters)))
        lines = (np.expand_dims(x, tuple(axes - {k})) for k, x in enumerate(parameters, 1))
        return functools.reduce(np.multiply, lines)

    def factors(self, parameters: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        if not self.has_own_solvers:
            scales = by_scaling(self._margins, self.pattern(parameters), self.mask, None).scales
            vectors = (
                x.reshape(-1, size) for x, size in zip(scales, self.stratum_shape, strict=True)
            )
            parameters = [quotient(vector, mass(vector)) for vector in vectors]
        solved = dict(zip(self._solved_groups, parameters, strict=True))
        whole = 1 + 0 * parameters[0][:, :1]
        return tuple(solved.get(group, whole) for group in range(len(self.groups)))

    def claim(self, names: Sequence[str]) -> str:
        mutually = "mutually " * (len(self.groups) > 2)
        return f"{self._listed_groups(names)} can be {mutually}independent"

    @property
    def _margins(self) -> list[tuple[int, ...]]:
        return [(axis,) for axis in range(len(self.stratum_shape))]

    @functools.cached_property
    def _solved_groups(self) -> list[int]:
        """A group with one level is independent of anything, so it can go while two groups stay."""
        by_size = sorted(range(len(self.groups)), key=lambda group: -self.mask_shape[group])
        return sorted(by_size[: max(2, sum(size > 1 for size in self.mask_shape))])
