"""The lower limit: the least π at which the estimate is not too high to believe.

The populations that are tried start from the data without its noise, and follow the path along
which π falls fastest. Optima come to tie on that path, so it is where the estimate errs most on the
high side: the hard case for a lower limit.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from jaxrank1.core import precision
from jaxrank1.inference.intervals.crossing import find_crossing
from jaxrank1.inference.intervals.evidence import Evidence, critical_value
from jaxrank1.models.model import each, mass, quotient

# Lengths are in standard errors of a cell's square root, 1 / (2 √n), which all cells share.
_STRIDE = 2 / 3
_PROBE = 0.15
_LEAST_ROOT = 1e-3  # So that a fixed total always has cells to fall in.
_MOST_DIRECTIONS = 32
_WINDOW = 4
_REFINEMENTS, _CLOSE = 3, 0.2  # The latter in standard errors of the estimate.
_TYPICAL_TRIALS, _TYPICAL_STEPS = 4, 10
_LUCK = 0.75  # Of the test's normal score.
_DOUBT = 0.3  # The share of a trial's bias downwards that may come from noise in its population.
_HIDDEN, _HIDDEN_IN_STRATA = 3, 4  # Times the bias upwards that resamples show.
_SURE_ERRORS = 4.5


class LowerLimit(NamedTuple):
    limit: np.ndarray
    """It may lie below the `sure_share`."""
    bias: np.ndarray
    """The estimate's, in the population at the limit."""


def draws_per_trial(n_resamples: int) -> int:
    return max(n_resamples // 8, min(n_resamples, 192), 96)


def typical_solves(n_resamples: int, cells: int) -> int:
    probes = 2 * _directions(n_resamples, cells)
    return _TYPICAL_TRIALS * draws_per_trial(n_resamples) + _TYPICAL_STEPS * probes


def lower_limit(data: Evidence, z: float) -> LowerLimit:
    """The limit whose test has the normal score `z`."""
    # Enough to pass the critical value several times over, since ties slow the descent.
    path = _Descent(data, steps=math.ceil((3 * z + 8) / _STRIDE) + _WINDOW // 2)
    everyone, count = np.arange(len(data)), draws_per_trial(data.n_resamples)

    def sampled(which: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p = path.at(which, t)
        return data.estimates(which, p, count), data.pi(which, p)

    draws, pi = sampled(everyone, np.zeros(len(data)))
    # A table can fit better than its noise allows. That is luck, and must not empty the interval.
    believed = np.minimum(data.estimate, critical_value(draws, _LUCK * z))
    believed -= precision.tolerance(draws.dtype)
    excess = np.empty(len(data))

    def scored(
        which: np.ndarray, draws: np.ndarray, pi: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        bias = draws.mean(1, dtype=float) - pi
        # A population that is fitted to data shows too few of its ties, and too many tight cells.
        error = data.standard_error[which]
        doubt = np.clip(np.maximum(bias - error, -_DOUBT * bias), 0, error)
        excess[which] = believed[which] - critical_value(draws, z) - doubt
        return excess[which], np.stack([pi, bias])

    def trial(which: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scored(which, *sampled(which, t))

    score, start = scored(everyone, draws, pi)
    del draws
    errors = np.clip(-score / (data.standard_error + 1 / data.n), 0, z + 3)
    guess = (1.3 * errors + 1.5) / (path.steps * _STRIDE)
    (limit, bias), found = find_crossing(
        trial, score, start, guess, _REFINEMENTS, _CLOSE * data.standard_error
    )
    # Past the end of the path, the estimate's errors are taken to stay as they are there.
    limit = np.where(found, limit, limit + excess)
    most = data.estimate - z * data.standard_error - _most_bias(data)
    return LowerLimit(np.minimum(limit, most), bias)


def _most_bias(data: Evidence) -> np.ndarray:
    """How high the estimate's bias may be, where there are more ties than one path can follow.

    Resamples can overstate a bias downwards, from cells that nearly tie. They show only √2 − 1 of
    one upwards, from optima that tie, and in strata the first kind can hide the second.
    """
    if data.model.strata == 1:
        up, down = _HIDDEN * np.maximum(data.bias, 0), np.minimum(data.bias, 0) / 2
    else:
        up, down = _HIDDEN_IN_STRATA * _bias_upwards_in_strata(data), np.zeros(len(data))
    # The path itself allows for about a standard error.
    return down + np.maximum(up - data.standard_error, 0)


def _bias_upwards_in_strata(data: Evidence) -> np.ndarray:
    """What those strata add to the bootstrap's bias whose own is upwards."""
    model, count = data.model, draws_per_trial(data.n_resamples)
    weights, fitted = (mass(model.split(x)).reshape(len(data), -1) for x in (data.p, data.fitted))
    bias = np.zeros_like(weights)
    for which, tables in data.tables(data.p, count):
        pi = data.estimator.solve(tables, data.run).stratum_pi.reshape(len(which), -1)
        np.add.at(bias, which, np.nan_to_num(weights[which] * pi - fitted[which]) / count)
    return np.maximum(bias, 0).sum(1)


class _Descent:
    """The path of steepest descent from each table, made only as far as it is needed.

    Slopes come from a bounded number of probes in orthogonal directions, so any estimator will do,
    and the cost does not grow with the number of cells.
    """

    def __init__(self, data: Evidence, steps: int) -> None:
        self._data = dataclasses.replace(data, estimator=data.estimator.for_slopes())
        self.steps = steps
        self._roots = np.empty((steps + 1, *data.p.shape))
        kept = each(np.sqrt(data.signal), data.p)
        self._roots[0] = np.sqrt(kept * data.p + (1 - kept) * data.closest)
        self._taken = np.zeros(len(data), int)
        # How far a table must move before a test can tell grows like this root.
        self._stride = _STRIDE * np.maximum(data.degrees_of_freedom / 9, 1) ** 0.25

    def at(self, which: np.ndarray, t: np.ndarray) -> np.ndarray:
        """The populations at the fractions `t` of the way."""
        position = t * self.steps
        before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
        for step in range(self._taken[which].min(), after.max()):
            if len(moving := which[(self._taken[which] == step) & (step < after)]):
                self._roots[step + 1, moving] = self._step(moving, step)
                self._taken[moving] += 1
        start, end = self._smoothed(which, before), self._smoothed(which, after)
        return (start + each(position - before, start) * (end - start)) ** 2

    def _smoothed(self, which: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Steps lower tied optima in turn. The mean of the latest few has them level."""
        latest = np.maximum(step - np.arange(_WINDOW)[:, None], 0)
        return self._roots[latest, which].mean(0)

    def _step(self, which: np.ndarray, step: int) -> np.ndarray:
        data, shape = self._data, self._data.model.shape
        cells = math.prod(shape)
        root = self._roots[step, which].reshape(-1, cells)
        error = 0.5 / np.sqrt(data.n[which, None])
        directions = _orthogonal(cells, _directions(data.n_resamples, cells), step)
        probes = _PROBE * error[..., None] * np.concatenate([directions, -directions])
        moved = np.maximum(root[:, None] + probes, _LEAST_ROOT * error[..., None]) ** 2
        pi = data.pi(which.repeat(2 * len(directions)), moved.reshape(-1, *shape))
        rise = np.subtract(*pi.reshape(len(which), 2, -1).swapaxes(0, 1))
        rise = quotient(rise, np.sqrt(len(directions) * (rise**2).sum(1, keepdims=True)))
        slope = np.einsum("td,dc->tc", rise, directions)
        root = np.maximum(root - self._stride[which, None] * error * slope, _LEAST_ROOT * error)
        return np.sqrt(data.expected(which, (root**2).reshape(-1, *shape)))


def _directions(n_resamples: int, cells: int) -> int:
    return min(cells, _MOST_DIRECTIONS, draws_per_trial(n_resamples) // 6)


@functools.lru_cache(maxsize=32)
def _orthogonal(cells: int, count: int, step: int) -> np.ndarray:
    """Directions (count, cells) that move each cell by about 1. They are the same in every call."""
    axes = np.linalg.qr(np.random.default_rng(step).standard_normal((cells, count)))[0]
    return (axes.T * math.sqrt(cells)).astype(np.float32)


def sure_share(data: Evidence) -> np.ndarray:
    """A share that π has beyond doubt.

    Some cells fit whatever the others hold. Their share is known if the design fixed it, and
    otherwise is far from its estimate far less often than any interval misses.
    """
    model, p = data.model, data.p
    errors = _SURE_ERRORS + math.sqrt(2 * model.strata * math.log(p[0].size / model.strata))
    angle = np.arcsin(np.sqrt(np.minimum(model.proven_share(p), 1)))
    angle -= errors / np.sqrt(4 * data.observed.least_n)
    flattest = data.expected(np.arange(len(data)), np.ones_like(p))
    share = np.maximum(np.sin(np.maximum(angle, 0)) ** 2, model.proven_share(flattest))
    return np.minimum(share, data.estimate)
