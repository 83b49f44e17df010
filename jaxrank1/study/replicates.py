"""The rows of a study. Each depends only on its scenario, sample size and number."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxrank1.inference.bootstrap import bootstrap_each
from jaxrank1.inference.independence import test_samples
from jaxrank1.inference.samples import Samples, read_samples
from jaxrank1.inference.statistics import OtherStatistics
from jaxrank1.models.model import mass
from jaxrank1.options import listed
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.resample import Counts, Statistic, resample
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.estimator import Estimate, Estimator, Settings
from jaxrank1.study.scenarios import Scenario

# The solver is chosen by the number of tables, and solvers differ in their last digits.
_ASSUMED_TABLES = 1_000_000
_DRAW_OPERATIONS_PER_CELL = 500

Columns = dict[str, np.ndarray]


class Replicates:
    """A scenario's samples, which are those of `simulate` with these seeds, and their analyses."""

    def __init__(self, scenario: Scenario, seeds: list[int], dtype: str | None) -> None:
        self._scenario, self._seeds = scenario, seeds
        samples = [
            read_samples(scenario.table, options, scenario.n, seeds, scenario.fixed).samples[0]
            for options in scenario.models.values()
        ]
        self._sampling, self._truth = samples[0].sampling, samples[0].populations(Stream.SIMULATION)
        pairs = list(itertools.product([x.model for x in samples], listed(scenario.method)))

        def estimators(dtype: np.dtype | str | None) -> Iterator[Estimator]:
            return (Settings(how, dtype).estimator(model, _ASSUMED_TABLES) for model, how in pairs)

        # Where one model needs float64, the others are solved in it too, as they share its draws.
        self.dtype = max(estimator.place.dtype for estimator in estimators(dtype))
        self._truth.check(self.dtype)
        self._estimators = list(estimators(self.dtype))
        chosen = {name: name for name in scenario.statistics}
        self._others = {
            x.model: OtherStatistics.checked(x.model, x.place, chosen)  # type: ignore[arg-type]
            for x in self._estimators
            if chosen
        }
        self._requests = scenario.requests

    @property
    def resampled(self) -> bool:
        return bool(self._requests or self._scenario.test)

    @property
    def searched(self) -> bool:
        return not all(estimator.on_device for estimator in self._estimators)

    @property
    def operations(self) -> float:
        """Roughly the arithmetic for one replicate."""
        drawing = self._truth.p[0].size * _DRAW_OPERATIONS_PER_CELL
        solving = sum(estimator.operations + drawing for estimator in self._estimators)
        return self._solves * solving + sum(x.operations for x in self._others.values())

    def truths(self, run: Run) -> list[Estimate]:
        """For each model, the true π at each sample size. Fixed totals can make those differ."""
        tables, methods = self._sampling.expected(self._truth), len(listed(self._scenario.method))
        return [
            estimator.for_truth().solve(tables, run) for estimator in self._estimators[::methods]
        ]

    def compute(self, size: int, numbers: range, batch_size: int | None, run: Run) -> Columns:
        """The rows of these replicates, at the sample size with this position in `n`.

        Tables that share a search or a calibration can move each other's last digits. So those go
        in whole batches, even where the study ends in the middle of one.
        """
        step, batches = batch_size or len(numbers), []
        for first in numbers[::step]:
            count = min(step, numbers.stop - first)
            with run.piece(count) as piece:
                piece.planned = step * (1 + (self._solves - 1) * len(self._estimators))
                analyses = list(self._analyses(size, first, step, piece))
            batches.append(
                {x: np.stack([own[x][:count] for own in analyses], 1).ravel() for x in analyses[0]}
            )
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    @property
    def _solves(self) -> int:
        """About how many tables each estimator solves for one replicate."""
        count, cells = self._scenario.n_resamples, self._truth.p[0].size
        intervals = sum(request.solves(count, cells) for request in self._requests)
        return 1 + self._scenario.test * count + intervals

    def _analyses(self, size: int, first: int, count: int, run: Run) -> Iterator[Columns]:
        """The columns of each of the scenario's analyses, in their order."""
        scenario, place = self._scenario, self._estimators[0].place
        counts = [Counts(self._sampling.shape, place)] * self.resampled
        statistics: Sequence[Statistic] = [*counts, *self._others.values(), *self._estimators]
        truth = self._truth[size : size + 1]
        drawn = resample(self._sampling, truth, statistics, count, place, run, first)
        found = ([x[0] for x in values] for values in drawn)
        tables = next(found)[0] if self.resampled else None
        others = {x: dict(zip(scenario.statistics, next(found), strict=True)) for x in self._others}
        for estimator, (pi, certified) in zip(self._estimators, found, strict=True):
            columns = {"pi": pi, "certified": certified, **others.get(estimator.model, {})}
            if tables is None:
                yield columns
                continue
            n, seeds = np.full(count, float(scenario.n[size])), self._seeds[size] + np.arange(count)
            samples = Samples(
                tables / mass(tables), n, seeds + first, estimator.model, self._sampling
            )
            yield from self._inferences(columns, samples, estimator, run)

    def _inferences(
        self, columns: Columns, samples: Samples, estimator: Estimator, run: Run
    ) -> Iterator[Columns]:
        count, certified = self._scenario.n_resamples, columns["certified"]
        if self._scenario.test:
            tested = test_samples(count, samples, estimator, run)
            certified = certified & (tested.uncertified == 0)
            columns = columns | {"pvalue": tested.pvalue, "certified": certified}
        if not self._requests:
            yield columns
            return
        for found in bootstrap_each(self._requests, count, samples, estimator, run):
            yield columns | {
                "low": found.low,
                "high": found.high,
                "adjusted_pi": found.adjusted,
                "certified": certified & (found.uncertified == 0),
            }
