"""The FILE argument and the options that say how to read it, for every command."""

import csv
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import click

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.tables.read import TableFile
from jaxrank1.tables.reading import CHOICES
from jaxrank1.tables.survey_file import SurveyFile

# Each option's word for its value, unless it has choices, and its explanation.
_OPTIONS = {
    "rows": ("COLUMN", "For records or one cell a line: the column of row categories."),
    "cols": ("COLUMN", "The column of column categories."),
    "count": ("COLUMN", "The column of counts, or 1 to count each line once."),
    "by": ("COLUMN", "Make one table for each value of this column."),
    "weights": ("COLUMN", "For a survey's records: the column of sampling weights."),
    "clusters": ("COLUMN", "The column of primary sampling units."),
    "strata": ("COLUMN", "The column of the design's strata."),
    "totals": (None, "Leave out what looks like totals or percentages, or keep it as data."),
    "labels": (None, "Which labels a two-way table has."),
    "unit": (None, "Whether the numbers count observations, or are percentages or weights."),
    "missing": (None, "What to do with lines whose category is blank or NA."),
    "missing_codes": ("CODE[,...]", "Categories that mean no answer, such as -9."),
    "spellings": (None, "Whether 'Yes' and 'yes' are one category."),
    "decimal": (None, "The decimal mark."),
    "sheet": ("NAME", "The sheet of a workbook."),
    "delimiter": ("CHARACTER", "What separates cells, if it is detected wrongly."),
    "encoding": ("NAME", "The text's encoding, if it is detected wrongly."),
}


_OF_TABLES = ("rows", "cols", "by", "labels", "unit")


def table_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command FILE and the reading options, which it receives as `source`, a TableFile."""
    return _source(command, list(_OPTIONS), SurveyFile.or_plain)


def records_source(command: Callable[..., None]) -> Callable[..., None]:
    """The same for a command that takes a file of records whole. It receives a SurveyFile."""
    return _source(command, [x for x in _OPTIONS if x not in _OF_TABLES], lambda file: file)


def _source(
    command: Callable[..., None], names: list[str], settle: Callable[[SurveyFile], TableFile]
) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(path: str, **options: Any) -> None:
        file = SurveyFile(path, **{name: options.pop(name) for name in names})
        command(source=settle(file), **options)

    for name in reversed(names):
        word, explanation = _OPTIONS[name]
        choices = click.Choice(CHOICES[name]) if name in CHOICES else None
        flag = f"--{name.replace('_', '-')}"
        click.option(flag, metavar=word, type=choices, help=explanation)(wrapper)
    return click.argument("path", metavar="FILE")(wrapper)


def reading(source: TableFile) -> AbstractContextManager[None]:
    """Errors in the block name the file."""
    return friendly_errors("standard input" if source.path == "-" else source.path)


def column_names(text: str) -> list[str]:
    """Names between commas, quoted as in a CSV file."""
    return next(csv.reader([text], skipinitialspace=True), [])
