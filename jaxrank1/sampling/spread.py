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
_MOST_LEVERAGE = 0.75


@dataclasses.dataclass(frozen=True, eq=False)
class Spread:
    """The recipe for one table of C cells, in C directions. Any that are not needed are zeros."""

    n: float
    """The size of a simple random sample whose X² for the model has the same mean."""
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
    n, p, squares, covariance, doubt = variation
    fit, fit_squares = model.closest(np.reshape([p, squares], (2, *model.shape))).reshape(2, -1)
    live = np.flatnonzero(fit > 1e-9 * p[p > 0].min())
    # Weights that follow the model, so that weighting the cells of a null table leaves it null.
    units = np.full(len(p), squares.sum())
    units[live] = np.maximum(fit_squares[live] / fit[live], 1e-9 / n)
    centre = fit if null else fit * (p + units) / (fit + units)
    counts, lack = (centre / units)[live], np.log(centre[live] / fit[live])
    directions, inside = _directions(_span(model)[live], lack, counts)
    contrasts = directions / np.sqrt(counts)[:, None]

    def along(covariance: np.ndarray) -> np.ndarray:
        scaled = contrasts / units[live, None]
        return scaled.T @ covariance[np.ix_(live, live)] @ scaled

    found, simple = along(covariance * (1 - 1 / n)), along(of_shares(np.diag(units * p), p))
    outside = slice(inside, None)
    expected = np.trace(simple[outside, outside])
    effect = np.trace(found[outside, outside]) / expected if expected > 1e-9 else 1
    if not null:
        # Where a category lies in few clusters, fitting its margin hides some of their variation.
        excess = (found - simple)[:inside, :inside]
        leverage = ((contrasts[:, :inside] @ excess) * contrasts[:, :inside]).sum(1)
        shown = 1 - leverage.clip(0, _MOST_LEVERAGE).mean()
        scale = np.where(np.arange(len(found)) < inside, 1, shown**-0.5)
        found, effect, doubt = found * np.outer(scale, scale), effect / shown, doubt / shown
    # What the cells' own chance sizes add to the covariance is left to the draws.
    base = max(effect, 1)
    ratio = (found - effect * simple + effect * np.eye(len(found))) / base
    if null:
        ratio[:inside], ratio[:, :inside] = (
            np.eye(len(ratio))[:inside],
            np.eye(len(ratio))[:, :inside],
        )
    ratio, doubts = _shrunk(ratio, inside + (not null), min(doubt, _MOST_DOUBT))
    effects = contrasts * np.sqrt(base)
    effects[:, outside] *= (counts / (counts + base / 2))[
        :, None
    ]  # A rare cell's log is not linear.

    def whole(values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        padded = np.zeros((len(p), len(p)))
        padded[rows, : values.shape[1]] = values
        return padded

    # The residuals' mean variance, with each cell weighted as X² weights it.
    shares = (directions[:, outside] ** 2).sum(1)
    unit = units[live] @ shares / shares.sum() if shares.any() else squares.sum()
    return Spread(
        max(1 / (unit * max(effect, 0.1)), 1),
        units * base,
        max((p / units).sum() / base, 1),
        whole(directions, live),
        whole(_root(ratio), slice(len(ratio))),
        whole(effects, live).T,
        np.pad(doubts, (0, len(p) - len(doubts))),
    )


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
