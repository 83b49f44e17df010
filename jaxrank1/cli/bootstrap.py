"""`jaxrank1 bootstrap`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
import numpy as np

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.models import Problem, model_options
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.source import table_source
from jaxrank1.display.view import table_names
from jaxrank1.tables.labels import Labelled

if TYPE_CHECKING:
    from jaxrank1.inference.results import BootstrapResult


@click.command()
@friendly_errors()
@table_source
@output_options
@model_options
@click.option("--n-resamples", type=int, metavar="NUMBER", help="9999 by default.")
@click.option("--confidence-level", type=float, metavar="LEVEL", help="0.95 by default.")
@click.option(
    "--alternative",
    type=click.Choice(["two-sided", "less", "greater"]),
    help="less gives only an upper limit on pi, and greater only a lower limit.",
)
@click.option(
    "--interval",
    type=click.Choice(["calibrated", "percentile", "basic", "likelihood"]),
    help="calibrated, the default, keeps its level. The others reproduce published work.",
)
@click.option("--n", type=int, metavar="NUMBER", help="The sample size, for proportions.")
@click.option(
    "--fixed",
    type=click.Choice(["total", "rows", "columns"]),
    help="Which totals the sampling design fixed.",
)
@click.option("--seed", type=int, metavar="NUMBER", help="Repeats a run. The report shows it.")
def bootstrap(problem: Problem, output: Output) -> None:
    """Estimate pi and pi*, with a confidence interval.

    FILE is text (CSV, TSV or spaces), a workbook, Parquet, a .npy stack, or - for standard input.
    """
    table = problem.table
    if table.labels and problem.empty_groups.any():
        kept = [np.flatnonzero(~problem.empty_groups), *map(np.arange, table.values.shape[1:])]
        table = Labelled(table.values[kept[0]], table.labels.take(kept))
    if output.plot and table.values.ndim > 2 and not problem.multiway:
        raise ValueError("--plot shows the bootstrap of one table, not of several.")

    from jaxrank1 import inference

    result = inference.bootstrap(table, **problem.options)
    output.deliver(
        report=result.report,
        fields=lambda: _fields(result),
        columns=lambda: _columns(result),
        figure=result.plot,
    )


def _summary(result: BootstrapResult) -> dict[str, Any]:
    fields = {name: getattr(result, name) for name in ("estimate", "bias", "standard_error")}
    return {**fields, "confidence_interval": result.confidence_interval._asdict()}


def _fields(result: BootstrapResult) -> dict[str, Any]:
    names = ("confidence_level", "alternative", "interval", "n", "seed", "n_uncertified")
    return {
        **_summary(result),
        "pi_star": _summary(result.pi_star),
        **{name: getattr(result, name) for name in names},
        "n_resamples": result.bootstrap_distribution.shape[-1],
        "groups": _names(result) if np.ndim(result.estimate) else None,
    }


def _columns(result: BootstrapResult) -> dict[str, Any]:
    """One row for each table."""
    columns = {"pi": result.estimate, "pi_star": 1 - result.estimate}
    columns |= result.confidence_interval._asdict()
    for name in ("bias", "standard_error", "confidence_level", "n", "seed", "n_uncertified"):
        columns[name] = getattr(result, name)
    shape = np.shape(result.estimate)
    flat = {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
    return {"group": _names(result), **flat} if shape else flat


def _names(result: BootstrapResult) -> list[str]:
    return table_names(np.shape(result.estimate), result.labels)
