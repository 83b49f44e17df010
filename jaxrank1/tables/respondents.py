"""How a survey drew its respondents, and how much a table of their answers would vary."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxrank1.messages import note, option, quote
from jaxrank1.tables.categories import categorize
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.numerals import read_numbers
from jaxrank1.tables.reading import Reading

if TYPE_CHECKING:
    from scipy import sparse

_FEW_CLUSTERS = 10
_LEAST_WEIGHT = 1e-60  # Of the largest. Fourth powers of weights must not underflow.


class Variation(NamedTuple):
    """A weighted table, as a vector of cells, and how it would vary from sample to sample."""

    n: float
    """The respondents in it."""
    p: np.ndarray
    """Its proportions."""
    squares: np.ndarray
    """Each cell's sum of squared weights, where all the weights sum to 1."""
    covariance: np.ndarray
    """Of `p`, by linearisation, for clusters drawn with replacement within strata."""
    doubt: float
    """One over the covariance's degrees of freedom. It is 0 for a simple random sample."""
    hidden: float = 0.0
    """The share of the true covariance that is missed because the table lies in few clusters."""

    @classmethod
    def simple(cls, p: np.ndarray, n: float) -> Variation:
        """That of a simple random sample."""
        return cls(n, p, p / n, of_shares(np.diag(p), p) / max(n - 1, 1), 0.0)

    def resized(self, n: float) -> Variation:
        """That of `n` respondents, if this one is known to be the design's."""
        scale = max(self.n - 1, 1) / max(n - 1, 1)
        return Variation(n, self.p, self.squares * self.n / n, self.covariance * scale, 0.0)

    @property
    def design_effect(self) -> float:
        """The mean, over the cells, of the variance against that in a simple random sample."""
        ratios = self._ratios()
        return float(np.trace(ratios) / (len(ratios) - 1)) if len(ratios) > 1 else 1.0

    @property
    def least_n(self) -> float:
        """The effective size for the sum of cells that the design estimates worst."""
        return self.n / max(np.linalg.eigvalsh(self._ratios())[-1], 1)

    def _ratios(self) -> np.ndarray:
        """A matrix whose eigenvalues are 0 and the table's design effects."""
        filled = np.flatnonzero(self.p)
        roots = np.sqrt(self.p[filled])
        return (self.n - 1) * self.covariance[np.ix_(filled, filled)] / np.outer(roots, roots)


def of_shares(covariance: np.ndarray, p: np.ndarray) -> np.ndarray:
    """From the covariance of totals whose values `p` sum to 1, to that of their shares."""
    rows = covariance - np.outer(p, covariance.sum(0))
    return rows - np.outer(rows.sum(1), p)


@dataclasses.dataclass(frozen=True, eq=False)
class Respondents:
    """Everyone in the sample, whether or not they answered."""

    weights: np.ndarray
    """Of each respondent. The largest is 1."""
    clusters: np.ndarray
    """Each respondent's cluster, numbered from 0 through all the strata."""
    strata: np.ndarray
    """Each cluster's stratum."""

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """The number of clusters in each cluster's stratum."""
        return np.bincount(self.strata)[self.strata]

    def shares_clusters_with(self, other: Respondents) -> bool:
        """Whether both are one sample, whose clusters hold more than single respondents."""
        return len(self.strata) < len(self.clusters) and all(
            map(np.array_equal, (self.clusters, self.strata), (other.clusters, other.strata))
        )

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """From a figure without each cluster, to terms whose squares add up to its variance."""
        means = np.bincount(self.strata, values)[self.strata] / self.sizes
        return (values - means) * np.sqrt(1 - 1 / self.sizes)

    def totals(self, cells: np.ndarray, size: int) -> sparse.csr_array:
        """The weight in each cluster and cell. A respondent's cell is −1 if they have none."""
        from scipy import sparse

        at = np.flatnonzero(cells >= 0)
        places = self.clusters[at], cells[at]
        return sparse.csr_array((self.weights[at], places), shape=(len(self.strata), size))

    def by_stratum(self, totals: sparse.csr_array) -> sparse.csr_array:
        """The sums of the clusters' `totals`."""
        from scipy import sparse

        places = self.strata, np.arange(len(self.strata))
        return sparse.csr_array((np.ones(len(self.strata)), places)) @ totals

    def variation(self, cells: np.ndarray, size: int) -> Variation:
        """Of the table that has each respondent in that cell, of so many."""
        weights = np.where(cells >= 0, self.weights, 0)
        n, whole = int(np.count_nonzero(weights)), weights.sum()
        totals = self.totals(cells, size) / whole
        scale = self.sizes / (self.sizes - 1)
        scaled = totals.multiply(np.sqrt(scale)[:, None]).tocsr()
        means = self.by_stratum(scaled.multiply(self.sizes[:, None] ** -0.5).tocsr())
        spread = (scaled.T @ scaled - means.T @ means).toarray()
        p, squares = totals.sum(0), np.bincount(cells.clip(0), (weights / whole) ** 2, size)
        # Satterthwaite's rule, less what it would say of a sample whose covariance is known.
        parts = totals.sum(1) ** 2
        doubt = scale @ parts**2 / parts.sum() ** 2 - 1 / max(n - 1, 1)
        hidden = max(spread.sum() - squares.sum(), 0.0)
        return Variation(n, p, squares, of_shares(spread, p), max(float(doubt), 0.0), hidden)


def read_respondents(
    frame: Frame,
    reading: Reading,
    weights: Hashable | None,
    clusters: Hashable | None,
    strata: Hashable | None,
) -> Respondents:
    """From the columns of those names. Without `clusters`, each line is its own."""
    lines = np.arange(len(frame))
    names, stratum = [None], 0 * lines
    if strata is not None:
        names, stratum = _codes(frame, frame.column(strata), reading, "stratum")
    within = lines
    if clusters is not None:
        within = _codes(frame, frame.column(clusters), reading, "cluster")[1]
    _, first, cluster = np.unique(
        stratum * len(frame) + within, return_index=True, return_inverse=True
    )
    sizes = np.bincount(stratum[first], minlength=len(names))
    if (sizes == 1).any():
        raise _alone(names[int((sizes == 1).argmax())], int((sizes == 1).sum()), clusters, strata)
    if clusters is not None and (spare := len(first) - len(sizes)) < _FEW_CLUSTERS:
        note(
            f"The variance has only {spare} degrees of freedom, from {len(first)} clusters, so "
            "intervals and tests are rough."
        )
    found = np.ones(len(frame)) if weights is None else _weights(frame, weights, reading)
    return Respondents(found, cluster, stratum[first])


def _weights(frame: Frame, name: Hashable, reading: Reading) -> np.ndarray:
    column = frame.column(name)
    weights = read_numbers([column], reading.decimal, frame.delimiter)[0][:, 0]
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        [text] = column.take(bad[:1]).texts
        others = f", and so on {len(bad) - 1:,} more lines" if len(bad) > 1 else ""
        raise ValueError(
            f"The weight {quote(column.title)} is {quote(text) if text else 'missing'} on "
            f"{frame.describe(int(bad[0]))}{others}. A weight must be a number, and not negative. "
            "Give a line the weight 0 to leave it out of the table."
        )
    if not weights.any():
        raise ValueError(f"Every weight in {quote(column.title)} is 0.")
    weights = weights / weights.max()
    return np.where(weights > 0, np.maximum(weights, _LEAST_WEIGHT), 0)


def _codes(frame: Frame, column: Column, reading: Reading, noun: str) -> tuple[list, np.ndarray]:
    """A cluster may be called 99, even where that is the code for no answer."""
    plain = Reading(missing="drop", spellings=reading.spellings)
    if reading.missing in ("fill", "drop-blank", "keep"):
        plain = dataclasses.replace(plain, missing=reading.missing.replace("keep", "drop-blank"))
    found = categorize(frame, column, plain)
    if len(bad := np.flatnonzero(found.codes < 0)):
        others = f", and on {len(bad) - 1:,} more lines" if len(bad) > 1 else ""
        raise ValueError(
            f"The {noun} {quote(column.title)} is missing on {frame.describe(int(bad[0]))}"
            f"{others}. Every line needs one: fill it in, or remove the line."
        )
    return found.levels, found.codes


def _alone(
    name: Hashable, count: int, clusters: Hashable | None, strata: Hashable | None
) -> ValueError:
    unit = "respondent" if clusters is None else "cluster"
    if strata is None:
        remedy = (
            "" if clusters is None else f" If it is one, leave out {option('clusters', clusters)}."
        )
        return ValueError(
            f"The sample has a single {unit}, which can't show how {unit}s vary.{remedy}"
        )
    others = f" So have {count - 1:,} more." if count > 1 else ""
    return ValueError(
        f"Stratum {quote(name)} of {quote(strata)} has a single {unit}, which can't show how "
        f"{unit}s vary.{others} Merge it with a similar stratum, or leave out "
        f"{option('strata', strata)}, which errs on the safe side. To analyse a subgroup, keep "
        "all the lines and give the others the weight 0."
    )
