"""Whether π differs between two independent samples."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxrank1.display.blocks import Block
from jaxrank1.display.comparisons import samples_report
from jaxrank1.display.intervals import PI_STAR_AXIS, Line, plot_forest
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy
from jaxrank1.inference.bootstrap import bootstrap_data, settle_resamples
from jaxrank1.inference.bootstrap_result import BootstrapResult, ConfidenceInterval
from jaxrank1.inference.intervals.difference import difference, requests_for
from jaxrank1.inference.intervals.request import Request
from jaxrank1.inference.jackknife import cluster_correlation
from jaxrank1.inference.samples import Data, read_samples
from jaxrank1.messages import listing
from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import (
    MIRRORED,
    Alternative,
    Axes,
    Fixed,
    Floats,
    Free,
    Groups,
    Interval,
    Method,
    PerTable,
    Scores,
    Seed,
)
from jaxrank1.sampling.seeds import settle_seed
from jaxrank1.solver.estimator import Settings
from jaxrank1.tables.alignment import positions
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """π(a) − π(b), for two independent samples. For batches, each field has their leading axes.

    Attributes:
        estimate: The difference of the tables' own π. It includes the difference of their biases.
        adjusted_estimate: The difference of their adjusted estimates.
        confidence_interval: The `low` and `high` limits of the true difference.
        pvalue: For no difference. It is below 1 − `confidence_level` when the interval excludes 0.
        standard_error: Of `estimate`, from the plain resamples.
        a, b: Each sample's own `BootstrapResult`, with its size and any design effect.
        pi_star: The same result for π*(a) − π*(b), which has the opposite sign.
        confidence_level, alternative, seed: As they were asked for, or the seed that was drawn.
        statistic: "pi", or "pi*" in `pi_star`.

    Example:
        >>> result = jaxrank1.compare([[50, 48], [49, 53]], [[90, 10], [12, 88]], seed=1)
        >>> bool(result.pi_star.confidence_interval.high < 0)
        True
    """

    estimate: Floats
    adjusted_estimate: Floats
    confidence_interval: ConfidenceInterval
    pvalue: Floats
    standard_error: Floats
    a: BootstrapResult
    b: BootstrapResult
    confidence_level: float
    alternative: Alternative
    seed: int | np.ndarray
    _keys: Labels
    _names: tuple[str, str] = ("a", "b")
    statistic: str = "pi"

    @property
    def pi_star(self) -> "Comparison":
        """The same result for the mixture index of fit."""
        return self._mirrored("pi*") if self.statistic == "pi" else self

    def plot(self) -> "Figure":
        """Draw each π* and their difference, or for batches the differences. Needs matplotlib."""
        tidy, level = self._tidy(), self.confidence_level
        between = Line.of(tidy, "pi_star_difference")
        if tidy.shape:
            quantity = "difference in π*: {} less {}".format(*self._names)
            return plot_forest(tidy.names(), between, level, quantity)
        own = (Line.of(result._tidy(), "pi_star") for result in (self.a, self.b))
        lines = map(np.concatenate, zip(*own, between, strict=True))
        return plot_forest([*self._names, "difference"], Line(*lines), level, PI_STAR_AXIS)

    def _mirrored(self, statistic: str) -> "Comparison":
        low, high = self.confidence_interval
        return dataclasses.replace(
            self,
            estimate=-self.estimate,
            adjusted_estimate=-self.adjusted_estimate,
            confidence_interval=ConfidenceInterval(-high, -low),
            alternative=MIRRORED[self.alternative],
            statistic=statistic,
        )

    def _tidy(self) -> Tidy:
        pi = self if self.statistic == "pi" else self._mirrored("pi")
        columns: dict[str, ArrayLike] = {}
        for name, own in (("pi_difference", pi), ("pi_star_difference", pi.pi_star)):
            values = own.estimate, own.adjusted_estimate, *own.confidence_interval
            columns |= dict(zip(Line.columns(name), values, strict=True))
        for name in ("pvalue", "standard_error", "confidence_level"):
            columns[name] = getattr(self, name)
        for side, tidy in (("a", self.a._tidy()), ("b", self.b._tidy())):
            kept = ("pi", "pi_star", "adjusted_pi", "adjusted_pi_star", "n", "design_effect")
            columns |= {f"{name}_{side}": tidy[name] for name in kept if name in tidy.columns}
        uncertified = self.a.n_uncertified + self.b.n_uncertified
        return Tidy(self._keys, {**columns, "seed": self.seed, "n_uncertified": uncertified})

    def _report(self) -> list[Block]:
        title = f"Two samples compared, each by {self.a._method}."
        samples = self.a._tidy(), self.b._tidy()
        return samples_report(self._tidy(), samples, self._names, title, self.a.interval)


def compare(
    a: Tables,
    b: Tables,
    *,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    seed: "Seed | None" = None,
    interval: Interval = "calibrated",
    n: "float | tuple[PerTable | None, PerTable | None] | None" = None,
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
) -> Comparison:
    """π(a) − π(b), with an interval and a test that allow for each sample's own bias.

    Args:
        a, b: Two independent samples, of any sizes and shapes. Two batches are compared pair by
            pair, and one table with each of a batch. They may also be groups of one `survey`.
        alternative: "less" is the hypothesis that π(a) < π(b), and gives an upper limit alone.
        n: If the tables hold proportions: one sample size, or a pair for `a` and `b`.
        The other options are those of `bootstrap`, and hold for both samples.

    Returns:
        A `Comparison`, with `estimate`, `adjusted_estimate`, `confidence_interval` and `pvalue`.

    Raises:
        ValueError: As in `bootstrap`, and for batches that don't pair up.

    Example:
        >>> result = jaxrank1.compare([[50, 48], [49, 53]], [[90, 10], [12, 88]], seed=1)
        >>> bool(result.pvalue < 0.01)
        True
    """
    request = Request.checked(interval, confidence_level, alternative)
    requests = [requests_for(request, subtracted) for subtracted in (False, True)]
    settings = Settings(method, dtype, time_limit, progress).divided(2)
    options = ModelOptions(model, scores, free, groups, given)
    if seed is None or isinstance(seed, np.random.Generator):
        seed = settle_seed(seed)
    both = []
    for name, tables, size in zip("ab", (a, b), _sizes(n), strict=True):
        try:
            both.append(read_samples(tables, options, size, seed, fixed, totals))
        except ValueError as error:
            raise ValueError(f"Sample {name}: {error}") from None
    keys, order = _pairing(*both)
    count = settle_resamples(n_resamples, both, request, settings)
    first, second = (
        bootstrap_data(data, own, count, settings) for data, own in zip(both, requests, strict=True)
    )
    second = [result._taken(order, keys) if order else result for result in second]
    correlation = cluster_correlation(both[0], both[1], order, settings)
    found = difference(first, second, request, shared_draws=False, correlation=correlation)
    return Comparison(
        estimate=found.estimate[()],
        adjusted_estimate=found.adjusted[()],
        confidence_interval=ConfidenceInterval(found.low[()], found.high[()]),
        pvalue=found.pvalue[()],
        standard_error=found.standard_error[()],
        a=first[0],
        b=second[0],
        confidence_level=request.confidence_level,
        alternative=request.alternative,
        seed=both[0].seed,
        _keys=keys,
    )


def _sizes(n: object) -> tuple:
    if isinstance(n, tuple | list) and len(n) == 2:
        return tuple(n)
    if n is not None and not np.isscalar(n):
        raise ValueError(f"n must be one number, or a pair for the two samples, not {n!r:.80}.")
    return n, n


def _pairing(a: Data, b: Data) -> tuple[Labels, tuple[np.ndarray, ...]]:
    """The keys of the pairs, and where their tables are in `b` if that is in another order."""
    first, second = a.batch.index, b.batch.index
    if not (a.batch.shape and b.batch.shape):
        return (first if a.batch.shape else second), ()
    if a.batch.shape != b.batch.shape:
        raise ValueError(
            f"The batches have shapes {a.batch.shape} and {b.batch.shape}, so their tables don't "
            "pair up. Give two batches of one shape, or a batch and one table."
        )
    places = []
    for axis, size in enumerate(a.batch.shape):
        keyed = first.given(axis) and second.given(axis)
        places.append(
            positions(first.texts(axis), second.texts(axis)) if keyed else np.arange(size)
        )
        if (places[-1] < 0).any():
            raise ValueError(
                f"The batches have different keys: {listing(first.texts(axis))} and "
                f"{listing(second.texts(axis))}. To pair their tables by position, give lists."
            )
    in_order = all((at == np.arange(len(at))).all() for at in places)
    return (first if a.batch.keys else second), () if in_order else np.ix_(*places)
