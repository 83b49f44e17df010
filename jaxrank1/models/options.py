"""From the options that name a model to the model of one shape of table."""

import dataclasses
from collections.abc import Iterable
from typing import TypeAlias, get_args

import numpy as np

from jaxrank1.messages import listing, one_of
from jaxrank1.models.independence import Independence
from jaxrank1.models.model import Model
from jaxrank1.options import Axes, Free, Groups, ModelName, Scores
from jaxrank1.tables.labels import Labels
from jaxrank1.tables.matching import free_mask

ModelChoice: TypeAlias = ModelName


@dataclasses.dataclass(frozen=True, eq=False)
class ModelOptions:
    """The options as the caller gave them. They may speak of labels, so each table needs them."""

    model: ModelChoice = "independence"
    scores: "Scores | None" = None
    free: "Free | None" = None
    groups: Groups | None = None
    given: Axes = ()
    every_axis: bool = False
    """Whether an array is one table even without `groups` and `given`, and not a batch."""

    def __post_init__(self) -> None:
        one_of("model", self.model, get_args(ModelName))
        if self.scores is not None:
            raise ValueError("Independence takes no scores.")
        if isinstance(self.groups, str) or not isinstance(self.groups, Iterable | None):
            raise ValueError(
                f"groups must be a list of axes or tuples of axes, not {self.groups!r}."
            )

    @property
    def multiway(self) -> bool:
        """Whether the model speaks of more axes than the last two."""
        return self.every_axis or self.groups is not None or bool(_listed(self.given))

    def describe(self, shape: tuple[int, ...], labels: Labels | None = None) -> Model:
        """The model for input of this shape. Its own `shape` tells the table from the batch."""
        if not self.multiway:
            return self._with_free_cells(Independence(shape[-2:]), labels)
        model = Independence(*self._axes(shape, labels))
        if labels and all(len(group) == 1 for group in model.groups):
            within = labels.select([axis - len(model.shape) for (axis,) in model.groups])
            return self._with_free_cells(model, within)
        return self._with_free_cells(model, None)

    def _axes(
        self, shape: tuple[int, ...], labels: Labels | None
    ) -> tuple[tuple[int, ...], tuple[tuple[int, ...], ...], tuple[int, ...]]:
        """One table's shape, the groups and the given axes.

        Axes before those that `groups` calls by name or by negative number are a batch.
        """
        given = _numbers(self.given, labels)
        groups = [_numbers(group, labels) for group in (() if self.groups is None else self.groups)]
        named = [*given, *(axis for group in groups for axis in group)]
        for axis in named:
            if not -len(shape) <= axis < len(shape):
                raise ValueError(f"There is no axis {axis} in an array of shape {shape}.")
        if groups and named and max(named) < 0:
            shape = shape[min(named) :]
        given = tuple(axis % len(shape) for axis in given)
        if self.groups is None:
            groups = [(axis,) for axis in range(len(shape)) if axis not in given]
        groups = [tuple(axis % len(shape) for axis in group) for group in groups]
        for axis in range(len(shape)):
            if (uses := sum(axes.count(axis) for axes in (given, *groups))) != 1:
                raise ValueError(f"groups and given must name axis {axis} once, not {uses} times.")
        if len(groups) < 2 or not all(groups):
            raise ValueError("Independence needs at least two groups of axes, none of them empty.")
        return shape, tuple(groups), given

    def _with_free_cells(self, model: Model, labels: Labels | None) -> Model:
        if self.free is None:
            return model
        if len(model.groups) > 2:
            raise ValueError(
                f"Free cells need exactly two groups of axes, not {len(model.groups)}."
            )
        mask = free_mask(self.free, model.stratum_shape, labels)
        if mask is None or not mask.any():
            return model
        return dataclasses.replace(model, free=tuple(map(tuple, mask.tolist())))


def _listed(axes: object) -> list[object]:
    return list(axes) if np.iterable(axes) and not isinstance(axes, str) else [axes]


def _numbers(axes: Axes, labels: Labels | None) -> tuple[int, ...]:
    names = list(labels.names) if labels else []

    def number(axis: object) -> int:
        if isinstance(axis, int | np.integer):
            return int(axis)
        if isinstance(axis, str) and axis in names:
            return names.index(axis) - len(names)
        known = f" or names ({listing(names)})" if any(names) else ""
        raise ValueError(f"Axes go by their numbers{known}, but got {axis!r}.")

    return tuple(map(number, _listed(axes)))
