"""Fit a vector, in the L1 norm, by the column sums of a row-wise softmax.

The problem is a linear programme in z = softmax(x), but needs no solver. The error sees only
z's column sums, so those are chosen first, and the north-west corner rule shares them out.
"""

import numbers
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxrank1.runtime.chunks import in_chunks, padded, unpadded
from jaxrank1.runtime.place import choose_place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run

MAX_CELLS = 250_000_000
"""The most entries of `x` in one call. With `z` they take 4 GB."""

_CHUNK_CELLS = 2**18


class MultilogitFit(NamedTuple):
    """The result of `fit`, in NumPy values with the leading axes of `y`."""

    x: np.ndarray
    """Of shape (..., n_rows, K): not negative, sparse, and with a zero in each row."""
    z: np.ndarray
    """The softmax of each row of `x`."""
    error: np.ndarray
    """The L1 distance between `y` and the column sums of `z`: the least that `eps` allows."""


def fit(
    y: ArrayLike,
    n_rows: int,
    *,
    eps: float = 1e-9,
    dtype: DTypeLike | None = None,
    progress: bool | None = None,
) -> MultilogitFit:
    """Find x ≥ 0 that minimises Σ_k |y_k − Σ_i softmax(x_i)_k|.

    Args:
        y: The targets, of shape (..., K). Leading axes are a batch.
        n_rows: The number of rows of x.
        eps: The least value of a softmax entry, which keeps x finite. At most 1/K.
        dtype, progress: As in `solve`, except that the default is float64 on a TPU too.

    Returns:
        A `MultilogitFit`, with `x`, `z` and `error`.

    Raises:
        ValueError: For a target that is not finite, or an `eps` or a size past its limit.

    Example:
        >>> round(float(jaxrank1.multilogit.fit([0.9, 0.2, 0.6, 0.8], n_rows=2).error), 6)
        0.5
    """
    place = choose_place(np.float64 if dtype is None else dtype)
    y = _checked(y, n_rows, eps, place.dtype)
    *batch, size = y.shape
    flat = y.reshape(-1, size)
    shape = len(flat), n_rows, size
    result = MultilogitFit(*(np.empty(x, place.dtype) for x in (shape, shape, len(flat))))
    # Chunks come in few sizes, so that a new batch size seldom means a new compilation.
    slots = min(1 << max(len(flat) - 1, 0).bit_length(), max(_CHUNK_CELLS // (n_rows * size), 1))

    def work(chunk: slice, _: Run) -> None:
        found = _fit_each(int(n_rows), padded(flat[chunk], slots), place.dtype.type(eps))
        for whole, values in zip(result, found, strict=True):
            whole[chunk] = unpadded(values, chunk.stop - chunk.start)

    with Run.of_call(len(flat), progress) as run:
        in_chunks(work, len(flat), slots, place, run, operations=50 * n_rows * size)
    return MultilogitFit(*(field.reshape((*batch, *field.shape[1:]))[()] for field in result))


def _fit(y: jax.Array, n_rows: int, eps: jax.Array) -> tuple[jax.Array, ...]:
    # Every entry gets eps. That leaves each row this much to give, and each column this to want.
    supply = jnp.maximum(1 - y.size * eps, 0)
    wanted = jnp.clip(y - n_rows * eps, 0, n_rows)

    # Lay the rows end to end on a line, and the columns too; an entry is the overlap of two.
    # Serving the largest column first, and giving it any surplus, uses the fewest columns.
    order = jnp.argsort(-wanted)
    surplus = jnp.maximum(n_rows * supply - wanted.sum(), 0)
    lengths = wanted[order].at[0].add(surplus)
    ends = jnp.cumsum(lengths)
    starts = jnp.where(lengths > 0, jnp.pad(ends[:-1], (1, 0)), jnp.inf)
    starts, ends = (jnp.zeros_like(y).at[order].set(edges) for edges in (starts, ends))
    cuts = supply * jnp.arange(n_rows + 1, dtype=y.dtype)[:, None]
    z = eps + jnp.maximum(jnp.minimum(ends, cuts[1:]) - jnp.maximum(starts, cuts[:-1]), 0)

    least = z.min(axis=1, keepdims=True)
    x = jnp.log1p((z - least) / least)
    return x, z, jnp.abs(y - z.sum(axis=0)).sum()


_fit_each = Program(
    lambda n_rows, y, eps: jax.vmap(_fit, (0, None, None))(y, n_rows, eps), static=1
)


def _checked(y: ArrayLike, n_rows: int, eps: float, dtype: np.dtype) -> np.ndarray:
    array: np.ma.MaskedArray = np.ma.asarray(y)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(
            f"y must be real numbers of shape (..., K), not {array.dtype} of shape {array.shape}."
        )
    if not isinstance(n_rows, numbers.Integral) or n_rows < 1:
        raise ValueError(f"n_rows must be a whole number of 1 or more, not {n_rows!r}.")
    if (cells := array.size * int(n_rows)) > MAX_CELLS:
        raise ValueError(f"x would have {cells:,} entries, past the limit of {MAX_CELLS:,}.")
    size, least = array.shape[-1], 1e-300 if dtype == np.float64 else 1e-30
    if not (isinstance(eps, numbers.Real) and least <= eps <= 1 / size):
        raise ValueError(
            f"eps must be from {least} to 1/K = {1 / size:.6g}, so that a row of {size} positive "
            f"entries can sum to 1, but is {eps!r}."
        )
    with np.errstate(over="ignore"):
        values = np.asarray(array.astype(dtype).filled(np.nan))
    if len(wrong := np.argwhere(~np.isfinite(values))):
        raise ValueError(
            f"y must be finite, but y{wrong[0].tolist()} is {values[tuple(wrong[0])]}."
        )
    return values
