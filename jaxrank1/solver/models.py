"""The one description of a model, which every driver shares."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxrank1.core.two_way.free_cells import Mask
from jaxrank1.messages import listing
from jaxrank1.tables.labels import Labels
from jaxrank1.tables.matching import free_mask

_ROUNDING = 1e-14


@dataclasses.dataclass(frozen=True)
class Model:
    """The `groups` of axes are independent within each level of the `given` axes.

    Each such level is a stratum. Flattening each group to one axis makes it a *part*: a two-way
    table if there are two groups, which may have free cells, and otherwise a tensor.
    """

    shape: tuple[int, ...]
    """Of one table."""
    groups: tuple[tuple[int, ...], ...] = ((0,), (1,))
    given: tuple[int, ...] = ()
    free: Mask | None = None

    @property
    def strata(self) -> int:
        return math.prod(self.shape[axis] for axis in self.given)

    @property
    def part_shape(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis] for axis in group) for group in self.groups)

    @property
    def mask(self) -> np.ndarray | None:
        return None if self.free is None else np.array(self.free)

    @property
    def least_pi(self) -> float:
        """No table has a smaller π: one line along a part's longest axis always fits."""
        return max(self.part_shape) / math.prod(self.part_shape)

    @property
    def _order(self) -> tuple[int, ...]:
        return (0, *(1 + axis for axes in (self.given, *self.groups) for axis in axes))

    def split(self, tables: Any) -> Any:
        """From NumPy or JAX tables (N, *shape) to their parts (N · strata, *part_shape)."""
        return tables.transpose(self._order).reshape(-1, *self.part_shape)

    def join(self, parts: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        tables = parts.reshape(-1, *(self.shape[axis - 1] for axis in self._order[1:]))
        return tables.transpose(np.argsort(self._order))

    def closest(self, tables: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
        """The model's most likely tables, with the same totals.

        With free cells that takes iteration, and a `guess` in the model makes it a single step.
        """
        parts = self.split(tables)
        if (free := self.mask) is not None:
            start = np.ones_like(parts) if guess is None else self.split(guess)
            return self.join(_scale_to_margins(start, parts, free, 200 if guess is None else 1))
        axes = set(range(1, parts.ndim))
        mass = parts.sum(tuple(axes), keepdims=True)
        margins = (parts.sum(tuple(axes - {axis}), keepdims=True) for axis in axes)
        return self.join(math.prod((quotient(margin, mass) for margin in margins), start=mass))


def describe(
    shape: tuple[int, ...], free: Any, groups: Any, given: Any, labels: Labels | None = None
) -> Model:
    """The model that these options name, for input of this shape.

    Without `groups` or `given`, the last two axes are the table. With them, every axis belongs to
    the table, but axes before those that `groups` calls by name or negative number are a batch.
    """
    given = _axes(given, labels)
    if groups is None and not given:
        return Model(shape[-2:], free=hashable(free_mask(free, shape[-2:], labels)))
    if isinstance(groups, str) or not isinstance(groups, Iterable | None):
        raise ValueError(f"groups must be a list of axes or tuples of axes, not {groups!r}.")
    groups = None if groups is None else [_axes(group, labels) for group in groups]
    named = [*given, *(axis for group in groups or () for axis in group)]
    for axis in named:
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"There is no axis {axis} in an array of shape {shape}.")
    if groups and named and max(named) < 0:
        shape = shape[min(named) :]
    given = tuple(axis % len(shape) for axis in given)
    if groups is None:
        groups = [(axis,) for axis in range(len(shape)) if axis not in given]
    groups = tuple(tuple(axis % len(shape) for axis in group) for group in groups)
    for axis in range(len(shape)):
        if (uses := sum(axes.count(axis) for axes in (given, *groups))) != 1:
            raise ValueError(f"groups and given must name axis {axis} once, not {uses} times.")
    if len(groups) < 2 or not all(groups):
        raise ValueError("Independence needs at least two groups of axes, none of them empty.")
    if free is not None and len(groups) > 2:
        raise ValueError(f"Free cells need exactly two groups of axes, not {len(groups)}.")
    model = Model(shape, groups, given)
    plain = labels is not None and all(len(group) == 1 for group in groups)
    pair = labels.select([axis - len(shape) for (axis,) in groups]) if labels and plain else None
    return dataclasses.replace(model, free=hashable(free_mask(free, model.part_shape, pair)))


def _axes(axes: Any, labels: Labels | None) -> tuple[int, ...]:
    names = list(labels.names) if labels else []

    def number(axis: Any) -> int:
        if isinstance(axis, int | np.integer):
            return int(axis)
        if isinstance(axis, str) and axis in names:
            return names.index(axis) - len(names)
        known = f" or names ({listing(names)})" if any(names) else ""
        raise ValueError(f"Axes go by their numbers{known}, but got {axis!r}.")

    return tuple(map(number, axes if np.iterable(axes) and not isinstance(axes, str) else [axes]))


def hashable(mask: np.ndarray | None) -> Mask | None:
    """A mask as nested tuples, or None if no cell is free."""
    return None if mask is None or not mask.any() else tuple(map(tuple, mask.tolist()))


def fitted_part(
    tables: np.ndarray, pi: Any, factors: Sequence[np.ndarray], free: np.ndarray | None
) -> np.ndarray:
    """The part of tables (..., *part_shape) that a solution explains, in their own units."""
    tables = np.asarray(tables, float)
    axes = tuple(range(-len(factors), 0))
    lines = (np.expand_dims(f, tuple(set(axes) - {k})) for k, f in zip(axes, factors, strict=True))
    shape = functools.reduce(np.multiply, lines).astype(float)
    # Counted in units of the largest cell, the total can't overflow.
    unit = tables.max(axes, keepdims=True)
    with np.errstate(invalid="ignore"):
        cells = quotient(tables, unit)
        mass = cells.sum(axes, keepdims=True) * np.expand_dims(pi, axes)
        if free is not None:
            mass = np.maximum(mass - (cells * free).sum(axes, keepdims=True), 0)
            shape = quotient(shape * ~free, (shape * ~free).sum(axes, keepdims=True))
        fitted = mass * shape * unit
        if free is not None:
            fitted = np.where(free, tables, fitted)
        # Tight cells take the table's own value, so that rounding leaves no residual in them.
        return np.where(fitted < tables * (1 - _ROUNDING), fitted, tables + 0 * mass)


def quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, where b is 0 only if a is, and then gives 0."""
    return a / np.where(b == 0, 1, b)


def _scale_to_margins(
    start: np.ndarray, parts: np.ndarray, free: np.ndarray, rounds: int
) -> np.ndarray:
    """Iterative proportional fitting of the cells that are not free."""
    fit, target = start * ~free, parts * ~free
    for axis in (1, 2) * rounds:
        fit = quotient(fit, fit.sum(axis, keepdims=True)) * target.sum(axis, keepdims=True)
    return np.where(free, parts, fit)
