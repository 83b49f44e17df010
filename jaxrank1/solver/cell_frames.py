"""Frames that have a line for each cell of a call's tables."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from jaxrank1.display.tidy import Tidy
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd


def cell_frame(cells: Tidy | list[Tidy] | dict[Hashable, Tidy], two_way: bool) -> pd.DataFrame:
    """The cells of one array, or of tables that differ, as `Batch.each` gives them."""
    import pandas as pd

    if isinstance(cells, Tidy):
        return cells.frame(_titles(len(cells.shape), two_way))
    keyed = cells if isinstance(cells, dict) else dict(enumerate(cells))
    # The tables share their columns, whatever each calls its axes.
    frames = [
        cell_frame(Tidy(Labels(x.keys.levels, (None,) * len(x.shape)), x.columns), two_way)
        for x in keyed.values()
    ]
    tables = pd.Index(list(keyed), name="table", tupleize_cols=False)
    return pd.concat(frames).set_axis(tables.repeat(list(map(len, frames)))).reset_index()


def _titles(axes: int, two_way: bool) -> list[str]:
    """For the axes that have no name."""
    if two_way and axes <= 3:
        return ["table", "row", "col"][-axes:]
    return [f"axis_{axis}" for axis in range(axes)]
