"""What `bootstrap` returns."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxrank1.display import inference as reports
from jaxrank1.display import intervals as shown
from jaxrank1.display.blocks import Block
from jaxrank1.display.numbers import percent
from jaxrank1.display.result import Result, group_names, saved_tables
from jaxrank1.display.tidy import Tidy, design_effect_column, with_pi_star
from jaxrank1.inference.residuals import Residuals
from jaxrank1.options import MIRRORED, Alternative, Floats, Integers, Interval
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class ConfidenceInterval(NamedTuple):
    """The limits `low` and `high`. A side that is left open ends at the last possible value."""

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
        residuals: An interval and a stability share for each cell's residual.
        n, seed: The sample size, and the seed that repeats the run.
        design_effect: For a survey, or else None.
        n_uncertified: How many of the solutions, calibration's included, are not proven optimal.
        confidence_level, alternative, interval: As they were asked for.
        statistic: "pi", or "pi*" in `pi_star`.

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
    design_effect: Floats | None
    seed: int | np.ndarray
    n_uncertified: Integers
    _keys: Labels
    _uncut: ConfidenceInterval
    """The limits on π before they were cut to its possible values."""
    _limit_error: Floats
    _find_residuals: Callable[[], Residuals]
    statistic: str = "pi"

    @property
    def pi_star(self) -> "BootstrapResult":
        """The same result for the mixture index of fit."""
        return self._mirrored("pi*") if self.statistic == "pi" else self

    @functools.cached_property
    def residuals(self) -> Residuals:
        """Which residuals are real. They take resamples of their own, on first use."""
        if self.interval != "calibrated":
            raise ValueError(f"The {self.interval} interval doesn't tell which residuals are real.")
        return self._find_residuals()

    def plot(self) -> "Figure":
        """Draw the bootstrap distribution and the residuals, or for a batch a forest plot of π*.

        It needs matplotlib.
        """
        if np.ndim(self.estimate):
            return shown.plot_tables(self._tidy(), self.confidence_level)
        return shown.plot_bootstrap(
            self.bootstrap_distribution,
            shown.Line.of(self._tidy(), self.statistic.replace("*", "_star")),
            self.confidence_level,
            self.statistic,
            self.residuals._tidy() if self._shows_residuals else None,
        )

    @property
    def _shows_residuals(self) -> bool:
        return self.interval == "calibrated" and not np.ndim(self.estimate)

    def _mirrored(self, statistic: str) -> "BootstrapResult":
        low, high = self.confidence_interval
        return dataclasses.replace(
            self,
            estimate=1 - self.estimate,
            adjusted_estimate=1 - self.adjusted_estimate,
            bias=-self.bias,
            confidence_interval=ConfidenceInterval(1 - high, 1 - low),
            bootstrap_distribution=1 - self.bootstrap_distribution,
            alternative=MIRRORED[self.alternative],
            statistic=statistic,
        )

    def _taken(self, order: tuple[np.ndarray, ...], keys: Labels) -> "BootstrapResult":
        """With the tables of the batch in another order. Its residuals keep their own keys."""

        def take(value: Any) -> Any:
            if isinstance(value, ConfidenceInterval):
                return ConfidenceInterval(*map(take, value))
            return value[order] if isinstance(value, np.ndarray) and value.ndim else value

        fields = {field.name: take(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return dataclasses.replace(BootstrapResult(**fields), _keys=keys)

    def _tidy(self) -> Tidy:
        pi = self if self.statistic == "pi" else self._mirrored("pi")
        columns = with_pi_star("pi", pi.estimate, pi.confidence_interval._asdict())
        columns |= with_pi_star("adjusted_pi", pi.adjusted_estimate)
        columns |= {"pi_bias": pi.bias, "pi_star_bias": -pi.bias}
        names = ("standard_error", "confidence_level", "n", "seed", "n_uncertified")
        columns |= {name: getattr(self, name) for name in names}
        return Tidy(self._keys, columns | design_effect_column(self.design_effect))

    def _report(self) -> list[Block]:
        title = f"Bootstrap from {self._method}."
        blocks = shown.bootstrap_report(self._tidy(), title, self.interval)
        return blocks + (self.residuals._report() if self._shows_residuals else [])

    @property
    def _method(self) -> str:
        sides = "two-sided" if self.alternative == "two-sided" else "one-sided"
        return (
            f"{reports.draws(self.bootstrap_distribution, self.seed)}, with a {sides} "
            f"{percent(self.confidence_level)} {self.interval} interval"
        )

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
            **design_effect_column(self.design_effect),
            "n_resamples": self.bootstrap_distribution.shape[-1],
            "groups": group_names(self._tidy()),
            "residuals": dict(self.residuals._tidy().columns) if self._shows_residuals else None,
        }
