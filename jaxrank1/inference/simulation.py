"""The sampling distribution of the estimate of π under a true table."""

import dataclasses
import functools
from collections.abc import Sequence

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
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels

_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """The sampling distribution of the estimate of π.

    Attributes:
        pi, pi_star: The estimates, along the last axis.
        true_pi: That of the true table.
        mean, bias, standard_deviation, rmse: Of the estimates of π.
        monte_carlo_error: The standard errors of the last three.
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
        return Tidy(self._keys, columns | {"seed": self.seed, "n_uncertified": self.n_uncertified})

    def _report(self) -> list[Block]:
        title = f"Estimates of pi, from {reports.draws(self.pi, self.seed)}."
        return reports.simulation_report(self._tidy(), title, _QUANTILES)


def simulate(
    p: Tables,
    n: PerTable,
    n_tables: int,
    *,
    seed: "Seed | None" = None,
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
    with `n=[100, 1000]` is a batch of two. The options are those of `bootstrap`.

    Returns:
        A `Simulation`, with `pi`, `true_pi`, `bias` and `rmse`.

    Raises:
        ValueError: As in `solve`, and for a sample size past 10¹², or 10⁶ in float32.

    Example:
        >>> simulation = jaxrank1.simulate([[4, 1], [1, 4]], 100, 10_000, seed=1)
        >>> float(simulation.true_pi), simulation.pi.shape
        (0.625, (10000,))
    """
    settings = Settings(method, dtype, time_limit, progress)
    options = ModelOptions(model, scores, free, groups, given)
    data = read_samples(p, options, n, seed, fixed, totals, truths=True)
    count = data.draws("n_tables", n_tables)

    def draw(samples: Samples, estimator: Estimator, run: Run) -> Sequence[np.ndarray]:
        truth = samples.populations(Stream.SIMULATION)
        pi, certified = samples.draw_pi(truth, estimator, count, run)
        true = estimator.for_truth().solve(samples.sampling.expected(truth), run)
        return pi, true.pi, count - certified.sum(1) + ~true.certified

    found = data.analyse(settings, lambda samples: len(samples) * (count + 1), draw)
    pi, true_pi, uncertified = map(data.batch.gather, found)
    return Simulation(pi, true_pi, data.n, data.seed, uncertified, data.batch.index)
