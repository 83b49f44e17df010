"""--json, --out and --plot, for every command."""

import csv
import functools
import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from jaxrank1.atomic import replacing
from jaxrank1.cli.errors import friendly_errors
from jaxrank1.display.blocks import Block, as_text
from jaxrank1.display.plots import require_matplotlib
from jaxrank1.tables.numerals import is_number

_DATA_SUFFIXES = (".csv", ".json", ".parquet")
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")

Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Output:
    """Where the user wants the results."""

    as_json: bool
    out: Path | None
    plot: Path | None

    def deliver(
        self,
        *,
        report: Callable[[], Sequence[Block]],
        fields: Callable[[], Fields],
        columns: Callable[[], Fields],
        figure: Callable[[], Any] | None = None,
    ) -> None:
        """Print and save. `fields` gives the JSON object, and `columns` the saved table."""
        if self.as_json:
            click.echo(to_json(fields()))
        else:
            print_report(report())
        if self.out is not None:
            suffix = self.out.suffix.lower()
            with friendly_errors(self.out), replacing(self.out) as path:
                if suffix == ".json":
                    path.write_text(to_json(fields()) + "\n", encoding="utf-8")
                else:
                    (_write_csv if suffix == ".csv" else _write_parquet)(path, columns())
        if self.plot is not None and figure is not None:
            with friendly_errors(self.plot), replacing(self.plot) as path:
                figure().savefig(path, format=self.plot.suffix[1:].lower(), dpi=150)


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
            _destination("--out", out, _DATA_SUFFIXES, source),
            _destination("--plot", plot, _PLOT_SUFFIXES, source),
        )
        command(output=output, **options)

    return wrapper


def print_report(blocks: Sequence[Block]) -> None:
    width = max(shutil.get_terminal_size().columns, 60) if sys.stdout.isatty() else 100
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(as_text(blocks, width).encode(encoding, "backslashreplace").decode(encoding))


def to_json(fields: Fields) -> str:
    """Valid JSON, with arrays as lists and NaN as null."""
    return json.dumps(_plain(fields), allow_nan=False)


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


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
        return array.tolist()
    return value


def _write_csv(path: Path, columns: Fields) -> None:
    cells = [
        _plain(column) if isinstance(column, np.ndarray) else map(_inert, column)
        for column in columns.values()
    ]
    # Excel needs the byte-order mark to read anything but ASCII.
    texts = [columns, *(c for c in columns.values() if not isinstance(c, np.ndarray))]
    plain = all(str(text).isascii() for column in texts for text in column)
    with open(path, "w", newline="", encoding="utf-8" if plain else "utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, columns))
        writer.writerows(zip(*cells, strict=True))


def _inert(value: object) -> object:
    """A label that a spreadsheet would run as a formula gets its usual guard, an apostrophe."""
    formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
    return f"'{value}" if formula and not is_number(str(value)) else value


def _write_parquet(path: Path, columns: Fields) -> None:
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(dict(columns)), path)
