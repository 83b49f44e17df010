"""`jaxrank1 fit`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import click

from jaxrank1.cli import fit_files
from jaxrank1.cli.errors import friendly_errors, note
from jaxrank1.cli.models import Problem, model_options
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.source import table_source
from jaxrank1.display.plots import plot_fit
from jaxrank1.display.report import fit_report
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    from jaxrank1.solver import Fit


@click.command()
@friendly_errors()
@table_source
@output_options
@model_options
@click.option("--time-limit", type=float, metavar="SECONDS", help="How long to search for a proof.")
@click.option(
    "--invalid",
    type=click.Choice(["raise", "nan"]),
    help="Whether an invalid table in a .npy stack is an error (the default) or has no pi.",
)
def fit(problem: Problem, output: Output) -> None:
    """Split a table into its largest independent part and a residual.

    FILE is text (CSV, TSV or spaces), a workbook, Parquet, a .npy stack, or - for standard input.
    """
    if problem.multiway:
        _fit_multiway(problem, output)
        return

    from jaxrank1.solver import solve
    from jaxrank1.solver.models import free_mask

    # The labels stay apart, because labelled values would cost the import of pandas.
    tables, labels = problem.table.values, problem.table.labels
    options = {"invalid": "nan" if problem.empty_groups.any() else "raise", **problem.options}
    options["free"] = free_mask(options.get("free"), tables.shape[-2:], labels)
    try:
        result = solve(tables, **options)
    except KeyboardInterrupt as interrupt:
        if (so_far := getattr(interrupt, "fit", None)) is None:
            raise
        note("Interrupted. These are the results so far.")
        _deliver(so_far, labels, output)
        raise SystemExit(130) from None
    _deliver(result, labels, output)


def _deliver(result: Fit, labels: Labels | None, output: Output) -> None:
    output.deliver(
        report=lambda: fit_report(result, labels),
        fields=lambda: fit_files.two_way_fields(result, labels),
        columns=lambda: fit_files.two_way_columns(result, labels),
        figure=lambda: plot_fit(result, labels),
    )


def _fit_multiway(problem: Problem, output: Output) -> None:
    if output.plot or "time_limit" in problem.options:
        raise ValueError("--plot and --time-limit are for two-way tables, not --groups or --given.")

    from jaxrank1.solver.multiway import solve_multiway

    result, labels = solve_multiway(problem.table, **problem.options), problem.table.labels
    bare = dataclasses.replace(result, labels=None)
    output.deliver(
        report=result.report,
        fields=lambda: fit_files.multiway_fields(bare, labels),
        columns=lambda: fit_files.multiway_columns(bare, labels),
    )
