"""Where a rising function crosses zero, for many functions at once and in few evaluations."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

Trial = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps the indices of some problems, and a position t for each, to their scores and values."""


def find_crossing(
    trial: Trial,
    score: np.ndarray,
    values: np.ndarray,
    guess: np.ndarray,
    refinements: int,
    close: ArrayLike = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The values, (V, T), where the score turns positive on 0 ≤ t ≤ 1, and whether it ever does.

    `score` and `values` are those at t = 0. The search moves out from `guess` until it has a
    bracket, narrows that `refinements` times or until an end scores `close` to 0, and interpolates.
    """
    below = np.vstack([np.zeros(len(score)), score, values])
    above = np.where(score > 0, below, np.nan)
    remaining = np.where(score > 0, 0, refinements + 1)
    while len(active := np.flatnonzero(remaining)):
        low, high = below[:, active], above[:, active]
        # Kept off the ends, so that the bracket shrinks even where the score is noisy or curved.
        inside = low[0] + (high[0] - low[0]) * np.clip(_fraction(low, high), 0.15, 0.85)
        # A little past where the line from t = 0 crosses, so that the bracket starts narrow.
        rise = np.maximum(low[1] - score[active], 1e-9)
        beyond = low[0] * np.clip(1.1 - low[1] / rise, 1.2, 2)
        t = np.where(np.isnan(inside), np.minimum(np.maximum(guess[active], beyond), 1), inside)
        point = np.vstack([t, *trial(active, t)])
        crossed = point[1] > 0
        above[:, active[crossed]] = point[:, crossed]
        below[:, active[~crossed]] = point[:, ~crossed]
        remaining[active] -= ~np.isnan(above[0, active])
        remaining[(below[0] == 1) | (np.minimum(-below[1], above[1]) < close)] = 0
    found = ~np.isnan(above[0])
    return np.where(found, below + (above - below) * _fraction(below, above), below)[2:], found


def _fraction(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    rise = high[1] - low[1]
    return -low[1] / np.where(rise == 0, np.inf, rise)
