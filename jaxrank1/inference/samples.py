"""The tables that a call draws from, with their sample sizes and seeds, checked."""

import dataclasses
import math
import operator
from typing import Any

import numpy as np

from jaxrank1.inference.seeds import settle_seed
from jaxrank1.solver import checks
from jaxrank1.solver.models import Model, describe
from jaxrank1.tables.labels import Labels, split_labels

MAX_DRAWS = 2**32
"""The most replicates of one table, and the most values that one call returns."""
MAX_CELLS = 100_000
"""The most cells in a table that is resampled."""


@dataclasses.dataclass(frozen=True)
class Samples:
    """T tables, flattened out of the caller's batch."""

    p: np.ndarray
    """(T, *shape), each summing to 1."""
    n: np.ndarray
    """(T,), whole numbers in float64."""
    seeds: np.ndarray
    """(T,)."""
    seed: Any
    """The seed as the caller can pass it again."""
    batch_shape: tuple[int, ...]
    model: Model
    labels: Labels | None

    def __len__(self) -> int:
        return len(self.p)

    def shaped(self, values: np.ndarray) -> Any:
        """Values (T, ...) with the caller's leading axes. One number is a NumPy scalar."""
        return values.reshape(self.batch_shape + values.shape[1:])[()]


def read_samples(
    tables: Any, n: Any, seed: Any, free: Any, groups: Any, given: Any, totals: str | None
) -> Samples:
    """Check the input of an inference call. Without `n`, the tables must hold whole counts."""
    tables, labels = split_labels(tables, totals=totals)
    array = checks.as_array(tables)
    model = describe(array.shape, free, groups, given, labels)
    if (size := math.prod(model.shape)) > MAX_CELLS:
        raise ValueError(
            f"A table of {size:,} cells is past the limit of {MAX_CELLS:,} for inference."
        )
    stack = checks.Stack(array, model.shape, labels=labels)
    cells = stack.checked(0, len(stack)).reshape(len(stack), size)
    p = (cells / cells.sum(1, keepdims=True)).reshape(*stack.batch_shape, *model.shape)
    sizes = _counted_sizes(stack) if n is None else _stated_sizes(n)
    seed = settle_seed(seed)
    try:
        batch_shape = np.broadcast_shapes(stack.batch_shape, sizes.shape, np.shape(seed))
    except ValueError:
        raise ValueError(
            f"n and seed must each be one number or one for each table, but the batch has shape "
            f"{stack.batch_shape}, n has {sizes.shape} and seed has {np.shape(seed)}."
        ) from None
    return Samples(
        np.broadcast_to(p, batch_shape + model.shape).reshape(-1, *model.shape),
        np.broadcast_to(sizes, batch_shape).ravel(),
        np.broadcast_to(seed, batch_shape).ravel(),
        seed,
        batch_shape,
        model,
        labels if batch_shape == stack.batch_shape else None,
    )


def _counted_sizes(stack: checks.Stack) -> np.ndarray:
    cells = np.asarray(stack.array, float).reshape(len(stack), math.prod(stack.shape))
    whole = np.round(cells)
    # Counts that were scaled and scaled back may be off in their last digits.
    fractional = (np.abs(cells - whole) > 1e-12 * cells).any(1)
    if fractional.any():
        name = checks.table_name(stack.batch_shape, int(fractional.argmax()))
        raise ValueError(
            f"{name} holds proportions or fractional counts, which don't tell the sample size. "
            "Pass whole counts, or give the number of observations with `n=NUMBER`."
        )
    return whole.sum(1).reshape(stack.batch_shape)


def _stated_sizes(n: Any) -> np.ndarray:
    sizes = np.asarray(float(n) if type(n) is int else n)
    if sizes.dtype.kind not in "iuf" or not ((sizes >= 1) & (sizes == np.round(sizes))).all():
        raise ValueError(f"n must be a whole number of observations, 1 or more, but got {n!r}.")
    return sizes.astype(float)


def count_of_draws(name: str, value: Any, tables: int, least: int = 1) -> int:
    """Check an option such as `n_resamples`. A whole float such as 1e6 will do."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    if not (whole or isinstance(value, int | np.integer)) or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, but got {value!r}.")
    count = int(value) if whole else operator.index(value)
    if count * max(tables, 1) > MAX_DRAWS:
        raise ValueError(
            f"{name} = {count:,} for each of {tables:,} tables is past the limit of "
            f"{MAX_DRAWS:,} results in one call. A study keeps its results on disk."
        )
    return count
