"""The sampling distribution of the estimate of π under a true table."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.inference.designs import Fixed
from jaxrank1.inference.resampler import Resampler
from jaxrank1.inference.results import Simulation
from jaxrank1.inference.samples import count_of_draws, read_samples
from jaxrank1.inference.seeds import Stream, stream_keys
from jaxrank1.solver.chunks import progress_bar
from jaxrank1.solver.estimator import Estimator
from jaxrank1.solver.methods import Method


def simulate(
    p: Any,
    n: Any,
    n_tables: int,
    *,
    seed: Any = None,
    fixed: Fixed = "total",
    free: Any = None,
    groups: Any = None,
    given: Any = (),
    method: Method = "auto",
    dtype: DTypeLike | None = None,
    totals: str | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Draw `n_tables` samples of size `n` from the true table `p`, and estimate π in each.

    `p` may be at any scale. Its leading axes are a batch, which broadcasts with `n`: one table
    with `n=[100, 1000]` is a batch of two. The options are those of `bootstrap`.
    """
    samples = read_samples(p, n, seed, free, groups, given, totals)
    n_tables = count_of_draws("n_tables", n_tables, len(samples))
    estimator = Estimator.choose(samples.model, method, dtype, len(samples) * n_tables)
    resampler = Resampler(estimator, fixed)
    truth = resampler.populations(
        samples.p, samples.n, stream_keys(samples.seeds, Stream.SIMULATION)
    )
    found = estimator.for_truth().estimate(resampler.expected(truth))
    with progress_bar(len(samples) * n_tables, progress) as advance:
        pi, certified = resampler.pi(truth, n_tables, advance)
    return Simulation(
        pi=samples.shaped(pi),
        true_pi=samples.shaped(found.pi),
        n=samples.shaped(samples.n.astype(np.int64)),
        seed=samples.seed,
        n_uncertified=samples.shaped(n_tables - certified.sum(1) + ~found.certified),
        labels=samples.labels,
    )
