"""The one way from a file or a frame to a table, for Python, the command line and studies."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from jaxrank1.messages import NAME, option
from jaxrank1.tables.arrays import is_a
from jaxrank1.tables.categories import refuse_identifiers
from jaxrank1.tables.files import formats
from jaxrank1.tables.frame import Frame, from_pandas, to_pandas
from jaxrank1.tables.labels import Labelled, Labels, gravest
from jaxrank1.tables.reading import Question, Reading
from jaxrank1.tables.records import refuse_second_header, tabulate, without_notes
from jaxrank1.tables.repeats import without_repeats
from jaxrank1.tables.totals import data_positions
from jaxrank1.tables.wide import read_wide

if TYPE_CHECKING:
    import pandas as pd


class ArrowFrame(Protocol):
    """A frame of Polars, Arrow, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series | ArrowFrame"

_SETTLED, _DOUBT = "jaxrank1_settled", "jaxrank1_doubt"


@dataclasses.dataclass(frozen=True)
class TableFile(Reading):
    """A file, "-" for standard input, or a frame; and how to read it."""

    path: Source

    def read(self, invalid: str = "raise") -> Labelled:
        """A table, or with `by` a stack of them. Only a .npy file has no labels."""
        if self.rows is not None and self.cols is not None:
            return self.tabulate([*([] if self.by is None else [self.by]), self.rows, self.cols])
        if any(name is not None for name in (self.rows, self.cols, self.count, self.by)):
            raise ValueError(
                f"Reading by column names needs both {option('rows', NAME)} and "
                f"{option('cols', NAME)}."
            )
        if not isinstance(self.path, str | os.PathLike):
            data = to_pandas(self.path)
            table = _as_settled(data, self) or self._whole(from_pandas(data), invalid)
            doubt = None if self.unit else data.attrs.get(_DOUBT)
            return dataclasses.replace(table, doubt=gravest([table.doubt, doubt]))
        if Path(self.path).suffix.lower() == ".npy":
            return self._array(formats.read_array(self.path))
        return self._whole(formats.read_frame(self.path, self, None), invalid)

    def records(self, names: Sequence[Hashable]) -> Frame:
        """The lines below the header, which is the line with these names, and without footnotes."""
        if isinstance(self.path, str | os.PathLike):
            frame = formats.read_frame(self.path, self, names)
        else:
            frame = from_pandas(to_pandas(self.path))
        columns = list(map(frame.column, names))
        if not len(frame):
            raise ValueError("It has a header, but no lines below it.")
        refuse_second_header(frame, columns or frame.columns[-2:])
        counted = self.count not in (None, 1, "1")
        frame = without_notes(frame, counted=counted)
        cells = counted or is_a(self.path, "pandas", "Series")
        return frame if cells else without_repeats(frame, names, self.totals)

    def tabulate(self, factors: Sequence[Hashable]) -> Labelled:
        """An array with one axis for each of any number of named columns."""
        frame = self.records(factors)
        titles = [column.title for column in frame.columns]
        named = self.count_column(frame) is not None
        names = [*factors, *[self.count] * named]
        chosen = [frame.columns.index(frame.column(name)) for name in names]
        if len(set(chosen)) < len(chosen):
            raise ValueError("One column is named twice. Each option needs a column of its own.")
        count = chosen.pop() if named else None
        if (
            self.count is None
            and is_a(self.path, "pandas", "Series")
            and len(titles) - 1 not in chosen
        ):
            count = len(titles) - 1
        for j in chosen:
            refuse_identifiers(frame.columns[j])
        return tabulate(frame, chosen, count, self)

    def count_column(self, frame: Frame) -> Hashable | None:
        """The `count` option, unless it says to count each line once."""
        once = str(self.count) == "1" and all(column.title != "1" for column in frame.columns)
        return None if once else self.count

    def _whole(self, frame: Frame, invalid: str) -> Labelled:
        """A frame whose columns nobody named: a two-way table, or counts under a MultiIndex."""
        if frame.indexed < 2 or len(frame.columns) != frame.indexed + 1 or self.labels:
            return read_wide(frame, self, invalid)
        # Whoever grouped the records has already said what a category is.
        reading = dataclasses.replace(
            self, missing=self.missing or "keep", spellings=self.spellings or "keep"
        )
        return tabulate(frame, range(frame.indexed), frame.indexed, reading, invalid)

    def _array(self, array: np.ndarray) -> Labelled:
        if array.ndim == 2:
            texts = [Labels.numbered(array.shape).texts(axis) for axis in (0, 1)]
            kept = data_positions(array.astype(float), texts, ("row", "column"), self.totals)
            array = array[np.ix_(*kept)].astype(float)
        return Labelled(array, None, "shares" if self.unit == "shares" else None)


def read_table(
    path: Source,
    *,
    rows: Hashable | None = None,
    cols: Hashable | None = None,
    count: Hashable | None = None,
    by: Hashable | None = None,
    totals: str | None = None,
    labels: str | None = None,
    unit: str | None = None,
    missing: str | None = None,
    missing_codes: str | float | Iterable[str | float] | None = None,
    spellings: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame | dict[Hashable, pd.DataFrame] | np.ndarray:
    """Read a contingency table from a file or a data frame.

    Args:
        path: Text, a workbook, Parquet, .npy, or a Stata, SPSS or SAS file, perhaps compressed;
            "-" for standard input; or a frame of pandas, Polars or Arrow.
        rows, cols: The columns to cross-tabulate, where each line is a record or a cell.
        count: The column of counts, or 1 to count each line once.
        by: A column that splits the lines into groups.
        totals: "drop" or "keep" what may be totals, bases, percentages or statistics.
        labels: Which labels a two-way table has: "both", "rows", "cols" or "none".
        unit: Whether the numbers are "counts" of observations, or "shares" such as percentages
            and sampling weights, which are fitted as they stand and give no sample size.
        missing: "drop" lines with a blank or NA category, "drop-blank" only the blank ones,
            "keep" both as categories, or "fill" each blank from the line above.
        missing_codes: Categories that mean no answer, such as [-9, 99] or "-9,99".
        spellings: "merge" or "keep" categories that differ only in case or punctuation.
        decimal: The decimal mark, "." or ",".
        sheet: The name of a workbook's sheet.
        delimiter, encoding: Override what is detected in a text file.

    Returns:
        A DataFrame of counts; with `by`, a dict of them, one a group; and for a .npy file, its
        array. Every call takes each of these. What was left out is told in a `TableNote` warning.

    Raises:
        ValueError: If the input has a fault, or two readings. The message names the option
            for each.

    Example:
        >>> import pandas as pd
        >>> people = pd.DataFrame({"eye": list("aabbb"), "hair": list("xyxyy")})
        >>> jaxrank1.read_table(people, rows="eye", cols="hair").to_numpy().tolist()
        [[1, 1], [1, 2]]
    """
    table = TableFile(**locals()).read()
    values, found = table.values, table.labels
    if found is None:
        return values
    if np.array_equal(values, np.round(values)) and values.max() < 2**53:
        values = values.astype(np.int64)
    if by is not None:
        frames = (settled(found.select((1, 2)).frame(group), table) for group in values)
        return dict(zip(found.levels[0], frames, strict=True))
    if values.ndim > 2:
        raise Question(
            f"The index has {values.ndim} levels. Name two with {option('rows', NAME)} and "
            f"{option('cols', NAME)}, and a third with {option('by', NAME)}."
        )
    return settled(found.frame(values), table)


def settled(frame: pd.DataFrame, table: Labelled) -> pd.DataFrame:
    """Record that the frame needs no more questions, until its size or sum changes."""
    frame.attrs[_SETTLED] = _fingerprint(frame.to_numpy(float))
    if table.doubt:
        frame.attrs[_DOUBT] = table.doubt
    return frame


def _as_settled(data: pd.DataFrame | pd.Series, reading: Reading) -> Labelled | None:
    """The table that `read_table` returned, if this is still that and no option says otherwise."""
    if _SETTLED not in data.attrs or data.ndim != 2:
        return None
    if reading.totals == "drop" or reading.labels or reading.unit or reading.missing_codes:
        return None
    if not all(dtype.kind in "iuf" for dtype in data.dtypes):  # type: ignore[union-attr]
        return None
    values = data.to_numpy(float, na_value=np.nan)
    if not (values >= 0).all() or data.attrs[_SETTLED] != _fingerprint(values):
        return None
    return Labelled(values, Labels(tuple(data.axes), tuple(axis.name for axis in data.axes)))


def _fingerprint(values: np.ndarray) -> str:
    return f"{sorted(values.shape)} {values.sum():.10g}"
