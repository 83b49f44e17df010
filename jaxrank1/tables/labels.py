"""The labels that come off a table before the arithmetic, and go back on after it."""

from __future__ import annotations

import datetime
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 10_000_000
"""The most cells in one table."""

Doubt = Literal["weights", "shares", "hundred"]
"""The gravest comes first. Whole numbers that sum to a hundred may be counts or percentages."""


@dataclass(frozen=True, eq=False)
class Labels:
    """The categories along each axis of an array, and each axis's name (or None).

    pandas is imported only by `axes`, `series` and `frame`.
    """

    levels: tuple[Sequence[Hashable] | pd.Index, ...]
    names: tuple[Hashable, ...]
    keyed: int = 0
    """How many of the first axes came from a dict or list of tables, and so are no variables."""

    @classmethod
    def numbered(cls, shape: Sequence[int], start: int = 0) -> Labels:
        return cls(tuple(range(start, start + size) for size in shape), (None,) * len(shape))

    @cached_property
    def axes(self) -> tuple[pd.Index, ...]:
        """One pandas Index per axis."""
        import pandas as pd

        return tuple(
            level
            if isinstance(level, pd.Index)
            else pd.Index(level, name=name, tupleize_cols=name is None)
            for level, name in zip(self.levels, self.names, strict=True)
        )

    def texts(self, axis: int) -> list[str]:
        return list(map(text_of, self.levels[axis]))

    def given(self, axis: int) -> bool:
        """Whether the axis has labels of its own, and not just the numbers of its positions."""
        level = self.levels[axis]
        if type(level).__name__ == "RangeIndex":
            return self.names[axis] is not None
        return not isinstance(level, range)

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
            _take(level, kept) for level, kept in zip(self.levels, positions, strict=True)
        )
        return Labels(levels, self.names)


@dataclass(frozen=True)
class Labelled:
    """Numbers that have been read and checked, with their labels, for any call to take."""

    values: np.ndarray
    labels: Labels | None
    doubt: Doubt | None = None
    """Why the values may not tell the sample size, even if they are whole."""


def gravest(doubts: Sequence[Doubt | None]) -> Doubt | None:
    return next((doubt for doubt in get_args(Doubt) if doubt in doubts), None)


def check_cells(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_CELLS:
        size = " by ".join(f"{n:,}" for n in shape)
        raise ValueError(f"A table of {size} is past the limit of {MAX_CELLS:,} cells.")


def text_of(label: Hashable) -> str:
    """A label as people write it."""
    if isinstance(label, tuple):
        return " / ".join(filter(None, map(text_of, label)))
    if isinstance(label, datetime.datetime):
        return str(label).removesuffix(" 00:00:00")
    return str(label)


def _take(level: Sequence[Hashable] | pd.Index, kept: np.ndarray) -> Sequence[Hashable] | pd.Index:
    if np.array_equal(kept, np.arange(len(level))):
        return level
    if isinstance(level, range):
        return level[: len(kept)]
    return [level[i] for i in kept] if isinstance(level, Sequence) else level[kept]


def _frame(values: np.ndarray, axes: Sequence[pd.Index]) -> pd.DataFrame:
    import pandas as pd

    *leading, columns = axes
    index = leading[0]
    if len(leading) > 1:
        index = pd.MultiIndex.from_product([axis.to_flat_index() for axis in leading])
    return pd.DataFrame(np.reshape(values, (len(index), len(columns))), index, columns)
