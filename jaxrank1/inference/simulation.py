"""Samples from a true table, and the sampling distribution of the estimate of π."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxrank1.display import inference as reports
from jaxrank1.display.blocks import Block
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy, with_pi_star
from jaxrank1.inference.moments import (
    MonteCarloErrors,
    central_moment,
    monte_carlo_errors,
    quantile_band,
    standard_deviation,
)
from jaxrank1.inference.samples import Samples, read_samples
from jaxrank1.inference.statistics import OtherStatistics, Statistics, read_statistics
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
from jaxrank1.runtime.place import choose_place
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.resample import Counts, Statistic, resample
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.batch import Batch
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels

_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)

Arrays: TypeAlias = np.ndarray | list[np.ndarray] | dict[Hashable, np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """The sampling distribution of the estimate of π.

    Attributes:
        pi, pi_star: The estimates, along the last axis.
        true_pi: That of the true table.
        mean, bias, standard_deviation, rmse: Of the estimates of π.
        monte_carlo_error: The standard errors of the last three.
        statistics: By name, the values of each other statistic, in the same order as `pi`.
        n, seed, n_uncertified: As in `BootstrapResult`.

    Example:
        >>> jaxrank1.simulate([[4, 1], [1, 4]], [20, 200], 1000, seed=1).quantile(0.5).shape
        (2,)
    """

    pi: np.ndarray
    true_pi: Floats
    n: Integers
    seed: int | np.ndarray
    n_uncertified: Integers
    statistics: dict[str, Arrays]
    _keys: Labels

    @property
    def pi_star(self) -> np.ndarray:
        return 1 - self.pi

    @functools.cached_property
    def mean(self) -> Floats:
        return self.pi.mean(-1, dtype=float)

    @property
    def bias(self) -> Floats:
        return self.mean - self.true_pi

    @functools.cached_property
    def standard_deviation(self) -> Floats:
        return standard_deviation(self.pi)

    @property
    def rmse(self) -> Floats:
        return np.sqrt(self.bias**2 + self._moments[0])

    @property
    def monte_carlo_error(self) -> MonteCarloErrors:
        return monte_carlo_errors(self.pi.shape[-1], self.bias, *self._moments)

    def quantile(self, q: ArrayLike) -> Floats:
        """Quantiles of the estimate. The axes of `q` come first, as in NumPy."""
        return np.quantile(self.pi, np.asarray(q, float), axis=-1)

    def quantile_error(self, q: ArrayLike) -> Floats:
        """The Monte Carlo error of `quantile(q)`."""
        band = quantile_band(np.asarray(q, float), self.pi.shape[-1])
        low, high = np.quantile(self.pi, band, axis=-1)
        return (high - low) / 2

    @functools.cached_property
    def _moments(self) -> list[np.ndarray]:
        return [central_moment(self.pi, power) for power in (2, 3, 4)]

    @property
    def _numbers(self) -> dict[str, np.ndarray]:
        """The other statistics that give one number for a table."""
        arrays = {name: x for name, x in self.statistics.items() if isinstance(x, np.ndarray)}
        return {name: x for name, x in arrays.items() if x.shape == self.pi.shape}

    def _tidy(self) -> Tidy:
        columns = {
            "n": self.n,
            **with_pi_star("true_pi", self.true_pi),
            **with_pi_star("mean_pi", self.mean),
        }
        errors = self.monte_carlo_error
        columns |= {"pi_bias": self.bias, "pi_star_bias": -self.bias, "pi_bias_error": errors.bias}
        for name in ("standard_deviation", "rmse"):
            columns |= {name: getattr(self, name), f"{name}_error": getattr(errors, name)}
        values, spreads = (np.asarray(f(_QUANTILES)) for f in (self.quantile, self.quantile_error))
        for k, q in enumerate(_QUANTILES):
            columns |= {f"pi_quantile_{q}": values[k], f"pi_quantile_{q}_error": spreads[k]}
            columns[f"pi_star_quantile_{q}"] = 1 - values[-1 - k]
        for name, numbers in self._numbers.items():
            error = standard_deviation(numbers) / np.sqrt(numbers.shape[-1])
            columns |= {f"mean_{name}": numbers.mean(-1, float), f"mean_{name}_error": error}
        return Tidy(self._keys, columns | {"seed": self.seed, "n_uncertified": self.n_uncertified})

    def _report(self) -> list[Block]:
        title = f"Estimates of pi, from {reports.draws(self.pi, self.seed)}."
        return reports.simulation_report(self._tidy(), title, _QUANTILES, list(self._numbers))


def simulate(
    p: Tables,
    n: PerTable,
    n_tables: int,
    *,
    seed: "Seed | None" = None,
    statistics: "Statistics | None" = None,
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
) -> Simulation:
    """Draw `n_tables` samples of size `n` from the true table `p`, and estimate π in each.

    `p` may be at any scale. Its leading axes are a batch, which broadcasts with `n`: one table
    with `n=[100, 1000]` is a batch of two. The other options are those of `bootstrap`.

    Args:
        statistics: Others to compute on the same samples: one, a list, or a dict that names them.
            "g2", "x2", "dissimilarity" and "cramers_v" measure the distance from the model's most
            likely table. A function gets one table of counts, as floats, and JAX must trace it.

    Returns:
        A `Simulation`, with `pi`, `true_pi`, `bias`, `rmse` and `statistics`.

    Raises:
        ValueError: As in `solve`, and for a sample size past 10¹², or 10⁶ in float32, or a
            statistic that the model lacks or that can't be traced.

    Example:
        >>> simulation = jaxrank1.simulate([[4, 1], [1, 4]], 100, 10_000, seed=1)
        >>> float(simulation.true_pi), simulation.pi.shape
        (0.625, (10000,))
        >>> list(jaxrank1.simulate([[4, 1], [1, 4]], 100, 10, statistics=["g2", "x2"]).statistics)
        ['g2', 'x2']
    """
    settings = Settings(method, dtype, time_limit, progress)
    options = ModelOptions(model, scores, free, groups, given)
    data = read_samples(p, options, n, seed, fixed, totals, truths=True)
    count, chosen = data.draws("n_tables", n_tables), read_statistics(statistics)
    if data.design_effect is not None and not all(map(callable, chosen.values())):
        raise ValueError("The named statistics are for counts, but a survey's tables hold weights.")

    def analysis(samples: Samples, estimator: Estimator, run: Run) -> Sequence[np.ndarray]:
        truth, place = samples.populations(Stream.SIMULATION), estimator.place
        wanted: list[Statistic] = [estimator]  # It goes last, to get all of a time limit.
        if chosen:
            wanted.insert(0, OtherStatistics.checked(samples.model, place, chosen))
        *others, (pi, certified) = resample(samples.sampling, truth, wanted, count, place, run)
        true = estimator.for_truth().solve(samples.sampling.expected(truth), run)
        return pi, true.pi, count - certified.sum(1) + ~true.certified, *sum(others, ())

    found = data.analyse(settings, lambda samples: len(samples) * (count + 1), analysis)
    pi, true_pi, uncertified = map(data.batch.gather, found[:3])
    named = {name: _gathered(data.batch, x) for name, x in zip(chosen, found[3:], strict=True)}
    return Simulation(pi, true_pi, data.n, data.seed, uncertified, named, data.batch.index)


def draw(
    p: Tables,
    n: PerTable,
    n_tables: int,
    *,
    seed: "Seed | None" = None,
    fixed: Fixed = "total",
    groups: Groups | None = None,
    given: Axes = (),
    dtype: DTypeLike | None = None,
    totals: Totals | None = None,
    progress: bool | None = None,
) -> Arrays:
    """The very tables that `simulate` solves for the same arguments, whatever its model.

    `groups` or `given` only say that a table has more than two axes, and `dtype` is the precision
    of the drawing.

    Returns:
        Counts in int64: the batch's axes, then `n_tables`, then the table's. Tables that differ in
        shape or labels give a list or dict of such arrays. A survey gives weights, at any scale.

    Raises:
        ValueError: As in `simulate`.

    Example:
        >>> tables = jaxrank1.draw([[4, 1], [1, 4]], 100, 1000, seed=1)
        >>> tables.shape, int(tables[0].sum())
        ((1000, 2, 2), 100)
    """
    options = ModelOptions(groups=groups, given=given)
    data = read_samples(p, options, n, seed, fixed, totals, truths=True)
    count, place = data.draws("n_tables", n_tables), choose_place(dtype)
    tables: list[np.ndarray] = []
    with Run.of_call(count * sum(map(len, data.samples)), progress) as run:
        for samples in data.samples:
            truth = samples.populations(Stream.SIMULATION)
            counts = Counts(samples.model.shape, place, float if samples.surveys else np.int64)
            tables += resample(samples.sampling, truth, [counts], count, place, run)[0]
    return _gathered(data.batch, tables)


def _gathered(batch: Batch, values: Sequence[np.ndarray]) -> Arrays:
    """Arrays for each draw follow their tables, and so stay apart if those are unlike."""
    if values[0].ndim == 2:
        return batch.gather(values)
    return batch.each(lambda _model, _labels, own: own, values)
