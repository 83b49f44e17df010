"""The cells of one fitted array, and how they go into reports and files."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.display import fit as reports
from jaxrank1.display.blocks import Block
from jaxrank1.display.result import saved_tables
from jaxrank1.display.tidy import Tidy
from jaxrank1.models.independence import Independence
from jaxrank1.models.model import Model
from jaxrank1.options import Floats
from jaxrank1.solver.cell_frames import cell_frame
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Wording:
    """How to speak of a model, for tables with these labels."""

    model: Model
    labels: Labels | None

    @property
    def axes(self) -> list[str]:
        size = len(self.model.shape)
        unnamed = ["row", "column"] if self.model.is_two_way else [f"axis {k}" for k in range(size)]
        own = self.labels.names[-size:] if self.labels else [None] * size
        return [other if x is None else str(x) for x, other in zip(own, unnamed, strict=True)]

    @property
    def claim(self) -> str:
        claim = self.model.claim(("rows", "columns") if self.model.is_two_way else self.axes)
        given = " and ".join(self.axes[axis] for axis in self.model.given)
        return f"{claim} given {given}" if given else claim

    @property
    def table_labels(self) -> Labels:
        """Those of one table, with a name for each axis."""
        shape = self.model.shape
        return Labels((self.labels or Labels.numbered(shape)).levels[-len(shape) :], (*self.axes,))

    @property
    def notes(self) -> list[str]:
        return self.model.notes(self.table_labels)

    @property
    def share(self) -> str:
        return "independent share" if self._independence else "share in the model"

    @property
    def part(self) -> str:
        part = "Independent part" if self._independence else "Fitted part"
        return f"{part} and free cells" if self.model.free else part

    @property
    def _independence(self) -> bool:
        return isinstance(self.model, Independence)


@dataclasses.dataclass(frozen=True)
class Split(Wording):
    """Each array has the leading axes of the input."""

    count: np.ndarray
    fitted: np.ndarray
    stratum_pi: np.ndarray
    factors: Sequence[np.ndarray]

    @property
    def keys(self) -> Labels:
        return self.labels or Labels.numbered(self.count.shape)

    def parameters(self) -> dict[str, Floats]:
        model, batch = self.model, self.count.shape[: -len(self.model.shape)]
        found = model.estimates(self.fitted.reshape(-1, *model.shape), self.table_labels)
        shape = (*batch, *(model.shape[axis] for axis in model.given))
        return {name: values.reshape(shape)[()] for name, values in found.items()}

    def cells(self) -> Tidy:
        columns = {"count": self.count, "model": self.fitted, "residual": self.count - self.fitted}
        if self.model.is_two_way:
            columns |= {"r": self.factors[0][..., None], "s": self.factors[1][..., None, :]}
        return Tidy(self.keys, columns)

    def report(self, table: Tidy) -> list[Block]:
        """For one table."""
        strata, notes = self.table_labels.select(self.model.given), self.notes
        if not self._independence:
            notes = [f"Degrees of freedom: {table['degrees_of_freedom']:,}.", *notes]
        margins = "factors" if self._independence else "margins"
        return [
            reports.headline(table, self.share, self.claim, notes),
            *reports.strata_sheet(Tidy(strata, {"pi": self.stratum_pi}), bool(table["certified"])),
            *reports.parameter_sheet(Tidy(strata, self.parameters())),
            *reports.cell_sheets(self.cells(), self.axes, self.part, margins),
        ]

    def record(self) -> dict[str, object]:
        record: dict[str, object] = {"model": self.fitted, "residual": self.count - self.fitted}
        names: Sequence[object] = self.keys.names
        if self.model.is_two_way:
            record |= dict(zip("rs", self.factors, strict=True))
            names = ("groups", "rows", "cols")[-self.count.ndim :]
        else:
            record |= {"stratum_pi": self.stratum_pi, "factors": self.factors}
            record |= {"groups": self.model.groups, "given": self.model.given}
        texts = self.labels and {str(name): self.keys.texts(k) for k, name in enumerate(names)}
        return record | {"parameters": self.parameters(), "labels": texts}

    def saved(self, tables: Tidy) -> pd.DataFrame:
        """A line for each cell, but for a batch of two-way tables a line for each table."""
        if self.model.is_two_way and tables.shape:
            for name, factor, axis in zip("rs", self.factors, (-2, -1), strict=True):
                titles = (f"{name}_{text}" for text in self.keys.texts(axis))
                tables = tables.with_columns(
                    dict(zip(titles, np.moveaxis(factor, -1, 0), strict=True))
                )
            return saved_tables(tables)
        spread = (..., *[None] * len(self.model.shape))
        cells = self.cells().with_columns({name: tables[name][spread] for name in tables.columns})
        texts = tuple(map(self.keys.texts, range(self.count.ndim)))
        names = (None, None) if self.model.is_two_way else self.keys.names
        return cell_frame(Tidy(Labels(texts, names), cells.columns), self.model.is_two_way)
