"""What every result offers."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

from jaxrank1.display.blocks import Block, as_html, as_text
from jaxrank1.display.tidy import Tidy

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Result(abc.ABC):
    """It prints as its report, in a terminal and in a notebook."""

    def to_frame(self) -> pd.DataFrame:
        """A line for each table: its keys, and then its figures for both π and π*."""
        return self._tidy().frame()

    def plot(self) -> Figure:
        """A matplotlib figure, for the results that have one."""
        raise ValueError("This result has no plot.")

    def __repr__(self) -> str:
        return as_text(self._report())

    def _repr_html_(self) -> str:
        return as_html(self._report())

    @abc.abstractmethod
    def _tidy(self) -> Tidy: ...

    @abc.abstractmethod
    def _report(self) -> list[Block]: ...

    def _saved(self) -> pd.DataFrame:
        """What CSV and Parquet files hold."""
        return saved_tables(self._tidy())

    def _record(self) -> dict[str, object]:
        """What JSON holds."""
        tidy = self._tidy()
        return {name: tidy[name] for name in tidy.columns} | {"groups": group_names(tidy)}


def saved_tables(tables: Tidy) -> pd.DataFrame:
    """In a file, the tables of a batch are named by one column: `group`, or their number."""
    frame = tables.frame().iloc[:, len(tables.shape) :]
    if all(isinstance(levels, range) for levels in tables.keys.levels):
        return frame.reset_index(names="table") if tables.shape else frame
    return frame.set_axis(tables.names()).reset_index(names="group")


def group_names(tables: Tidy) -> list[str] | None:
    return tables.names() if tables.shape else None
