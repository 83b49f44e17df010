"""`jaxrank1 pairs`."""

import dataclasses
from typing import Any

import click

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.source import column_names, records_source
from jaxrank1.tables.survey_file import SurveyFile
from jaxrank1.tables.variables import read_variables


@click.command()
@friendly_errors()
@click.option(
    "--columns",
    metavar="COLUMN[,...]",
    multiple=True,
    help="The variables. By default, every column of categories.",
)
@click.option("--against", metavar="COLUMN", help="Pair each variable with this one alone.")
@click.option("--given", metavar="COLUMN[,...]", multiple=True, help="Columns to condition on.")
@records_source
@output_options
@click.option(
    "--top", type=click.IntRange(1), default=20, metavar="NUMBER", help="Print so many pairs."
)
@click.option("--n-resamples", type=int, metavar="NUMBER", help="199 by default.")
@click.option("--confidence-level", type=float, metavar="LEVEL", help="0.95 by default.")
@click.option("--seed", type=int, metavar="NUMBER", help="Repeats a run. The report shows it.")
def pairs(
    source: SurveyFile,
    output: Output,
    columns: tuple[str, ...],
    against: str | None,
    given: tuple[str, ...],
    top: int,
    **options: Any,
) -> None:
    """Screen every pair of variables, with the surest associations first.

    FILE has a line for each respondent. --out saves every pair, and --plot draws a heat map.
    """
    named, conditions = ([x for text in y for x in column_names(text)] for y in (columns, given))
    with friendly_errors("standard input" if source.path == "-" else source.path):
        variables = read_variables(source, named or None, against, conditions)

    from jaxrank1.inference.pairs import screen

    found = screen(variables, **{name: x for name, x in options.items() if x is not None})
    output.deliver(dataclasses.replace(found, top=top))
