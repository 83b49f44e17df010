"""`jaxrank1 compare`."""

import dataclasses
from typing import Any

import click

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.models import Job, load, model_flags, read_model_option
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.resampling import counted, draw_options, interval_options
from jaxrank1.cli.source import table_source
from jaxrank1.display.result import Result
from jaxrank1.messages import listing
from jaxrank1.tables.alignment import positions
from jaxrank1.tables.labels import Labelled
from jaxrank1.tables.read import TableFile
from jaxrank1.tables.survey import Survey


@click.command()
@friendly_errors()
@table_source
@click.argument("other", required=False)
@click.option(
    "--between",
    nargs=2,
    metavar="GROUP GROUP",
    help="Which groups of --by to compare, if there are more than two.",
)
@output_options
@model_flags
@interval_options
@click.option(
    "--n",
    "sizes",
    type=float,
    multiple=True,
    metavar="NUMBER",
    help="The sample size, for proportions. Give it twice for two samples that differ.",
)
@draw_options
def compare(
    source: TableFile,
    other: str | None,
    between: tuple[str, str] | None,
    output: Output,
    sizes: tuple[float, ...],
    model: tuple[str, ...],
    **options: Any,
) -> None:
    """Compare two samples, or several models of one table.

    \b
    jaxrank1 compare FILE OTHER        two files, read with the same options
    jaxrank1 compare FILE --by COLUMN  two groups of one file
    jaxrank1 compare FILE --model independence --model quasi-independence --model symmetry
    """
    if between and (other is not None or source.by is None):
        raise ValueError("--between names two groups of one file, so give one FILE and --by.")
    if len(sizes) > (1 if len(model) > 1 else 2):
        raise ValueError("Give --n once, or once for each of two samples.")
    options["n"] = sizes[0] if len(sizes) == 1 else sizes or None
    if len(model) > 1:
        if other is not None or source.by is not None:
            raise ValueError("Several models are compared on one table: give one FILE and no --by.")
        output.deliver(_models(load(source, model=(), **options), model))
        return
    if other is None and source.by is None:
        raise ValueError("Give a second file, --by COLUMN, or --model more than once.")
    job = load(source, model=model, **options)
    if other is None:
        samples = _groups(counted(job), between)
    else:
        output.spare(other)
        second = load(dataclasses.replace(source, path=other), model=model, **options)
        samples = [(str(source.path), counted(job)), (other, counted(second))]
    (name, a), (other_name, b) = samples

    from jaxrank1.inference.compare import compare

    output.deliver(dataclasses.replace(compare(a, b, **job.options), _names=(name, other_name)))


def _groups(table: Labelled, between: tuple[str, str] | None) -> list[tuple[str, Labelled]]:
    """Two of the tables along the first axis, with their names."""
    assert table.labels
    names = table.labels.texts(0)
    wanted = between or names
    if len(wanted) != 2 or ((places := positions(wanted, names)) < 0).any():
        raise ValueError(
            f"The groups are {listing(names)}. Name two different ones with --between."
            if len(names) > 1
            else f"There is only the group {listing(names)}, and nothing to compare it with."
        )
    if isinstance(table, Survey):
        parts = table.parts(table.values.ndim - 1)
        return [(names[k], parts[k]) for k in places]
    labels = table.labels.select(range(1, table.values.ndim))
    return [
        (names[k], dataclasses.replace(table, values=table.values[k], labels=labels))
        for k in places
    ]


def _models(job: Job, texts: tuple[str, ...]) -> Result:
    if job.options.pop("alternative", "two-sided") != "two-sided":
        raise ValueError(
            "Models are compared with two-sided intervals, so leave out --alternative."
        )
    models = list(map(read_model_option, texts))
    for line, text in zip(models, texts, strict=True):
        if not isinstance(line["model"], str):
            line["name"] = text

    from jaxrank1.inference.compare_models import compare_models

    return compare_models(job.table, models, **job.options)
