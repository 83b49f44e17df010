"""`jaxrank1 pairs`."""

import dataclasses
from typing import Any, get_args

import click

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.models import given_option
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.resampling import confidence_level, n_resamples, seed
from jaxrank1.cli.source import column_names, reading, records_source
from jaxrank1.options import PairModel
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
@given_option
@click.option(
    "--model",
    type=click.Choice(get_args(PairModel)),
    help="What holds within the strata of --given: independence, or one odds ratio for them all.",
)
@records_source
@output_options
@click.option(
    "--top", type=click.IntRange(1), default=20, metavar="NUMBER", help="Print so many pairs."
)
@n_resamples("199")
@confidence_level
@seed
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

    FILE has a line for each respondent. --out saves every pair, and --plot draws them.
    """
    named, conditions = ([x for text in y for x in column_names(text)] for y in (columns, given))
    with reading(source):
        variables = read_variables(source, named or None, against, conditions)

    from jaxrank1.inference.pairs import screen

    found = screen(variables, **{name: x for name, x in options.items() if x is not None})
    output.deliver(dataclasses.replace(found, top=top))
