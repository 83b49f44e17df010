"""Find the same categories in two sets of labels, whatever their order, case or spacing."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from jaxrank1.tables.categories import plain
from jaxrank1.tables.labels import Labels

_MOST_PERMUTED_AXES = 4


def positions(wanted: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each of `wanted` stands in `among`, or −1 if that is nowhere or not one place."""
    if list(wanted) == list(among):
        return np.arange(len(wanted))
    exact, folded = _unique(among), _unique(list(map(plain, among)))
    found = np.array([exact.get(x, folded.get(plain(x), -1)) for x in wanted], int)
    return np.where(np.bincount(found + 1)[found + 1] > 1, -1, found)


def arranged(
    values: np.ndarray, own: Labels, like: Labels, shape: Sequence[int]
) -> np.ndarray | None:
    """The values at the labels of `like`, with the axes in its order; or None if some are absent.

    An axis goes by position if either side has no labels for it.
    """
    axes = range(len(shape))
    if values.ndim != len(shape):
        return None
    named = None not in like.names and len(set(like.names)) == len(shape)
    if named and set(own.names) == set(like.names):
        orders = [tuple(map(own.names.index, like.names))]
    else:
        orders = [*permutations(axes)] if len(shape) <= _MOST_PERMUTED_AXES else [tuple(axes)]
    for order in orders:
        labelled = [own.given(k) and like.given(axis) for axis, k in enumerate(order)]
        if order != orders[0] and not any(labelled):
            continue
        places = [
            positions(like.texts(axis), own.texts(k))
            if labelled[axis]
            else np.arange(shape[axis]) - (values.shape[k] != shape[axis])
            for axis, k in enumerate(order)
        ]
        if all((found >= 0).all() for found in places):
            return values.transpose(order)[np.ix_(*places)]
    return None


def _unique(texts: Sequence[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for k, text in enumerate(texts):
        found[text] = -1 if text in found else k
    return found
