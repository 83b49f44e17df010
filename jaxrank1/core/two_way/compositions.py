"""Index tables for vectors α of J counts, which the enumeration moves between.

A vector that sums to i is numbered by its first J − 1 counts alone, smaller sums first. The
vectors of each level then keep their numbers in all later levels, and one table serves them all.
Number 0 stands for "no such vector".
"""

import math
from typing import NamedTuple

import numpy as np


class Neighbours(NamedTuple):
    """Each row j of a table belongs to column j."""

    down: np.ndarray
    """The number of α − e_j, for number 0 and each α that sums to I."""
    up: np.ndarray
    """The number of β + e_j, for each β that sums to I − 1."""


def level_size(level: int, cols: int) -> int:
    """How many vectors of `cols` counts sum to `level`."""
    return math.comb(level + cols - 1, cols - 1)


def neighbours(rows: int, cols: int) -> Neighbours:
    """The tables for I = `rows` and J = `cols`."""
    # Partial sums c_1 ≤ ... ≤ c_k of the counts, in the order of the combinatorial number system,
    # in which raising c_k by one adds level_size(c_k, k) to the number.
    sums = np.zeros((0, 1), np.int32)
    for k in range(1, cols):
        sizes = [level_size(c, k) for c in range(rows)]
        earlier = np.concatenate([sums[:, :size] for size in sizes], axis=1)
        sums = np.vstack([earlier, np.repeat(np.arange(rows, dtype=np.int32), sizes)])
    up = np.empty((cols, sums.shape[1]), np.int32)
    up[-1] = np.arange(1, sums.shape[1] + 1)
    for k in range(cols - 1, 0, -1):
        steps = np.array([level_size(c, k) for c in range(rows)], np.int32)
        up[k - 1] = up[k] + steps[sums[k - 1]]
    down = np.zeros((cols, 1 + level_size(rows, cols)), np.int32)
    np.put_along_axis(down, up, up[-1:], axis=1)
    return Neighbours(down, up)
