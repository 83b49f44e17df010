"""From a survey's covariance to a recipe for drawing tables that vary as its table does.

The recipe draws a simple sample of an effective size, weights its cells, and then stretches its
noise, on the log scale, to the design's covariance. So rare cells stay discrete, noise in the
margins adds no association, and a simple random sample's draws are left exactly as they are.

The noise is described along three kinds of direction: within the model, towards the observed lack
of fit, and the rest. A few clusters can't tell the many directions of the rest apart, so those are
shrunk towards their mean as far as their differences look like chance.
"""

import dataclasses
import functools

import numpy as np

from jaxrank1.models.model import Model, quotient
from jaxrank1.tables.respondents import Variation, of_shares

_MOST_DOUBT = 0.8
_MOST_HIDDEN = 0.75
_LEAST_EFFECT = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Spread:
    """The recipe for one table of C cells, in C directions. Any that are not needed are zeros."""

    n: float
    """The size of a simple random sample whose X² for the model has the same mean."""
    least_n: float
    """That of one which is as noisy in every direction as the survey is in its noisiest."""
    units: np.ndarray
    """(C,): the weight of one effective observation in each cell, where the table sums to 1."""
    size: float
    """The number of those observations in the survey."""
    directions: np.ndarray
    """(C, C): from the cells' standardised noise to that along each direction."""
    stretch: np.ndarray
    """(C, C): from that to the design's noise."""
    effects: np.ndarray
    """(C, C): from noise along each direction to the logarithms of the cells."""
    doubt: np.ndarray
    """(C,): one over the degrees of freedom of each direction's variance."""


def spread_of(variation: Variation, model: Model, null: bool = False) -> Spread:
    """For populations near the observed table or, if `null`, for the model's fit to it."""
    n, p, squares, covariance, doubt, hidden = variation
    shown = 1 - min(hidden, _MOST_HIDDEN)
    covariance, doubt = covariance / shown, doubt / shown
    fit, fit_squares = model.closest(np.reshape([p, squares], (2, *model.shape))).reshape(2, -1)
    live = np.flatnonzero(fit > 1e-9 * p[p > 0].min())
    # Weights that follow the model, so that weighting the cells of a null table leaves it null.
    units = np.full(len(p), squares.sum())
    units[live] = np.maximum(fit_squares[live] / fit[live], 1e-9 / n)
    centre = fit if null else fit * (p + units) / (fit + units)
    counts, lack = (centre / units)[live], np.log(centre[live] / fit[live])
    directions, inside = _directions(_span(model)[live], lack, counts)
    logs = directions / np.sqrt(counts)[:, None]

    # The covariance along the directions: the design's, and what the weights alone would give.
    contrasts = logs / units[live, None]
    found, simple = (
        contrasts.T @ x[np.ix_(live, live)] @ contrasts
        for x in (covariance * (1 - 1 / n), of_shares(np.diag(units * p), p))
    )
    outside, identity = np.arange(len(found)) >= inside, np.eye(len(found))
    if not null:
        shown = _shown_share(logs[:, :inside], (found - simple)[:inside, :inside])
        scale = np.where(outside, shown**-0.5, 1)
        found, doubt = found * np.outer(scale, scale), doubt / shown
    expected = simple.diagonal() @ outside
    effect = found.diagonal() @ outside / expected if expected > 1e-9 else 1
    # What the cells' own chance sizes add to the covariance is left to the draws.
    base = max(effect, 1)
    ratio = (found + effect * (identity - simple)) / base
    if null:  # A test looks only at the residuals.
        ratio = np.where(np.outer(outside, outside), ratio, identity)
    ratio, doubts = _shrunk(ratio, inside + (not null), min(doubt, _MOST_DOUBT))

    linear = counts / (counts + base / 2)  # A rare cell's logarithm moves less than its slope says.
    effects = logs * np.sqrt(base) * np.where(outside, linear[:, None], 1)
    residual = directions**2 @ outside
    unit = np.average(units[live], weights=residual) if residual.any() else squares.sum()
    return Spread(
        n=max(1 / (unit * max(effect, _LEAST_EFFECT)), 1),
        least_n=variation.least_n,
        units=units * base,
        size=max((p / units).sum() / base, 1),
        directions=_squared(directions, live, len(p)),
        stretch=_squared(_root(ratio), np.arange(len(ratio)), len(p)),
        effects=_squared(effects, live, len(p)).T,
        doubt=np.pad(doubts, (0, len(p) - len(doubts))),
    )


def _shown_share(logs: np.ndarray, excess: np.ndarray) -> float:
    """Of the residuals' variance. A category in few clusters hides some, as its margin is fitted.

    The part that it hides is the variance that clusters add to the logarithm of the fit.
    """
    return 1 - ((logs @ excess) * logs).sum(1).clip(0, _MOST_HIDDEN).mean()


def _squared(values: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """A square matrix of zeros, with `values` at the start of those rows."""
    square = np.zeros((size, size))
    square[rows, : values.shape[1]] = values
    return square


@functools.lru_cache(maxsize=64)
def _span(model: Model) -> np.ndarray:
    """Columns that span the logarithms of the model's tables: those of its fits to random ones."""
    cells = int(np.prod(model.shape))
    count = cells - model.degrees_of_freedom + 8
    fits = model.closest(np.random.default_rng(0).uniform(1, 3, (count, *model.shape)))
    logs = np.log(np.where(fits > 0, fits, 1)).reshape(count, cells)
    return (logs[1:] - logs[0]).T


def _directions(span: np.ndarray, lack: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, int]:
    """Orthonormal directions for the cells' standardised noise, and how many lie within the model.

    Those come first, and then the one towards the lack of fit. None changes only the total.
    """
    vectors, sizes, _ = np.linalg.svd(span - span.mean(0), full_matrices=False)
    inside = int(np.count_nonzero(sizes > 1e-7))
    leading = np.column_stack([np.ones(len(counts)), vectors[:, :inside], lack])
    return np.linalg.qr(np.sqrt(counts)[:, None] * leading, "complete")[0][:, 1:], inside


def _shrunk(ratio: np.ndarray, kept: int, doubt: float) -> tuple[np.ndarray, np.ndarray]:
    """The covariance, shrunk past the first `kept` directions, and the doubt about each direction.

    The eigenvalues of the rest end up as far apart as an unbiased estimate says the true ones are.
    """
    rest, doubts = ratio[kept:, kept:], np.full(len(ratio), doubt)
    trace, square = np.trace(rest), (rest**2).sum()
    if len(rest) < 2 or trace < 1e-9:
        return ratio, doubts
    even = trace**2 / len(rest)
    true = np.clip(
        (square - doubt * trace**2) / ((1 - doubt) * (1 + 2 * doubt)), even, max(square, even)
    )
    target = np.eye(len(ratio)) * trace / len(rest)
    target[:kept, :kept] = ratio[:kept, :kept]
    doubts[kept:] *= true / trace**2
    return target + np.sqrt(quotient(true - even, abs(square - even))) * (ratio - target), doubts


def _root(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T
