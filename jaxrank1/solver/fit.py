"""The result of `solve`."""

import dataclasses
import functools
from collections.abc import Callable
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.display.blocks import Block, Report
from jaxrank1.display.plots import plot_fit
from jaxrank1.display.report import fit_report
from jaxrank1.solver.models import fitted_part
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit(Report):
    """A decomposition P ≥ π r s' of one table or many, in NumPy values.

    For a stack, each field has the stack's leading axes. For tables of unequal shapes, `r`, `s`,
    `model` and `residual` are lists. For a DataFrame, those four carry its labels.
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
    free: Any = None
    """The mask of the cells that are fitted exactly, if there are any."""
    labels: Labels | None = None
    """The labels of a DataFrame's rows and columns."""

    def __post_init__(self) -> None:
        if self.labels is not None:
            object.__setattr__(self, "r", self.labels.series(np.asarray(self.r), -2))
            object.__setattr__(self, "s", self.labels.series(np.asarray(self.s), -1))

    @property
    def pi_star(self) -> Any:
        """The mixture index of fit, 1 − π."""
        return 1 - self.pi

    @functools.cached_property
    def model(self) -> Any:
        """The independent part, in the input's units."""
        return self._each(fitted_part)

    @functools.cached_property
    def residual(self) -> Any:
        """The input less its independent part."""
        return self._each(_residual)

    def plot(self) -> "Figure":
        """Draw the independent part and the residual, or each π of a stack. Needs matplotlib."""
        return plot_fit(self, self.labels)

    def report(self) -> list[Block]:
        return fit_report(self, self.labels)

    def _each(self, function: Callable[..., np.ndarray]) -> Any:
        if isinstance(self.table, list):
            factors = zip(self.r, self.s, strict=True)
            return list(map(function, self.table, self.pi, factors, self.free or repeat(None)))
        values = function(self.table, self.pi, (self.r, self.s), self.free)
        return values if self.labels is None else self.labels.frame(values)


def _residual(table: np.ndarray, *solution: Any) -> np.ndarray:
    """Tight cells are exactly 0: their rounding errors would make pandas print exponents."""
    left = table - fitted_part(table, *solution)
    return np.where(left <= 1e-14 * np.asarray(table, float), 0.0, left)
