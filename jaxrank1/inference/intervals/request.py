"""The intervals that `bootstrap` offers."""

import numbers
from typing import NamedTuple, get_args

import numpy as np

from jaxrank1.inference.intervals import calibration
from jaxrank1.inference.intervals.likelihood import likelihood_limit
from jaxrank1.messages import one_of, option
from jaxrank1.options import Alternative, Interval

MAX_CONFIDENCE_LEVEL = 0.99999

_TYPICAL_TRIALS = 4
# Where many cells or optima tie, one limit misses up to twice as often as its test's level, and the
# other hardly ever. That evens out in a two-sided interval; a one-sided one needs a stricter test.
_ONE_SIDED_SHARE = 0.6


class Request(NamedTuple):
    """Which interval is wanted."""

    interval: Interval
    confidence_level: float
    alternative: Alternative

    @classmethod
    def checked(cls, interval: Interval, level: float, alternative: Alternative) -> "Request":
        one_of("interval", interval, get_args(Interval))
        one_of("alternative", alternative, get_args(Alternative))
        if not isinstance(level, numbers.Real) or not 0.5 <= level <= MAX_CONFIDENCE_LEVEL:
            raise ValueError(
                f"confidence_level must be from 0.5 to {MAX_CONFIDENCE_LEVEL}, such as 0.95, "
                f"but got {level!r}."
            )
        if interval == "likelihood" and alternative == "greater":
            raise ValueError("The likelihood limit is an upper limit, so it can't be 'greater'.")
        return cls(interval, float(level), "less" if interval == "likelihood" else alternative)

    @property
    def alpha(self) -> float:
        """The level of the test, or the quantile, behind each limit."""
        if self.interval == "calibrated" and self._sides == 1:
            return (1 - self.confidence_level) * _ONE_SIDED_SHARE
        return (1 - self.confidence_level) / self._sides

    @property
    def _sides(self) -> int:
        return 2 if self.alternative == "two-sided" else 1

    def solves(self, n_resamples: int, cells: int) -> int:
        """About how many tables one bootstrap solves."""
        if self.interval != "calibrated":
            return n_resamples
        trials = n_resamples + (
            self._sides * _TYPICAL_TRIALS * calibration.draws_per_trial(n_resamples, self.alpha)
        )
        if self.alternative == "less":
            return trials
        if cells > calibration.MAX_CELLS:
            raise ValueError(
                f"A table of {cells:,} cells is past the limit of {calibration.MAX_CELLS:,} for a "
                f"calibrated lower limit. {option('alternative', 'less')} gives the upper one."
            )
        return trials + 2 * cells * calibration.descent_steps(self.alpha)

    def limits(self, data: calibration.Inversion) -> tuple[np.ndarray | int, np.ndarray | int]:
        """The lower and upper limits on π. A side that is left open ends at 0 or 1."""
        wants_low, wants_high = self.alternative != "less", self.alternative != "greater"
        if self.interval == "calibrated":
            return data.lower_limit() if wants_low else 0, data.upper_limit() if wants_high else 1
        if self.interval == "likelihood":
            model, level = data.estimator.model, self.confidence_level
            return 0, likelihood_limit(
                model, data.observed.p, data.n, data.estimate, data.fitted, level
            )
        ends = np.quantile(data.resampled, [self.alpha, 1 - self.alpha], axis=1)
        if self.interval == "basic":
            ends = np.clip(2 * data.estimate - ends[::-1], 0, 1)
        return ends[0] if wants_low else 0, ends[1] if wants_high else 1
