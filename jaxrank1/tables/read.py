"""The one way in for files, for both Python and the command line."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.messages import NAME, option
from jaxrank1.tables import grid
from jaxrank1.tables.labels import Labelled, Labels, mark_settled, settle, split_labels
from jaxrank1.tables.long import tabulate
from jaxrank1.tables.wide import read_wide

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 100_000_000
MAX_ARRAY_BYTES = 4_000_000_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class TableFile:
    """A file, or "-" for standard input, and how to read it. `read_table` explains the fields."""

    path: str | os.PathLike[str]
    rows: str | None = None
    cols: str | None = None
    count: str | int | None = None
    by: str | None = None
    totals: str | None = None
    labels: str | None = None
    missing: str | None = None
    spellings: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def read(self) -> Labelled:
        """A table, or with `by` a stack of them. Only a .npy file has no labels."""
        if self.rows is not None and self.cols is not None:
            groups = [] if self.by is None else [self.by]
            return self.tabulate([*groups, self.rows, self.cols])
        if any(name is not None for name in (self.rows, self.cols, self.count, self.by)):
            raise ValueError(
                "Reading by column names needs both "
                f"{option('rows', NAME)} and {option('cols', NAME)}."
            )
        if self._suffix == ".npy":
            return Labelled(self._array(), None)
        if self._suffix in _PARQUET:
            frame = grid.read_parquet(self._bytes())
            indexed = frame.index.dtype.kind not in "iu" or frame.index.name is not None
            if indexed and frame.shape[1] > 1 and all(t.kind in "iuf" for t in frame.dtypes):
                return Labelled(*split_labels(frame, totals=self.totals))
            cells = grid.from_frame(frame)
            numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
            numbered = numeric and list(map(str, frame)) == list(map(str, range(frame.shape[1])))
            labels = self.labels or ("cols" if numbered else None)
        else:
            cells, labels = self._grid(), self.labels
        return Labelled(*read_wide(cells, labels=labels, totals=self.totals, decimal=self.decimal))

    def tabulate(self, factors: Sequence[str]) -> Labelled:
        """An array with one axis for each of any number of named columns."""
        found = tabulate(
            self._grid(),
            factors,
            count=self.count,
            totals=self.totals,
            missing=self.missing,
            spellings=self.spellings,
            decimal=self.decimal,
        )
        return Labelled(*found)

    @property
    def _suffix(self) -> str:
        return Path(self.path).suffix.lower()

    def _grid(self) -> grid.Grid:
        if self._suffix == ".npy":
            raise ValueError("A .npy file has no named columns.")
        if self._suffix in _WORKBOOKS:
            return grid.from_workbook(self._bytes(), self.sheet)
        if self._suffix in _PARQUET:
            return grid.from_frame(grid.read_parquet(self._bytes()))
        delimiter = "\t" if self.delimiter in ("tab", r"\t") else self.delimiter
        return grid.from_text(self._bytes(), self.encoding, delimiter)

    def _bytes(self) -> bytes:
        if self.path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(Path(self.path).expanduser(), "rb") as file:
                data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"It is past the limit of {MAX_BYTES // 10**6} MB.")
        if not data.strip():
            raise ValueError("It is empty.")
        return data

    def _array(self) -> np.ndarray:
        path = Path(self.path).expanduser()
        if path.stat().st_size > MAX_ARRAY_BYTES:
            raise ValueError(f"It is past the limit of {MAX_ARRAY_BYTES // 10**9} GB.")
        try:
            # Mapping first checks the header against the file's length before memory is taken.
            array = np.array(np.lib.format.open_memmap(path, mode="r"))
        except ValueError as error:
            raise ValueError(f"Cannot read it as a NumPy array of numbers: {error}") from None
        if array.dtype.kind not in "biuf" or array.ndim < 2:
            raise ValueError(
                f"It holds {array.dtype} values of shape {array.shape}, and not tables of numbers."
            )
        if array.ndim > 2:
            return array
        return settle(array.astype(float), Labels.numbered(array.shape), self.totals)[0]


def read_table(
    path: str | os.PathLike[str],
    *,
    rows: str | None = None,
    cols: str | None = None,
    count: str | int | None = None,
    by: str | None = None,
    totals: str | None = None,
    labels: str | None = None,
    missing: str | None = None,
    spellings: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame | dict[str, pd.DataFrame] | np.ndarray:
    """Read a contingency table from text, a workbook, Parquet or .npy; "-" is standard input.

    Returns a DataFrame of counts; with `by`, a dict of them, one a group; and for a .npy file,
    its array. `solve` takes each of these. Whatever is left out is reported as a `TableNote`
    warning, and whatever is ambiguous raises a ValueError that names the option to give.

    Args:
        rows, cols: The columns to cross-tabulate, where each line is a record or a cell.
        count: The column of counts, or 1 to count each line once.
        by: A column that splits the lines into groups.
        totals: "drop" or "keep" rows and columns that may be totals.
        labels: Which labels a two-way table has: "both", "rows", "cols" or "none".
        missing: "drop" lines with a blank or NA category, "drop-blank" only the blank ones,
            or "keep" both as categories.
        spellings: "merge" or "keep" categories that differ only in case or punctuation.
        decimal: The decimal mark, "." or ",".
        sheet: The name of a workbook's sheet.
        delimiter, encoding: Override what is detected in a text file.
    """
    table = TableFile(
        path,
        rows,
        cols,
        count,
        by,
        totals,
        labels,
        missing,
        spellings,
        decimal,
        sheet,
        delimiter,
        encoding,
    ).read()
    values, found = table.values, table.labels
    if found is None:
        return values
    if np.array_equal(values, np.round(values)) and values.max() < 2**53:
        values = values.astype(np.int64)
    if by is None:
        return mark_settled(found.frame(values))
    within = Labels(found.levels[1:], found.names[1:])
    frames = (mark_settled(within.frame(table)) for table in values)
    return dict(zip(found.texts(0), frames, strict=True))
