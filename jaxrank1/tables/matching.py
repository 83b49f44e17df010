"""Options that go with a table's cells or a batch's tables, placed by label where they can be."""

from typing import Any

import numpy as np

from jaxrank1.messages import one_of
from jaxrank1.tables.labels import Labels, split_labels


def per_table(name: str, values: Any, keys: Labels | None) -> Any:
    """An option with a value for each table, in the order of the batch whose axes have `keys`."""
    return values


def free_mask(free: Any, shape: tuple[int, ...], labels: Labels | None = None) -> np.ndarray | None:
    """The `free` option as a boolean array. Labels, where both sides have them, place the cells."""
    if free is None:
        return None
    if isinstance(free, str):
        one_of("free, unless it is a mask,", free, ("diagonal",))
        return _diagonal(shape, labels)
    values, own = split_labels(free, totals="keep")
    mask = np.asarray(values)
    if mask.shape != shape or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"free must be a mask of True and False with the table's shape, {shape}, but got "
            f"{mask.dtype} values of shape {mask.shape}."
        )
    for axis in (-2, -1) if own and labels else ():
        have, want = own.texts(axis), labels.texts(axis)  # type: ignore[union-attr]
        if have != want and len(set(have)) == len(have) and set(have) == set(want):
            mask = mask.take([have.index(label) for label in want], axis)
    return mask.astype(bool)


def paired_columns(shape: tuple[int, ...], labels: Labels | None) -> np.ndarray:
    """For each row of a square table, the position of the column of the same category."""
    if shape[-2] != shape[-1]:
        raise ValueError(f"This model needs a square table, but got {shape[-2]}x{shape[-1]}.")
    return _diagonal(shape[-2:], labels).argmax(axis=1)


def _diagonal(shape: tuple[int, ...], labels: Labels | None) -> np.ndarray:
    """The cells whose row and column are one category, in whatever order a file gave them."""
    if labels:
        rows, cols = labels.texts(-2), labels.texts(-1)
        same = np.equal.outer(np.array(rows, object), np.array(cols, object))
        if same.any(0).sum() == same.any(1).sum() == same.sum() == min(shape):
            return same
    if shape[0] != shape[1]:
        raise ValueError(
            f"A {shape[0]}x{shape[1]} table has no diagonal, since it is not square and its rows "
            "and columns don't share their labels. Give the free cells as a mask."
        )
    return np.eye(shape[0], dtype=bool)
