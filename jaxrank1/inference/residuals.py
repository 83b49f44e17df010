"""Which residuals are real: an interval and a stability share for each cell."""

import dataclasses
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxrank1.display import intervals as shown
from jaxrank1.display.blocks import Block
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy
from jaxrank1.inference.intervals.evidence import drawn_tables
from jaxrank1.inference.intervals.likelihood import RatioTest, likely_start
from jaxrank1.inference.samples import Data, Samples
from jaxrank1.models.model import Model, each, mass, quotient
from jaxrank1.options import EachTable
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.batch import Batch
from jaxrank1.solver.cell_frames import cell_frame
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_DRAWS = 499
_MOST_VALUES = 2**24  # Of the draws that are in hand for their quantiles.
_ROUNDS = 20
_CLOSE_SCORES = 3  # Normal scores this near don't tell two splits apart, in a resample of a sample.
_ROUNDING = 1e-6  # Relative to the cell.


class Columns(NamedTuple):
    """Each is (T, *shape)."""

    residual: np.ndarray
    low: np.ndarray
    high: np.ndarray
    stability: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Residuals(Result):
    """Each cell's residual, in the table's own units and with its labels.

    Attributes:
        estimate: The residuals of the table's own fit, which chance makes too large and too many.
        low, high: The limits for each true residual, at `confidence_level`. A residual is clear if
            `low` is above 0. The level holds for each cell, and not for all of them at once.
        stability: The share of resamples in which the cell keeps a residual, once the fitted part
            has been enlarged to make up for the estimate's bias.

    Example:
        >>> table = [[250, 62, 55, 60], [58, 66, 57, 61], [63, 54, 60, 59], [57, 60, 65, 62]]
        >>> np.argwhere(jaxrank1.bootstrap(table, seed=1).residuals.low > 0).tolist()
        [[0, 0]]
    """

    confidence_level: float
    _batch: Batch
    _found: list[Columns]

    @property
    def estimate(self) -> EachTable:
        return self._batch.cells([x.residual for x in self._found])

    @property
    def low(self) -> EachTable:
        return self._batch.cells([x.low for x in self._found])

    @property
    def high(self) -> EachTable:
        return self._batch.cells([x.high for x in self._found])

    @property
    def stability(self) -> EachTable:
        return self._batch.cells([x.stability for x in self._found])

    def to_frame(self) -> "pd.DataFrame":
        """A line for each cell: its keys, `residual`, `low`, `high` and `stability`."""
        return cell_frame(self._cells(), self._batch.problems[0].model.is_two_way)

    def plot(self) -> "Figure":
        """Draw the clearest residuals with their intervals. Needs matplotlib."""
        return shown.plot_residuals(self._tidy(), self.confidence_level)

    def _tidy(self) -> Tidy:
        if not isinstance(cells := self._cells(), Tidy):
            raise ValueError("The tables differ in shape or labels. to_frame() has all the cells.")
        return cells

    def _report(self) -> list[Block]:
        if not isinstance(cells := self._cells(), Tidy):
            return [f"The residuals of {len(cells):,} tables. to_frame() has a line for each cell."]
        return shown.residuals_report(cells, self.confidence_level)

    def _cells(self) -> Tidy | list[Tidy] | dict[Hashable, Tidy]:
        def tidy(model: Model, labels: Labels | None, *columns: np.ndarray) -> Tidy:
            keys = labels or Labels.numbered(columns[0].shape)
            return Tidy(keys, dict(zip(Columns._fields, columns, strict=True)))

        return self._batch.each(tidy, *zip(*self._found, strict=True))


def find_residuals(
    data: Data, settings: Settings, count: int, level: float, allowance: np.ndarray
) -> Residuals:
    """`allowance` is about how far each table's resamples fall short of its true π."""
    count, problems = min(count, _MOST_DRAWS), data.batch.problems
    solves = [len(samples) * count for samples in data.samples]
    estimators = [settings.estimator(x.model, k) for x, k in zip(problems, solves, strict=True)]

    def work(k: int, run: Run) -> Columns:
        own = np.ravel(allowance)[problems[k].numbers]
        *shares, stability = _resampled(data.samples[k], estimators[k], count, level, own, run)
        total = mass(problems[k].stack.unchanged().astype(float))
        return Columns._make([*(x * total for x in shares), stability])

    return Residuals(level, data.batch, settings.in_turn(estimators, solves, work))


def _resampled(
    samples: Samples, estimator: Estimator, count: int, level: float, more: np.ndarray, run: Run
) -> Columns:
    """In proportions. Upper limits come from each draw's most, and the rest from its least."""
    model, populations, tail = samples.model, samples.populations(Stream.RESAMPLES), (1 - level) / 2

    def fit(p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = estimator.solve(p, run)
        return found.pi.astype(float), model.fitted(p, found.stratum_pi, found.parameters)

    def residuals(p: np.ndarray, k: int) -> np.ndarray:
        pi, fitted = fit(p)
        rise = np.minimum(more[k], 1 - pi)
        starts = likely_start(model, p, fitted, quotient(rise, 1 - pi)), model.closest(p)
        n, parameters = np.outer([samples.n[k], cells - model.degrees_of_freedom], np.ones(len(p)))
        test = RatioTest(model, p, n, parameters)
        one, other = test.peaks(starts, pi + rise, _ROUNDS)
        # Two splits that are nearly as likely both count, since the fit's bias favours one.
        close = each(np.abs(one.score - other.score) < _CLOSE_SCORES, p)
        rests = np.where(close, [one.rest, other.rest], one.or_better(other).rest)
        most, least = np.maximum(rests.max(0), p - fitted), rests.min(0)
        return np.stack([most, np.where(least > _ROUNDING * p, least, 0)], 1)

    cells = math.prod(model.shape)
    found = Columns(samples.p - fit(samples.p)[1], *np.empty((3, *samples.p.shape)))
    count = min(count, _MOST_VALUES // cells)
    free = np.full(
        (model.strata, *model.stratum_shape), False if model.free is None else model.mask
    )
    for k in range(len(samples)):
        stacks = drawn_tables(samples, populations[k : k + 1], count, estimator, run)
        most, least = np.concatenate([residuals(p, k) for _, p in stacks]).swapaxes(0, 1)
        # No resample shows a cell that the sample missed, though it may hold this much.
        unseen = np.where(model.join(free)[0], 0, -math.log(tail) / samples.n[k])
        found.low[k] = np.quantile(least, tail, 0, method="lower")
        found.high[k] = np.minimum(np.quantile(most, 1 - tail, 0) + unseen, 1)
        found.stability[k] = (least > 0).mean(0)
    return found
