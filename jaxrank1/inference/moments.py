"""Moments of many draws, without a second array of their size."""

import numpy as np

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
