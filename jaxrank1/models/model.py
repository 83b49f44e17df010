"""What the solvers, the samplers and the reports need to know of any model."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import TypeVar

import jax
import numpy as np

from jaxrank1.core.two_way.free_cells import Mask

Array = TypeVar("Array", np.ndarray, jax.Array)

_ROUNDING = 1e-14


@dataclasses.dataclass(frozen=True)
class Model(abc.ABC):
    """A family of tables that holds separately in each stratum: each level of the `given` axes."""

    shape: tuple[int, ...]
    """Of one table."""
    groups: tuple[tuple[int, ...], ...] = ((0,), (1,))
    given: tuple[int, ...] = ()
    free: Mask | None = None
    """The cells of each stratum that are fitted exactly."""

    @property
    @abc.abstractmethod
    def stratum_shape(self) -> tuple[int, ...]:
        """The shape in which a stratum is solved."""

    @property
    @abc.abstractmethod
    def parameter_sizes(self) -> tuple[int, ...]:
        """The lengths of the vectors that a solver gives for each stratum."""

    @property
    @abc.abstractmethod
    def degrees_of_freedom(self) -> int:
        """The cells of a whole table, less the model's parameters."""

    @abc.abstractmethod
    def proven_share(self, tables: np.ndarray) -> np.ndarray:
        """The mass of some cells of each table (N, *shape) that fit whatever the others hold."""

    @abc.abstractmethod
    def closest(self, tables: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
        """The model's most likely tables (N, *shape), with the same totals.

        Where that takes iteration, a `guess` in the model makes it a single step.
        """

    @abc.abstractmethod
    def pattern(self, parameters: Sequence[np.ndarray]) -> np.ndarray:
        """The strata that the parameters (M, size) describe, at any scale outside free cells."""

    @abc.abstractmethod
    def factors(self, parameters: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Each group's probabilities in each stratum, (M, size)."""

    @abc.abstractmethod
    def claim(self, names: Sequence[str]) -> str:
        """What holds in the share π, given what the axes are called."""

    @property
    def strata(self) -> int:
        return math.prod(self.shape[axis] for axis in self.given)

    @property
    def mask(self) -> np.ndarray | None:
        return None if self.free is None else np.array(self.free)

    @property
    def is_two_way(self) -> bool:
        """Whether a table is its own one stratum, as it stands."""
        return self.shape == self.stratum_shape and self._order == (0, 1, 2)

    def stored(self) -> dict[str, object]:
        """The options that give this model for a table without labels, as JSON holds them."""
        return {
            "free": None if self.mask is None else self.mask.tolist(),
            "groups": None if self.is_two_way else list(map(list, self.groups)),
            "given": list(self.given),
        }

    def split(self, tables: Array) -> Array:
        """From tables (N, *shape) to their strata (N · strata, *stratum_shape)."""
        return tables.transpose(self._order).reshape(-1, *self.stratum_shape)

    def join(self, strata: Array) -> Array:
        """The inverse of `split`."""
        tables = strata.reshape(-1, *(self.shape[axis - 1] for axis in self._order[1:]))
        return tables.transpose(np.argsort(self._order).tolist())

    def fitted(
        self, tables: np.ndarray, stratum_pi: np.ndarray, parameters: Sequence[np.ndarray]
    ) -> np.ndarray:
        """The part of tables (N, *shape) that a solution explains, in their own units."""
        strata, free = self.split(np.asarray(tables, float)), self.mask
        pattern = self.pattern(parameters).astype(float)
        # Counted in units of the largest cell, the total can't overflow.
        unit = strata.max(tuple(range(1, strata.ndim)), keepdims=True)
        with np.errstate(invalid="ignore"):
            cells = quotient(strata, unit)
            share = mass(cells) * each(stratum_pi, cells)
            if free is not None:
                share, pattern = np.maximum(share - mass(cells * free), 0), pattern * ~free
            fitted = share * quotient(pattern, mass(pattern)) * unit
            if free is not None:
                fitted = np.where(free, strata, fitted)
            # Tight cells take the table's own value, so that rounding leaves no residual in them.
            fitted = np.where(fitted < strata * (1 - _ROUNDING), fitted, strata + 0 * share)
        # An empty stratum has no π, and yet nothing in it is left to explain.
        return self.join(np.where((unit == 0) & (self.strata > 1), 0, fitted))

    @property
    def _order(self) -> tuple[int, ...]:
        axes = dict.fromkeys(axis for axes in (self.given, *self.groups) for axis in axes)
        return (0, *(1 + axis for axis in axes))


def quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, where b is 0 only if a is, and then gives 0."""
    return a / np.where(b == 0, 1, b)


def each(values: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """One value for each table, shaped to multiply them."""
    return values.reshape(-1, *[1] * (tables.ndim - 1))


def mass(tables: np.ndarray) -> np.ndarray:
    """Each table's sum, shaped to divide them."""
    return tables.sum(tuple(range(1, tables.ndim)), keepdims=True)
