"""From a path to a frame, by the file's extension."""

import contextlib
import importlib
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jaxrank1.messages import listing
from jaxrank1.tables.files import survey, workbook
from jaxrank1.tables.files.grid import Grid
from jaxrank1.tables.files.text import Text
from jaxrank1.tables.frame import Frame, from_pandas
from jaxrank1.tables.reading import Reading

MAX_BYTES = 100_000_000
MAX_ARRAY_BYTES = 4_000_000_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def read_frame(
    path: str | os.PathLike[str], reading: Reading, names: Sequence[Hashable] | None
) -> Frame:
    """The records below the line that has these `names` or, with None, the two-way table."""
    data, suffix = _contents(path)
    if suffix in _PARQUET:
        return _read_parquet(data)
    if suffix in survey.READERS:
        return survey.read_survey(data, suffix, Path(path).expanduser(), reading.encoding)
    if suffix == ".npy":
        raise ValueError("A .npy file has no named columns, and can't be compressed.")
    lines: Grid | Text = (
        workbook.read_sheet(data, reading.sheet, merges=suffix != ".ods")
        if suffix in _WORKBOOKS
        else Text.of(data, reading.encoding, reading.delimiter)
    )
    return lines.table(reading.labels) if names is None else lines.records(names)


def read_array(path: str | os.PathLike[str]) -> np.ndarray:
    path = Path(path).expanduser()
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise ValueError(f"It is past the limit of {MAX_ARRAY_BYTES // 10**9} GB.")
    try:
        # Mapping first checks the header against the file's length before memory is taken.
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise ValueError(f"Cannot read it as a NumPy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2:
        raise ValueError(
            f"It holds {array.dtype} values of shape {array.shape}, and not tables of numbers."
        )
    return array


def _contents(path: str | os.PathLike[str]) -> tuple[bytes, str]:
    """The file's bytes and extension, both after it is unpacked."""
    if path == "-":
        return _limited(sys.stdin.buffer), ""
    path = Path(path).expanduser()
    with open(path, "rb") as file:
        suffix = path.suffix.lower()
        if suffix not in (".zip", *_COMPRESSORS):
            return _limited(file), suffix
        with _unpacking(suffix):
            if suffix != ".zip":
                unpacked = importlib.import_module(_COMPRESSORS[suffix]).open(file)
                return _limited(unpacked), Path(path.stem).suffix.lower()
            archive = zipfile.ZipFile(file)
            names = [x for x in archive.namelist() if x[-1] != "/" and "__MACOSX/" not in x]
            if len(names) != 1:
                raise ValueError(f"The archive must hold one file, but has {listing(names) or 0}.")
            return _limited(archive.open(names[0])), Path(names[0]).suffix.lower()  # type: ignore[arg-type]


@contextlib.contextmanager
def _unpacking(suffix: str) -> Iterator[None]:
    import lzma

    try:
        yield
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise ValueError(f"Cannot unpack it as a {suffix} file: {e}.") from None


def _limited(file: BinaryIO) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"It is past the limit of {MAX_BYTES // 10**6} MB.")
    if not data or data.isspace():
        raise ValueError("It is empty.")
    return data


def _read_parquet(data: bytes) -> Frame:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        workbook.check_size(file.metadata.num_rows * file.metadata.num_columns)
        return from_pandas(file.read().to_pandas())
    except pyarrow.ArrowException as error:
        raise ValueError(f"Cannot read the Parquet file: {error}") from None
