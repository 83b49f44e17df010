"""Confidence limits for π by inverting a parametric bootstrap test.

A trial value of π is kept if the observed estimate is not extreme among the estimates from a
population that has that π and is close to the data. Each side has its own path of populations.
"""

import dataclasses
import math
import statistics
from collections.abc import Callable

import numpy as np

from jaxrank1.inference.intervals.crossing import find_crossing
from jaxrank1.inference.intervals.likelihood import likely_start, most_likely
from jaxrank1.inference.moments import as_extreme
from jaxrank1.models.model import each, mass, quotient
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Multinomial, Populations
from jaxrank1.sampling.resample import resample
from jaxrank1.solver.estimator import Estimator

MAX_CELLS = 2_500
"""The lower limit solves two tables for each cell at each step."""

_REFINEMENTS = 2
_EM_ROUNDS = 12
_NOISE_RESIDUAL = 1.5  # In standard errors.
_STRIDE = 2 / 3  # Of the descent, in standard errors.
_PROBE_STRIDES = 2
_SURE_ERRORS = 4.5
_normal_quantile = np.vectorize(statistics.NormalDist().inv_cdf, otypes=[float])


def draws_per_trial(n_resamples: int, alpha: float) -> int:
    """Enough that ten are expected beyond the critical value."""
    return max(n_resamples // 8, math.ceil(10 / alpha))


def descent_steps(alpha: float) -> int:
    """Enough to pass the critical value twice over, since ties slow the descent."""
    return math.ceil((2 * _critical(alpha) + 4) / _STRIDE)


def _critical(alpha: float) -> float:
    return max(-statistics.NormalDist().inv_cdf(alpha), 0.5)


@dataclasses.dataclass
class Inversion:
    """The test, for T observed tables."""

    estimator: Estimator
    sampling: Multinomial
    observed: Populations
    estimate: np.ndarray
    fitted: np.ndarray
    """The model's part of the observed proportions."""
    resampled: np.ndarray
    """The plain bootstrap's estimates, (T, n_resamples)."""
    standard_error: np.ndarray
    alpha: float
    """The chance of a miss on each side."""
    run: Run
    uncertified: np.ndarray
    """The count of unproven solutions for each table, which the trials add to."""

    def upper_limit(self) -> np.ndarray:
        """Populations with a larger π: the most likely ones, with small residuals taken out."""
        model, p, pi = self.estimator.model, self.observed.p, self.estimate

        def population(which: np.ndarray, t: np.ndarray) -> np.ndarray:
            start = likely_start(model, p[which], self.fitted[which], t)
            share = pi[which] + t * (1 - pi[which])
            part, rest = most_likely(model, p[which], start, share, _EM_ROUNDS)
            return part + _concentrate(part, rest, self.n[which])

        reach = self._margin + np.abs(pi - self.resampled.mean(1))
        guess = quotient(reach + 1 / self.n, 1 - pi) + (pi == 1)
        limit, found = self._invert(population, guess, side=1)
        return np.minimum(np.maximum(np.where(found, limit, 1), pi + self._margin), 1)

    def lower_limit(self) -> np.ndarray:
        """Populations with a smaller π: those along the path of steepest descent."""
        steps = descent_steps(self.alpha)
        path = self._descend(steps)

        def population(which: np.ndarray, t: np.ndarray) -> np.ndarray:
            step = np.minimum(t * steps, steps - 1).astype(int)
            before, after = path[step, which], path[step + 1, which]
            return (before + each(t * steps - step, before) * (after - before)) ** 2

        guess = np.full(len(self.estimate), (_critical(self.alpha) + 0.5) / (steps * _STRIDE))
        limit, found = self._invert(population, guess, side=-1)
        limit = np.minimum(np.where(found, limit, 0), self.estimate - self._margin)
        return np.clip(limit, self._floor(), self.estimate)

    def _floor(self) -> np.ndarray:
        """A share that π has beyond doubt, for paths that end before the test rejects.

        Some cells fit whatever the others hold. Their share is known if the design fixed it, and
        otherwise is far from its estimate far less often than any interval misses.
        """
        model, p = self.estimator.model, self.observed.p
        errors = _SURE_ERRORS + math.sqrt(2 * model.strata * math.log(p[0].size / model.strata))
        angle = np.arcsin(np.sqrt(np.minimum(model.proven_share(p), 1))) - errors / (
            2 * np.sqrt(self.n)
        )
        flattest = self.sampling.expected(dataclasses.replace(self.observed, p=np.ones_like(p)))
        return np.maximum(np.sin(np.maximum(angle, 0)) ** 2, model.proven_share(flattest))

    @property
    def _margin(self) -> np.ndarray:
        """Limits stay this far from the estimate, lest a lucky tie shrink them to a point."""
        return _critical(self.alpha) * self.standard_error

    @property
    def n(self) -> np.ndarray:
        return self.observed.totals.sum(1)

    def _invert(
        self,
        population: Callable[[np.ndarray, np.ndarray], np.ndarray],
        guess: np.ndarray,
        side: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        count = draws_per_trial(self.resampled.shape[1], self.alpha)

        def score(draws: np.ndarray, estimate: np.ndarray) -> np.ndarray:
            # On the normal scale the p-value is nearly linear along a path.
            pvalue = np.minimum(as_extreme(draws, estimate, side), 0.999)
            return _normal_quantile(self.alpha) - _normal_quantile(pvalue)

        def trial(which: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # Every trial has the same random numbers, so that noise doesn't reorder them.
            trials = dataclasses.replace(self.observed[which], p=population(which, t))
            estimator = self.estimator
            [(draws, certified)] = resample(
                self.sampling, trials, [estimator], count, estimator.place, self.run
            )
            self.uncertified[which] += (~certified).sum(1)
            return score(draws, self.estimate[which]), self._pi(trials)

        start = score(self.resampled, self.estimate)
        return find_crossing(trial, start, self.estimate, guess, _REFINEMENTS)

    def _pi(self, populations: Populations) -> np.ndarray:
        return self.estimator.pi(self.sampling.expected(populations), self.run)[0]

    def _descend(self, steps: int) -> np.ndarray:
        """Square roots of the populations along the path of steepest descent.

        In square roots every direction has the same standard error, 1 / (2 √n). Slopes are taken
        across several strides, so the path settles on a ridge where optima tie, and lowers them
        together. That is the hard case for a lower limit.
        """
        p = self.observed.p
        tables, cells = len(p), p[0].size
        stride = (_STRIDE / (2 * np.sqrt(self.n)))[:, None]
        # A symmetric table is a saddle, which an uneven nudge leaves.
        nudge = 0.1 * stride * np.sin(np.arange(1, cells + 1) ** 2) / math.sqrt(cells)
        root = np.abs(np.sqrt(p).reshape(tables, cells) + nudge)
        probes = np.multiply.outer([_PROBE_STRIDES, -_PROBE_STRIDES], np.eye(cells))
        around = self.observed[np.repeat(np.arange(tables), 2 * cells)]
        path = [np.sqrt(p)]
        for _ in range(steps):
            moved = np.maximum(root[:, None, None] + stride[..., None, None] * probes, 0) ** 2
            pi = self._pi(dataclasses.replace(around, p=moved.reshape(around.p.shape)))
            slope = np.subtract(*pi.reshape(tables, 2, cells).swapaxes(0, 1))
            uphill = np.where(root > 0, slope, np.minimum(slope, 0))
            root = _unit(np.maximum(root - stride * _unit(uphill), 0))
            path.append(root.reshape(p.shape))
        return np.stack(path)


def _concentrate(part: np.ndarray, rest: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Move residuals that could be noise into the clear ones.

    The estimate's bias grows with the number of tight cells, and noise hides about half of them
    from the likeliest population. Without this its bias is too small, and the limit too low.
    """
    signal = rest**2 * each(n, rest)
    kept = rest * quotient(signal, signal + _NOISE_RESIDUAL**2 * (part + rest)) ** 2
    return kept * quotient(mass(rest), mass(kept))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return quotient(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
