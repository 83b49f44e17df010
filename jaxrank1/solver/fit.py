"""The result of solving, under any model."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.display.blocks import Block
from jaxrank1.display.fit import batch_report
from jaxrank1.display.plots import plot_batch, plot_split
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy, with_pi_star
from jaxrank1.models.independence import Independence
from jaxrank1.models.model import Model
from jaxrank1.options import Cells, EachTable, Flags, Floats, Integers
from jaxrank1.solver.batch import Batch, Shown
from jaxrank1.solver.cell_frames import cell_frame
from jaxrank1.solver.estimator import Estimate
from jaxrank1.solver.split import Split, Wording
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Parameters = dict[str, Floats]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The split of one table, or of many, into a part in which the model holds and a residual.

    For a batch, each field has the batch's leading axes. Those that follow a table's shape carry
    its labels, and are lists or dicts if the tables differ in shape or labels.

    Attributes:
        pi: The largest share that was found. `pi_star` is 1 − `pi`.
        upper_bound: The true π is not above this, up to rounding.
        certified: Whether `pi` is proven to be the maximum.
        converged: False where a search was cut short. The split is feasible all the same.
        method: The method that ran.
        model, residual: The two parts, in the input's units. Reading them raises ValueError if
            an input above 16 MB, which is not copied, has changed since the call.
        r, s: The row and column probabilities of the fitted part.
        factors, stratum_pi: Each group's probabilities, and π, in each stratum.
        parameters: Those that analysts quote, such as a common odds ratio, by name.
        degrees_of_freedom: The cells less the model's parameters.
        free: The mask of the cells that are fitted exactly, or None.

    Example:
        >>> fit = jaxrank1.solve([[4, 1], [1, 4]])
        >>> float(fit.pi), float(fit.residual.sum())
        (0.625, 3.75)
    """

    pi: Floats
    upper_bound: Floats
    certified: Flags
    converged: Flags
    method: str
    _batch: Batch
    _estimates: Sequence[Estimate]

    @classmethod
    def _of(cls, batch: Batch, found: Sequence[Estimate], method: str) -> Fit:
        names = ("pi", "upper_bound", "certified", "converged")
        fields = {name: batch.gather([getattr(x, name) for x in found]) for name in names}
        return cls(**fields, method=method, _batch=batch, _estimates=found)

    @property
    def pi_star(self) -> Floats:
        """The mixture index of fit, 1 − π."""
        return 1 - self.pi

    @functools.cached_property
    def model(self) -> EachTable:
        """The part in which the model holds, in the input's units."""
        return self._batch.cells(self._fitted)

    @functools.cached_property
    def residual(self) -> EachTable:
        """The input less that part. It is exactly 0 in the cells that are tight."""
        return self._batch.cells(list(map(np.subtract, self._counts(), self._fitted)))

    @functools.cached_property
    def r(self) -> EachTable:
        """The probabilities of the rows, or of the first group, in the fitted part."""
        return self._batch.each(functools.partial(_labelled, -2), self._factors[0])

    @functools.cached_property
    def s(self) -> EachTable:
        """Those of the columns, or of the second group."""
        return self._batch.each(functools.partial(_labelled, -1), self._factors[1])

    @functools.cached_property
    def factors(self) -> tuple[EachTable, ...]:
        """For each group, its probabilities in each stratum: the `given` axes, then the group's."""
        return tuple(self._batch.each(_bare, values) for values in self._factors)

    @functools.cached_property
    def stratum_pi(self) -> EachTable:
        """Each stratum's own π, along the `given` axes. NaN for an empty one."""
        return self._batch.each(_bare, self._stratum_pi)

    @functools.cached_property
    def parameters(self) -> Parameters | list[Parameters] | dict[Hashable, Parameters]:
        """Those of the fitted part, by name, each along the axes of the batch and of `given`.

        One is NaN if the fit's positive cells don't determine it, as with an infinite odds ratio.
        """
        return self._each(Split.parameters)

    @property
    def degrees_of_freedom(self) -> Integers:
        """The cells of a table, less the model's parameters."""
        return self._batch.gather(
            [np.full(len(x.pi), y.degrees_of_freedom) for y, x in self._found]
        )

    @property
    def free(
        self,
    ) -> np.ndarray | list[np.ndarray | None] | dict[Hashable, np.ndarray | None] | None:
        """The mask of the cells that are fitted exactly, if there are any."""
        if any(model.free for model, _ in self._found):
            return self._batch.each(lambda model, _: model.mask)
        return None

    def cell_frame(self) -> pd.DataFrame:
        """A line for each cell: its keys, `count`, `model` and `residual`, and any `r` and `s`."""
        return cell_frame(self._each(Split.cells), self._wording.model.is_two_way)

    def plot(self) -> Figure:
        """Draw one table's two parts, or each π of a batch. Needs matplotlib."""
        if np.isnan(self.pi).all():
            raise ValueError("There is no valid table to plot.")
        if self._batch.shape:
            return plot_batch(self._tidy())
        return plot_split(self._tidy(), self._split().cells(), self._wording.part)

    def _tidy(self) -> Tidy:
        bounds = {"lower_bound": self.pi, "upper_bound": self.upper_bound}
        names = ("certified", "degrees_of_freedom", "method")
        others = {name: getattr(self, name) for name in names}
        return Tidy(self._batch.index, with_pi_star("pi", self.pi, bounds) | others)

    def _report(self) -> list[Block]:
        if self._batch.shape:
            return batch_report(self._tidy(), self.method, self._wording.claim, self._wording.notes)
        if np.isnan(self.pi):
            return ["pi = NaN: the table is invalid."]
        return self._split().report(self._tidy())

    def _record(self) -> dict[str, object]:
        names = (
            "pi",
            "pi_star",
            "upper_bound",
            "certified",
            "converged",
            "method",
            "degrees_of_freedom",
        )
        return {name: getattr(self, name) for name in names} | self._split().record()

    def _saved(self) -> pd.DataFrame:
        return self._split().saved(self._tidy().with_columns({"upper_bound": self.upper_bound}))

    @property
    def _found(self) -> list[tuple[Model, Estimate]]:
        return [(x.model, y) for x, y in zip(self._batch.problems, self._estimates, strict=True)]

    @property
    def _wording(self) -> Wording:
        """The first table's. The others' models differ from its only in shape and free cells."""
        wordings = (Wording(model, table.labels) for table, model in self._batch.inputs)
        return next(wordings, Wording(Independence((1, 1)), None))

    @property
    def _stratum_pi(self) -> list[np.ndarray]:
        return [_along(x.stratum_pi, model, model.given) for model, x in self._found]

    @property
    def _factors(self) -> list[list[np.ndarray]]:
        """For each group, its values in each problem."""
        found = [(model, model.factors(x.parameters)) for model, x in self._found]
        return [
            [_along(factors[k], model, model.given + model.groups[k]) for model, factors in found]
            for k in range(len(self._wording.model.groups))
        ]

    @functools.cached_property
    def _fitted(self) -> list[np.ndarray]:
        pairs = zip(self._counts(), self._found, strict=True)
        return [model.fitted(counts, x.stratum_pi, x.parameters) for counts, (model, x) in pairs]

    def _counts(self) -> list[np.ndarray]:
        return [problem.stack.unchanged() for problem in self._batch.problems]

    def _each(self, show: Callable[[Split], Shown]) -> Shown | list[Shown] | dict[Hashable, Shown]:
        """What `show` makes of each input's split."""

        def shown(model: Model, labels: Labels | None, *values: np.ndarray) -> Shown:
            count, fitted, stratum_pi, *factors = values
            return show(Split(model, labels, count, fitted, stratum_pi, factors))

        return self._batch.each(
            shown, self._counts(), self._fitted, self._stratum_pi, *self._factors
        )

    def _split(self) -> Split:
        """For an input that is one array."""
        split = self._each(lambda split: split)
        assert isinstance(split, Split)
        return split


def _along(values: np.ndarray, model: Model, axes: tuple[int, ...]) -> np.ndarray:
    return values.reshape(-1, *(model.shape[axis] for axis in axes))


def _bare(_: Model, __: Labels | None, values: np.ndarray) -> Cells:
    return values


def _labelled(axis: int, model: Model, labels: Labels | None, values: np.ndarray) -> Cells:
    return labels.series(values, axis) if labels and model.is_two_way else values
