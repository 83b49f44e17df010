"""The values that options may take, for Python, the command line and study files alike."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["auto", "exact", "branch", "local", "levin"]
Precision = Literal["float64", "float32"]
Invalid = Literal["raise", "nan"]
Fixed = Literal["total", "rows", "columns"]
Interval = Literal["calibrated", "percentile", "basic", "likelihood"]
StatisticName = Literal["g2", "x2", "cramers_v", "dissimilarity"]
Alternative = Literal["two-sided", "less", "greater"]
MIRRORED: dict[Alternative, Alternative] = {
    "two-sided": "two-sided",
    "less": "greater",
    "greater": "less",
}
"""The alternative that says the same of a quantity's negative."""
ModelName = Literal[
    "independence",
    "symmetry",
    "quasi-symmetry",
    "uniform-association",
    "row-effects",
    "column-effects",
]
Shorthand = Literal["quasi-independence", "common-odds-ratio"]
"""The usual names of two models that `free` and `groups` also describe."""
MODEL_NAMES = (*get_args(ModelName), *get_args(Shorthand))
PairModel = Literal["independence", "common-odds-ratio"]

Axis: TypeAlias = int | str
Axes: TypeAlias = Axis | Sequence[Axis]
Groups: TypeAlias = Sequence[Axes]
Free: TypeAlias = "Literal['diagonal'] | ArrayLike | pd.DataFrame"
AxisScores: TypeAlias = "ArrayLike | Mapping[Any, float] | pd.Series"
Scores: TypeAlias = "AxisScores | tuple[AxisScores | None, AxisScores | None]"
PerTable: TypeAlias = "ArrayLike | Mapping[Any, float] | pd.Series"
"""One number for all the tables of a batch, or one for each."""
Seed: TypeAlias = "PerTable | np.random.Generator"

# A result's field is a NumPy scalar for one table, and has the leading axes of a batch.
Floats: TypeAlias = np.float64 | NDArray[np.floating]
Integers: TypeAlias = np.int64 | NDArray[np.int64]
Flags: TypeAlias = np.bool_ | NDArray[np.bool_]
Cells: TypeAlias = "NDArray[np.floating] | pd.Series | pd.DataFrame"
"""Values along some of a table's axes, with its labels if it has any."""
EachTable: TypeAlias = "Cells | list[Cells] | dict[Any, Cells]"
"""The same, or a list or dict of them for tables that differ in shape or labels."""


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Check an option that counts something. A float such as 1e6 will do."""
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        if least <= value <= most and value == int(value):
            return int(value)
        if value > most:
            raise ValueError(
                f"{name} = {value!r} is past the limit: it must be from {least} to {most:,}."
            )
    raise ValueError(f"{name} must be a whole number from {least} to {most:,}, but got {value!r}.")


def listed(value: object) -> list[Any]:
    """The values of an option that takes one or several. A text is one."""
    return list(value) if np.iterable(value) and not isinstance(value, str | Mapping) else [value]
