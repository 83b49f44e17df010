"""Separated text: its encoding, its dialect and its cells."""

import csv
import dataclasses
import io
import re
from collections.abc import Hashable, Sequence
from itertools import islice

import numpy as np

from jaxrank1.messages import NAME, note, option
from jaxrank1.tables.files.grid import Grid
from jaxrank1.tables.frame import Column, Frame, visible
from jaxrank1.tables.reading import CHARACTER

_SEPARATORS = ",;\t|"
_DIALECT_SAMPLE = 20_000
# From this many bytes on, Arrow's parser saves more time than its import costs.
_BULK = 500_000
_TOP_LINES = 200
_LINE_END = re.compile(rb"[\r\n]")
# The rules of a Markdown or printed table, and a code fence.
_DECORATION = re.compile(r"^[ |:+]*(?:[-=]{2,}[-= |:+]*|[-:| ]*\|[-:| ]*|```\w*)$", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Text:
    data: bytes
    """In UTF-8."""
    delimiter: str
    quote: str

    @classmethod
    def of(cls, data: bytes, encoding: str | None, delimiter: str | None) -> "Text":
        data = _as_utf8(data, encoding)
        if delimiter is None:
            return cls(data, *_dialect(data))
        delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f"{option('delimiter', delimiter)} must be one separating character.")
        return cls(data, delimiter, '"')

    def table(self, labels: str | None) -> Frame:
        return self._grid(self.data).table(labels)

    def records(self, names: Sequence[Hashable]) -> Frame:
        bulk = self._bulk(names) if len(self.data) > _BULK else None
        return bulk or self._grid(self.data).records(names)

    def _grid(self, data: bytes, lines: int | None = None) -> Grid:
        text = _bare(data)
        if self.delimiter == " ":
            text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self.delimiter,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=True,
        )
        try:
            return Grid.of(islice(reader, lines), self.delimiter)
        except csv.Error as error:
            raise ValueError(f"Line {reader.line_num:,}: {error}. Is a quote left open?") from None

    def _bulk(self, names: Sequence[Hashable]) -> Frame | None:
        """The same frame from Arrow's parser, if each line below the header is one record."""
        import pandas as pd
        import pyarrow
        import pyarrow.compute
        import pyarrow.csv

        data, spaced_quote = self.data, f"{self.delimiter} {self.quote}".encode()
        if self.delimiter not in _SEPARATORS or (spaced_quote[-1] in data and spaced_quote in data):
            return None
        newlines = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if len(newlines) <= 2 * _TOP_LINES:
            return None
        top = self._grid(data[: newlines[2 * _TOP_LINES]], _TOP_LINES).records(names)
        above = int(top.numbers[0]) - 1
        data = self._with_whole_notes(data, newlines[-_TOP_LINES] + 1, len(top.columns))
        keys = list(map(str, range(len(top.columns))))
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.py_buffer(data),
                pyarrow.csv.ReadOptions(skip_rows=above, column_names=keys),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self.quote, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pyarrow.string())),
            )
        except pyarrow.ArrowInvalid:
            return None
        if above + table.num_rows != len(newlines) + (not data.endswith(b"\n")):
            return None
        columns = [
            Column(column.name, pd.arrays.ArrowExtensionArray(cells))
            for column, cells in zip(top.columns, table.columns, strict=True)
        ]
        frame = dataclasses.replace(top, columns=columns, numbers=np.arange(len(table)) + above + 1)
        empty = np.ones(len(table), bool)
        for cells in table.columns:
            if empty.any():
                empty &= pyarrow.compute.binary_length(cells).to_numpy() == 0
        return frame.take(~empty) if empty.any() else frame

    def _with_whole_notes(self, data: bytes, start: int, width: int) -> bytes:
        """Give the lines from `start` on that have one cell, as footnotes do, all their cells."""
        mark, end = self.delimiter.encode(), data[start:]
        lone = re.compile(rb"^[^\r\n%b]+(?=\r?$)" % re.escape(mark), re.MULTILINE)
        padded = lone.sub(lambda note: note[0] + mark * (width - 1), end)
        return data if padded == end else data[:start] + padded


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    # Plain ASCII reads the same in every likely encoding, and the detector is slow to import.
    if encoding is None and data.isascii() and b"\0" not in data:
        return data
    if encoding is None:
        import chardet

        eras = chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME
        found = chardet.detect(data, encoding_era=eras, max_bytes=len(data))
        if (encoding := found["encoding"]) is None:
            raise ValueError(
                f"It is not text, but binary data ({found['mime_type']}). Workbooks, Parquet, "
                "Stata, SPSS, SAS, .npy and compressed files are known by their extensions."
            )
        if found["confidence"] < 0.5:
            note(
                f"The text was read as {encoding}. If accents or symbols in the labels look "
                f"wrong, give {option('encoding', NAME)}."
            )
    try:
        return data.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"Cannot read it as {encoding} text: {error}.") from None


def _bare(data: bytes) -> str:
    """The text with one kind of line end, and without what only decorates it."""
    return _DECORATION.sub("", visible(io.TextIOWrapper(io.BytesIO(data), "utf-8").read()))


def _dialect(data: bytes) -> tuple[str, str]:
    """The delimiter and the quote."""
    end = _LINE_END.search(data, _DIALECT_SAMPLE)
    sample = _bare(data[: end and end.start()])
    present = [mark for mark in _SEPARATORS if mark in sample]
    lines = filter(str.strip, sample.split("\n"))
    # With one candidate, on every line, there is nothing for the slow import to detect.
    plain = len(present) == 1 and "'" not in sample and "  " not in sample
    if plain and all(present[0] in line for line in lines):
        return present[0], '"'
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS + " ")
    if dialect is None:
        raise ValueError(
            f"Cannot tell what separates the cells. Give {option('delimiter', CHARACTER)}."
        )
    return dialect.delimiter or ",", dialect.quotechar or '"'
