"""Any result as JSON, CSV or Parquet, and its plot as a picture."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.atomic import replacing
from jaxrank1.display.result import Result
from jaxrank1.tables.numerals import is_number

if TYPE_CHECKING:
    import pandas as pd

DATA_SUFFIXES = (".csv", ".json", ".parquet")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def to_json(result: Result) -> str:
    """Valid JSON, with arrays as lists and NaN as null."""
    return json.dumps(_plain(result._record()), allow_nan=False)


def save(result: Result, path: Path) -> None:
    """Write the kind of file that the name asks for. A failure leaves any old one whole."""
    suffix = path.suffix.lower()
    with replacing(path) as temporary:
        if suffix in PLOT_SUFFIXES:
            result.plot().savefig(temporary, format=suffix[1:], dpi=150)
        elif suffix == ".json":
            temporary.write_text(to_json(result) + "\n", encoding="utf-8")
        elif suffix == ".parquet":
            result._saved().to_parquet(temporary, index=False)
        else:
            _write_csv(temporary, result._saved())


def _plain(value: object) -> object:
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


def _write_csv(path: Path, frame: pd.DataFrame) -> None:
    texts = frame.select_dtypes(exclude=["number", "bool"]).astype(object).map(_inert)
    frame = frame.assign(**{str(name): column for name, column in texts.items()})
    # Excel needs the byte-order mark to read anything but ASCII.
    plain = all(str(text).isascii() for text in {*frame.columns, *texts.to_numpy().flat})
    frame.rename(columns=_inert).to_csv(
        path, index=False, encoding="utf-8" if plain else "utf-8-sig", lineterminator="\r\n"
    )


def _inert(value: object) -> object:
    """A label that a spreadsheet would run as a formula gets its usual guard, an apostrophe."""
    formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
    return f"'{value}" if formula and not is_number(str(value)) else value
