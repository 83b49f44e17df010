"""`survey`: a weighted table that remembers how its respondents were drawn."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.messages import NAME, listing, note, option, quote
from jaxrank1.tables.categories import Categories, categorize, refuse_identifiers
from jaxrank1.tables.frame import Frame
from jaxrank1.tables.labels import Labelled, Labels, check_cells
from jaxrank1.tables.named_axes import read_model
from jaxrank1.tables.numerals import read_numbers
from jaxrank1.tables.read import Source, TableFile, settled
from jaxrank1.tables.respondents import Respondents, Variation, read_respondents

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 1_000
"""The most cells in a table whose covariance is worked out."""
MAX_RESPONDENTS = 20_000_000
"""The most that a column of counts may stand for."""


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
        if np.ptp(design.clusters[self.cells >= 0]) == 0:
            raise ValueError("All of the table is in one cluster, which can't be left out.")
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class SurveyFile(TableFile):
    """Records, and the columns that say how they were drawn."""

    weights: Hashable | None = None
    clusters: Hashable | None = None
    strata: Hashable | None = None

    @property
    def design_columns(self) -> list[Hashable]:
        return [name for name in (self.weights, self.clusters, self.strata) if name is not None]

    def or_plain(self) -> TableFile:
        """Without any design, the file may be of any kind."""
        fields = {x.name: getattr(self, x.name) for x in dataclasses.fields(TableFile)}
        return self if self.design_columns else TableFile(**fields)

    def read(self, invalid: str = "raise") -> Labelled:
        if self.rows is None or self.cols is None:
            raise ValueError(
                f"A survey is read from records, so it needs both {option('rows', NAME)} and "
                f"{option('cols', NAME)}."
            )
        return super().read(invalid)

    def people(self, names: Sequence[Hashable]) -> tuple[Frame, Respondents]:
        """A line for each respondent, from a file that has these columns; and their design."""
        frame = self.records([*names, *self.design_columns])
        if (count := self.count_column(frame)) is not None:
            frame = frame.take(np.repeat(np.arange(len(frame)), self._counts(frame, count)))
        return frame, read_respondents(frame, self, self.weights, self.clusters, self.strata)

    def tabulate(self, factors: Sequence[Hashable]) -> Survey:
        frame, respondents = self.people(factors)
        columns = list(map(frame.column, factors))
        weights = [] if self.weights is None else [frame.column(self.weights)]
        if len({*columns, *weights}) < len(columns) + len(weights):
            raise ValueError("One column is named twice. Each option needs a column of its own.")
        for column in columns:
            refuse_identifiers(column)
        found = [categorize(frame, column, self) for column in columns]
        answered = np.all([answers.codes >= 0 for answers in found], axis=0)
        counted = answered & (respondents.weights > 0)
        if not counted.any():
            titles = listing(column.title for column in columns)
            raise ValueError(f"No line has a weight above 0 and a value in each of {titles}.")
        if lost := np.count_nonzero(~answered):
            note(f"Left out for a missing value: {lost:,} of {len(frame):,} lines.")
        kept = [among(answers, counted) for answers in found]
        if self.by is not None and (
            empty := [x for x in found[0].levels if x not in kept[0].levels]
        ):
            note(f"Groups with nothing counted are left out: {listing(empty)}.")
        found = found if self.by is None else [kept[0], *found[1:]]
        labels = Labels(tuple(x.levels for x in found), tuple(x.name or None for x in columns))
        return Survey.of(respondents, crossed(found), labels)

    def _counts(self, frame: Frame, name: Hashable) -> np.ndarray:
        counts = read_numbers([frame.column(name)], self.decimal, frame.delimiter)[0][:, 0]
        if len(bad := np.flatnonzero(~((counts >= 0) & (counts == np.round(counts))))):
            raise ValueError(
                f"The count on {frame.describe(int(bad[0]))} is not a whole number of respondents. "
                f"For sampling weights, give {option('weights', name)}."
            )
        if not 0 < counts.sum() <= MAX_RESPONDENTS:
            raise ValueError(
                f"The counts come to {counts.sum():,.0f} respondents, but a survey needs some, and "
                f"may have at most {MAX_RESPONDENTS:,}."
            )
        return counts.astype(int)


def among(answers: Categories, lines: np.ndarray) -> Categories:
    """Only the levels that some of these lines have."""
    used = np.bincount(answers.codes[lines] + 1, minlength=len(answers.levels) + 1)[1:] > 0
    codes = np.append(np.where(used, used.cumsum() - 1, -1), -1)
    return Categories([answers.levels[k] for k in np.flatnonzero(used)], codes[answers.codes])


def crossed(found: Sequence[Categories]) -> np.ndarray:
    """Each line's place in the flattened table of these answers, or −1 if one is missing."""
    shape, codes = [len(x.levels) for x in found], [x.codes for x in found]
    check_cells(shape)
    cells = np.ravel_multi_index(codes, shape, mode="clip")
    return np.where(functools.reduce(np.minimum, codes) >= 0, cells, -1)


def survey(
    records: Source,
    *,
    rows: Hashable | None = None,
    cols: Hashable | None = None,
    weights: Hashable | None = None,
    clusters: Hashable | None = None,
    strata: Hashable | None = None,
    groups: Iterable[str | Iterable[str]] | None = None,
    given: str | Iterable[str] = (),
    by: Hashable | None = None,
    count: Hashable | None = None,
    missing: str | None = None,
    missing_codes: str | float | Iterable[str | float] | None = None,
    spellings: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> Survey | dict[Hashable, Survey]:
    """Cross-tabulate a survey's records, and keep what inference needs to know of its design.

    Args:
        records: A frame or a file with a line for each respondent.
        rows, cols: The columns to cross-tabulate.
        weights: The column of sampling weights, at any scale. They may be 0.
        clusters: The column of primary sampling units. Their names may repeat across strata.
        strata: The column of the design's strata. Each needs at least two clusters.
        groups, given: The columns of a multi-way model, as in `solve_multiway`. That model then
            holds in any call that names no other.
        by: A column that splits the respondents into subgroups, each within the whole design.
        count: A column that says how many respondents a line stands for.
        missing, missing_codes, spellings, decimal, sheet, delimiter, encoding: As in
            `read_table`. A line that lacks an answer still counts towards the design.

    Returns:
        A `Survey`, which every call takes in place of a table; or with `by`, a dict of them.

    Raises:
        ValueError: As in `read_table`; and for a negative or missing weight, a missing cluster or
            stratum, or a stratum with a single cluster.

    Example:
        >>> people = {"sex": list("ffmmm"), "vote": list("ynyyn"), "weight": [1, 1, 2, 2, 4]}
        >>> sample = jaxrank1.survey(people, rows="sex", cols="vote", weights="weight")
        >>> sample.n, sample.table.to_numpy().tolist()
        (5, [[0.5, 0.5], [2.0, 2.0]])
    """
    options = dict(locals())
    del options["records"], options["groups"], options["given"]
    table, axes, conditions = read_model(SurveyFile(records, **options), groups, given)
    assert isinstance(table, Survey)
    if by is not None:
        return dict(zip(table.labels.levels[0], table.parts(2), strict=True))
    return dataclasses.replace(table, groups=axes, given=conditions)
