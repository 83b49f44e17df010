"""A call's tables as stacks that each have one model, and the way back to the caller's order."""

import abc
import collections
import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar, get_args

import numpy as np

from jaxrank1.messages import one_of, quote
from jaxrank1.models.model import Model
from jaxrank1.models.options import ModelOptions
from jaxrank1.options import Invalid
from jaxrank1.solver.stack import Naming, Stack
from jaxrank1.tables.intake import Assorted, Tables, Totals, intake
from jaxrank1.tables.labels import Labelled, Labels
from jaxrank1.tables.survey import Survey

_LARGEST_COPY_BYTES = 2**24

Shown = TypeVar("Shown")


class Problem(NamedTuple):
    """Tables that share a model."""

    model: Model
    stack: Stack
    numbers: slice | np.ndarray
    """Their positions in the flattened batch."""


class Batch(abc.ABC):
    """All the tables of one call."""

    problems: list[Problem]
    shape: tuple[int, ...]
    """The leading axes of a result's fields."""
    keys: Labels | None
    """The labels of those axes."""
    inputs: list[tuple[Labelled, Model]]
    """The arrays as they came: one that holds the whole batch, or one for each table."""

    @abc.abstractmethod
    def gather(self, values: Sequence[np.ndarray]) -> Any:
        """One field, from each problem's values (N, ...). A single number is a NumPy scalar."""

    @abc.abstractmethod
    def each(
        self, show: Callable[..., Shown], *fields: Sequence[np.ndarray]
    ) -> Shown | list[Shown] | dict[Hashable, Shown]:
        """For fields that follow a table's shape: `show(model, labels, *values)` of each input."""

    def cells(self, values: Sequence[np.ndarray]) -> Any:
        """A field that has a value for each cell, with the labels of the input."""
        return self.each(lambda _, labels, x: labels.frame(x) if labels else x, values)

    @property
    def index(self) -> Labels:
        return self.keys or Labels.numbered(self.shape)


class Uniform(Batch):
    """An array whose last axes are a table."""

    def __init__(self, table: Labelled, model: Model, raises: bool = True) -> None:
        values, labels = table.values, table.labels
        if values.nbytes <= _LARGEST_COPY_BYTES:
            values = values.copy()
        self.shape = values.shape[: values.ndim - len(model.shape)]
        self.keys = labels.select(range(len(self.shape))) if labels else None
        naming = functools.partial(_name_in_array, self.shape, labels) if raises else None
        self.problems = [Problem(model, Stack(values, model.shape, naming), slice(None))]
        self.inputs = [(table, model)]

    def gather(self, values: Sequence[np.ndarray]) -> Any:
        return values[0].reshape(self.shape + values[0].shape[1:])[()]

    def each(self, show: Callable[..., Shown], *fields: Sequence[np.ndarray]) -> Shown:
        [(table, model)] = self.inputs
        return show(model, table.labels, *map(self.gather, fields))


class Mixed(Batch):
    """A list or dict of tables that differ in shape or labels."""

    def __init__(self, assorted: Assorted, options: ModelOptions, raises: bool = True) -> None:
        tables, self._keys = assorted.tables, assorted.keys
        self.shape = (len(tables),)
        self.keys = None if self._keys is None else Labels((self._keys,), (None,))
        self.inputs = []
        members = collections.defaultdict(list)
        for number, table in enumerate(tables):
            try:
                model = options.describe(table.values.shape, table.labels)
                if model.shape != table.values.shape:
                    raise ValueError(f"It should be one table, but has shape {table.values.shape}.")
            except ValueError as error:
                raise ValueError(f"{self._name(number)}: {error}") from None
            self.inputs.append((table, model))
            members[model].append(number)
        self.problems = []
        for model, numbers in members.items():
            naming: Naming = functools.partial(self._naming, numbers)
            array = np.stack([tables[number].values for number in numbers])
            stack = Stack(array, model.shape, naming if raises else None)
            self.problems.append(Problem(model, stack, np.array(numbers)))

    def gather(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(values)[self._order] if values else np.empty(0)

    def each(
        self, show: Callable[..., Shown], *fields: Sequence[np.ndarray]
    ) -> list[Shown] | dict[Hashable, Shown]:
        rows = [[row for stack in field for row in stack] for field in fields]
        shown = [
            show(model, table.labels, *(field[k] for field in rows))
            for k, (table, model) in zip(self._order, self.inputs, strict=True)
        ]
        return shown if self._keys is None else dict(zip(self._keys, shown, strict=True))

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return np.argsort([k for problem in self.problems for k in np.asarray(problem.numbers)])

    def _name(self, number: int) -> str:
        return f"Table {number if self._keys is None else quote(self._keys[number])}"

    def _naming(self, numbers: list[int], k: int) -> tuple[str, Labels | None]:
        return self._name(numbers[k]), self.inputs[numbers[k]][0].labels


def read_batch(
    tables: Tables, options: ModelOptions, totals: Totals | None, invalid: Invalid = "raise"
) -> Batch:
    """The door for tables and their model."""
    one_of("invalid", invalid, get_args(Invalid))
    found = intake(
        options.as_table(tables), totals=totals, invalid=invalid, multiway=options.multiway
    )
    first = next(iter(found.tables), None) if isinstance(found, Assorted) else found
    if isinstance(first, Survey) and options.groups is None and not np.size(options.given):
        options = dataclasses.replace(options, groups=first.groups, given=first.given)
    if isinstance(found, Assorted):
        return Mixed(found, options, invalid == "raise")
    return Uniform(found, options.describe(found.values.shape, found.labels), invalid == "raise")


def _name_in_array(
    shape: tuple[int, ...], labels: Labels | None, number: int
) -> tuple[str, Labels | None]:
    index = np.unravel_index(number, shape)
    keys = [quote(labels.texts(axis)[k]) if labels else str(k) for axis, k in enumerate(index)]
    key = ", ".join(keys)
    return "The table" if not keys else f"Table {key if len(keys) == 1 else f'({key})'}", labels
