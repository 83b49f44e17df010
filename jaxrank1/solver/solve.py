"""`solve`: from whatever the caller holds to a `Fit`."""

import collections
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.messages import one_of
from jaxrank1.solver import checks
from jaxrank1.solver.batches import Solved
from jaxrank1.solver.chunks import progress_bar
from jaxrank1.solver.devices import Place, choose_place
from jaxrank1.solver.fit import Fit
from jaxrank1.solver.methods import Method, check_time_limit, choose_route
from jaxrank1.solver.models import free_mask, hashable
from jaxrank1.solver.search import Interrupted, unsearched
from jaxrank1.tables.labels import split_labels

_CHECK_FIRST_FROM_CELLS = 30  # Checking smaller tables twice would be felt.


def solve(
    tables: Any,
    *,
    method: Method = "auto",
    free: Any = None,
    time_limit: float | None = None,
    dtype: DTypeLike | None = None,
    invalid: Literal["raise", "nan"] = "raise",
    totals: Any = None,
    progress: bool | None = None,
) -> Fit:
    """Find the largest π with P ≥ π r s', for one table or many.

    Args:
        tables: Counts or probabilities: an array-like of shape (..., I, J), a DataFrame, or a
            list of tables of unequal shapes.
        method: "auto" takes the quicker of two ways to a proof. "exact" visits every vertex, and
            refuses tables that have too many. "branch" is branch and bound, which gives a bracket
            if its budget runs out. "local" and "levin", the paper's sweep, prove nothing.
        free: Cells that are fitted exactly and count as part of the model: a boolean mask of
            shape (I, J), or "diagonal".
        time_limit: Seconds of branch and bound for the whole call, compilation apart, in place of
            a fixed amount of work for each table. Tables that can be enumerated take no notice.
        dtype: float64 or float32. The default is float64, except on a TPU.
        invalid: What a negative, NaN or infinite cell, or an all-zero table, leads to: a
            ValueError, or NaN for that table alone.
        totals: How to read a DataFrame whose last row or column looks like totals.
        progress: Whether to show a bar. By default, long runs on a terminal do.

    Ctrl-C during branch and bound raises a KeyboardInterrupt whose `fit` holds the brackets so far.
    """
    one_of("invalid", invalid, ("raise", "nan"))
    check_time_limit(method, time_limit)
    place = choose_place(dtype, needs_float64=free is not None)
    run = functools.partial(_solve_stacks, method, time_limit, place, progress)
    tables, labels = split_labels(tables, totals=totals, invalid=invalid)
    if isinstance(tables, list | tuple):
        tables = _read_list(tables, totals)
        if isinstance(tables, list):
            return _solve_unequal(tables, run, free, invalid == "raise", place)
    array = checks.kept(checks.as_array(tables))
    stack = checks.Stack(array, array.shape[-2:], invalid == "raise", labels=labels)

    mask = free_mask(free, stack.shape, labels)

    def assemble(results: list[Solved], ran: str) -> Fit:
        named = results[0]._asdict().items()
        fields = {k: x.reshape(stack.batch_shape + x.shape[1:])[()] for k, x in named}
        return Fit(**fields, method=ran, table=array, free=mask, labels=labels)

    return run([stack], mask, assemble)


def _read_list(items: Sequence[Any], totals: Any) -> np.ndarray | list[np.ndarray]:
    """One array if the items fit together, or else a list of tables."""
    if not items:
        return []
    items = [split_labels(item, totals=totals)[0] for item in items]
    if not any(map(np.ma.is_masked, items)):
        try:
            return np.asarray(items)
        except ValueError:
            if all(np.isscalar(item) or all(map(np.isscalar, item)) for item in items):
                raise ValueError("The rows of a table must all have the same length.") from None
    tables = []
    for number, item in enumerate(items):
        try:
            tables.append(np.array(checks.as_array(item)))
            if tables[-1].ndim > 2:
                raise ValueError(f"It should be one table, but has shape {tables[-1].shape}.")
        except ValueError as error:
            raise ValueError(f"Table {number}: {error}") from None
    return tables


def _solve_unequal(
    tables: list[np.ndarray], run: Callable[..., Fit], free: Any, raises: bool, place: Place
) -> Fit:
    groups = collections.defaultdict(list)
    for number, table in enumerate(tables):
        groups[table.shape].append(number)
    stacks = [
        checks.Stack(
            np.stack([tables[number] for number in numbers]),
            shape,
            raises,
            name=lambda k, numbers=numbers: f"Table {numbers[k]}",  # type: ignore[misc]
        )
        for shape, numbers in groups.items()
    ]

    def assemble(results: list[Solved], ran: str) -> Fit:
        fields: dict[str, Any] = {
            name: np.empty(len(tables), bool if name in ("certified", "converged") else place.dtype)
            for name in Solved._fields
        }
        fields.update(r=[None] * len(tables), s=[None] * len(tables))
        for numbers, solved in zip(groups.values(), results, strict=True):
            for name, values in solved._asdict().items():
                for number, value in zip(numbers, values, strict=True):
                    fields[name][number] = value
        masks = None if free is None else [free_mask(free, table.shape) for table in tables]
        return Fit(**fields, method=ran, table=tables, free=masks)

    return run(stacks, free, assemble)


def _solve_stacks(
    method: Method,
    time_limit: float | None,
    place: Place,
    progress: bool | None,
    stacks: list[checks.Stack],
    free: Any,
    assemble: Callable[[list[Solved], str], Fit],
) -> Fit:
    """Assemble each stack's results and the methods that ran. Refusals come before long work."""
    routes = [
        choose_route(method, x.shape, len(x), hashable(free_mask(free, x.shape)), place.dtype)
        for x in stacks
    ]
    for stack in stacks:
        if len(stacks) > 1 or math.prod(stack.shape) >= _CHECK_FIRST_FROM_CELLS:
            stack.check_all()
    ran = ", ".join(sorted({route.method for route in routes})) or method
    timed = max(sum(route.batch for route in routes if route.open_ended), 1)
    results: list[Solved] = []
    with progress_bar(sum(map(len, stacks)), progress) as advance:
        try:
            for route, stack in zip(routes, stacks, strict=True):
                seconds = time_limit and time_limit * len(stack) / timed
                results.append(route.solve(stack, place, advance, seconds, progress))
        except Interrupted as stop:
            rest = [unsearched(stack, place) for stack in stacks[len(results) + 1 :]]
            stop.fit = assemble([*results, stop.solved, *rest], ran)
            raise
    return assemble(results, ran)
