"""The bootstrap of π, and its confidence intervals."""

import dataclasses
import math
from typing import Any, get_args

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.inference.calibration import Inversion
from jaxrank1.inference.designs import Fixed
from jaxrank1.inference.intervals import Alternative, Interval, Request
from jaxrank1.inference.moments import standard_deviation
from jaxrank1.inference.resampler import Resampler
from jaxrank1.inference.results import BootstrapResult, ConfidenceInterval
from jaxrank1.inference.samples import count_of_draws, read_samples
from jaxrank1.inference.seeds import Stream, stream_keys
from jaxrank1.solver.chunks import progress_bar
from jaxrank1.solver.estimator import Estimator, fitted_tables
from jaxrank1.solver.methods import Method

_GROUP_VALUES = 2**21  # Bounds the working memory of a batch.


def bootstrap(
    counts: Any,
    *,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    seed: Any = None,
    interval: Interval = "calibrated",
    n: Any = None,
    fixed: Fixed = "total",
    free: Any = None,
    groups: Any = None,
    given: Any = (),
    method: Method = "auto",
    dtype: DTypeLike | None = None,
    totals: str | None = None,
    progress: bool | None = None,
) -> BootstrapResult:
    """The bias, standard error and confidence interval of π. `.pi_star` has them for π*.

    Args:
        counts: A table of counts, or a batch of them along leading axes.
        n_resamples: The size of the bootstrap distribution. Calibration draws about as many more.
        confidence_level: The chance that the interval holds the true π.
        alternative: "less" gives an upper limit on π alone, and "greater" a lower limit.
        seed: An integer, one for each table, or a NumPy Generator. By default a fresh one is drawn.
        interval: "calibrated" inverts a test, and keeps its level. "percentile" and "basic" are
            the textbook intervals, which for π cover far too seldom. "likelihood" is the upper
            limit of Rudas, Clogg and Lindsay, which is always one-sided.
        n: The number of observations, if `counts` holds proportions or fractional counts.
        fixed: Which totals the sampling design fixed: the "total", the "rows" or the "columns".
        free, groups, given: The model, as in `solve` and `solve_multiway`.
        method, dtype, totals, progress: As in `solve`.
    """
    request = Request.checked(interval, confidence_level, alternative)
    if method in get_args(Interval):
        raise ValueError(f"method chooses the solver. For that interval, pass interval={method!r}.")
    samples = read_samples(counts, n, seed, free, groups, given, totals)
    n_resamples = count_of_draws("n_resamples", n_resamples, len(samples), least=2)
    cells = math.prod(samples.model.shape)
    draws = n_resamples + request.further_tables(n_resamples, cells)
    estimator = Estimator.choose(samples.model, method, dtype, len(samples) * draws)
    resampler = Resampler(estimator, fixed)
    observed = resampler.populations(
        samples.p, samples.n, stream_keys(samples.seeds, Stream.RESAMPLES)
    )
    trial_keys = stream_keys(samples.seeds, Stream.TRIALS)
    step = max(_GROUP_VALUES // (draws + 2 * cells**2), 1)

    estimate, low, high = np.empty((3, len(samples)))
    with progress_bar(len(samples) * draws, progress) as advance:
        resampled, certified = resampler.pi(observed, n_resamples, advance)
        uncertified = n_resamples - certified.sum(1)
        standard_error = standard_deviation(resampled)
        for start in range(0, len(samples), step):
            group = slice(start, start + step)
            found = estimator.estimate(samples.p[group])
            estimate[group] = found.pi
            uncertified[group] += ~found.certified
            evidence = Inversion(
                resampler,
                dataclasses.replace(observed[group], keys=trial_keys[group]),
                estimate[group],
                fitted_tables(samples.model, samples.p[group], found.stratum_pi, found.factors),
                resampled[group],
                standard_error[group],
                request.alpha,
                advance,
                uncertified[group],
            )
            low[group], high[group] = request.limits(evidence)

    return BootstrapResult(
        estimate=samples.shaped(estimate),
        bias=samples.shaped(resampled.mean(1, dtype=float) - estimate),
        standard_error=samples.shaped(standard_error),
        confidence_interval=ConfidenceInterval(samples.shaped(low), samples.shaped(high)),
        bootstrap_distribution=samples.shaped(resampled),
        confidence_level=request.confidence_level,
        alternative=request.alternative,
        interval=interval,
        n=samples.shaped(samples.n.astype(np.int64)),
        seed=samples.seed,
        n_uncertified=samples.shaped(uncertified),
        labels=samples.labels,
    )
