"""`survey`: from records and the columns of their design to a `Survey`."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from jaxrank1.messages import NAME, listing, note, option
from jaxrank1.tables.categories import among, categorize, crossed, refuse_identifiers
from jaxrank1.tables.frame import Frame
from jaxrank1.tables.labels import Labelled, Labels
from jaxrank1.tables.named_axes import read_model
from jaxrank1.tables.numerals import read_numbers
from jaxrank1.tables.read import Source, TableFile
from jaxrank1.tables.records import note_missing, refuse_forgotten_counts
from jaxrank1.tables.respondents import Respondents, read_respondents
from jaxrank1.tables.survey import Survey
from jaxrank1.tables.totals import means_total, remedy

MAX_RESPONDENTS = 20_000_000
"""The most that a column of counts may stand for."""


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
        if self.count is None and self.weights is None:
            named = [frame.columns.index(frame.column(x)) for x in (*names, *self.design_columns)]
            refuse_forgotten_counts(frame, named, records=True)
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
        note_missing(answered)
        if self.by is not None:
            groups, found[0] = found[0].levels, among(found[0], counted)
            if empty := [group for group in groups if group not in found[0].levels]:
                note(f"Groups with nothing counted are left out: {listing(empty)}.")
        labels = Labels(tuple(x.levels for x in found), tuple(x.name or None for x in columns))
        return Survey.of(respondents, crossed(found), labels)

    def _counts(self, frame: Frame, name: Hashable) -> np.ndarray:
        counts = read_numbers([frame.column(name)], self.decimal, frame.delimiter)[0][:, 0]
        if len(bad := np.flatnonzero(~((counts >= 0) & (counts == np.round(counts))))):
            raise ValueError(
                f"The count on {frame.describe(int(bad[0]))} is not a whole number of respondents. "
                f"For sampling weights, give {option('weights', name)}."
            )
        said = [x.spread(list(map(means_total, x.texts))) for x in frame.columns if not x.typed]
        if self.totals != "keep" and (total := np.any(said, axis=0)).any():
            if self.totals is None:
                line = frame.describe(int(total.argmax()))
                raise ValueError(f"There seems to be a total on {line}. {remedy()}")
            counts = np.where(total, 0, counts)
        if not 0 < counts.sum() <= MAX_RESPONDENTS:
            raise ValueError(
                f"The counts come to {counts.sum():,.0f} respondents, but a survey needs some, and "
                f"may have at most {MAX_RESPONDENTS:,}."
            )
        return counts.astype(int)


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
    totals: str | None = None,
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
        count: A column that says how many respondents a line stands for, or 1.
        totals, missing, missing_codes, spellings, decimal, sheet, delimiter, encoding: As in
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
    parts = table.parts(table.values.ndim - (by is not None))
    parts = [dataclasses.replace(part, groups=axes, given=conditions) for part in parts]
    return parts[0] if by is None else dict(zip(table.labels.levels[0], parts, strict=True))
