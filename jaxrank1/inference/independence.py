"""A Monte Carlo test of a model, with π as the statistic."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.display import inference as reports
from jaxrank1.display.blocks import Block
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy, design_effect_column, with_pi_star
from jaxrank1.inference.moments import as_extreme
from jaxrank1.inference.samples import Samples, read_samples
from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import (
    Axes,
    Fixed,
    Floats,
    Free,
    Groups,
    Integers,
    Method,
    PerTable,
    Scores,
    Seed,
)
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Sampling, Shuffled
from jaxrank1.sampling.resample import resample
from jaxrank1.sampling.seeds import Stream
from jaxrank1.sampling.spread import spread_of
from jaxrank1.sampling.survey import Surveyed
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class IndependenceTestResult(Result):
    """A Monte Carlo test that the model holds in the whole population: that π = 1.

    Attributes:
        statistic: The observed π. Small values speak against the model.
        pvalue: The share of draws, the observed table among them, whose π is as small.
        null_distribution: The π of each draw, along the last axis.
        n, design_effect, seed, n_uncertified: As in `BootstrapResult`.

    Example:
        >>> float(jaxrank1.independence_test([[40, 10], [10, 40]], seed=1).statistic)
        0.625
    """

    statistic: Floats
    pvalue: Floats
    null_distribution: np.ndarray
    n: Integers
    seed: int | np.ndarray
    n_uncertified: Integers
    _keys: Labels
    design_effect: Floats | None = None

    def _tidy(self) -> Tidy:
        columns = {name: getattr(self, name) for name in ("pvalue", "n", "seed", "n_uncertified")}
        columns |= design_effect_column(self.design_effect)
        return Tidy(self._keys, with_pi_star("pi", self.statistic) | columns)

    def _report(self) -> list[Block]:
        title = f"Test of pi = 1, from {reports.draws(self.null_distribution, self.seed)}."
        shown = {"pi": "pi", "pi_star": "pi*", "pvalue": "p-value"}
        return reports.table_report(self._tidy(), title, shown)


def independence_test(
    counts: Tables,
    *,
    n_resamples: int = 9999,
    seed: "Seed | None" = None,
    n: "PerTable | None" = None,
    fixed: Fixed = "total",
    model: ModelChoice = "independence",
    scores: "Scores | None" = None,
    free: "Free | None" = None,
    groups: Groups | None = None,
    given: Axes = (),
    method: Method = "auto",
    time_limit: float | None = None,
    dtype: DTypeLike | None = None,
    totals: Totals | None = None,
    progress: bool | None = None,
) -> IndependenceTestResult:
    """How often tables drawn under the model have a π as small as the observed one.

    Under independence the draws keep the observed margins, so the test is exact at any sample size
    and under any design. With free cells or another model they come from the fitted model, and the
    level is approximate, as it is for a survey. The options are those of `bootstrap`.

    Returns:
        An `IndependenceTestResult`, with `statistic` and `pvalue`.

    Raises:
        ValueError: As in `bootstrap`.

    Example:
        >>> float(jaxrank1.independence_test([[40, 10], [10, 40]], n_resamples=999, seed=1).pvalue)
        0.001
    """
    settings = Settings(method, dtype, time_limit, progress)
    data = read_samples(
        counts, ModelOptions(model, scores, free, groups, given), n, seed, fixed, totals
    )
    count = data.draws("n_resamples", n_resamples)
    found = data.analyse(settings, lambda x: len(x) * count, functools.partial(test_samples, count))
    statistic, pvalue, draws, uncertified = map(data.batch.gather, found)
    return IndependenceTestResult(
        statistic,
        pvalue,
        draws,
        data.n,
        data.seed,
        uncertified,
        data.batch.index,
        data.design_effect,
    )


class Tested(NamedTuple):
    """The results for T samples."""

    statistic: np.ndarray
    pvalue: np.ndarray
    draws: np.ndarray
    uncertified: np.ndarray


def test_samples(count: int, samples: Samples, estimator: Estimator, run: Run) -> Tested:
    model = samples.model
    null = dataclasses.replace(samples.populations(Stream.NULL), p=model.closest(samples.p))
    sampling: Sampling = samples.sampling
    if model.is_plain:
        sampling = Shuffled(model)
        if samples.variations:
            sampling = Surveyed(model.shape, simple=sampling)
    if samples.variations:
        spreads = [spread_of(variation, model, null=True) for variation in samples.variations]
        null = dataclasses.replace(null, spreads=np.array(spreads))
    [(draws, certified)] = resample(sampling, null, [estimator], count, estimator.place, run)
    pi, proven = estimator.pi(samples.p, run)
    return Tested(pi, as_extreme(draws, pi, side=1), draws, count - certified.sum(1) + ~proven)
