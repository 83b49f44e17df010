"""The options of the commands that resample, and the tables that they take."""

import dataclasses
from collections.abc import Callable
from typing import get_args

import click
import numpy as np

from jaxrank1.cli.models import Job
from jaxrank1.options import Alternative, Fixed, Interval
from jaxrank1.tables.labels import Labelled

Command = Callable[..., None]

sample_size = click.option(
    "--n", type=float, metavar="NUMBER", help="The sample size, for proportions or weighted counts."
)
seed = click.option(
    "--seed", type=int, metavar="NUMBER", help="Repeats a run. The report shows it."
)
confidence_level = click.option(
    "--confidence-level", type=float, metavar="LEVEL", help="0.95 by default."
)
_fixed = click.option(
    "--fixed", type=click.Choice(get_args(Fixed)), help="Which totals the design fixed."
)
_alternative = click.option(
    "--alternative",
    type=click.Choice(get_args(Alternative)),
    help="less gives only an upper limit on pi, and greater only a lower limit.",
)
_interval = click.option(
    "--interval",
    type=click.Choice(get_args(Interval)),
    help="calibrated, the default, keeps its level. The others reproduce published work.",
)


def n_resamples(default: str) -> Callable[[Command], Command]:
    return click.option("--n-resamples", type=int, metavar="NUMBER", help=f"{default} by default.")


def draw_options(command: Command) -> Command:
    return n_resamples("Up to 9999")(_fixed(seed(command)))


def interval_options(command: Command) -> Command:
    return confidence_level(_alternative(_interval(command)))


def counted(job: Job) -> Labelled:
    """The tables, without the groups in which nothing was counted."""
    table = job.table
    if not (table.labels and job.empty_groups.any()):
        return table
    kept = [np.flatnonzero(~job.empty_groups), *map(np.arange, table.values.shape[1:])]
    return dataclasses.replace(table, values=table.values[kept[0]], labels=table.labels.take(kept))
