"""`solve_multiway`: mutual, joint and conditional independence in an array."""

import dataclasses
import functools
import math
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.display.blocks import Block, Report
from jaxrank1.display.multiway import multiway_report
from jaxrank1.messages import one_of
from jaxrank1.solver import checks
from jaxrank1.solver.chunks import progress_bar
from jaxrank1.solver.estimator import Estimator, fitted_tables
from jaxrank1.solver.methods import Method
from jaxrank1.solver.models import Model, describe
from jaxrank1.tables.labels import Labels, split_labels

_CHUNK_CELLS = 2**22


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MultiwayFit(Report):
    """The largest share of an array in which a model holds. A batch adds leading axes."""

    pi: Any
    upper_bound: Any
    """The true π is not above this, up to rounding."""
    certified: Any
    """Whether `pi` is proven to be the maximum."""
    stratum_pi: Any
    """Each stratum's own π, along the `given` axes. NaN for an empty one."""
    factors: tuple[np.ndarray, ...]
    """For each group, its probabilities in each stratum: the `given` axes, then the group's."""
    method: str
    """The method that ran."""
    description: Model
    table: np.ndarray
    labels: Labels | None = None

    @property
    def pi_star(self) -> Any:
        """The mixture index of fit, 1 − π."""
        return 1 - self.pi

    @property
    def free(self) -> np.ndarray | None:
        """The mask of the cells that are fitted exactly, if there are any."""
        return self.description.mask

    @functools.cached_property
    def model(self) -> Any:
        """The part in which the model holds, in the input's units."""
        return self._labelled(self._fitted)

    @functools.cached_property
    def residual(self) -> Any:
        """The input less that part."""
        return self._labelled(self.table - self._fitted)

    def report(self) -> list[Block]:
        return multiway_report(self, self.labels)

    @functools.cached_property
    def _fitted(self) -> np.ndarray:
        tables = self.table.reshape(-1, *self.description.shape)
        fitted = fitted_tables(self.description, tables, np.asarray(self.stratum_pi), self.factors)
        return fitted.reshape(self.table.shape)

    def _labelled(self, values: np.ndarray) -> Any:
        return self.labels.frame(values) if self.labels else values


def solve_multiway(
    array: Any,
    groups: Any = None,
    given: Any = (),
    *,
    free: Any = None,
    method: Method = "auto",
    dtype: DTypeLike | None = None,
    invalid: Literal["raise", "nan"] = "raise",
    totals: str | None = None,
    progress: bool | None = None,
) -> MultiwayFit:
    """The largest share in which groups of axes are independent, given some other axes.

    Args:
        array: Counts or probabilities. A pandas Series with a MultiIndex has an axis for each
            level, which `groups` and `given` may call by its name.
        groups: A list of axes or tuples of axes, which are mutually independent. By default each
            axis outside `given` is a group. If `groups` and `given` hold only names or negative
            numbers, the axes before those that they name are a batch.
        given: The axes to condition on. Each combination of their levels is a stratum.
        free: With two groups, the cells of their two-way table that are free in each stratum.
        method, dtype, invalid, totals, progress: As in `solve`.
    """
    one_of("invalid", invalid, ("raise", "nan"))
    array, labels = split_labels(array, totals=totals, invalid=invalid)
    array = checks.kept(checks.as_array(array))
    if groups is None and np.size(given) == 0:
        groups = range(array.ndim)
    model = describe(array.shape, free, groups, given, labels)
    stack = checks.Stack(array, model.shape, invalid == "raise", labels=labels)
    estimator = Estimator.choose(model, method, dtype, len(stack))
    stack.check_all()
    step = max(_CHUNK_CELLS // math.prod(model.shape), 1)
    with progress_bar(len(stack), progress) as advance:
        pieces = [
            estimator.estimate(stack.checked(start, min(start + step, len(stack))), advance)
            for start in range(0, max(len(stack), 1), step)
        ]

    def joined(values: Any, axes: tuple[int, ...] = ()) -> Any:
        shape = stack.batch_shape + tuple(model.shape[axis] for axis in axes)
        return np.concatenate(values).reshape(shape)[()]

    pi, upper_bound, certified, stratum_pi, factors = zip(*pieces, strict=True)
    by_group = zip(model.groups, zip(*factors, strict=True), strict=True)
    return MultiwayFit(
        joined(pi),
        joined(upper_bound),
        joined(certified),
        joined(stratum_pi, model.given),
        tuple(joined(factor, model.given + group) for group, factor in by_group),
        estimator.route.method if estimator.route else "exact",
        model,
        array,
        labels,
    )
