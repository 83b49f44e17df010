"""`solve` and `solve_multiway`: from whatever the caller holds to a `Fit`."""

import math

from numpy.typing import DTypeLike

from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import Axes, Free, Groups, Invalid, Method, Scores
from jaxrank1.solver.batch import Batch, read_batch
from jaxrank1.solver.estimator import Job, Settings
from jaxrank1.solver.fit import Fit
from jaxrank1.solver.padding import sharing
from jaxrank1.tables.intake import Tables, Totals

_CHECK_FIRST_FROM_CELLS = 30  # Checking smaller tables twice would be felt.


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `solve`. `fit` holds the brackets so far: 0 to 1 for a table not reached."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


def solve(
    tables: Tables,
    *,
    model: ModelChoice = "independence",
    scores: "Scores | None" = None,
    free: "Free | None" = None,
    method: Method = "auto",
    time_limit: float | None = None,
    dtype: DTypeLike | None = None,
    invalid: Invalid = "raise",
    totals: Totals | None = None,
    progress: bool | None = None,
) -> Fit:
    """Find the largest π with P ≥ π r s', or with another model's table under P.

    Args:
        tables: Counts or probabilities: an array of shape (..., I, J), a data frame, or a list or
            dict of tables, whose shapes may differ.
        model: Independence, or a log-linear model by its name or as a `LogLinear`.
        scores: For an ordinal model, the categories' scores. They are equally spaced by default.
        free: Cells that are fitted exactly and count as part of the model: a boolean mask of
            shape (I, J), or "diagonal".
        method: "auto" takes the quickest way to a proof. "exact" visits every vertex, and refuses
            tables that have too many. "branch" is branch and bound, which gives a bracket if its
            budget runs out. "local" and "levin", the paper's sweep, prove nothing.
        time_limit: Seconds of search for the whole call, compilation apart, in place of a fixed
            amount of work for each table. Two-way tables that can be enumerated take no notice.
        dtype: float64 or float32. The default is float64, except on a TPU.
        invalid: What a negative, NaN or infinite cell, or an all-zero table, leads to: a
            ValueError, or NaN for that table alone.
        totals: "drop" or "keep" a data frame's rows and columns that look like totals.
        progress: Whether to show a bar. By default, long calls on a terminal do.

    Returns:
        A `Fit`, with `pi`, `pi_star`, `certified`, `model` and `residual`.

    Raises:
        ValueError: For an invalid or ambiguous table, a bad option, or a table past a limit.
        KeyboardInterrupt: On Ctrl-C. Its `fit` holds the brackets so far.

    Example:
        >>> jaxrank1.solve([[[4, 1], [1, 4]], [[2, 2], [3, 3]]]).pi.tolist()
        [0.625, 1.0]
    """
    settings = Settings(method, dtype, time_limit, progress)
    return fit_batch(
        read_batch(tables, ModelOptions(model, scores, free), totals, invalid), settings
    )


def solve_multiway(
    array: Tables,
    groups: Groups | None = None,
    given: Axes = (),
    *,
    model: ModelChoice = "independence",
    scores: "Scores | None" = None,
    free: "Free | None" = None,
    method: Method = "auto",
    time_limit: float | None = None,
    dtype: DTypeLike | None = None,
    invalid: Invalid = "raise",
    totals: Totals | None = None,
    progress: bool | None = None,
) -> Fit:
    """The largest share in which groups of axes are independent, given some other axes.

    Args:
        array: Counts or probabilities. A pandas Series with a MultiIndex has an axis for each
            level, which `groups` and `given` may call by its name.
        groups: A list of axes or tuples of axes, which are mutually independent. If they overlap,
            they are the margins of a hierarchical model. By default each axis outside `given` is
            a group. If `groups` and `given` hold only names or negative numbers, the axes before
            those that they name are a batch.
        given: The axes to condition on. Each combination of their levels is a stratum.
        model, scores, free: As in `solve`, for each stratum.
        method, time_limit, dtype, invalid, totals, progress: As in `solve`.

    Returns:
        A `Fit`, in which `stratum_pi` and `factors` describe the strata.

    Raises:
        ValueError, KeyboardInterrupt: As in `solve`.

    Example:
        >>> fit = jaxrank1.solve_multiway([[[4, 1], [1, 4]], [[2, 2], [3, 3]]], given=0)
        >>> float(fit.pi), fit.stratum_pi.tolist()
        (0.8125, [0.625, 1.0])
    """
    settings = Settings(method, dtype, time_limit, progress)
    options = ModelOptions(model, scores, free, groups, given, every_axis=True)
    return fit_batch(read_batch(array, options, totals, invalid), settings)


def fit_batch(batch: Batch, settings: Settings) -> Fit:
    """Solve every table. Refusals come before any long work."""
    counts = [len(problem.stack) for problem in batch.problems]
    estimators = [settings.estimator(x.model, len(x.stack)) for x in batch.problems]
    estimators = sharing(estimators, counts, settings.method)
    for model, stack, _ in batch.problems:
        if len(counts) > 1 or math.prod(model.shape) >= _CHECK_FIRST_FROM_CELLS:
            stack.check_all()
    jobs = [Job(x, problem.stack) for x, problem in zip(estimators, batch.problems, strict=True)]

    def so_far() -> Fit:
        ran = ", ".join(sorted({estimator.route[0].method for estimator in estimators}))
        return Fit._of(batch, [job.estimate() for job in jobs], ran or settings.method)

    try:
        settings.in_turn(estimators, counts, lambda k, run: jobs[k].work(run))
    except KeyboardInterrupt:
        raise Interrupted(so_far()) from None
    return so_far()
