"""The bootstrap of π, and its confidence intervals."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.display import inference as reports
from jaxrank1.display.blocks import Block
from jaxrank1.display.plots import plot_bootstrap
from jaxrank1.display.result import Result, group_names, saved_tables
from jaxrank1.display.tidy import Tidy, with_pi_star
from jaxrank1.inference.intervals.evidence import Evidence
from jaxrank1.inference.intervals.request import Limits, Request, limits_for
from jaxrank1.inference.moments import (
    standard_deviation,
)
from jaxrank1.inference.samples import Samples, read_samples
from jaxrank1.messages import option
from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import (
    Alternative,
    Axes,
    Fixed,
    Floats,
    Free,
    Groups,
    Integers,
    Interval,
    Method,
    PerTable,
    Scores,
    Seed,
)
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_VALUES_AT_A_TIME = 2**21  # Bounds the working memory of a batch.
_WORKING_TABLES = 300  # About so many copies of each table are in hand at once.
_MIRRORED: dict[Alternative, Alternative] = {
    "two-sided": "two-sided",
    "less": "greater",
    "greater": "less",
}


class ConfidenceInterval(NamedTuple):
    """The limits `low` and `high`. A side that is left open ends at 0 or 1."""

    low: Floats
    high: Floats


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class BootstrapResult(Result):
    """The bootstrap of π. For a batch, each field has the batch's leading axes.

    Attributes:
        estimate: The table's own π.
        adjusted_estimate: The same with most of its bias removed. It lies inside the interval.
        confidence_interval: Its `low` and `high` limits.
        bias: The mean of the bootstrap distribution less the estimate. It understates the true one.
        standard_error, bootstrap_distribution: From the plain resamples.
        pi_star: The same result for π* = 1 − π.
        n, seed: The sample size, and the seed that repeats the run.
        n_uncertified: How many of the solutions, calibration's included, are not proven optimal.

    Example:
        >>> result = jaxrank1.bootstrap([[40, 10], [10, 40]], seed=1)
        >>> float(result.pi_star.estimate)
        0.375
    """

    estimate: Floats
    adjusted_estimate: Floats
    bias: Floats
    standard_error: Floats
    confidence_interval: ConfidenceInterval
    bootstrap_distribution: np.ndarray
    confidence_level: float
    alternative: Alternative
    interval: Interval
    n: Integers
    seed: int | np.ndarray
    n_uncertified: Integers
    _keys: Labels
    _overshoot: Floats
    statistic: str = "pi"

    @property
    def pi_star(self) -> "BootstrapResult":
        """The same result for the mixture index of fit."""
        return self._mirrored("pi*") if self.statistic == "pi" else self

    def plot(self) -> "Figure":
        """Draw the bootstrap distribution, the estimate and the interval. Needs matplotlib."""
        if np.ndim(self.estimate):
            raise ValueError("A plot shows the bootstrap of one table, not of a batch.")
        estimate, low, high = map(float, (self.estimate, *self.confidence_interval))
        return plot_bootstrap(
            self.bootstrap_distribution, estimate, low, high, self.confidence_level, self.statistic
        )

    def _mirrored(self, statistic: str) -> "BootstrapResult":
        low, high = self.confidence_interval
        return dataclasses.replace(
            self,
            estimate=1 - self.estimate,
            adjusted_estimate=1 - self.adjusted_estimate,
            bias=-self.bias,
            confidence_interval=ConfidenceInterval(1 - high, 1 - low),
            bootstrap_distribution=1 - self.bootstrap_distribution,
            alternative=_MIRRORED[self.alternative],
            statistic=statistic,
        )

    def _tidy(self) -> Tidy:
        pi = self if self.statistic == "pi" else self._mirrored("pi")
        columns = with_pi_star("pi", pi.estimate, pi.confidence_interval._asdict())
        columns |= with_pi_star("adjusted_pi", pi.adjusted_estimate)
        columns |= {"pi_bias": pi.bias, "pi_star_bias": -pi.bias}
        names = ("standard_error", "confidence_level", "n", "seed", "n_uncertified")
        return Tidy(self._keys, columns | {name: getattr(self, name) for name in names})

    def _report(self) -> list[Block]:
        draws = reports.draws(self.bootstrap_distribution, self.seed)
        sides = "two-sided" if self.alternative == "two-sided" else "one-sided"
        title = f"Bootstrap from {draws}, with a {sides} {self.confidence_level * 100:.6g}%"
        return reports.bootstrap_report(self._tidy(), title, self.interval)

    def _saved(self) -> "pd.DataFrame":
        tidy = self._tidy()
        return saved_tables(
            tidy.with_columns({x: tidy[f"pi_{x}"] for x in ("low", "high", "bias")})
        )

    def _record(self) -> dict[str, object]:
        def summary(result: BootstrapResult) -> dict[str, object]:
            names = ("estimate", "adjusted_estimate", "bias", "standard_error")
            fields = {name: getattr(result, name) for name in names}
            return fields | {"confidence_interval": result.confidence_interval._asdict()}

        names = ("confidence_level", "alternative", "interval", "n", "seed", "n_uncertified")
        return {
            **summary(self),
            "pi_star": summary(self.pi_star),
            **{name: getattr(self, name) for name in names},
            "n_resamples": self.bootstrap_distribution.shape[-1],
            "groups": group_names(self._tidy()),
        }


def bootstrap(
    counts: Tables,
    *,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    seed: "Seed | None" = None,
    interval: Interval = "calibrated",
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
) -> BootstrapResult:
    """The bias, standard error and confidence interval of π. `.pi_star` has them for π*.

    Args:
        counts: A table of counts, or a batch of them, as `solve` takes.
        n_resamples: The size of the bootstrap distribution. Calibration draws about as many more.
        confidence_level: The chance that the interval holds the true π.
        alternative: "less" gives an upper limit on π alone, and "greater" a lower limit.
        seed: An integer, one for each table, or a NumPy Generator. By default a fresh one is drawn.
        interval: "calibrated" inverts a test, and keeps its level. "percentile" and "basic" are
            the textbook intervals, which for π cover far too seldom. "likelihood" is the upper
            limit of Rudas, Clogg and Lindsay, which is always one-sided.
        n: The number of observations, if `counts` holds proportions or fractional counts.
        fixed: Which totals the sampling design fixed: the "total", the "rows" or the "columns".
        model, scores, free, groups, given: The model, as in `solve` and `solve_multiway`.
        method, time_limit, dtype, totals, progress: As in `solve`.

    Returns:
        A `BootstrapResult`, with `estimate`, `confidence_interval` and `standard_error`.

    Raises:
        ValueError: As in `solve`, and for counts that are not whole unless `n` is given.

    Example:
        >>> low, high = jaxrank1.bootstrap([[40, 10], [10, 40]], seed=1).confidence_interval
        >>> bool(0.5 <= low < 0.625 < high < 0.8)
        True
    """
    request = Request.checked(interval, confidence_level, alternative)
    if method in get_args(Interval):
        raise ValueError(
            f"method chooses the solver. For that interval, give {option('interval', method)}."
        )
    settings = Settings(method, dtype, time_limit, progress)
    data = read_samples(
        counts, ModelOptions(model, scores, free, groups, given), n, seed, fixed, totals
    )
    count = data.draws("n_resamples", n_resamples, least=2)
    found = data.analyse(
        settings,
        lambda samples: len(samples) * request.solves(count, math.prod(samples.model.shape)),
        functools.partial(bootstrap_samples, request, count),
    )
    whole = Bootstrapped(*map(data.batch.gather, found))
    return BootstrapResult(
        estimate=whole.estimate,
        adjusted_estimate=whole.adjusted,
        bias=whole.bias,
        standard_error=whole.standard_error,
        confidence_interval=ConfidenceInterval(whole.low, whole.high),
        bootstrap_distribution=whole.resampled,
        confidence_level=request.confidence_level,
        alternative=request.alternative,
        interval=interval,
        n=data.n,
        seed=data.seed,
        n_uncertified=whole.uncertified,
        _keys=data.batch.index,
        _overshoot=whole.overshoot,
    )


class Bootstrapped(NamedTuple):
    """The results for T samples."""

    estimate: np.ndarray
    bias: np.ndarray
    standard_error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    adjusted: np.ndarray
    overshoot: np.ndarray
    resampled: np.ndarray
    uncertified: np.ndarray


def bootstrap_samples(
    request: Request, count: int, samples: Samples, estimator: Estimator, run: Run
) -> Bootstrapped:
    return bootstrap_each([request], count, samples, estimator, run)[0]


def bootstrap_each(
    requests: Sequence[Request], count: int, samples: Samples, estimator: Estimator, run: Run
) -> list[Bootstrapped]:
    """Several intervals from one set of `count` resamples."""
    resampled, certified = samples.draw_pi(
        samples.populations(Stream.RESAMPLES), estimator, count, run
    )
    uncertified, error = count - certified.sum(1), standard_deviation(resampled)
    del certified
    trials, cells = samples.populations(Stream.TRIALS), math.prod(samples.model.shape)
    step = max(_VALUES_AT_A_TIME // (count + _WORKING_TABLES * cells), 1)
    estimate, bias = np.empty((2, len(samples)))
    limits = np.empty((len(requests), len(Limits._fields), len(samples)))
    for start in range(0, len(samples), step):
        some = slice(start, start + step)
        found = estimator.solve(samples.p[some], run)
        estimate[some], bias[some] = found.pi, resampled[some].mean(1, dtype=float) - found.pi
        uncertified[some] += ~found.certified
        evidence = Evidence(
            samples,
            estimator,
            run,
            trials[some],
            samples.n[some],
            estimate[some],
            samples.model.fitted(samples.p[some], found.stratum_pi, found.parameters),
            resampled[some],
            bias[some],
            error[some],
            uncertified[some],
        )
        limits[..., some] = limits_for(requests, evidence)
    return [
        Bootstrapped(estimate, bias, error, low, high, adjusted, overshoot, resampled, uncertified)
        for low, high, adjusted, overshoot in limits
    ]
