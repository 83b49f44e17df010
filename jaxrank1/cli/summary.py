"""`jaxrank1 summary`."""

from pathlib import Path

import click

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

    from jaxrank1.study.summary import summarize_study

    output.deliver(summarize_study(folder))
