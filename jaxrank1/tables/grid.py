"""Turn the bytes of a text file, a workbook or a Parquet file into lines of text cells."""

from __future__ import annotations

import csv
import datetime
import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import itemgetter
from typing import TYPE_CHECKING

from jaxrank1.messages import NAME, Blank, listing, option, quote

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 20_000_000
CHARACTER = Blank("CHARACTER")

_DELIMITERS = ",;\t| "
_DIALECT_SAMPLE = 20_000
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]")


@dataclass(frozen=True)
class Grid:
    """The lines that aren't empty, each with its number in the file.

    The cells of a workbook or a Parquet file are spelled as in a comma-separated file.
    """

    lines: list[tuple[str, ...]]
    numbers: list[int]
    delimiter: str = ","

    def describe(self, index: int) -> str:
        cells = self.delimiter.join(self.lines[index]).rstrip(self.delimiter)
        return f"line {self.numbers[index]:,} ({quote(cells)})"


def from_text(data: bytes, encoding: str | None, delimiter: str | None) -> Grid:
    import chardet
    import clevercsv

    encoding = encoding or chardet.detect(data, max_bytes=len(data))["encoding"] or "utf-8"
    try:
        text = _clean(io.TextIOWrapper(io.BytesIO(data), encoding).read())
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"Cannot read it as text ({error}). Give {option('encoding', NAME)} if it is text. "
            "Workbooks, Parquet and .npy files are known by their extensions."
        ) from None

    quotes = '"'
    if delimiter is None:
        sample = text if len(text) < _DIALECT_SAMPLE else text[:_DIALECT_SAMPLE].rsplit("\n", 1)[0]
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
        if dialect is None:
            raise ValueError(
                f"Cannot tell what separates the cells. Give {option('delimiter', CHARACTER)}."
            )
        delimiter, quotes = dialect.delimiter or ",", dialect.quotechar or quotes
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError(f"{option('delimiter', delimiter)} must be one separating character.")
    if delimiter == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))

    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, quotechar=quotes, skipinitialspace=True, strict=True
    )
    try:
        return _grid(reader, delimiter)
    except csv.Error as error:
        raise ValueError(f"Line {reader.line_num:,}: {error}. Is a quote left open?") from None


def from_workbook(data: bytes, sheet: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise ValueError(f"There is no sheet {quote(sheet)}, only {listing(names)}.")
        chosen = [sheet] if sheet else names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen]
    except CalamineError as error:
        raise ValueError(f"Cannot read the workbook: {error}.") from None
    filled = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
    if len(filled) > 1:
        raise ValueError(
            f"The workbook has several sheets: {listing(sheet.name for sheet in filled)}. "
            f"Choose one with {option('sheet', NAME)}."
        )
    check_size(filled[0].height * filled[0].width)
    return _grid(map(_spell, row) for row in filled[0].to_python(skip_empty_area=False))


def read_parquet(data: bytes) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        return file.read().to_pandas()
    except pyarrow.ArrowException as error:
        raise ValueError(f"Cannot read the Parquet file: {error}") from None


def from_frame(frame: pd.DataFrame) -> Grid:
    """The frame's columns under their names, after any index levels that have names."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for name, column in frame.items():
        try:
            codes, values = column.factorize()
        except TypeError:  # Lists and structures are not hashable.
            codes, values = column.astype(str).factorize()
        texts = [*map(_spell, values.tolist()), ""]  # A missing value has the code −1.
        columns.append([_spell(name), *map(texts.__getitem__, codes.tolist())])
    return _grid(zip(*columns, strict=True))


def transpose(lines: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """Like zip(*lines), which is slow for a million lines."""
    return [list(map(itemgetter(j), lines)) for j in range(len(lines[0]))]


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"It has {cells:,} cells, and the limit is {MAX_CELLS:,}.")


def _grid(rows: Iterable[Iterable[str]], delimiter: str = ",") -> Grid:
    # Records repeat a few labels, which share their memory once they are interned.
    lines = [tuple(map(sys.intern, map(str.strip, row))) for row in rows]
    filled = list(map(any, lines))
    if not any(filled):
        raise ValueError("It is empty.")
    return Grid(list(compress(lines, filled)), list(compress(count(1), filled)), delimiter)


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _spell(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return _clean(value) if isinstance(value, str) else str(value)
