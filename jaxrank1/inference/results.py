"""What the inference calls return. For a batch, each field has the batch's leading axes."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrank1.display import inference as reports
from jaxrank1.display.blocks import Report
from jaxrank1.display.plots import plot_bootstrap
from jaxrank1.inference.moments import central_moment, standard_deviation
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MIRRORED = {"two-sided": "two-sided", "less": "greater", "greater": "less"}


class ConfidenceInterval(NamedTuple):
    low: Any
    high: Any


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class BootstrapResult(Report):
    """The bootstrap of π. `pi_star` is the same for π* = 1 − π."""

    estimate: Any
    bias: Any
    """The mean of the bootstrap distribution less the estimate. It understates the true bias."""
    standard_error: Any
    confidence_interval: ConfidenceInterval
    bootstrap_distribution: Any
    confidence_level: float
    alternative: str
    interval: str
    n: Any
    seed: Any
    """Pass it again to repeat the run."""
    n_uncertified: Any
    """How many of the solutions, those for calibration included, are not proven optimal."""
    labels: Labels | None = None
    statistic: str = "pi"

    @property
    def pi_star(self) -> "BootstrapResult":
        if self.statistic != "pi":
            return self
        low, high = self.confidence_interval
        return dataclasses.replace(
            self,
            estimate=1 - self.estimate,
            bias=-self.bias,
            confidence_interval=ConfidenceInterval(1 - high, 1 - low),
            bootstrap_distribution=1 - self.bootstrap_distribution,
            alternative=_MIRRORED[self.alternative],
            statistic="pi*",
        )

    def plot(self) -> "Figure":
        """Draw the bootstrap distribution, the estimate and the interval. Needs matplotlib."""
        if np.ndim(self.estimate):
            raise ValueError("A plot shows the bootstrap of one table, not of a batch.")
        return plot_bootstrap(
            self.bootstrap_distribution,
            self.estimate,
            *self.confidence_interval,
            self.confidence_level,
            self.statistic,
        )

    def report(self) -> reports.Blocks:
        return reports.bootstrap_report(self, self.labels)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class JackknifeResult(Report):
    """The jackknife of π. For π*, the bias changes sign and the standard error is the same."""

    estimate: Any
    bias: Any
    standard_error: Any
    jackknife_values: Any
    """π with one observation taken from each cell, in the table's shape. NaN for empty cells."""
    n: Any
    n_uncertified: Any
    labels: Labels | None = None

    def report(self) -> reports.Blocks:
        columns = {"pi": self.estimate, "bias": self.bias, "standard error": self.standard_error}
        return reports.table_report("Jackknife of pi.", columns, self.n_uncertified, self.labels)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class IndependenceTestResult(Report):
    """A Monte Carlo test that the model holds in the whole population: that π = 1."""

    statistic: Any
    """The observed π. Small values speak against the model."""
    pvalue: Any
    null_distribution: Any
    n: Any
    seed: Any
    n_uncertified: Any
    labels: Labels | None = None

    def report(self) -> reports.Blocks:
        title = f"Test of pi = 1, from {reports.draws(self.null_distribution, self.seed)}."
        columns = {"pi": self.statistic, "p-value": self.pvalue}
        return reports.table_report(title, columns, self.n_uncertified, self.labels)


class MonteCarloErrors(NamedTuple):
    """The standard errors that come from drawing only so many tables."""

    bias: Any
    standard_deviation: Any
    rmse: Any


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Simulation(Report):
    """The sampling distribution of the estimate of π."""

    pi: Any
    """The estimates, along the last axis."""
    true_pi: Any
    n: Any
    seed: Any
    n_uncertified: Any
    labels: Labels | None = None

    @property
    def pi_star(self) -> Any:
        return 1 - self.pi

    @functools.cached_property
    def mean(self) -> Any:
        return self.pi.mean(-1, dtype=float)

    @property
    def bias(self) -> Any:
        return self.mean - self.true_pi

    @functools.cached_property
    def standard_deviation(self) -> Any:
        return standard_deviation(self.pi)

    @property
    def rmse(self) -> Any:
        return np.sqrt(self.bias**2 + self._moments[0])

    @property
    def monte_carlo_error(self) -> MonteCarloErrors:
        return monte_carlo_errors(self.pi.shape[-1], self.bias, *self._moments)

    def quantile(self, q: ArrayLike) -> Any:
        """Quantiles of the estimate. The axes of `q` come first, as in NumPy."""
        return np.quantile(self.pi, np.asarray(q, float), axis=-1)

    def quantile_error(self, q: ArrayLike) -> Any:
        """The Monte Carlo error of `quantile(q)`."""
        low, high = self.quantile(quantile_band(np.asarray(q, float), self.pi.shape[-1]))
        return (high - low) / 2

    def report(self) -> reports.Blocks:
        return reports.simulation_report(self, self.labels)

    @functools.cached_property
    def _moments(self) -> list[Any]:
        return [central_moment(self.pi, power) for power in (2, 3, 4)]


def monte_carlo_errors(count: int, bias: Any, m2: Any, m3: Any, m4: Any) -> MonteCarloErrors:
    """By the delta method, from the central moments of `count` estimates. One gives NaN."""
    draws = count if count > 1 else np.nan

    def of_root(mean: Any, variance: Any) -> Any:
        return np.sqrt(np.maximum(variance, 0) / draws / np.where(mean > 0, 4 * mean, 1))

    squared_error_variance = m4 - m2**2 + 4 * bias * m3 + 4 * bias**2 * m2
    return MonteCarloErrors(
        np.sqrt(m2 / draws), of_root(m2, m4 - m2**2), of_root(bias**2 + m2, squared_error_variance)
    )


def quantile_band(q: np.ndarray, count: int) -> np.ndarray:
    """The levels one binomial standard error below and above q. Their quantiles give its error."""
    return np.clip(q + np.multiply.outer([-1, 1], np.sqrt(np.abs(q * (1 - q)) / count)), 0, 1)
