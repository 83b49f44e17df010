"""A fit as a JSON object, and as a table to save."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    from jaxrank1.solver import Fit
    from jaxrank1.solver.multiway import MultiwayFit

_PER_TABLE = ("pi", "pi_star", "upper_bound", "certified")


def two_way_columns(result: Fit, labels: Labels | None) -> dict[str, Any]:
    """One row for each cell of a single table, or for each table of a stack."""
    return (_per_table if result.table.ndim > 2 else _per_cell)(result, labels)


def multiway_fields(result: MultiwayFit, labels: Labels | None) -> dict[str, Any]:
    names = (*_PER_TABLE, "method", "stratum_pi", "factors", "model", "residual")
    fields = {name: getattr(result, name) for name in names}
    fields |= {"groups": result.description.groups, "given": result.description.given}
    fields["labels"] = labels and {
        str(name): labels.texts(k) for k, name in enumerate(labels.names)
    }
    return fields


def multiway_columns(result: MultiwayFit, labels: Labels | None) -> dict[str, Any]:
    """One row for each cell."""
    shape = result.table.shape
    labels = labels or Labels.numbered(shape)
    values = {"count": result.table, "model": result.model, "residual": result.residual}
    for name in _PER_TABLE:
        each = getattr(result, name)
        values[name] = np.reshape(each, np.shape(each) + (1,) * len(result.description.shape))
    columns: dict[str, Any] = {}
    for axis, levels in enumerate(np.indices(shape)):
        own, texts = labels.names[axis], labels.texts(axis)
        title = f"axis_{axis}" if own is None or own in values else str(own)
        columns[title] = [texts[level] for level in levels.flat]
    return columns | {name: np.broadcast_to(x, shape).ravel() for name, x in values.items()}


def two_way_fields(result: Fit, labels: Labels | None) -> dict[str, Any]:
    names = (*_PER_TABLE, "converged", "method", "r", "s", "model", "residual")
    fields = {name: getattr(result, name) for name in names}
    axes = ("groups", "rows", "cols")[-result.table.ndim :]
    fields["labels"] = labels and {name: labels.texts(k) for k, name in enumerate(axes)}
    return fields


def _per_cell(result: Fit, labels: Labels | None) -> dict[str, Any]:
    labels = labels or Labels.numbered(result.table.shape)
    rows, cols = labels.texts(0), labels.texts(1)
    return {
        "row": [row for row in rows for _ in cols],
        "col": cols * len(rows),
        "count": result.table.ravel(),
        "model": result.model.ravel(),
        "residual": result.residual.ravel(),
        "r": np.repeat(result.r, len(cols)),
        "s": np.tile(result.s, len(rows)),
        **{name: np.full(result.table.size, getattr(result, name)) for name in _PER_TABLE},
    }


def _per_table(result: Fit, labels: Labels | None) -> dict[str, Any]:
    size = result.pi.size
    columns: dict[str, Any] = {"group": labels.texts(0)} if labels else {"table": np.arange(size)}
    columns.update({name: getattr(result, name).ravel() for name in _PER_TABLE})
    labels = labels or Labels.numbered(result.table.shape)
    for name, axis in (("r", -2), ("s", -1)):
        for k, text in enumerate(labels.texts(axis)):
            columns[f"{name}_{text}"] = getattr(result, name)[..., k].ravel()
    return columns
