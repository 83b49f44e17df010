"""--json, --out and --plot, for every command."""

import functools
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.display.blocks import Block, as_text
from jaxrank1.display.export import DATA_SUFFIXES, PLOT_SUFFIXES, save, to_json
from jaxrank1.display.plots import require_matplotlib
from jaxrank1.display.result import Result


@dataclass(frozen=True)
class Output:
    """Where the user wants the results."""

    as_json: bool
    out: Path | None
    plot: Path | None

    def spare(self, source: str) -> None:
        """Refuse to save over a further input."""
        for option, path in (("--out", self.out), ("--plot", self.plot)):
            _destination(
                option, str(path) if path else None, (*DATA_SUFFIXES, *PLOT_SUFFIXES), source
            )

    def deliver(self, result: Result) -> None:
        """Print and save."""
        if self.as_json:
            click.echo(to_json(result))
        else:
            print_report(result._report())
        for path in filter(None, (self.out, self.plot)):
            with friendly_errors(path):
                save(result, path)


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --json, --out and --plot, which it receives as `output`, an Output.

    Put it below `table_source`. The destinations are checked before the command does any work.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not the report.")
    @click.option("--out", metavar="FILE", help="Save the results as .csv, .json or .parquet.")
    @click.option("--plot", metavar="FILE", help="Save a plot as .png, .svg or .pdf.")
    @functools.wraps(command)
    def wrapper(as_json: bool, out: str | None, plot: str | None, **options: Any) -> None:
        source = options["source"].path if "source" in options else None
        if plot is not None:
            require_matplotlib()
        output = Output(
            as_json,
            _destination("--out", out, DATA_SUFFIXES, source),
            _destination("--plot", plot, PLOT_SUFFIXES, source),
        )
        command(output=output, **options)

    return wrapper


def print_report(blocks: Sequence[Block]) -> None:
    width = max(shutil.get_terminal_size().columns, 60) if sys.stdout.isatty() else 100
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(as_text(blocks, width).encode(encoding, "backslashreplace").decode(encoding))


def _destination(
    option: str, name: str | None, suffixes: Sequence[str], source: str | None
) -> Path | None:
    if name is None:
        return None
    path = Path(name).expanduser()
    if path.suffix.lower() not in suffixes:
        problem = f"the name must end in one of {', '.join(suffixes)}"
    elif not path.parent.is_dir():
        problem = f"there is no folder {path.parent}"
    elif path.exists() and not path.is_file():
        problem = "that is not an ordinary file"
    elif not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
        problem = "there is no permission to write there"
    elif source is not None and _is_source(path, source):
        problem = "that is the input, which would be lost"
    else:
        return path
    raise ValueError(f"{option} {name}: {problem}.")


def _is_source(path: Path, source: str) -> bool:
    try:
        read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).expanduser().stat()
        return os.path.samestat(read, path.stat())
    except OSError:
        return False
