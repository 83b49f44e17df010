"""The most likely population with a given π, and the tests that are made from it."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxrank1.inference.intervals.crossing import find_crossing
from jaxrank1.models.model import Model, each, mass, quotient

_NEWTON_STEPS = 4
# With no rest at all, κ would be 0 wherever the part misses a cell, and EM would lose its data.
_MOST_SHARE = 1 - 1e-12
_NEGLIGIBLE = 0.1  # An expected count that can't bind.
_ROUNDS_A_CHECK = 50
_LIMIT_ROUNDS = 500
_LIMIT_REFINEMENTS = 6


def most_likely(
    model: Model, p: np.ndarray, start: np.ndarray, share: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """The model's part and the rest, of the likeliest population whose part has this `share`.

    Given the part M, the population is max(M, κ p), with κ making it sum to 1. EM improves M
    from `start`, which is in the model, for at most so many `rounds`.
    """
    # In Fortran order, NumPy's sums within tables run along its vectors.
    p, start = np.asfortranarray(p), np.asfortranarray(start)
    share = each(np.minimum(share, _MOST_SHARE), p)
    part = ahead = start * (share / mass(start))
    scale = np.ones_like(share)
    for done in range(1, rounds + 1):
        scale = _toward_unit_mass(ahead, p, scale)
        fit = model.closest(np.minimum(ahead, scale * p), part)
        part, before = fit * quotient(share, mass(fit)), part
        if done % _ROUNDS_A_CHECK == 0 and np.abs(part - before).max() < 1e-12:
            break
        growth = np.clip(quotient(part, before), 0.5, 2)
        # EM alone is slow, so each round starts from most of the last one's step ahead.
        ahead = part * (growth := np.sqrt(growth)) * np.sqrt(growth)
        ahead *= quotient(share, mass(ahead))
    for _ in range(_NEWTON_STEPS):
        scale = _toward_unit_mass(part, p, scale)
    return part, np.maximum(scale * p - part, 0)


def _toward_unit_mass(part: np.ndarray, p: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A Newton step for κ. The mass is convex and piecewise linear in it, so few are needed."""
    above = scale * p > part
    slope = mass(p * above)
    scale = np.where(slope > 0, quotient(1 - mass(part * ~above), slope), scale)
    return np.maximum(scale, 1 - mass(part))  # True of κ, but rounding can take a step below it.


def likely_start(model: Model, p: np.ndarray, fitted: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The observed solution for t = 0, moving to the whole table for t = 1.

    EM could never revive a row or column that the solution leaves out; this start does.
    """
    return model.closest(fitted + each(t, p) * (p - fitted))


class Trial(NamedTuple):
    """The likeliest populations with some π, and how far N tables are from them."""

    part: np.ndarray
    rest: np.ndarray
    deviance: np.ndarray
    score: np.ndarray
    """The deviance on a normal scale, given how many cells bind."""

    def or_better(self, other: "Trial") -> "Trial":
        """For each table, whichever passes more easily."""
        kept = self.score <= other.score
        return Trial(*(np.where(each(kept, x), x, y) for x, y in zip(self, other, strict=True)))


class RatioTest(NamedTuple):
    """The likelihood-ratio test of a π, for N tables.

    The likeliest population with that π has no residual in some cells: these bind. Its G² is then
    chi-squared, with a degree of freedom for each binding cell that the parameters don't absorb,
    however many of the true cells are tight.
    """

    model: Model
    p: np.ndarray
    n: np.ndarray
    parameters: np.ndarray

    def near(self, start: np.ndarray, share: np.ndarray, rounds: int) -> Trial:
        """At the peak of the likelihood that EM reaches from `start`."""
        part, rest = most_likely(self.model, self.p, start, share, rounds)
        deviance = 2 * self.n * _divergence(self.p, part + rest)
        binding = mass((rest == 0) & (part * each(self.n, part) > _NEGLIGIBLE)).ravel()
        freedom = np.maximum(binding + 1 - self.parameters, 1)
        variance = 2 / (9 * freedom)  # Of the cube root, which is nearly normal.
        score = (np.cbrt(deviance / freedom) - 1 + variance) / np.sqrt(variance)
        return Trial(part, rest, deviance, score)

    def peaks(self, starts: Sequence[np.ndarray], share: np.ndarray, rounds: int) -> list[Trial]:
        """As `near`, from each of two starts."""
        twice = np.tile(np.arange(len(self.p)), 2)
        test = RatioTest(self.model, self.p[twice], self.n[twice], self.parameters[twice])
        both = test.near(np.concatenate(starts), share[twice], rounds)
        return list(map(Trial, *(np.split(field, 2) for field in both)))


def likelihood_limit(
    model: Model, p: np.ndarray, n: np.ndarray, pi: np.ndarray, fitted: np.ndarray, level: float
) -> np.ndarray:
    """The limit of Rudas, Clogg and Lindsay: where G² reaches 2.706, at a `level` of 0.95."""
    critical = statistics.NormalDist().inv_cdf(level)

    def trial(which: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        share = pi[which] + t * (1 - pi[which])
        starts = (likely_start(model, p[which], fitted[which], x) for x in (t, np.ones_like(t)))
        fits = (most_likely(model, p[which], start, share, _LIMIT_ROUNDS) for start in starts)
        least = np.minimum(*(_divergence(p[which], part + rest) for part, rest in fits))
        return np.sqrt(2 * n[which] * least) - critical, share

    guess = quotient(1 / np.sqrt(n), 1 - pi) + (pi == 1)
    (limit,), _ = find_crossing(trial, np.full(len(p), -critical), pi, guess, _LIMIT_REFINEMENTS)
    return limit


def _divergence(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Σ p log(p / q), as a sum of terms that are each small when q is near p."""
    excess = quotient(q - p, p)
    return np.maximum(mass(np.where(p > 0, p * (excess - np.log1p(excess)), q)).ravel(), 0)
