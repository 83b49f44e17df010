"""The options that say which model to fit and how, for every command that solves."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import numpy as np

from jaxrank1.cli.errors import friendly_errors, note
from jaxrank1.cli.source import column_names, reading
from jaxrank1.messages import listing
from jaxrank1.options import MODEL_NAMES, Method, Precision
from jaxrank1.tables.labels import Labelled
from jaxrank1.tables.named_axes import read_model
from jaxrank1.tables.read import TableFile

if TYPE_CHECKING:
    from jaxrank1.models.custom import LogLinear

_FREE_DIAGONAL = "+diagonal"

given_option = click.option(
    "--given", metavar="COLUMN[,...]", multiple=True, help="Columns to condition on."
)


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
        help=f"{', '.join(MODEL_NAMES)}; or a CSV file of a design matrix, with a header, a line "
        f"for each cell and perhaps a column called offset. {_FREE_DIAGONAL} after it frees the "
        "diagonal.",
    )
    @click.option(
        "--scores",
        metavar="[LABEL=]NUMBER,...",
        multiple=True,
        help="An ordinal model's scores, by label or in the table's order. Give it twice for the "
        "rows' and then the columns'.",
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
    @given_option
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
    if free is not None and model and model[0].endswith(_FREE_DIAGONAL):
        raise ValueError(f"Give either --free or {_FREE_DIAGONAL}, not both.")
    if len(groups) == 1:
        raise ValueError("Give --groups once for each group, as in --groups Hair,Eye --groups Sex.")
    numbered = Path(str(source.path)).suffix.lower() == ".npy"
    axes = [_axes(text, numbered) for text in groups] or None
    strata = [axis for text in given for axis in _axes(text, numbered)]
    with reading(source):
        table, options["groups"], strata = read_model(source, axes, strata)
    values, labels = table.values, table.labels
    options["given"] = strata or None
    options["scores"] = read_scores(scores)
    if free not in (None, "diagonal"):
        with friendly_errors(f"--free {free}"):
            options["free"] = TableFile(free, totals="keep", unit="counts").read()
    else:
        options["free"] = free
    if model:
        options |= read_model_option(*model)
    empty: Any = np.zeros(len(values), bool)
    if source.by is not None and labels is not None and values.any():
        empty = ~values.reshape(len(values), -1).any(1)
        if names := np.compress(empty, labels.texts(0)).tolist():
            note(f"Groups with nothing counted have no pi: {listing(names)}.")
    given_options = {name: value for name, value in options.items() if value is not None}
    return Job(table, given_options, empty)


def read_model_option(text: str) -> dict[str, Any]:
    """The keywords that one --model stands for."""
    free = {"free": "diagonal"} if text.endswith(_FREE_DIAGONAL) else {}
    return {"model": _model(text.removesuffix(_FREE_DIAGONAL)), **free}


def _model(text: str) -> "str | LogLinear":
    """A model's name, which the call checks, or the design in a file."""
    if text in MODEL_NAMES or not (Path(text).suffix or Path(text).is_file()):
        return text
    import pandas as pd

    from jaxrank1.models.custom import LogLinear

    with friendly_errors(f"--model {text}"), open(text, "rb") as file:
        # R and pandas write the names of the rows in a first column that has no title.
        design = pd.read_csv(file).drop(columns="Unnamed: 0", errors="ignore")
        return LogLinear(design.drop(columns="offset", errors="ignore"), design.get("offset"))


def read_scores(texts: tuple[str, ...]) -> object:
    """One set of scores, or those of the rows and those of the columns."""
    if len(texts) > 2:
        raise ValueError("Give --scores once, or twice: for the rows and then for the columns.")
    try:
        sides = list(map(_scores, texts))
    except ValueError:
        raise ValueError(
            f"--scores takes numbers between commas, or LABEL=NUMBER for each category, not "
            f"{listing(texts)}."
        ) from None
    return sides[0] if len(sides) == 1 else sides or None


def _scores(text: str) -> list[float] | dict[str, float]:
    if "=" not in text:
        return list(map(float, text.split(",")))
    pairs = [item.rsplit("=", 1) for item in column_names(text)]
    if len(scores := {label: float(number) for label, number in pairs}) < len(pairs):
        raise ValueError("A label comes twice.")
    return scores


def _axes(text: str, numbered: bool) -> list[Any]:
    """Names of columns, or for a .npy file, numbers of axes."""
    names = column_names(text)
    return [int(x) if numbered and x.removeprefix("-").isdecimal() else x for x in names]
