"""The upper limit: the largest π that passes a likelihood-ratio test.

The test's score is standard normal for large multinomial counts. Samples from a population at the
limit correct its critical value for sparse cells and for other designs. None of them is solved.
"""

import numpy as np

from jaxrank1.inference.intervals.evidence import Evidence, critical_value
from jaxrank1.inference.intervals.likelihood import RatioTest, Trial, likely_start, most_likely
from jaxrank1.models.model import each, mass, quotient

_OBSERVED_ROUNDS, _FINE_ROUNDS, _DRAWN_ROUNDS = 30, 20, 12
_ROBUST_ROUNDS = 5
_REACH = 20  # In units of the standard error and half of the bias.
_NEAR = (np.arange(1, 13) / 12) ** 2
_FAR = np.array([2, 1, 0]) / 3
_FINE, _REFINEMENTS = np.arange(1, 5) / 5, 2
_PILOT_DRAWS = 48
_NO_DEVIANCE = 1e-3
_LEAST_SCORE = -1.65  # That of G² = 0 on one degree of freedom.


def calibration_draws(n_resamples: int) -> int:
    return int(np.clip(n_resamples // 40, 192, 9600))


def typical_draws(n_resamples: int) -> int:
    return _PILOT_DRAWS + calibration_draws(n_resamples)


class UpperLimits:
    """The test's scores at a range of values of π, from the estimate to 1, for T tables."""

    def __init__(self, data: Evidence) -> None:
        self._data, model, pi = data, data.model, data.estimate[:, None]
        unit = (data.standard_error + np.abs(data.bias) / 2 + 1 / data.n)[:, None]
        reach = _REACH * unit / np.maximum(1 - pi, _REACH * unit)
        t = np.hstack([reach * _NEAR, reach**_FAR])
        self._shares = np.hstack([pi, np.minimum(pi + t * (1 - pi), 1)])
        self._parameters = mass(data.closest > 0).ravel() - data.degrees_of_freedom
        # The likelihood has many peaks, and a π passes if it does at either of two of them: the
        # one that grows out of the observed solution, and the one below the model's own fit.
        which = np.arange(len(data)).repeat(t.shape[1])
        own = likely_start(model, data.p[which], data.fitted[which], t.ravel())
        shares = self._shares[:, 1:].ravel()
        found = self._observed(which, [own, data.closest[which]], shares, _OBSERVED_ROUNDS)
        self._parts = found.part.reshape(*t.shape, *model.shape)
        self._scores = np.hstack([np.full_like(pi, -np.inf), found.score.reshape(t.shape)])

    def limit(self, z: float) -> np.ndarray:
        """The limit whose test has the normal score `z`. If π = 1 passes, it lies beyond 1.

        The test is one of samples whose G² is not 0. Where few cells are tight those are half of
        all, which leaves half of the errors to the lower limit, just where that needs them.
        """
        data, critical = self._data, np.full(len(self._data), z)
        for count in (_PILOT_DRAWS, calibration_draws(data.n_resamples)):
            share = self._crossing(self._shares, self._scores, critical)
            scores, deviance = self._drawn(np.minimum(share, 1), count)
            tested = deviance > _NO_DEVIANCE
            found = critical_value(np.where(tested, scores, np.nan), z)
            critical = np.where(tested.sum(1) >= _PILOT_DRAWS // 4, found, z)
        return self._crossing(*self._refined(critical), critical)

    def _refined(self, critical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values of π and their scores, close together where the scores cross the critical one.

        Once every tight cell binds, the score turns sharply upwards, and a long chord misses that.
        """
        data, shares, scores = self._data, self._shares, self._scores
        which = np.arange(len(data)).repeat(len(_FINE))
        ends = np.maximum(_bracket(scores, critical)[1] - 1, 0)[which]
        starts = [self._parts[which, k] for k in ends.T]
        for _ in range(_REFINEMENTS):
            at = _bracket(scores, critical)
            (low, high), (below, above) = np.hsplit(shares[at], 2), np.hsplit(scores[at], 2)
            between = low + (high - low) * _FINE
            trial = self._observed(which, starts, between.ravel(), _FINE_ROUNDS)
            found = trial.score.reshape(between.shape)
            # Where π = 1 passes, there is nothing in between.
            scores = np.hstack([below, np.where(low < high, found, above), above])
            shares = np.hstack([low, between, high])
        return shares, scores

    def _crossing(self, shares: np.ndarray, scores: np.ndarray, critical: np.ndarray) -> np.ndarray:
        """The last π whose score is no more than the critical one."""
        data, at = self._data, _bracket(scores, critical)
        (low, high), (below, above) = shares[at].T, scores[at].T
        start = np.where(np.isinf(below), np.minimum(_LEAST_SCORE, critical), below)
        pace = np.maximum(data.standard_error, quotient(1 - data.estimate, critical))
        pace = np.where(above <= critical, pace, quotient(high - low, above - start))
        return low + (critical - start) * pace

    def _drawn(self, share: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The score and G², (T, count), of samples from populations with these π."""
        data, everyone = self._data, np.arange(len(share))
        nearest = np.abs(self._shares[:, 1:] - share[:, None]).argmin(1)
        part, _ = most_likely(
            data.model, data.p, self._parts[everyone, nearest], share, _DRAWN_ROUNDS
        )
        population = part + _clearest_excess(data.p, part)
        # Fixed totals rescale the population, and so its π.
        share = mass(part * quotient(data.expected(everyone, population), population)).ravel()
        trials = (
            self._test(which, tables).near(part[which], share[which], _DRAWN_ROUNDS)
            for which, tables in data.tables(population, count)
        )
        found = np.hstack([(trial.score, trial.deviance) for trial in trials])
        return found[0].reshape(-1, count), found[1].reshape(-1, count)

    def _observed(
        self, which: np.ndarray, starts: list[np.ndarray], share: np.ndarray, rounds: int
    ) -> Trial:
        """The test of the data, at two peaks of the likelihood and beside a robust fit.

        In a long, sparse table the peaks drift far from the truth, to where too few cells bind.
        """
        data, p = self._data, self._data.p[which]
        test, fit = self._test(which, p), data.closest[which]
        for _ in range(_ROBUST_ROUNDS):
            part = fit * quotient(each(share, fit), mass(fit))
            fit = data.model.closest(p - _clearest_excess(p, part), fit)
        one, other = test.peaks(starts, share, rounds)
        return one.or_better(other).or_better(test.near(fit, share, _ROBUST_ROUNDS))

    def _test(self, which: np.ndarray, p: np.ndarray) -> RatioTest:
        return RatioTest(self._data.model, p, self._data.n[which], self._parameters[which])


def _bracket(scores: np.ndarray, critical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices, (T, 1) and (T, 2), of the last score that passes and of the next if there is one."""
    final = scores.shape[1] - 1
    last = final - np.argmax(scores[:, ::-1] <= critical[:, None], 1)
    return np.arange(len(scores))[:, None], np.minimum(last[:, None] + [0, 1], final)


def _clearest_excess(p: np.ndarray, part: np.ndarray) -> np.ndarray:
    """A residual that makes the total 1: the data's own, in the cells where that is clearest.

    The likeliest population would leave a residual in half of the cells that are truly tight.
    """
    excess = np.maximum(p - part, 0).reshape(len(p), -1)
    order = np.argsort((np.sqrt(part) - np.sqrt(p)).reshape(len(p), -1), 1, kind="stable")
    ranked = np.take_along_axis(excess, order, 1)
    room = 1 - mass(part).reshape(-1, 1) - (ranked.cumsum(1) - ranked)
    np.put_along_axis(excess, order, np.clip(room, 0, ranked), 1)
    return excess.reshape(p.shape)
