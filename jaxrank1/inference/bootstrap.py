"""The bootstrap of π, and its confidence intervals."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.inference.bootstrap_result import BootstrapResult, ConfidenceInterval
from jaxrank1.inference.intervals.evidence import Evidence
from jaxrank1.inference.intervals.request import Limits, Request, limits_for
from jaxrank1.inference.moments import standard_deviation
from jaxrank1.inference.residuals import find_residuals
from jaxrank1.inference.samples import Data, Samples, read_samples
from jaxrank1.messages import option
from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import (
    Alternative,
    Axes,
    Fixed,
    Free,
    Groups,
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

_VALUES_AT_A_TIME = 2**21  # Bounds the working memory of a batch.
_WORKING_TABLES = 300  # About so many copies of each table are in hand at once.
_DEFAULT_RESAMPLES = (9999, 999, 99)
_DEFAULT_OPERATIONS = 1e11  # For one table: up to about ten seconds on a CPU.


def bootstrap(
    counts: Tables,
    *,
    n_resamples: int | None = None,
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
    """An interval for π, and an estimate without most of its bias. `.pi_star` has them for π*.

    Args:
        counts: A table of counts, or a batch of them, as `solve` takes.
        n_resamples: The size of the bootstrap distribution, which the interval's own draws follow.
            By default it is 9,999, or 999 or 99 for tables that take long to solve.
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
        A `BootstrapResult`, with `adjusted_estimate`, `confidence_interval` and `residuals`.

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
    count = settle_resamples(n_resamples, [data], request, settings)
    return bootstrap_data(data, [request], count, settings)[0]


def settle_resamples(
    n_resamples: int | None, inputs: Sequence[Data], request: Request, settings: Settings
) -> int:
    """The number that was asked for, or else the most that the slowest table can afford."""
    if n_resamples is None:
        models = {samples.model for data in inputs for samples in data.samples}
        costs = [(math.prod(x.shape), settings.estimator(x, 9999).operations) for x in models]
        affordable = (
            count
            for count in _DEFAULT_RESAMPLES
            if all(
                request.solves(count, cells) * cost <= _DEFAULT_OPERATIONS for cells, cost in costs
            )
        )
        n_resamples = next(affordable, _DEFAULT_RESAMPLES[-1])
    return min(data.draws("n_resamples", n_resamples, least=2) for data in inputs)


def bootstrap_data(
    data: Data, requests: Sequence[Request], count: int, settings: Settings
) -> list[BootstrapResult]:
    """A result for each request, from one set of `count` resamples."""

    def solves(samples: Samples) -> int:
        cells = math.prod(samples.model.shape)
        return len(samples) * (count + sum(x.solves(count, cells) - count for x in requests))

    def analysis(samples: Samples, estimator: Estimator, run: Run) -> list[np.ndarray]:
        return list(itertools.chain(*bootstrap_each(requests, count, samples, estimator, run)))

    def result(request: Request, whole: Bootstrapped) -> BootstrapResult:
        # Resamples fall short of the table by their bias, and it of the truth by its own.
        allowance = np.maximum(whole.adjusted - whole.estimate, 0) + np.abs(whole.bias)
        return BootstrapResult(
            estimate=whole.estimate,
            adjusted_estimate=whole.adjusted,
            bias=whole.bias,
            standard_error=whole.standard_error,
            confidence_interval=ConfidenceInterval(whole.low, whole.high),
            bootstrap_distribution=whole.resampled,
            confidence_level=request.confidence_level,
            alternative=request.alternative,
            interval=request.interval,
            n=data.n,
            design_effect=data.design_effect,
            seed=data.seed,
            n_uncertified=whole.uncertified,
            _keys=data.batch.index,
            _uncut=ConfidenceInterval(whole.uncut_low, whole.uncut_high),
            _limit_error=whole.limit_error,
            _find_residuals=functools.partial(
                find_residuals, data, settings, count, request.confidence_level, allowance
            ),
        )

    fields = map(data.batch.gather, data.analyse(settings, solves, analysis))
    size = len(Bootstrapped._fields)
    return [result(x, Bootstrapped(*itertools.islice(fields, size))) for x in requests]


class Bootstrapped(NamedTuple):
    """The results for T samples."""

    estimate: np.ndarray
    bias: np.ndarray
    standard_error: np.ndarray
    resampled: np.ndarray
    uncertified: np.ndarray
    low: np.ndarray
    high: np.ndarray
    adjusted: np.ndarray
    uncut_low: np.ndarray
    uncut_high: np.ndarray
    limit_error: np.ndarray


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
    return [Bootstrapped(estimate, bias, error, resampled, uncertified, *own) for own in limits]
