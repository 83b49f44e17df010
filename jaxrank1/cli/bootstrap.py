"""`jaxrank1 bootstrap`."""

import dataclasses
from typing import get_args

import click
import numpy as np

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.models import Job, model_options
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.source import table_source
from jaxrank1.options import Alternative, Fixed, Interval


@click.command()
@friendly_errors()
@table_source
@output_options
@model_options
@click.option("--n-resamples", type=int, metavar="NUMBER", help="9999 by default.")
@click.option("--confidence-level", type=float, metavar="LEVEL", help="0.95 by default.")
@click.option(
    "--alternative",
    type=click.Choice(get_args(Alternative)),
    help="less gives only an upper limit on pi, and greater only a lower limit.",
)
@click.option(
    "--interval",
    type=click.Choice(get_args(Interval)),
    help="calibrated, the default, keeps its level. The others reproduce published work.",
)
@click.option("--n", type=int, metavar="NUMBER", help="The sample size, for proportions.")
@click.option(
    "--fixed",
    type=click.Choice(get_args(Fixed)),
    help="Which totals the sampling design fixed.",
)
@click.option("--seed", type=int, metavar="NUMBER", help="Repeats a run. The report shows it.")
def bootstrap(job: Job, output: Output) -> None:
    """Estimate pi and pi*, with a confidence interval.

    FILE is text (CSV, TSV or spaces), a workbook, Parquet, a Stata, SPSS or SAS file, a .npy
    stack, or - for standard input.
    """
    table = job.table
    if table.labels and job.empty_groups.any():
        kept = [np.flatnonzero(~job.empty_groups), *map(np.arange, table.values.shape[1:])]
        table = dataclasses.replace(
            table, values=table.values[kept[0]], labels=table.labels.take(kept)
        )
    if output.plot and table.values.ndim > 2 and not job.multiway:
        raise ValueError("--plot shows the bootstrap of one table, not of several.")

    from jaxrank1.inference.bootstrap import bootstrap

    output.deliver(bootstrap(table, **job.options))
