"""A weighted table that remembers how its respondents were drawn."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.messages import quote
from jaxrank1.tables.labels import Labelled, Labels
from jaxrank1.tables.read import settled
from jaxrank1.tables.respondents import Respondents, Variation

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 1_000
"""The most cells in a table whose covariance is worked out."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Survey(Labelled):
    """A weighted table and its sample's design. Every call that takes a table takes it.

    Attributes:
        table: The weighted table, scaled to sum to `n`.
        n: The respondents in it: those with every answer and a weight above 0.
        covariance: That of its proportions, with the cells in row-major order.
        design_effect: The cells' mean variance against that in a simple random sample of `n`.
        effective_n: `n` over the design effect.
    """

    labels: Labels
    respondents: Respondents
    cells: np.ndarray
    """Each respondent's place in the flattened table, or −1."""
    groups: Sequence[Sequence[int]] | None = None
    given: Sequence[int] = ()
    """The model that named the axes. It holds in any call that names no other."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def of(cls, respondents: Respondents, cells: np.ndarray, labels: Labels) -> Survey:
        shape = tuple(map(len, labels.levels))
        cells = np.where(respondents.weights > 0, cells, -1).astype(np.int32)
        totals = np.bincount(cells + 1, respondents.weights, math.prod(shape) + 1)[1:]
        values = totals * (np.count_nonzero(cells >= 0) / (totals.sum() or 1))
        return cls(
            values.reshape(shape),
            labels=labels,
            doubt="shares",
            respondents=respondents,
            cells=cells,
        )

    @property
    def table(self) -> pd.DataFrame:
        return settled(self.labels.frame(self.values), self)

    @property
    def n(self) -> int:
        return int(np.count_nonzero(self.cells >= 0))

    @property
    def covariance(self) -> np.ndarray:
        return self.variation.covariance

    @property
    def design_effect(self) -> float:
        return self.variation.design_effect

    @property
    def effective_n(self) -> float:
        return self.n / self.design_effect if self.design_effect else math.inf

    @property
    def in_one_cluster(self) -> bool:
        return np.ptp(self.respondents.clusters[self.cells >= 0]) == 0

    @functools.cached_property
    def variation(self) -> Variation:
        if self.values.size > MAX_CELLS:
            raise ValueError(
                f"A survey's table of {self.values.size:,} cells is past the limit of "
                f"{MAX_CELLS:,} for inference. Merge some categories, or pass its `table` with "
                "an effective sample size as n."
            )
        return self.respondents.variation(self.cells, self.values.size)

    def parts(self, axes: int) -> list[Survey]:
        """The tables on the last `axes` axes. Each is a subgroup within the whole design."""
        if axes == self.values.ndim:
            return [self]
        labels, size = self.labels.select(range(-axes, 0)), math.prod(self.values.shape[-axes:])
        part, cells = np.divmod(self.cells, size)
        return [
            Survey.of(self.respondents, np.where(part == k, cells, -1), labels)
            for k in range(self.values.size // size)
        ]

    def without_each_cluster(self, step: int) -> Iterator[np.ndarray]:
        """The jackknife's tables, `step` at a time. A cluster's stratum makes up for it."""
        design = self.respondents
        totals = design.totals(self.cells, self.values.size)
        whole, strata = totals.sum(0), design.by_stratum(totals)
        for start in range(0, len(design.strata), step):
            some = slice(start, start + step)
            own, size = totals[some].toarray(), design.sizes[some, None]
            tables = whole - own + (strata[design.strata[some]].toarray() - own) / (size - 1)
            # A cell that only this cluster filled is empty, whatever rounding leaves in it.
            yield np.where(own < whole, tables / whole.sum(), 0).reshape(-1, *self.values.shape)

    def __repr__(self) -> str:
        axes = zip(self.labels.names, self.values.shape, strict=True)
        strata = self.respondents.strata
        text = (
            f"Survey of {' by '.join(f'{quote(name)} ({size})' for name, size in axes)}.\n"
            f"Respondents: {self.n:,}. Clusters: {len(strata):,}. Strata: {strata.max() + 1:,}."
        )
        if self.values.size > MAX_CELLS:
            return text
        return f"{text} Design effect: {self.design_effect:.2f}."
