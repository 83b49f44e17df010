"""`jaxrank1 fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
import numpy as np

from jaxrank1.cli.errors import friendly_errors, note
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.source import load, table_source
from jaxrank1.display.plots import plot_fit
from jaxrank1.display.report import fit_report
from jaxrank1.tables.labels import Labels
from jaxrank1.tables.messages import listing
from jaxrank1.tables.read import TableFile

if TYPE_CHECKING:
    from jaxrank1.solver import Fit

_PER_TABLE = ("pi", "pi_star", "upper_bound", "certified")


@click.command()
@friendly_errors()
@table_source
@output_options
@click.option(
    "--method",
    type=click.Choice(["auto", "exact", "branch", "local", "levin"]),
    help="auto, the default, proves the optimum wherever it can.",
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="How long to search for a proof.")
@click.option("--dtype", type=click.Choice(["float64", "float32"]), help="The working precision.")
@click.option(
    "--invalid",
    type=click.Choice(["raise", "nan"]),
    help="Whether an invalid table in a .npy stack is an error (the default) or has no pi.",
)
def fit(source: TableFile, output: Output, **options: Any) -> None:
    """Split a table into its largest independent part and a residual.

    FILE is text (CSV, TSV or spaces), a workbook, Parquet, a .npy stack, or - for standard input.
    """
    tables, labels = load(source)
    options = {name: value for name, value in options.items() if value is not None}
    if source.by is not None and labels is not None and tables.any():
        options.setdefault("invalid", "nan")
        if empty := [g for g, t in zip(labels.texts(0), tables, strict=True) if not t.any()]:
            note(f"Groups with nothing counted have no pi: {listing(empty)}.")

    from jaxrank1.solver import solve

    # The labels stay apart, because labelled values would cost the import of pandas.
    try:
        result = solve(tables, **options)
    except KeyboardInterrupt as interrupt:
        if (so_far := getattr(interrupt, "fit", None)) is None:
            raise
        note("Interrupted. These are the results so far.")
        _deliver(so_far, labels, output)
        raise SystemExit(130) from None
    _deliver(result, labels, output)


def _deliver(result: Fit, labels: Labels | None, output: Output) -> None:
    output.deliver(
        report=lambda: fit_report(result, labels),
        fields=lambda: _fields(result, labels),
        columns=lambda: (_per_table if result.table.ndim > 2 else _per_cell)(result, labels),
        figure=lambda: plot_fit(result, labels),
    )


def _fields(result: Fit, labels: Labels | None) -> dict[str, Any]:
    names = (*_PER_TABLE, "converged", "method", "r", "s", "model", "residual")
    fields = {name: getattr(result, name) for name in names}
    axes = ("groups", "rows", "cols")[-result.table.ndim :]
    fields["labels"] = labels and {name: labels.texts(k) for k, name in enumerate(axes)}
    return fields


def _per_cell(result: Fit, labels: Labels | None) -> dict[str, Any]:
    labels = labels or Labels.numbered(result.table.shape)
    rows, cols = labels.texts(0), labels.texts(1)
    return {
        "row": [row for row in rows for _ in cols],
        "col": cols * len(rows),
        "count": result.table.ravel(),
        "model": result.model.ravel(),
        "residual": result.residual.ravel(),
        "r": np.repeat(result.r, len(cols)),
        "s": np.tile(result.s, len(rows)),
        **{name: np.full(result.table.size, getattr(result, name)) for name in _PER_TABLE},
    }


def _per_table(result: Fit, labels: Labels | None) -> dict[str, Any]:
    size = result.pi.size
    columns: dict[str, Any] = {"group": labels.texts(0)} if labels else {"table": np.arange(size)}
    columns.update({name: getattr(result, name).ravel() for name in _PER_TABLE})
    labels = labels or Labels.numbered(result.table.shape)
    for name, axis in (("r", -2), ("s", -1)):
        for k, text in enumerate(labels.texts(axis)):
            columns[f"{name}_{text}"] = getattr(result, name)[..., k].ravel()
    return columns
