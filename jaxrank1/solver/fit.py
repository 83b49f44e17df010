"""The result of `solve`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxrank1.tables.labels import Labels


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A decomposition P ≥ π r s' of one table or many, in NumPy values.

    For a stack, each field has the stack's leading axes. For tables of unequal shapes, `r`, `s`,
    `model` and `residual` are lists.
    """

    pi: Any
    """The largest independent share that was found."""
    r: Any
    """The row probabilities of the independent part."""
    s: Any
    """The column probabilities of the independent part."""
    upper_bound: Any
    """The true π is not above this, up to rounding."""
    certified: Any
    """Whether `pi` is proven to be the maximum."""
    converged: Any
    """False where a search was cut short. The decomposition is feasible all the same."""
    method: str
    """The method that ran."""
    table: Any
    """The input. One larger than 16 MB is not copied, so leave it unchanged while you use this."""
    labels: Labels | None = None
    """The labels of a DataFrame's rows and columns."""

    @property
    def pi_star(self) -> Any:
        """The mixture index of fit, 1 − π."""
        return 1 - self.pi

    @functools.cached_property
    def model(self) -> Any:
        """The independent part, in the input's units."""
        return self._each(_model)

    @functools.cached_property
    def residual(self) -> Any:
        """The input less its independent part."""
        return self._each(lambda table, *solution: table - _model(table, *solution))

    def _each(self, function: Callable[..., np.ndarray]) -> Any:
        if isinstance(self.table, list):
            return list(map(function, self.table, self.pi, self.r, self.s))
        return function(self.table, self.pi, self.r, self.s)


def _model(table: np.ndarray, pi: Any, r: Any, s: Any) -> np.ndarray:
    table = np.asarray(table, float)
    # Counted in units of the largest cell, the total can't overflow.
    with np.errstate(invalid="ignore", divide="ignore"):
        unit = table.max((-2, -1), keepdims=True)
        mass = (table / unit).sum((-2, -1), keepdims=True) * np.asarray(pi)[..., None, None]
    model = mass * np.asarray(r)[..., :, None] * np.asarray(s)[..., None, :] * unit
    return np.minimum(model, table)
