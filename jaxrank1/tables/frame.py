"""Columns of cells: what every file and every library's data frame becomes, before it is read."""

from __future__ import annotations

import dataclasses
import math
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.messages import listing, quote
from jaxrank1.tables.arrays import is_a
from jaxrank1.tables.labels import text_of

if TYPE_CHECKING:
    import pandas as pd

SAMPLE = 2000
"""How many lines are enough to tell what kind of thing a column holds."""

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]")
_NO_NAME = re.compile(r"Unnamed: \d+")


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """Cells under a name, which is "" if there is none. Rules look at each distinct value once."""

    name: Hashable
    cells: np.ndarray | pd.api.extensions.ExtensionArray
    """A NumPy array of texts, so that a small file needs no pandas; or any pandas array."""
    value_labels: Mapping[Any, str] = dataclasses.field(default_factory=dict)
    """What a survey file calls its codes."""

    @property
    def title(self) -> str:
        return text_of(self.name)

    @property
    def typed(self) -> bool:
        """Whether the cells are stored as numbers."""
        return self.cells.dtype.kind in "biuf"

    @property
    def categorical(self) -> bool:
        return bool(self.value_labels) or self.cells.dtype.name == "category"

    @property
    def ordered(self) -> bool:
        return getattr(self.cells.dtype, "ordered", False)

    @property
    def values(self) -> list[Hashable]:
        """The distinct values, with "" for a blank: in their own order, or else as they appear."""
        return self._coded[0]

    @property
    def codes(self) -> np.ndarray:
        """Each cell's position in `values`."""
        return self._coded[1]

    @cached_property
    def texts(self) -> list[str]:
        return list(map(text_of, self.values))

    @cached_property
    def sample(self) -> Column:
        return self if len(self.cells) <= SAMPLE else self.take(slice(SAMPLE))

    def spread(self, by_value: Sequence[Any]) -> np.ndarray:
        """What is known of each distinct value, for each cell."""
        return np.asarray(by_value)[self.codes]

    def lines(self) -> list[str]:
        return [self.texts[code] for code in self.codes]

    def take(self, lines: np.ndarray | slice) -> Column:
        return dataclasses.replace(self, cells=self.cells[lines])

    @cached_property
    def _coded(self) -> tuple[list[Hashable], np.ndarray]:
        if isinstance(self.cells, np.ndarray):
            return distinct(self.cells.tolist())
        import pandas as pd

        # pandas 2 warns of its own wrapper around a NumPy array.
        wrapped = isinstance(self.cells, pd.arrays.NumpyExtensionArray)
        cells = np.asarray(self.cells) if wrapped else self.cells
        try:
            codes, found = pd.factorize(cells, sort=self.ordered)  # type: ignore[arg-type]
        except (TypeError, NotImplementedError):  # Lists and structures are not hashable.
            return distinct(list(map(str, self.cells)))
        # A missing cell has the code −1, and so takes the last value.
        values, merged = distinct([*map(tidy, found.tolist()), *[""] * int((codes < 0).any())])
        return values, merged[codes]


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    columns: Sequence[Column]
    numbers: np.ndarray
    """Each line's number in its file."""
    headed: bool = True
    delimiter: str = ","
    caption: str = ""
    """The text that stood around the table."""
    indexed: int = 0
    """How many of the first columns come from a pandas index, and so hold labels."""
    axes: tuple[pd.Index, pd.Index] | None = None
    """The index and columns of a DataFrame, to be given back as they came."""

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, name: Hashable) -> Column:
        """The column of that name or, failing that, of that name in another case."""
        text = text_of(tidy(name))
        found = [column for column in self.columns if column.title == text] or [
            column for column in self.columns if column.title.casefold() == text.casefold()
        ]
        if len(found) != 1:
            raise ValueError(
                f"There is {'more than one' if found else 'no'} column {quote(text)}. "
                f"The columns are {listing(column.title for column in self.columns)}."
            )
        return found[0]

    def line(self, i: int) -> list[str]:
        return [column.take(slice(i, i + 1)).texts[0] for column in self.columns]

    def describe(self, i: int) -> str:
        return describe_line(self.numbers[i], self.line(i), self.delimiter)

    def take(self, lines: np.ndarray | slice) -> Frame:
        columns = [column.take(lines) for column in self.columns]
        return dataclasses.replace(self, columns=columns, numbers=self.numbers[lines], axes=None)


def describe_line(number: int, cells: Sequence[str], delimiter: str) -> str:
    return f"line {number:,} ({quote(delimiter.join(cells).rstrip(delimiter))})"


def distinct(cells: Sequence[Hashable]) -> tuple[list[Hashable], np.ndarray]:
    """The distinct cells as they appear, and each cell's position among them."""
    position = {cell: k for k, cell in enumerate(dict.fromkeys(cells))}
    return list(position), np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))


def visible(text: str) -> str:
    """The text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def tidy(value: Hashable) -> Hashable:
    """One value for all that look alike. Whole numbers beside a NaN are stored as floats."""
    if isinstance(value, str):
        return visible(value).strip()
    if isinstance(value, float):
        return "" if math.isnan(value) else int(value) if value.is_integer() else value
    return "" if value is None else value


def is_frame(data: object) -> bool:
    """Whether this is a pandas object, or a frame of Polars, Arrow or the like."""
    own = is_a(data, "pandas", "DataFrame") or is_a(data, "pandas", "Series")
    return own or any(hasattr(type(data), x) for x in ("__arrow_c_stream__", "collect_schema"))


def to_pandas(data: Any) -> pd.DataFrame | pd.Series:
    import pandas as pd

    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if not is_frame(data):
        if not isinstance(data, Mapping | list | np.ndarray):
            raise ValueError(f"Expected a path or a data frame, but got {type(data).__name__}.")
        return pd.DataFrame(data)
    import pyarrow

    return pyarrow.table(data.collect() if hasattr(type(data), "collect") else data).to_pandas()


def from_pandas(data: pd.DataFrame | pd.Series) -> Frame:
    """The columns, after the levels of the index unless that only numbers the lines."""
    import pandas as pd

    if isinstance(data, pd.Series):
        data = data.to_frame("" if data.name is None else data.name)
    index = data.index
    levels = [] if _numbers_lines(index) else map(index.get_level_values, range(index.nlevels))
    columns = [Column(_name(level.name), level.array) for level in levels]
    indexed = len(columns)
    columns += [Column(_name(name), cells.array) for name, cells in data.items()]
    positions = list(map(str, range(data.shape[1])))
    headed = data.columns.name is not None or list(map(str, data.columns)) != positions
    numbers = np.arange(1, len(data) + 1)
    return Frame(columns, numbers, headed, indexed=indexed, axes=(index, data.columns))


def _name(name: Hashable) -> Hashable:
    return "" if isinstance(name, str) and _NO_NAME.fullmatch(name) else tidy(name)


def _numbers_lines(index: pd.Index) -> bool:
    """Whether this is pandas's default index, or may be what filtering or sorting left of it."""
    import pandas as pd

    if index.name is not None or index.dtype.kind not in "iu":
        return False
    if isinstance(index, pd.RangeIndex) or len(index) < 2:
        return True
    steps, years = np.diff(index.to_numpy()), 1800 < index[0] < index[-1] < 2200
    return not (index[0] > 0 and steps.min() > 0 and (years or steps.min() == steps.max()))
