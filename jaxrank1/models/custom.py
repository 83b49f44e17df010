"""A log-linear model that the user gives as a design matrix."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from jaxrank1.models.model import Model
from jaxrank1.models.terms import Parameter, Term
from jaxrank1.tables.labels import Labels


class LogLinear:
    """The tables exp(offset + constant + design @ θ), as a value for `model`.

    Args:
        design: A row for each cell in C order, and any number of columns, of any rank. The cells
            are those of the input's last axes, or with `given` those of one stratum. A data
            frame's column names name the `parameters` of the fit.
        offset: A number for each cell, flat or in the table's shape. It is 0 by default.

    Raises:
        ValueError: For a wrong shape, or an entry that is not a finite number.

    Example:
        The share in which the odds ratio is 4:

        >>> rows_and_columns = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> model = jaxrank1.LogLinear(rows_and_columns, offset=np.log([4, 1, 1, 1]))
        >>> round(float(jaxrank1.solve([[4, 1], [1, 4]], model=model).pi), 6)
        0.7
    """

    def __init__(self, design: ArrayLike, offset: ArrayLike | None = None) -> None:
        matrix = _numbers("design", design.toarray() if hasattr(design, "toarray") else design)
        if matrix.ndim not in (1, 2) or not len(matrix):
            raise ValueError(
                f"design must be a matrix with a row for each cell, but has shape {matrix.shape}."
            )
        self.design = matrix if matrix.ndim == 2 else matrix[:, None]
        self.offset = _numbers(
            "offset", np.zeros(len(matrix)) if offset is None else offset
        ).ravel()
        if len(self.offset) != len(matrix):
            raise ValueError(
                f"offset must have a number for each of the design's {len(matrix):,} rows, but has "
                f"{len(self.offset):,}."
            )
        patsy_names = getattr(getattr(design, "design_info", None), "column_names", ())
        names = tuple(map(str, getattr(design, "columns", patsy_names)))
        numbered = tuple(f"column {k}" for k in range(self.design.shape[1]))
        self.names = names if len(set(names)) == len(numbered) else numbered
        self._key = self.design.shape, self.design.tobytes(), self.offset.tobytes(), self.names

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LogLinear) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        cells, columns = self.design.shape
        return f"LogLinear({cells} cells, {columns} columns{', offset' * bool(self.offset.any())})"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Custom(Model):
    """Each axis of a stratum is a group."""

    value: LogLinear

    @property
    def terms(self) -> list[Term]:
        levels = np.zeros(len(self.offset), int)
        return [Term(levels), *(Term(levels, column) for column in self.value.design.T)]

    @property
    def offset(self) -> np.ndarray:
        return self.value.offset

    def claim(self, names: Sequence[str]) -> str:
        return "the log-linear model can hold"

    def quoted(self, labels: Labels) -> list[Parameter]:
        varying = np.flatnonzero(np.ptp(self.value.design, axis=0)).tolist()
        return [Parameter(self.value.names[k], 1 + k, {0: 1}) for k in varying]

    def stored(self) -> dict[str, object]:
        model = {"design": self.value.design.tolist(), "offset": self.offset.tolist()}
        return super().stored() | {"model": model}


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    """A copy that can't be changed."""
    try:
        if np.iscomplexobj(values):
            raise TypeError
        array = np.array(values, float, order="C")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a rectangular array of real numbers.") from None
    if len(wrong := np.argwhere(~np.isfinite(np.atleast_1d(array)))):
        at = tuple(wrong[0].tolist())
        raise ValueError(
            f"{name} must be finite, but has {np.atleast_1d(array)[at]} at {list(at)}."
        )
    array.flags.writeable = False
    return array
