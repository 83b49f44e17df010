"""From the options that name a model to the model of one shape of table."""

import dataclasses
import functools
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from jaxrank1.messages import NAME, listing, option
from jaxrank1.models.custom import Custom, LogLinear
from jaxrank1.models.hierarchical import Hierarchical
from jaxrank1.models.independence import Independence
from jaxrank1.models.model import Model
from jaxrank1.models.ordinal import SCORED_AXES, Ordinal, read_scores
from jaxrank1.models.square import Square
from jaxrank1.options import MODEL_NAMES, Axes, Free, Groups, ModelName, Scores, Shorthand, listed
from jaxrank1.tables.intake import Tables
from jaxrank1.tables.labels import Labels
from jaxrank1.tables.matching import free_mask, paired_columns

ModelChoice: TypeAlias = ModelName | Shorthand | LogLinear

_Layout = tuple[tuple[int, ...], tuple[tuple[int, ...], ...], tuple[int, ...]]
"""One table's shape, the groups and the given axes."""

# A model remembers what it works out, which a loop over single tables would otherwise repeat.
_independence = functools.lru_cache(maxsize=8)(Independence)


@dataclasses.dataclass(frozen=True, eq=False)
class ModelOptions:
    """The options as the caller gave them. They may speak of labels, so each table needs them."""

    model: ModelChoice | Mapping[str, object] = "independence"
    """A study holds a `LogLinear`, or a square model with its pairs, as a mapping."""
    scores: "Scores | None" = None
    free: "Free | None" = None
    groups: Groups | None = None
    given: Axes = ()
    every_axis: bool = False
    """Whether an array is one table even without `groups` and `given`, and not a batch."""

    def __post_init__(self) -> None:
        if isinstance(self.model, Mapping) and set(self.model) - {"offset"} == {"design"}:
            object.__setattr__(self, "model", LogLinear(**self.model))  # type: ignore[arg-type]
        if not isinstance(self.model, LogLinear) and self._name not in MODEL_NAMES:
            raise ValueError(
                f"model must be one of {listing(MODEL_NAMES)}, or a LogLinear, not "
                f"{self.model!r:.80}."
            )
        if self._name == "quasi-independence":
            object.__setattr__(self, "model", "independence")
            object.__setattr__(self, "free", "diagonal" if self.free is None else self.free)
        if self.scores is not None and self._name not in SCORED_AXES:
            raise ValueError(f"scores are only for the models {listing(SCORED_AXES)}.")
        if isinstance(self.groups, str) or not isinstance(self.groups, Iterable | None):
            raise ValueError(
                f"groups must be a list of axes or tuples of axes, not {self.groups!r}."
            )

    @property
    def multiway(self) -> bool:
        """Whether the model speaks of more axes than the last two."""
        return self._names_axes or isinstance(self.model, LogLinear)

    def as_table(self, tables: Tables) -> Tables:
        """A design can be for a single variable, whose counts are then a table of one row."""
        if not isinstance(self.model, LogLinear):
            return tables
        if isinstance(tables, list | tuple):
            return [tables] if tables and isinstance(tables[0], numbers.Real) else tables
        counts: Any = tables
        if (
            getattr(counts, "ndim", 2) != 1
            or getattr(getattr(counts, "index", 0), "nlevels", 1) > 1
        ):
            return tables
        return counts.to_frame().T if hasattr(counts, "to_frame") else np.asarray(counts)[None]

    def describe(self, shape: tuple[int, ...], labels: Labels | None = None) -> Model:
        """The model for input of this shape. Its own `shape` tells the table from the batch."""
        if isinstance(self.model, LogLinear):
            model = self._custom(self.model, shape, labels)
        else:
            model = self._named(self._layout(shape, labels), labels)
        if self.free is None:
            return model
        mask = _mask(self.free, model.mask_shape, labels and model.stratum_labels(labels))
        rows = mask.reshape(model.stratum_shape[0], -1).tolist()
        return dataclasses.replace(model, free=tuple(map(tuple, rows))) if mask.any() else model

    @property
    def _name(self) -> str:
        paired = isinstance(self.model, Mapping) and set(self.model) == {"name", "pairs"}
        name = self.model["name"] if paired else self.model  # type: ignore[index]
        return name if isinstance(name, str) else ""

    @property
    def _names_axes(self) -> bool:
        return self.every_axis or self.groups is not None or bool(listed(self.given))

    def _named(self, layout: _Layout, labels: Labels | None) -> Model:
        name, groups = self._name, layout[1]
        overlap = sum(map(len, groups)) > len(set().union(*groups))
        if name == "independence":
            return Hierarchical(*layout) if overlap else _independence(*layout)
        if overlap or len(groups) != 2:
            raise ValueError(
                f"The {name} model is for two-way tables, but this has {len(layout[0])} axes. Name "
                "all but two in given, or give two groups that don't overlap."
            )
        if name == "common-odds-ratio":
            return _common_odds_ratio(*layout)
        plain = Independence(*layout)
        shape, labels = plain.mask_shape, labels and plain.stratum_labels(labels)
        if name in SCORED_AXES:
            return Ordinal(*layout, name=name, scores=read_scores(name, self.scores, shape, labels))
        pairs = paired_columns(shape, labels).tolist()
        if isinstance(self.model, Mapping):
            pairs = np.ravel(self.model["pairs"]).tolist()  # type: ignore[call-overload]
            if sorted(map(str, pairs)) != sorted(map(str, range(shape[0]))):
                raise ValueError(f"pairs must name each of the {shape[0]} columns once, from 0.")
        return Square(*layout, name=name, pairs=tuple(map(int, pairs)))

    def _custom(self, value: LogLinear, shape: tuple[int, ...], labels: Labels | None) -> Model:
        cells = len(value.design)
        if self._names_axes:
            shape, _, given = self._layout(shape, labels)
        else:  # The table is as many of the last axes as the design has cells for.
            tails = (shape[-k:] for k in range(2, len(shape) + 1))
            shape, given = next((x for x in tails if math.prod(x) == cells), shape[-2:]), ()
        groups = tuple((axis,) for axis in range(len(shape)) if axis not in given)
        model = Custom(shape, groups, given, value=value)
        if math.prod(model.stratum_shape) != cells:
            raise ValueError(
                f"The design has {cells:,} rows, but needs one for each of the "
                f"{math.prod(model.stratum_shape):,} cells of a {'stratum' if given else 'table'} "
                f"of shape {model.stratum_shape}."
            )
        return model

    def _layout(self, shape: tuple[int, ...], labels: Labels | None) -> _Layout:
        """Axes before those that `groups` calls by name or by negative number are a batch."""
        if not self._names_axes:
            return shape[-2:], ((0,), (1,)), ()
        given = _numbers(self.given, labels)
        groups = [_numbers(group, labels) for group in (() if self.groups is None else self.groups)]
        named = [*given, *(axis for group in groups for axis in group)]
        for axis in named:
            if not -len(shape) <= axis < len(shape):
                raise ValueError(f"There is no axis {axis} in an array of shape {shape}.")
        if groups and named and max(named) < 0:
            shape = shape[min(named) :]
        elif labels and max(named, default=-1) < 0:
            shape = shape[min([labels.keyed, *(len(shape) + axis for axis in named)]) :]
        given = tuple(axis % len(shape) for axis in given)
        if self.groups is None:
            groups = [(axis,) for axis in range(len(shape)) if axis not in given]
        groups = [tuple(axis % len(shape) for axis in group) for group in groups]
        for axis in range(len(shape)):
            uses = [axes.count(axis) for axes in (given, *groups)]
            # Only groups may share an axis.
            if (times := uses[0] + max(uses[1:], default=0)) != 1:
                raise ValueError(f"groups and given must name axis {axis} once, not {times} times.")
        if len(groups) < 2 or not all(groups):
            raise ValueError("A model needs at least two groups of axes, none of them empty.")
        return shape, tuple(groups), given


def _common_odds_ratio(
    shape: tuple[int, ...], groups: tuple[tuple[int, ...], ...], given: tuple[int, ...]
) -> Model:
    """Each stratum has its own margins, and all have one association."""
    if not given:
        raise ValueError(f"A common odds ratio needs strata. Name them: {option('given', NAME)}.")
    rows, cols = groups
    return Hierarchical(shape, (rows + cols, rows + given, cols + given), ())


def _mask(free: Free, shape: tuple[int, ...], labels: Labels | None) -> np.ndarray:
    """Among more than two axes, the diagonal is that of the only two that are equally long."""
    if not isinstance(free, str) or len(shape) == 2:
        return np.asarray(free_mask(free, shape, labels))
    square = [x for x in itertools.combinations(range(len(shape)), 2) if shape[x[0]] == shape[x[1]]]
    if len(square) != 1:
        raise ValueError(
            f"An array of shape {shape} has a diagonal only if exactly two of its axes are equally "
            "long. Give the free cells as a mask."
        )
    [axes] = square
    diagonal = _mask(free, (shape[axes[0]],) * 2, labels and labels.select(axes))
    return np.broadcast_to(np.expand_dims(diagonal, tuple({*range(len(shape))} - {*axes})), shape)


def _numbers(axes: Axes, labels: Labels | None) -> tuple[int, ...]:
    names = list(labels.names) if labels else []

    def number(axis: object) -> int:
        if isinstance(axis, int | np.integer):
            return int(axis)
        if isinstance(axis, str) and axis in names:
            return names.index(axis) - len(names)
        known = f" or names ({listing(names)})" if any(names) else ""
        raise ValueError(f"Axes go by their numbers{known}, but got {axis!r}.")

    return tuple(map(number, listed(axes)))
