"""The options that say which model to fit and how, for every command that solves."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import numpy as np

from jaxrank1.cli.errors import friendly_errors, note
from jaxrank1.cli.source import column_names
from jaxrank1.messages import listing
from jaxrank1.options import Method, ModelName, Precision
from jaxrank1.tables.labels import Labelled
from jaxrank1.tables.named_axes import read_model
from jaxrank1.tables.read import TableFile

if TYPE_CHECKING:
    from jaxrank1.models.custom import LogLinear


@dataclasses.dataclass(frozen=True)
class Job:
    """A file's tables, and the options that the user gave for the Python call."""

    table: Labelled
    options: dict[str, Any]
    empty_groups: np.ndarray
    """Marks the groups of --by in which nothing was counted."""

    @property
    def multiway(self) -> bool:
        return "groups" in self.options or "given" in self.options


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Read the file, and hand the command a `job` in place of `source` and its own options.

    Put it below `table_source` and `output_options`.
    """

    @model_flags
    @functools.wraps(command)
    def wrapper(source: TableFile, output: Any, **options: Any) -> None:
        command(job=load(source, **options), output=output)

    return wrapper


def model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Only the options, for a command that calls `load` itself."""

    @click.option(
        "--model",
        metavar="NAME|FILE",
        multiple=True,
        help=f"{', '.join(get_args(ModelName))}; or a CSV file of a design matrix, with a header, "
        "a line for each cell and perhaps a column called offset.",
    )
    @click.option(
        "--scores",
        metavar="NUMBER,...",
        multiple=True,
        help="An ordinal model's scores. Give it twice for the rows' and then the columns'.",
    )
    @click.option(
        "--free",
        metavar="diagonal|FILE",
        help="Cells to fit exactly: the diagonal, or those that are 1 in a table of 0 and 1.",
    )
    @click.option(
        "--groups",
        metavar="COLUMN[,...]",
        multiple=True,
        help="Columns that form one group. Repeat it for each group. Groups are independent, "
        "or if they overlap, the terms of a hierarchical model.",
    )
    @click.option("--given", metavar="COLUMN[,...]", multiple=True, help="Columns to condition on.")
    @click.option(
        "--method",
        type=click.Choice(get_args(Method)),
        help="auto, the default, proves the optimum wherever it can.",
    )
    @click.option(
        "--time-limit", type=float, metavar="SECONDS", help="How long to search for a proof."
    )
    @click.option("--dtype", type=click.Choice(get_args(Precision)), help="The precision.")
    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        command(**options)

    return wrapper


def load(
    source: TableFile,
    model: tuple[str, ...],
    scores: tuple[str, ...],
    free: str | None,
    groups: tuple[str, ...],
    given: tuple[str, ...],
    **options: Any,
) -> Job:
    if len(model) > 1:
        raise ValueError("Give --model once. jaxrank1 compare takes several.")
    if len(groups) == 1:
        raise ValueError("Give --groups once for each group, as in --groups Hair,Eye --groups Sex.")
    numbered = Path(str(source.path)).suffix.lower() == ".npy"
    axes = [_axes(text, numbered) for text in groups] or None
    strata = [axis for text in given for axis in _axes(text, numbered)]
    with friendly_errors("standard input" if source.path == "-" else source.path):
        table, options["groups"], strata = read_model(source, axes, strata)
    values, labels = table.values, table.labels
    options["given"] = strata or None
    options["model"] = read_model_option(*model) if model else None
    options["scores"] = read_scores(scores)
    if free not in (None, "diagonal"):
        with friendly_errors(f"--free {free}"):
            options["free"] = TableFile(free, totals="keep", unit="counts").read()
    else:
        options["free"] = free
    empty: Any = np.zeros(len(values), bool)
    if source.by is not None and labels is not None and values.any():
        empty = ~values.any((1, 2))
        if names := np.compress(empty, labels.texts(0)).tolist():
            note(f"Groups with nothing counted have no pi: {listing(names)}.")
    given_options = {name: value for name, value in options.items() if value is not None}
    return Job(table, given_options, empty)


def read_model_option(text: str) -> "str | LogLinear":
    """A model's name, which the call checks, or the design in a file."""
    if text in get_args(ModelName) or not (Path(text).suffix or Path(text).is_file()):
        return text
    import pandas as pd

    from jaxrank1.models.custom import LogLinear

    with friendly_errors(f"--model {text}"), open(text, "rb") as file:
        # R and pandas write the names of the rows in a first column that has no title.
        design = pd.read_csv(file).drop(columns="Unnamed: 0", errors="ignore")
        return LogLinear(design.drop(columns="offset", errors="ignore"), design.get("offset"))


def read_scores(texts: tuple[str, ...]) -> list[float] | list[list[float]] | None:
    """One list of scores, or those of the rows and those of the columns."""
    if len(texts) > 2:
        raise ValueError("Give --scores once, or twice: for the rows and then for the columns.")
    try:
        lists = [list(map(float, text.split(","))) for text in texts]
    except ValueError:
        raise ValueError(f"--scores takes numbers between commas, not {listing(texts)}.") from None
    return lists[0] if len(lists) == 1 else lists or None


def _axes(text: str, numbered: bool) -> list[Any]:
    """Names of columns, or for a .npy file, numbers of axes."""
    names = column_names(text)
    return [int(x) if numbered and x.removeprefix("-").isdecimal() else x for x in names]
