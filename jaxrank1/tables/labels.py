"""Take the labels off a table before the arithmetic, and put them back after it."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.messages import check_choice, option, quote
from jaxrank1.tables.totals import TOTALS, data_positions, rows_before_statistics

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 10_000_000
"""The most cells in one table."""

_SETTLED = "jaxrank1_totals_settled"


@dataclass(frozen=True, eq=False)
class Labels:
    """The categories along each axis of an array, and each axis's name (or None).

    pandas is imported only by `axes`, `series` and `frame`.
    """

    levels: tuple[Sequence[Hashable] | pd.Index, ...]
    names: tuple[Hashable, ...]

    @classmethod
    def numbered(cls, shape: Sequence[int], start: int = 0) -> Labels:
        return cls(tuple(range(start, start + size) for size in shape), (None,) * len(shape))

    @cached_property
    def axes(self) -> tuple[pd.Index, ...]:
        """One pandas Index per axis."""
        import pandas as pd

        return tuple(
            level if isinstance(level, pd.Index) else pd.Index(level, name=name)
            for level, name in zip(self.levels, self.names, strict=True)
        )

    def texts(self, axis: int) -> list[str]:
        return [_text(label) for label in self.levels[axis]]

    def series(self, values: np.ndarray, axis: int) -> pd.Series | pd.DataFrame:
        """Label values along one axis. For a stack of such vectors, a DataFrame with a row each."""
        import pandas as pd

        if np.ndim(values) == 1:
            return pd.Series(values, index=self.axes[axis])
        return _frame(values, [*self.axes[: np.ndim(values) - 1], self.axes[axis]])

    def frame(self, values: np.ndarray) -> pd.DataFrame:
        """Label a whole array. With more than two axes, the leading ones form a MultiIndex."""
        return _frame(values, self.axes)

    def select(self, axes: Sequence[int]) -> Labels:
        return Labels(tuple(self.levels[k] for k in axes), tuple(self.names[k] for k in axes))

    def take(self, positions: Sequence[np.ndarray]) -> Labels:
        levels = tuple(
            level[kept] if hasattr(level, "take") else [level[i] for i in kept]  # type: ignore[call-overload]
            for level, kept in zip(self.levels, positions, strict=True)
        )
        return Labels(levels, self.names)


@dataclass(frozen=True)
class Labelled:
    """Numbers that have been read and checked, with their labels, for any call to take."""

    values: np.ndarray
    labels: Labels | None


def split_labels(
    table: Any, *, totals: str | None = None, invalid: str = "raise"
) -> tuple[Any, Labels | None]:
    """Part a DataFrame into float64 numbers and `Labels`. Anything else passes through, with None.

    A Series with a MultiIndex becomes an array with an axis for each level.
    A list or dict of DataFrames is checked one by one. If they share their labels it becomes
    a stack whose first axis has the positions or keys; otherwise a list, with None.

    `totals` settles what to do with a row or column that may be a margin:

    - None: leave it out, with a `TableNote` warning, if it is labelled as a total ("All",
      "Total", ...) and adds up. Raise a ValueError if it shows only one of those two signs.
    - "drop": leave it out on either sign.
    - "keep": read everything as data.

    An unlabelled row is suspected only if it is first or last and is the sum of at least two
    others that aren't empty. In whole counts it must also come to 10 or more, unless a column
    is suspect too. The same goes for columns.

    A blank, negative or infinite cell raises a ValueError, unless `invalid` is "nan".
    """
    check_choice("totals", totals, TOTALS)
    if isinstance(table, Labelled):
        return table.values, table.labels
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return table, None
    if isinstance(table, pandas.DataFrame):
        return _split_frame(table, totals, invalid)
    if isinstance(table, pandas.Series) and table.index.nlevels > 1:
        return _split_series(table, totals)
    if isinstance(table, Mapping | list | tuple):
        keyed = table if isinstance(table, Mapping) else dict(enumerate(table))
        if any(isinstance(member, pandas.DataFrame) for member in keyed.values()):
            return _split_frames(keyed, totals, invalid)
    return table, None


def tally(
    codes: Sequence[np.ndarray], weights: np.ndarray, labels: Labels, totals: str | None
) -> tuple[np.ndarray, Labels]:
    """Add up lines in the cells that their `codes` name, and leave out levels that are totals."""
    shape = tuple(map(len, labels.levels))
    names = list(map(quote, labels.names))
    if math.prod(shape) > MAX_CELLS:
        sizes = " by ".join(f"{n:,} ({name})" for n, name in zip(shape, names, strict=True))
        raise ValueError(f"The table would be {sizes}, past the limit of {MAX_CELLS:,} cells.")
    flat = np.ravel_multi_index(tuple(codes), shape)
    values = np.bincount(flat, weights, math.prod(shape)).reshape(shape)
    texts = [labels.texts(axis) for axis in range(len(shape))]
    kept = data_positions(values, texts, [f"{name} level" for name in names], totals)
    return values[np.ix_(*kept)], labels.take(kept)


def settle(
    values: np.ndarray,
    labels: Labels,
    totals: str | None,
    cells: np.ndarray | None = None,
    invalid: str = "raise",
) -> tuple[np.ndarray, Labels]:
    """Leave out the totals of a two-way table, and refuse any other cell that is not a count.

    `values` is NaN wherever the input, `cells`, held no number.
    """
    texts = [labels.texts(0), labels.texts(1)]
    height = rows_before_statistics(values, texts[0], totals)
    kept = data_positions(values[:height], [texts[0][:height], texts[1]], ("row", "column"), totals)
    if totals == "drop" and tuple(map(len, kept)) == values.shape:
        raise ValueError(
            f"{option('totals', 'drop')} found no totals: nothing is labelled as one or is the "
            "sum of the rest."
        )
    block = np.ix_(*kept)
    faults = np.argwhere(~(np.isfinite(values[block]) & (values[block] >= 0)))
    if len(faults) and invalid == "raise":
        i, j = kept[0][faults[0, 0]], kept[1][faults[0, 1]]
        place = f"The cell in row {quote(texts[0][i])}, column {quote(texts[1][j])}"
        others = f" {len(faults):,} cells are at fault in all." if len(faults) > 1 else ""
        raise ValueError(
            f"{place} {fault(values[i, j], (values if cells is None else cells)[i, j])}{others}"
        )
    return values[block], labels.take(kept)


def fault(value: float, cell: object) -> str:
    """The end of a sentence on why a cell, read as `value`, is not a count."""
    if not np.isnan(value):
        return f"is {cell}, but counts must be finite and not negative."
    if isinstance(cell, str) and cell.strip():
        return f"holds {quote(cell)}, which is not a number."
    return "is blank (NaN). Write 0 there if nothing was counted."


def mark_settled(frame: pd.DataFrame) -> pd.DataFrame:
    """Record that the frame has no totals, in a way that lapses if its size or sum changes."""
    frame.attrs[_SETTLED] = _fingerprint(frame.to_numpy(float))
    return frame


def _fingerprint(values: np.ndarray) -> str:
    return f"{sorted(values.shape)} {np.sum(values, where=np.isfinite(values)):.10g}"


def _split_frame(
    frame: pd.DataFrame, totals: str | None, invalid: str
) -> tuple[np.ndarray, Labels]:
    import pandas as pd

    labels = Labels((frame.index, frame.columns), (frame.index.name, frame.columns.name))
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        values, cells = frame.to_numpy(float, na_value=np.nan), None
    else:
        blank = frame.isna().to_numpy()
        cells = np.where(blank, "", frame.astype(object).to_numpy().astype(str)).astype(object)
        values = np.asarray(pd.to_numeric(cells.ravel(), errors="coerce"), float)
        values = values.reshape(frame.shape)
        if len(wordy := np.flatnonzero(np.isnan(values).all(axis=0) & ~blank.all(axis=0))):
            raise ValueError(
                f"Column {quote(frame.columns[wordy[0]])} of the DataFrame holds no numbers. "
                "Move row labels to the index with set_index, or count records with "
                "pandas.crosstab."
            )
    if totals is None and frame.attrs.get(_SETTLED) == _fingerprint(values):
        totals = "keep"
    return settle(values, labels, totals, cells, invalid)


def _split_series(counts: pd.Series, totals: str | None) -> tuple[np.ndarray, Labels]:
    """One axis for each level of the index. Absent cells are 0, and repeated ones add up."""
    index = counts.index
    coded = [
        index.get_level_values(k).factorize(use_na_sentinel=False) for k in range(index.nlevels)
    ]
    codes, levels = zip(*coded, strict=True)
    labels = Labels(
        tuple(x.rename(n) for x, n in zip(levels, index.names, strict=True)), tuple(index.names)
    )
    return tally(codes, counts.to_numpy(float, na_value=np.nan), labels, totals)


def _split_frames(
    tables: Mapping[Any, Any], totals: str | None, invalid: str
) -> tuple[Any, Labels | None]:
    arrays, found = [], []
    for key, table in tables.items():
        try:
            values, labels = split_labels(table, totals=totals, invalid=invalid)
        except ValueError as error:
            raise ValueError(f"Table {key!r}: {error}") from None
        arrays.append(values)
        found.append(labels)
    first = found[0]
    if first is None or not all(_alike(first, labels) for labels in found):
        return arrays, None
    return np.stack(arrays), Labels((list(tables), *first.levels), (None, *first.names))


def _alike(one: Labels, other: Labels | None) -> bool:
    return other is not None and all(
        a.equals(b) for a, b in zip(one.axes, other.axes, strict=False)
    )


def _frame(values: np.ndarray, axes: Sequence[pd.Index]) -> pd.DataFrame:
    import pandas as pd

    *leading, columns = axes
    index = leading[0]
    if len(leading) > 1:
        index = pd.MultiIndex.from_product([axis.to_flat_index() for axis in leading])
    return pd.DataFrame(np.reshape(values, (len(index), len(columns))), index, columns)


def _text(label: Hashable) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " / ".join(text for part in parts if (text := str(part)))
