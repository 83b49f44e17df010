"""The two small numbers that depend on the floating-point type."""

import jax.numpy as jnp
from jax.typing import DTypeLike


def floor(dtype: DTypeLike) -> float:
    """What stands for a zero cell during a search. It moves π by its square root: a rounding."""
    return float(jnp.finfo(dtype).eps) ** 2


def tolerance(dtype: DTypeLike) -> float:
    """The relative slack under which a cell counts as tight."""
    return float(jnp.finfo(dtype).eps) ** (2 / 3)
