"""The FILE argument and the options that say how to read it, for every command."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import click

from jaxrank1.tables.long import MISSING, SPELLINGS
from jaxrank1.tables.numerals import DECIMALS
from jaxrank1.tables.read import TableFile
from jaxrank1.tables.totals import TOTALS
from jaxrank1.tables.wide import LABELS

# An option has either its choices or a word for its value.
_OPTIONS: dict[str, tuple[tuple[str, ...] | str, str]] = {
    "rows": ("COLUMN", "For records or one cell a line: the column of row categories."),
    "cols": ("COLUMN", "The column of column categories."),
    "count": ("COLUMN", "The column of counts, or 1 to count each line once."),
    "by": ("COLUMN", "Make one table for each value of this column."),
    "totals": (TOTALS, "Leave out what looks like totals, or keep it as data."),
    "labels": (LABELS, "Which labels a two-way table has."),
    "missing": (MISSING, "What to do with lines whose category is blank or NA."),
    "spellings": (SPELLINGS, "Whether 'Yes' and 'yes' are one category."),
    "decimal": (DECIMALS, "The decimal mark."),
    "sheet": ("NAME", "The sheet of a workbook."),
    "delimiter": ("CHARACTER", "What separates cells, if it is detected wrongly."),
    "encoding": ("NAME", "The text's encoding, if it is detected wrongly."),
}


def table_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command FILE and the reading options, which it receives as `source`, a TableFile."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        fields = {field.name: options.pop(field.name) for field in dataclasses.fields(TableFile)}
        command(source=TableFile(**fields), **options)

    for name, (values, explanation) in reversed(_OPTIONS.items()):
        if isinstance(values, str):
            click.option(f"--{name}", metavar=values, help=explanation)(wrapper)
        else:
            click.option(f"--{name}", type=click.Choice(values), help=explanation)(wrapper)
    return click.argument("path", metavar="FILE")(wrapper)
