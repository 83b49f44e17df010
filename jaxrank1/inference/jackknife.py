"""The jackknife of π."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.display import inference as reports
from jaxrank1.display.blocks import Block
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy, design_effect_column, with_pi_star
from jaxrank1.inference.samples import Data, Samples, read_samples
from jaxrank1.models.model import Model, quotient
from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import (
    Axes,
    EachTable,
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
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels
from jaxrank1.tables.survey import Survey

_CELLS_AT_A_TIME = 2**21
# One observation moves π by about 1/n, which must stand well clear of π's rounding error.
_LARGEST_N = {np.dtype(np.float64): 10**12, np.dtype(np.float32): 10**4}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class JackknifeResult(Result):
    """The jackknife of π. For π*, the bias changes sign and the standard error is the same.

    Attributes:
        estimate, bias, standard_error: The table's own π, and the leave-one-out figures.
        jackknife_values: π with one observation taken from each cell. NaN for an empty cell.
            For a survey, π without each cluster, in the order of strata and then of clusters.
        n, design_effect, n_uncertified: As in `BootstrapResult`.

    Example:
        >>> jaxrank1.jackknife([[40, 10], [10, 40]]).jackknife_values.shape
        (2, 2)
    """

    estimate: Floats
    bias: Floats
    standard_error: Floats
    jackknife_values: EachTable
    n: Integers
    n_uncertified: Integers
    _keys: Labels
    design_effect: Floats | None = None

    def _tidy(self) -> Tidy:
        columns = with_pi_star("pi", self.estimate) | {
            "pi_bias": self.bias,
            "pi_star_bias": -self.bias,
        }
        names = ("standard_error", "n", "n_uncertified")
        columns |= {name: getattr(self, name) for name in names}
        return Tidy(self._keys, columns | design_effect_column(self.design_effect))

    def _report(self) -> list[Block]:
        shown = {
            "pi": "pi",
            "pi_star": "pi*",
            "pi_bias": "bias of pi",
            "standard_error": "standard error",
        }
        return reports.table_report(self._tidy(), "Jackknife.", shown)


def jackknife(
    counts: Tables,
    *,
    seed: "Seed | None" = None,
    n: "PerTable | None" = None,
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
) -> JackknifeResult:
    """The leave-one-out bias and standard error of π, from one solve for each non-empty cell.

    A survey leaves out each of its clusters in turn, and reweights the rest of that stratum. The
    options are those of `bootstrap`. Nothing is drawn, so `seed` has no effect.

    Returns:
        A `JackknifeResult`, with `estimate`, `bias` and `standard_error`.

    Raises:
        ValueError: As in `bootstrap`, and for a table of one observation.

    Example:
        >>> round(float(jaxrank1.jackknife([[40, 10], [15, 35]]).standard_error), 2)
        0.05
    """
    settings = Settings(method, dtype, time_limit, progress)
    data = read_samples(counts, ModelOptions(model, scores, free, groups, given), n, totals=totals)
    batch, effect = data.batch, data.design_effect
    if effect is None:
        *found, values = data.analyse(settings, lambda x: int(np.count_nonzero(x.p)), _by_cell)
        left_out = batch.cells(values)
    else:
        *found, values = data.analyse(settings, _count_clusters, _by_cluster)
        left_out = batch.each(
            lambda _, __, x: np.array(x.tolist()) if x.dtype == object else x, values
        )
    estimate, bias, error, uncertified = map(batch.gather, found)
    return JackknifeResult(
        estimate, bias, error, left_out, data.n, uncertified, batch.index, effect
    )


def _check_sizes(sizes: np.ndarray, dtype: np.dtype) -> None:
    if ((sizes < 2) | (sizes > (largest := _LARGEST_N[dtype]))).any():
        raise ValueError(f"The jackknife needs from 2 to {largest:,} observations in {dtype}.")


def _count_clusters(samples: Samples) -> int:
    if not all(samples.surveys):
        raise ValueError("The jackknife takes surveys or tables of counts, but not both at once.")
    return sum(len(survey.respondents.strata) for survey in filter(None, samples.surveys))


def _by_cluster(samples: Samples, estimator: Estimator, run: Run) -> Sequence[np.ndarray]:
    pi, proven = estimator.pi(samples.p, run)
    uncertified, (bias, error) = (~proven).astype(int), np.empty((2, len(samples)))
    left_out = np.empty(len(samples), object)
    for k, survey in enumerate(filter(None, samples.surveys)):
        design = survey.respondents
        left_out[k], proven = _without_each_cluster(survey, estimator, run)
        change = left_out[k] - float(pi[k])
        bias[k] = change @ (1 - 1 / design.sizes)
        error[k] = np.linalg.norm(design.deviations(change))
        uncertified[k] += (~proven).sum()
    return pi, bias, error, uncertified, left_out


def _without_each_cluster(
    survey: Survey, estimator: Estimator, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    _check_sizes(np.array(len(survey.respondents.strata)), estimator.place.dtype)
    step = max(_CELLS_AT_A_TIME // survey.values.size, 1)
    found = [estimator.pi(tables, run) for tables in survey.without_each_cluster(step)]
    pi, proven = map(np.concatenate, zip(*found, strict=True))
    return pi.astype(float), proven


def cluster_correlation(
    a: Data, b: Data, order: tuple[np.ndarray, ...], settings: Settings
) -> np.ndarray:
    """That of the estimates in each pair of tables, which is 0 unless they share their clusters.

    `order` lines up the tables of `b` with those of `a`.
    """
    if a.design_effect is None or b.design_effect is None:
        return np.zeros(())

    @functools.cache
    def direction(survey: Survey, model: Model) -> np.ndarray:
        count = len(survey.respondents.strata)
        with Run.of_call(count, settings.progress, settings.time_limit) as run:
            pi, _ = _without_each_cluster(survey, settings.estimator(model, count), run)
        deviations = survey.respondents.deviations(pi)
        return deviations / max(np.linalg.norm(deviations), 1e-9)

    def correlation(one: _Table, other: _Table) -> float:
        x, y = one.survey, other.survey
        if x and y and x.respondents.shares_clusters_with(y.respondents):
            return direction(x, one.model) @ direction(y, other.model)
        return 0

    return np.vectorize(correlation, otypes=[float])(_tables(a), _tables(b)[order])


@dataclasses.dataclass(frozen=True)
class _Table:
    survey: Survey | None
    model: Model


def _tables(data: Data) -> np.ndarray:
    found = [np.array([_Table(x, own.model) for x in own.surveys]) for own in data.samples]
    return np.asarray(data.batch.gather(found))


def _by_cell(samples: Samples, estimator: Estimator, run: Run) -> Sequence[np.ndarray]:
    shape, sizes = samples.model.shape, samples.n
    _check_sizes(sizes, estimator.place.dtype)
    pi, proven = estimator.pi(samples.p, run)
    uncertified = (~proven).astype(int)
    weights = samples.p.reshape(len(samples), math.prod(shape))
    table, cell = np.nonzero(weights)
    # A fractional count below 1 gives up what it has, and its change is scaled to a whole one.
    taken = np.minimum(weights, 1 / sizes[:, None])
    values = np.full(weights.shape, np.nan)
    step = max(_CELLS_AT_A_TIME // weights.shape[1], 1)
    for start in range(0, len(table), step):
        at = table[start : start + step], cell[start : start + step]
        tables = weights[at[0]]
        tables[np.arange(len(tables)), at[1]] -= taken[at]
        values[at], proven = estimator.pi(tables.reshape(-1, *shape), run)
        np.add.at(uncertified, at[0], ~proven)

    change = quotient(np.nan_to_num(values - pi[:, None]), taken * sizes[:, None])
    mean_change = (weights * change).sum(1)
    variance = (sizes - 1) * (weights * (change - mean_change[:, None]) ** 2).sum(1)
    left_out = values.reshape(samples.p.shape)
    return pi, (sizes - 1) * mean_change, np.sqrt(variance), uncertified, left_out
