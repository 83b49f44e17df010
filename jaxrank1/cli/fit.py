"""`jaxrank1 fit`."""

from typing import get_args

import click

from jaxrank1.cli.errors import friendly_errors, note
from jaxrank1.cli.models import Job, model_options
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.source import table_source
from jaxrank1.options import Invalid


@click.command()
@friendly_errors()
@table_source
@output_options
@model_options
@click.option(
    "--invalid",
    type=click.Choice(get_args(Invalid)),
    help="Whether an invalid table in a .npy stack is an error (the default) or has no pi.",
)
def fit(job: Job, output: Output) -> None:
    """Split a table into its largest independent part and a residual.

    FILE is text (CSV, TSV or spaces), a workbook, Parquet, a Stata, SPSS or SAS file, a .npy
    stack, or - for standard input.
    """
    from jaxrank1.solver import solve

    call = solve.solve_multiway if job.multiway else solve.solve
    options = {"invalid": "nan" if job.empty_groups.any() else "raise", **job.options}
    try:
        output.deliver(call(job.table, **options))
    except solve.Interrupted as interrupt:
        note("Interrupted. These are the results so far.")
        output.deliver(interrupt.fit)
        raise SystemExit(130) from None
