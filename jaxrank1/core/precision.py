"""What counts as zero and as equal, in each floating-point type."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike


def floor(dtype: DTypeLike) -> float:
    """What stands for a zero cell during a search. It moves π by its square root: a rounding."""
    return float(jnp.finfo(dtype).eps) ** 2


def floored(p: jax.Array) -> jax.Array:
    """Positive cells. NaN goes to the floor too, so an invalid table is a flat one to search."""
    return jnp.where(p > floor(p.dtype), p, floor(p.dtype))


def tolerance(dtype: DTypeLike) -> float:
    """The relative slack under which a cell counts as tight."""
    return float(jnp.finfo(dtype).eps) ** (2 / 3)
