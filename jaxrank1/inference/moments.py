"""Summaries of many draws, and the errors that come from drawing only so many."""

from typing import NamedTuple

import numpy as np

from jaxrank1.core import precision
from jaxrank1.options import Floats

_STEP = 2**16


def central_moment(draws: np.ndarray, power: int) -> np.ndarray:
    """The mean of (x − mean)^power along the last axis, in float64."""
    rows = draws if draws.ndim == 2 else draws.reshape(-1, draws.shape[-1])
    mean, sums = rows.mean(1, dtype=float, keepdims=True), np.zeros(len(rows))
    width = max(_STEP // max(len(rows), 1), 64)
    for start in range(0, rows.shape[1], width):
        sums += ((rows[:, start : start + width] - mean) ** power).sum(1)
    return (sums / rows.shape[1]).reshape(draws.shape[:-1])[()]


def standard_deviation(draws: np.ndarray) -> np.ndarray:
    """With the divisor count − 1, and so NaN for a single draw."""
    count = draws.shape[-1]
    return np.sqrt(central_moment(draws, 2) * (count / (count - 1) if count > 1 else np.nan))


def as_extreme(draws: np.ndarray, estimate: np.ndarray, side: int) -> np.ndarray:
    """The Monte Carlo p-value of each estimate, in the low tail for side 1 or the high for −1.

    Values that differ by rounding alone are ties, which count as extreme.
    """
    edge = (estimate + side * precision.tolerance(draws.dtype))[:, None]
    return (1 + (draws <= edge if side > 0 else draws >= edge).sum(1)) / (1 + draws.shape[1])


class MonteCarloErrors(NamedTuple):
    """The standard errors that come from drawing only so many tables."""

    bias: Floats
    standard_deviation: Floats
    rmse: Floats


def monte_carlo_errors(
    count: int, bias: Floats, m2: Floats, m3: Floats, m4: Floats
) -> MonteCarloErrors:
    """By the delta method, from the central moments of `count` estimates. One gives NaN."""
    draws = count if count > 1 else np.nan

    def of_root(mean: Floats, variance: Floats) -> Floats:
        return np.sqrt(np.maximum(variance, 0) / draws / np.where(mean > 0, 4 * mean, 1))

    squared_error_variance = m4 - m2**2 + 4 * bias * m3 + 4 * bias**2 * m2
    return MonteCarloErrors(
        np.sqrt(m2 / draws), of_root(m2, m4 - m2**2), of_root(bias**2 + m2, squared_error_variance)
    )


def quantile_band(q: np.ndarray, count: int) -> np.ndarray:
    """The levels one binomial standard error below and above q. Their quantiles give its error."""
    return np.clip(q + np.multiply.outer([-1, 1], np.sqrt(np.abs(q * (1 - q)) / count)), 0, 1)
