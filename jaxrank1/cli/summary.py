"""`jaxrank1 summary`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.output import Output, output_options


@click.command()
@friendly_errors()
@click.argument("folder", metavar="DIR")
@output_options
def summary(folder: str, output: Output) -> None:
    """Sum up a study, finished or not: bias, RMSE, quantiles, coverage and power."""
    for path in filter(None, (output.out, output.plot)):
        if path.resolve().is_relative_to(Path(folder).expanduser().resolve()):
            raise ValueError(f"Save {path.name} outside {folder}, which must hold only the study.")

    from jaxrank1.study import summarize_study

    result = summarize_study(folder)
    output.deliver(
        report=result.report,
        fields=lambda: {"finished": result.finished, "results": result.records},
        columns=lambda: _columns(result.records),
        figure=result.plot,
    )


def _columns(records: list[dict[str, Any]]) -> dict[str, Any]:
    columns = {name: [record[name] for record in records] for name in records[0]}
    return {name: x if name == "scenario" else np.array(x) for name, x in columns.items()}
