"""Options that go with a table's cells or a batch's tables, placed by label where they can be."""

import difflib
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from jaxrank1.messages import listing, one_of, quote
from jaxrank1.tables.alignment import arranged, positions
from jaxrank1.tables.arrays import is_a
from jaxrank1.tables.intake import read_mask
from jaxrank1.tables.labels import Labels, text_of

_BY_POSITION = "To go by position, pass an array without labels."
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[-+<>≤≥]")


def per_table(name: str, values: Any, keys: Labels | None) -> Any:
    """An option with a value for each table, in the order of the batch whose axes have `keys`.

    A dict or Series is matched to the keys of all those axes, or of one. All else passes through.
    """
    series = is_a(values, "pandas", "Series")
    if not (series or isinstance(values, Mapping)):
        return values
    own = [text_of(key) for key, _ in values.items()]
    found = values.to_numpy() if series else np.array(list(values.values()))
    axes = range(len(keys.levels) if keys else 0)
    if keys and axes:
        shape = tuple(map(len, keys.levels))
        choices = [(list(map(text_of, product(*keys.levels))), shape)]
        for k in sorted(axes, key=lambda k: not (series and keys.names[k] == values.index.name)):
            choices.append((keys.texts(k), tuple(n if j == k else 1 for j, n in enumerate(shape))))
        for wanted, layout in choices:
            if ((places := positions(wanted, own)) >= 0).all():
                return found[places].reshape(layout)
    labelled = series and Labels((values.index,), (values.index.name,)).given(0)
    if series and not (labelled and keys and any(map(keys.given, axes))):
        return found
    if not (keys and axes):
        raise ValueError(f"{name} has keys, but the tables have none. Pass them in a dict.")
    wanted = choices[0][0]
    absent = [wanted[i] for i in np.flatnonzero(positions(wanted, own) < 0)]
    raise ValueError(
        f"{name} has no single value for {listing(absent)}. Its keys are {listing(own)}. "
        + _BY_POSITION
    )


def free_mask(free: Any, shape: tuple[int, ...], labels: Labels | None = None) -> np.ndarray | None:
    """The `free` option as a boolean array. Labels, where both sides have them, place the cells."""
    if free is None:
        return None
    if isinstance(free, str):
        one_of("free, unless it is a mask,", free, ("diagonal",))
        partners = _partners(shape, labels)
        return partners[:, None] == np.arange(shape[-1])
    found = read_mask(free)
    mask, own = found.values, found.labels
    if own and labels:
        like = labels.select(range(-len(shape), 0))
        placed = arranged(mask, own, like, shape)
        if placed is not None:
            mask = placed
        elif mask.ndim == len(shape):
            for k in filter(lambda k: own.given(k) and like.given(k), range(len(shape))):
                if (absent := positions(like.texts(k), own.texts(k)) < 0).any():
                    raise ValueError(
                        f"free has no single place for {quote(like.texts(k)[absent.argmax()])}. "
                        f"Its labels on that axis are {listing(own.texts(k))}. {_BY_POSITION}"
                    )
    if mask.shape != shape or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"free must be a mask of True and False with the table's shape, {shape}, but got "
            f"{mask.dtype} values of shape {mask.shape}."
        )
    return mask.astype(bool)


def paired_columns(shape: tuple[int, ...], labels: Labels | None) -> np.ndarray:
    """For each row of a square table, the position of the column of the same category."""
    if shape[-2] != shape[-1]:
        raise ValueError(f"This model needs a square table, but got {shape[-2]}x{shape[-1]}.")
    partners = _partners(shape, labels)
    if labels and (partners < 0).any():
        raise ValueError(
            "This model needs the same categories in the rows and the columns, but the row "
            f"{quote(labels.texts(-2)[partners.argmin()])} has no column. {_BY_POSITION}"
        )
    return partners


def _partners(shape: tuple[int, ...], labels: Labels | None) -> np.ndarray:
    """For each row, the column of the same category or −1. Without shared labels, by position."""
    height, width = shape[-2:]
    if labels and labels.given(-2) and labels.given(-1):
        rows, cols = labels.texts(-2), labels.texts(-1)
        partners = max(
            positions(rows, cols),
            positions(_distinctive(rows), _distinctive(cols)),
            key=lambda found: np.count_nonzero(found >= 0),
        )
        if (partners >= 0).any():
            _refuse_near_misses(rows, cols, partners)
            return partners
    if height != width:
        raise ValueError(
            f"A {height}x{width} table has no diagonal, since it is not square and its rows "
            "and columns don't share their labels. Give the free cells as a mask."
        )
    return np.arange(height)


def _distinctive(texts: Sequence[str]) -> list[str]:
    """The labels without the words that they all have, as in "father_upper" or R's "X1"."""
    words = [_WORD.findall(text.casefold()) for text in texts]
    common = set(words[0]).intersection(*words) if len(words) > 1 else set()
    return [" ".join(word for word in label if word not in common) for label in words]


def _refuse_near_misses(rows: Sequence[str], cols: Sequence[str], partners: np.ndarray) -> None:
    """A row and a column that are both left over may be one category under two names."""
    spare = {j: cols[j] for j in np.setdiff1d(np.arange(len(cols)), partners).tolist()}
    for i in np.flatnonzero(partners < 0).tolist()[:100]:
        alike = difflib.get_close_matches(rows[i], spare.values(), 1, 0.8)
        if alike or i in spare:
            raise ValueError(
                f"The rows and columns share only some labels, so the diagonal is in doubt: is the "
                f"row {quote(rows[i])} the column {quote(alike[0] if alike else spare[i])}? If so, "
                "give them one label. If not, give the free cells as a mask."
            )
