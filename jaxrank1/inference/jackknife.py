"""The jackknife of π."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.inference.results import JackknifeResult
from jaxrank1.inference.samples import read_samples
from jaxrank1.solver.chunks import progress_bar
from jaxrank1.solver.estimator import Estimator
from jaxrank1.solver.methods import Method
from jaxrank1.solver.models import quotient

_CHUNK_CELLS = 2**21
# One observation moves π by about 1/n, which must stand well clear of π's rounding error.
_LARGEST_N = {np.dtype(np.float64): 10**12, np.dtype(np.float32): 10**4}


def jackknife(
    counts: Any,
    *,
    seed: Any = None,
    n: Any = None,
    free: Any = None,
    groups: Any = None,
    given: Any = (),
    method: Method = "auto",
    dtype: DTypeLike | None = None,
    totals: str | None = None,
    progress: bool | None = None,
) -> JackknifeResult:
    """The leave-one-out bias and standard error of π, from one solve for each non-empty cell.

    The options are those of `bootstrap`. Nothing is drawn, so `seed` has no effect.
    """
    samples = read_samples(counts, n, None, free, groups, given, totals)
    shape, sizes = samples.model.shape, samples.n
    weights = samples.p.reshape(len(samples), math.prod(shape))
    table, cell = np.nonzero(weights)
    estimator = Estimator.choose(samples.model, method, dtype, len(table))
    largest = _LARGEST_N[estimator.place.dtype]
    if ((sizes < 2) | (sizes > largest)).any():
        raise ValueError(
            f"The jackknife needs from 2 to {largest:,} observations in {estimator.place.dtype}."
        )
    whole = estimator.estimate(samples.p)
    uncertified = (~whole.certified).astype(int)
    # A fractional count below 1 gives up what it has, and its change is scaled to a whole one.
    taken = np.minimum(weights, 1 / sizes[:, None])
    values = np.full(weights.shape, np.nan)
    step = max(_CHUNK_CELLS // weights.shape[1], 1)
    with progress_bar(len(table), progress) as advance:
        for start in range(0, len(table), step):
            at = table[start : start + step], cell[start : start + step]
            tables = weights[at[0]]
            tables[np.arange(len(tables)), at[1]] -= taken[at]
            found = estimator.estimate(tables.reshape(-1, *shape), advance)
            values[at] = found.pi
            np.add.at(uncertified, at[0], ~found.certified)

    change = quotient(np.nan_to_num(values - whole.pi[:, None]), taken * sizes[:, None])
    mean_change = (weights * change).sum(1)
    variance = (sizes - 1) * (weights * (change - mean_change[:, None]) ** 2).sum(1)
    left_out = samples.shaped(values.reshape(samples.p.shape))
    return JackknifeResult(
        estimate=samples.shaped(whole.pi),
        bias=samples.shaped((sizes - 1) * mean_change),
        standard_error=samples.shaped(np.sqrt(variance)),
        jackknife_values=samples.labels.frame(left_out) if samples.labels else left_out,
        n=samples.shaped(sizes.astype(np.int64)),
        n_uncertified=samples.shaped(uncertified),
        labels=samples.labels,
    )
