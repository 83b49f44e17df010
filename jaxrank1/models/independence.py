"""Independence of groups of axes. Each group is flattened to one axis of a stratum."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from jaxrank1.models.model import Model, mass, quotient

_SCALING_ROUNDS = 200


@dataclasses.dataclass(frozen=True)
class Independence(Model):
    """With two groups a stratum is a two-way table, which may have free cells."""

    @functools.cached_property
    def stratum_shape(self) -> tuple[int, ...]:
        return tuple(self._sizes[group] for group in self._solved_groups)

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        return self.stratum_shape

    @property
    def degrees_of_freedom(self) -> int:
        shape, free = self.stratum_shape, self.mask
        if free is None:
            return self.strata * (math.prod(shape) - 1 - sum(size - 1 for size in shape))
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
        strata = self.split(tables)
        if (free := self.mask) is None:
            axes, total = set(range(1, strata.ndim)), mass(strata)
            margins = (strata.sum(tuple(axes - {axis}), keepdims=True) for axis in axes)
            return self.join(math.prod((quotient(x, total) for x in margins), start=total))
        # Iterative proportional fitting of the cells that are not free.
        fit, target = (1.0 if guess is None else self.split(guess)) * ~free, strata * ~free
        for axis in (-2, -1) * (_SCALING_ROUNDS if guess is None else 1):
            fit = quotient(fit, fit.sum(axis, keepdims=True)) * target.sum(axis, keepdims=True)
        return self.join(np.where(free, strata, fit))

    def pattern(self, parameters: Sequence[np.ndarray]) -> np.ndarray:
        axes = set(range(1, 1 + len(parameters)))
        lines = (np.expand_dims(x, tuple(axes - {k})) for k, x in enumerate(parameters, 1))
        return functools.reduce(np.multiply, lines)

    def factors(self, parameters: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        solved = dict(zip(self._solved_groups, parameters, strict=True))
        whole = 1 + 0 * parameters[0][:, :1]
        return tuple(solved.get(group, whole) for group in range(len(self.groups)))

    def claim(self, names: Sequence[str]) -> str:
        *others, last = (" x ".join(names[axis] for axis in group) for group in self.groups)
        return f"{', '.join(others)} and {last} can be {'mutually ' * (len(others) > 1)}independent"

    @functools.cached_property
    def _sizes(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis] for axis in group) for group in self.groups)

    @functools.cached_property
    def _solved_groups(self) -> list[int]:
        """A group with one level is independent of anything, so it can go while two groups stay."""
        by_size = sorted(range(len(self.groups)), key=lambda group: -self._sizes[group])
        return sorted(by_size[: max(2, sum(size > 1 for size in self._sizes))])
