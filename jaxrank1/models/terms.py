"""The terms that make up a design matrix, and the combinations of parameters that have names."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Term(NamedTuple):
    """A column of the design for each level. Each cell has its value in its own level's column."""

    levels: np.ndarray
    values: np.ndarray | float = 1.0


class Parameter(NamedTuple):
    """A combination of the coefficients of one term."""

    name: str
    term: int
    weights: Mapping[int, float]
    """By level."""
    is_ratio: bool = False
    """Whether it is quoted as the exponential of the combination."""


def margin(shape: tuple[int, ...], axes: Sequence[int]) -> Term:
    """The term that lets a table have any totals over these axes."""
    sizes = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    return Term(np.broadcast_to(np.arange(math.prod(sizes)).reshape(sizes), shape).ravel())
