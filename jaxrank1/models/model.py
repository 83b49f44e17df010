"""What the solvers, the samplers and the reports need to know of any model."""

import abc
import dataclasses
import functools
import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, TypeVar

import jax
import numpy as np

from jaxrank1.core.two_way.free_cells import Mask
from jaxrank1.models.likelihood import by_newton, by_scaling
from jaxrank1.models.terms import Parameter, Term
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    from jaxrank1.models.blocks import Block

Array = TypeVar("Array", np.ndarray, jax.Array)

_ROUNDING = 1e-14
_NEWTON_UP_TO_CELLS = 600


@dataclasses.dataclass(frozen=True)
class Model(abc.ABC):
    """A log-linear model that holds separately in each stratum: each level of the `given` axes."""

    shape: tuple[int, ...]
    """Of one table."""
    groups: tuple[tuple[int, ...], ...] = ((0,), (1,))
    given: tuple[int, ...] = ()
    free: Mask | None = None
    """The cells of each stratum that are fitted exactly, with all its later axes made one."""

    @property
    @abc.abstractmethod
    def terms(self) -> list[Term]:
        """The design of one stratum. Its span holds the constant."""

    @abc.abstractmethod
    def claim(self, names: Sequence[str]) -> str:
        """What holds in the share π, given what the axes are called."""

    def quoted(self, labels: Labels) -> list[Parameter]:
        """The parameters that analysts quote, for a table whose axes all have names."""
        return []

    def notes(self, labels: Labels) -> list[str]:
        """What else a report must say for the model to be clear."""
        return ["The free cells are fitted exactly, and count towards pi."] * bool(self.free)

    @property
    def offset(self) -> np.ndarray:
        """What is added to the logarithm of each cell of a stratum."""
        return np.zeros(math.prod(self.stratum_shape))

    @functools.cached_property
    def stratum_shape(self) -> tuple[int, ...]:
        """The shape in which a stratum is solved."""
        return self.mask_shape

    @property
    def mask_axes(self) -> tuple[tuple[int, ...], ...]:
        """The table's axes that make up each axis of a stratum, as its free cells are given."""
        return self.groups

    @functools.cached_property
    def mask_shape(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis] for axis in axes) for axes in self.mask_axes)

    def stratum_labels(self, labels: Labels) -> Labels:
        """Those of `mask_axes`, from labels whose last axes are the table's."""
        parts = [labels.select([k - len(self.shape) for k in axes]) for axes in self.mask_axes]
        levels = (x.levels[0] if len(x.levels) == 1 else list(product(*x.levels)) for x in parts)
        return Labels(
            tuple(levels), tuple(x.names[0] if len(x.names) == 1 else None for x in parts)
        )

    @functools.cached_property
    def blocks(self) -> tuple["Block", ...]:
        """The cells of a stratum that the model constrains. Raises ValueError past a limit."""
        return _blocks(self)

    @property
    def is_plain(self) -> bool:
        """Whether it is independence without free cells, whose fit is a product of margins."""
        return False

    @property
    def has_own_solvers(self) -> bool:
        """Whether the two-way solvers take it. They give the vectors, and not the fit."""
        return False

    @property
    def most_vertices(self) -> float:
        """A bound on the vertices of any block, where theory gives one."""
        return math.inf

    @property
    def degrees_of_freedom(self) -> int:
        """The cells of a whole table, less the model's parameters."""
        return self.strata * sum(len(block.cells) * len(block.weights) for block in self.blocks)

    def proven_share(self, tables: np.ndarray) -> np.ndarray:
        """The mass of some cells of each table (N, *shape) that fit whatever the others hold."""
        exact = np.ones(math.prod(self.stratum_shape), bool)
        for block in self.blocks:
            exact[block.cells] = False
        return (self.split(tables).reshape(-1, self.strata, len(exact)) @ exact).sum(1)

    def closest(self, tables: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
        """The model's most likely tables (N, *shape), with the same totals.

        Where that takes iteration, a `guess` in the model makes it a single step.
        """
        cells = math.prod(self.stratum_shape)
        fit = self.split(tables).reshape(-1, cells).astype(float)
        start = None if guess is None else self.split(guess).reshape(-1, cells)
        for block in self.blocks:
            own = (-1, block.cells.shape[1])
            near = None if start is None else start[:, block.cells].reshape(own)
            found = by_newton(block.matrix, block.offset, fit[:, block.cells].reshape(own), near)
            fit[:, block.cells] = found.reshape(-1, *block.cells.shape)
        return self.join(fit)

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        """The lengths of the vectors that a solver gives for each stratum: here, just its fit."""
        return (math.prod(self.stratum_shape),)

    def pattern(self, parameters: Sequence[np.ndarray]) -> np.ndarray:
        """The strata that the parameters (M, size) describe, at any scale outside free cells."""
        return parameters[0].reshape(-1, *self.stratum_shape)

    def factors(self, parameters: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Each group's probabilities in the fitted part of each stratum, (M, size)."""
        fit = self.join(self.pattern(parameters))
        given = [1 + axis for axis in self.given]
        margins = []
        for group in self.groups:
            kept = [0, *given, *(1 + axis for axis in group)]
            totals = np.einsum(fit, range(fit.ndim), kept)
            margins.append(totals.reshape(-1, math.prod(totals.shape[-len(group) :])))
        return tuple(quotient(margin, mass(margin)) for margin in margins)

    def estimates(self, fitted: np.ndarray, labels: Labels) -> dict[str, np.ndarray]:
        """The `quoted` parameters of each stratum of the `fitted` parts (N, *shape)."""
        from jaxrank1.models.blocks import estimates

        if not (quoted := self.quoted(labels)):
            return {}
        strata = self.split(fitted).reshape(-1, len(self.offset))
        telling = (strata > 0) & (True if self.mask is None else ~self.mask.ravel())
        patterns, kind = np.unique(np.packbits(telling, 1), axis=0, return_inverse=True)
        values = np.empty((len(strata), len(quoted)))
        for number in range(len(patterns)):
            alike = np.flatnonzero(kind.ravel() == number)
            cells = np.flatnonzero(telling[alike[0]])
            logs = np.log(strata[np.ix_(alike, cells)]) - self.offset[cells]
            values[alike] = estimates(self.terms, quoted, logs, cells)
        return {parameter.name: own for parameter, own in zip(quoted, values.T, strict=True)}

    @property
    def strata(self) -> int:
        return math.prod(self.shape[axis] for axis in self.given)

    @property
    def mask(self) -> np.ndarray | None:
        return None if self.free is None else np.reshape(self.free, self.stratum_shape)

    @property
    def is_two_way(self) -> bool:
        """Whether a table is its own one stratum, as it stands."""
        return self.shape == self.stratum_shape and self._order == (0, 1, 2)

    def stored(self) -> dict[str, object]:
        """The options that give this model for a table without labels, as JSON holds them."""
        return {
            "free": None if self.mask is None else self.mask.reshape(self.mask_shape).tolist(),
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
        return (0, *(1 + axis for axes in (self.given, *self.mask_axes) for axis in axes))

    def _closest_by_margins(
        self, margins: Sequence[tuple[int, ...]], tables: np.ndarray, guess: np.ndarray | None
    ) -> np.ndarray:
        """Scaling is much quicker than Newton's method, but creeps towards a limit with zeros."""
        start = None if guess is None else self.split(guess)
        scaled = by_scaling(margins, self.split(tables), self.mask, start)
        fits, slow = self.join(scaled.fits), ~scaled.settled.reshape(-1, self.strata).all(1)
        if guess is None and slow.any() and len(self.offset) <= _NEWTON_UP_TO_CELLS:
            fits[slow] = Model.closest(self, tables[slow])
        return fits

    def _listed_groups(self, names: Sequence[str]) -> str:
        *others, last = (" x ".join(names[axis] for axis in group) for group in self.groups)
        return f"{', '.join(others)} and {last}"


@functools.lru_cache(maxsize=4)
def _blocks(model: Model) -> tuple["Block", ...]:
    from jaxrank1.models.blocks import blocks_of  # Plain independence should not wait for SciPy.

    bound = np.ones(model.stratum_shape, bool) if model.mask is None else ~model.mask
    return blocks_of(model.terms, model.offset, np.flatnonzero(bound))


def quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, where b is 0 only if a is, and then gives 0."""
    return a / np.where(b == 0, 1, b)


def each(values: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """One value for each table, shaped to multiply them."""
    return values.reshape(-1, *[1] * (tables.ndim - 1))


def mass(tables: np.ndarray) -> np.ndarray:
    """Each table's sum, shaped to divide them."""
    return tables.sum(tuple(range(1, tables.ndim)), keepdims=True)
