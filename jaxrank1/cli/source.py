"""The FILE argument and the options that say how to read it, for every command."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import click

from jaxrank1.tables.reading import CHOICES
from jaxrank1.tables.survey import SurveyFile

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


def table_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command FILE and the reading options, which it receives as `source`, a TableFile."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        fields = {field.name: options.pop(field.name) for field in dataclasses.fields(SurveyFile)}
        command(source=SurveyFile(**fields).or_plain(), **options)

    for name, (word, explanation) in reversed(_OPTIONS.items()):
        choices = click.Choice(CHOICES[name]) if name in CHOICES else None
        flag = f"--{name.replace('_', '-')}"
        click.option(flag, metavar=word, type=choices, help=explanation)(wrapper)
    return click.argument("path", metavar="FILE")(wrapper)
