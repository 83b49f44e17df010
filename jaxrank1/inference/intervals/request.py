"""The intervals that `bootstrap` offers."""

import functools
import numbers
import statistics
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from jaxrank1.inference.intervals import lower, upper
from jaxrank1.inference.intervals.evidence import Evidence
from jaxrank1.inference.intervals.likelihood import likelihood_limit
from jaxrank1.messages import one_of
from jaxrank1.models.model import quotient
from jaxrank1.options import Alternative, Interval

MAX_CONFIDENCE_LEVEL = 0.99999

# The level of each limit's test, as a share of the interval's error rate. The truths that are hard
# for one limit are easy for the other, so two limits need not split the rate. But the lower one
# misses up to twice as often as its level where optima tie, and the upper one a little more often
# than its level where the counts are small.
_LOWER_SHARE = {"two-sided": 0.5, "greater": 0.55}
_UPPER_SHARE = {"two-sided": 0.9, "less": 0.95}


class Limits(NamedTuple):
    """For T tables. A side that is left open ends at 0 or 1."""

    low: np.ndarray
    high: np.ndarray
    adjusted: np.ndarray
    uncut_low: np.ndarray
    uncut_high: np.ndarray
    """The limits before they were cut to the values that π can have."""
    limit_error: np.ndarray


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
        """The tail that each limit of a textbook interval leaves out."""
        return (1 - self.confidence_level) / (2 if self.alternative == "two-sided" else 1)

    def solves(self, n_resamples: int, cells: int) -> int:
        """About how many tables one bootstrap draws or solves."""
        if self.interval != "calibrated":
            return n_resamples
        lower_limits, upper_limits = (
            1 + (self != _USUAL and self.alternative != other) for other in ("less", "greater")
        )
        return (
            n_resamples
            + lower_limits * lower.typical_solves(n_resamples, cells)
            + upper_limits * upper.typical_draws(n_resamples)
        )


_USUAL = Request("calibrated", 0.95, "two-sided")


def limits_for(requests: Sequence[Request], data: Evidence) -> list[Limits]:
    """Each request's limits, which are the same whatever others come with it."""
    tests = functools.cache(lambda: upper.UpperLimits(data))

    @functools.cache
    def calibrated(request: Request) -> tuple[lower.LowerLimit, np.ndarray]:
        low, high = lower.LowerLimit(*np.zeros((2, len(data)))), np.ones(len(data))
        if share := _LOWER_SHARE.get(request.alternative):
            low = lower.lower_limit(data, normal_score(share * (1 - request.confidence_level)))
        if share := _UPPER_SHARE.get(request.alternative):
            high = tests().limit(normal_score(share * (1 - request.confidence_level)))
        return low, high

    def limits(request: Request) -> Limits:
        if request.interval == "calibrated":
            (low, _), high = calibrated(request)
            uncut, least = (low, high), lower.sure_share(data)
            # These come from one fixed interval, so that they don't follow the request.
            usual = calibrated(_USUAL)
            adjusted, error = _adjusted(data, *usual, least), _limit_error(data, *usual)
        else:
            uncut, least = _textbook(request, data), np.zeros(len(data))
            adjusted, error = data.estimate - data.bias, data.standard_error
        low, high = np.maximum(uncut[0], least), uncut[1]
        high = np.ones(len(data)) if request.alternative == "greater" else np.clip(high, 0, 1)
        low = np.zeros(len(data)) if request.alternative == "less" else np.clip(low, 0, high)
        return Limits(low, high, np.clip(adjusted, low, high), *uncut, error)

    return list(map(limits, requests))


def _adjusted(
    data: Evidence, low: lower.LowerLimit, high: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """The interval's middle, less the bias that remains at its lower limit.

    That bias tells ties from tight cells, but only as far as the table's pattern is not noise.
    """
    return (np.maximum(low.limit, least) + high) / 2 - data.signal**2 * low.bias


def _limit_error(data: Evidence, low: lower.LowerLimit, high: np.ndarray) -> np.ndarray:
    """About the limits' own standard error. The more bias they allow for, the steadier they are."""
    noise = 2 * normal_score(_USUAL.alpha) * data.standard_error
    return data.standard_error * np.sqrt(quotient(noise, np.maximum(high - low.limit, noise)))


def _textbook(request: Request, data: Evidence) -> tuple[np.ndarray, np.ndarray]:
    if request.interval == "likelihood":
        return np.zeros(len(data)), likelihood_limit(
            data.model, data.p, data.n, data.estimate, data.fitted, request.confidence_level
        )
    ends = [request.alpha, 1 - request.alpha]
    low, high = np.quantile(data.resampled, ends, axis=1).astype(float)
    if request.interval == "basic":
        return 2 * data.estimate - high, 2 * data.estimate - low
    return low, high


def normal_score(tail: float) -> float:
    """The point above which a standard normal variable has this chance."""
    return -statistics.NormalDist().inv_cdf(tail)
