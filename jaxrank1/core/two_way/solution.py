"""What the traceable solvers return."""

from typing import NamedTuple

import jax


class Solution(NamedTuple):
    """A feasible decomposition P ≥ π r s' of each table, scaled to sum to 1."""

    pi: jax.Array
    """The independent share, shape (...)."""
    r: jax.Array
    """Row probabilities of the independent part, shape (..., I)."""
    s: jax.Array
    """Column probabilities of the independent part, shape (..., J)."""
    converged: jax.Array
    """False where a search stopped at its cap on moves, shape (...)."""
