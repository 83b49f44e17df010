"""The one way in for whatever a call is given as its tables."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from jaxrank1.messages import NAME, NUMBER, check_choice, listing, note, option
from jaxrank1.tables.alignment import arranged
from jaxrank1.tables.arrays import (
    as_array,
    is_a,
    is_crosstab,
    is_one_table,
    is_plain_list,
    unmasked,
)
from jaxrank1.tables.frame import is_frame, to_pandas
from jaxrank1.tables.labels import Labelled, Labels, gravest
from jaxrank1.tables.read import ArrowFrame, TableFile
from jaxrank1.tables.reading import CHOICES, Question, weights_option
from jaxrank1.tables.shares import about_a_hundred, fractional
from jaxrank1.tables.survey import Survey
from jaxrank1.tables.totals import data_positions

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "ArrayLike | pd.DataFrame | pd.Series | ArrowFrame | Labelled"
Tables: TypeAlias = "Table | Sequence[Table] | Mapping[Any, Table]"
Totals = Literal["drop", "keep"]


@dataclasses.dataclass(frozen=True)
class Assorted:
    """Tables that differ in shape or labels, and so make no one array."""

    tables: list[Labelled]
    keys: list[Hashable] | None
    """Those of a dict. A list has none."""


def intake(
    tables: Tables, *, totals: Totals | None = None, invalid: str = "raise", multiway: bool = False
) -> Labelled | Assorted:
    """Real numbers with at least two axes, and their labels. An array is not copied.

    `multiway` says that the caller's model speaks of more axes than the last two.
    """
    check_choice("totals", totals, CHOICES["totals"])
    if isinstance(tables, Labelled):
        return tables
    if type(tables) is np.ndarray or (is_plain_list(tables) and tables):
        try:
            return Labelled(as_array(tables), None)
        except ValueError:
            if isinstance(tables, np.ndarray) or is_one_table(tables):
                raise
    if is_crosstab(tables):
        return _from_crosstab(tables, multiway)
    if is_a(tables, "xarray", "DataArray"):
        return _from_xarray(tables, totals, invalid, multiway)
    if isinstance(tables, list | tuple) and tables and is_one_table(tables):
        if not all(is_a(row, "pandas", "Series") for row in tables):
            return Labelled(as_array([unmasked(row) for row in tables]), None)
        tables = sys.modules["pandas"].DataFrame(list(tables))
    if is_frame(tables):
        return _from_frame(TableFile(to_pandas(tables), totals=totals), invalid, multiway)
    if not isinstance(tables, list | tuple | Mapping):
        return Labelled(as_array(tables), None)

    members = dict(tables if isinstance(tables, Mapping) else enumerate(tables))
    if not members:
        return Assorted([], [] if isinstance(tables, Mapping) else None)
    found = []
    for key, member in members.items():
        try:
            table = intake(member, totals=totals, invalid=invalid, multiway=multiway)
            if isinstance(table, Assorted):
                raise ValueError("Its own tables differ in shape or labels. Pass one flat dict.")
        except ValueError as error:
            raise ValueError(f"Table {key!r}: {error}") from None
        found.append(table)
    return _stacked(found, list(members) if isinstance(tables, Mapping) else None, multiway)


def read_mask(mask: Any) -> Labelled:
    """Like `intake`, but zeros and ones are in no doubt."""
    if is_frame(mask):
        frame = to_pandas(mask)
        numeric = frame.ndim == 2 and all(dtype.kind in "biuf" for dtype in frame.dtypes)  # type: ignore[union-attr]
        labels = "cols" if numeric and "Unnamed: 0" not in frame else None
        return TableFile(frame, totals="keep", labels=labels, unit="counts").read()
    found = intake(mask, totals="keep", multiway=True)
    if isinstance(found, Assorted):
        raise ValueError("free must be one mask. Its labels place it on each table.")
    return found


def sample_sizes(table: Labelled, axes: int) -> np.ndarray:
    """The totals over the last `axes` axes, if the valid `table` counts observations."""
    cells, last = np.asarray(table.values, float), tuple(range(-axes, 0))
    broken, size = fractional(cells).any(), option("n", NUMBER)
    if table.doubt == "weights":
        counts = f"If they are counts, read them with {option('unit', 'counts')}. "
        raise ValueError(
            "The table adds up a column that looks like sampling weights, whose sum is not the "
            f"sample size. {'' if broken else counts}For weights, give "
            f"{weights_option(NAME)}, or the effective number of observations with {size}."
        )
    if (shares := table.doubt == "shares") or broken:
        what = "percentages or other shares" if shares else "proportions or fractional counts"
        raise ValueError(
            f"A table holds {what}, which don't tell the sample size. Pass whole counts, or give "
            f"the number of observations with {size}."
        )
    sizes = np.round(cells).sum(last)
    if table.doubt == "hundred" and about_a_hundred(sizes):
        note(
            "The numbers sum to about 100, and were taken for counts. If they are percentages, "
            f"give the sample size with {size}. If not, reading them with "
            f"{option('unit', 'counts')} ends this note."
        )
    return sizes


def _from_frame(source: TableFile, invalid: str, multiway: bool) -> Labelled:
    try:
        table = source.read(invalid)
    except Question as question:
        raise ValueError(
            f"{question} These are options of read_table, which takes a frame as well as a path."
        ) from None
    if table.labels and table.values.ndim > 2 and not multiway:
        names = table.labels.names
        raise _ask_for_model(
            f"The index has {len(names)} levels{'' if None in names else f' ({listing(names)})'}",
            f"pass read_table(counts, rows={NAME}, cols={NAME}, by={NAME})",
        )
    return table


def _from_crosstab(result: Any, multiway: bool) -> Labelled:
    if len(result.elements) > 2 and not multiway:
        raise _ask_for_model(f"This crosses {len(result.elements)} variables", "pass its `count`")
    levels = tuple(np.asarray(level).tolist() for level in result.elements)
    return Labelled(as_array(result.count), Labels(levels, (None,) * len(levels)))


def _ask_for_model(subject: str, batch: str) -> ValueError:
    return ValueError(
        f"{subject}, so it is either one multi-way table or a batch of two-way tables. For one "
        f"table, use solve_multiway, or name the model with groups or given. For a batch, {batch}."
    )


def _from_xarray(array: Any, totals: str | None, invalid: str, multiway: bool) -> Labelled:
    """As in any array, the last two dimensions are the table unless the model names more."""
    if array.ndim == 2 and all(name in array.indexes for name in array.dims):
        return _from_frame(TableFile(array.to_pandas(), totals=totals), invalid, multiway)
    values = as_array(array.to_numpy())
    levels = [array.indexes.get(name, range(size)) for name, size in array.sizes.items()]
    labels = Labels(tuple(levels), tuple(array.dims))
    inner = range(0 if multiway else values.ndim - 2, values.ndim)
    texts = [labels.texts(k) if k in inner and labels.given(k) else None for k in range(array.ndim)]
    if not any(texts):
        return Labelled(values, labels)
    values = values.astype(float, copy=False)
    kept = data_positions(values, texts, [f"{name!r} level" for name in array.dims], totals)
    if tuple(map(len, kept)) != values.shape:
        values, labels = values[np.ix_(*kept)], labels.take(kept)
    return Labelled(values, labels)


def _stacked(
    tables: list[Labelled], keys: list[Hashable] | None, multiway: bool
) -> Labelled | Assorted:
    """One array, if the tables have the same labels in any order, or none and the same shape."""
    if any(isinstance(table, Survey) for table in tables):  # Each keeps its own design.
        return Assorted(tables, keys)
    first = next((table for table in tables if table.labels), tables[0])
    shape, labels = first.values.shape, first.labels
    arrays = []
    for table in tables:
        values: np.ndarray | None = table.values
        if table.labels and labels:
            same = _given(table.labels) == _given(labels) or multiway
            same = same and table.values.size == first.values.size
            values = arranged(table.values, table.labels, labels, shape) if same else None
        elif labels and not multiway:
            values = None
        if values is None or values.shape != shape:
            return Assorted(tables, keys)
        arrays.append(values)
    if labels or keys:
        cells = labels or Labels.numbered(shape)
        # A list of two-way tables may be the layers of one array.
        keyed = cells.keyed + 1 if keys or len(shape) > 2 else 0
        labels = Labels((keys or range(len(tables)), *cells.levels), (None, *cells.names), keyed)
    doubt = gravest([table.doubt for table in tables])
    return Labelled(np.stack(arrays), labels, doubt)


def _given(labels: Labels) -> int:
    return sum(map(labels.given, range(len(labels.levels))))
