"""A Monte Carlo test of independence, with π as the statistic."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.inference.calibration import as_extreme
from jaxrank1.inference.designs import Fixed
from jaxrank1.inference.resampler import Resampler
from jaxrank1.inference.results import IndependenceTestResult
from jaxrank1.inference.samples import count_of_draws, read_samples
from jaxrank1.inference.seeds import Stream, stream_keys
from jaxrank1.solver.chunks import progress_bar
from jaxrank1.solver.estimator import Estimator
from jaxrank1.solver.methods import Method


def independence_test(
    counts: Any,
    *,
    n_resamples: int = 9999,
    seed: Any = None,
    n: Any = None,
    fixed: Fixed = "total",
    free: Any = None,
    groups: Any = None,
    given: Any = (),
    method: Method = "auto",
    dtype: DTypeLike | None = None,
    totals: str | None = None,
    progress: bool | None = None,
) -> IndependenceTestResult:
    """How often tables drawn under the model have a π as small as the observed one.

    The draws keep the observed margins, so the test is exact at any sample size and under any
    design. With free cells they come from the fitted model instead, and the level is approximate.
    The observed table counts as a draw, so `pvalue` is never 0. The options are `bootstrap`'s.
    """
    samples = read_samples(counts, n, seed, free, groups, given, totals)
    n_resamples = count_of_draws("n_resamples", n_resamples, len(samples))
    estimator = Estimator.choose(samples.model, method, dtype, len(samples) * n_resamples)
    resampler = Resampler(estimator, fixed, shuffled=samples.model.free is None)
    null = resampler.populations(samples.p, samples.n, stream_keys(samples.seeds, Stream.NULL))
    if not resampler.shuffled:
        null = dataclasses.replace(null, p=samples.model.closest(samples.p))
    found = estimator.estimate(samples.p)
    with progress_bar(len(samples) * n_resamples, progress) as advance:
        draws, certified = resampler.pi(null, n_resamples, advance)
    return IndependenceTestResult(
        statistic=samples.shaped(found.pi),
        pvalue=samples.shaped(as_extreme(draws, found.pi, side=1)),
        null_distribution=samples.shaped(draws),
        n=samples.shaped(samples.n.astype(np.int64)),
        seed=samples.seed,
        n_uncertified=samples.shaped(n_resamples - certified.sum(1) + ~found.certified),
        labels=samples.labels,
    )
