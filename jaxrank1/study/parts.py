"""The Parquet files of a study. Each carries its study's id and a checksum of all its bytes."""

import contextlib
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jaxrank1.atomic import replacing
from jaxrank1.study.manifest import Manifest, Part
from jaxrank1.study.scenarios import Study

_KEY = b"jaxrank1"
_MARK, _DIGITS = b" crc32=", 8


class DamagedPart(ValueError):
    """The file is not as it was written."""


def complete_part(
    folder: Path, manifest: Manifest, part: Part, values: Mapping[str, np.ndarray]
) -> None:
    """Store the part. Rows that it has from a shorter study stay, whatever release drew them."""
    with contextlib.suppress(FileNotFoundError):
        old = open_part(folder, manifest, part).read(list(values), use_threads=False)
        values = {x: np.concatenate([column(old, x), new[len(old) :]]) for x, new in values.items()}
    _write_part(folder, manifest, part, values)


def _write_part(
    folder: Path, manifest: Manifest, part: Part, values: Mapping[str, np.ndarray]
) -> None:
    """Store `values`, with nulls in the columns that only other scenarios have."""
    scenario, schema = manifest.study.scenarios[part.scenario], _schema(manifest.study)
    columns = {
        "scenario": pa.DictionaryArray.from_arrays(
            _arrow(np.zeros(part.rows, np.int32)), _text(scenario.name)
        ),
        "n": _arrow(np.full(part.rows, scenario.n[part.size], np.int64)),
        "replicate": _arrow(np.arange(part.first, part.first + part.rows, dtype=np.int64)),
        **{name: _arrow(column) for name, column in values.items()},
    }
    arrays = [columns.get(field.name) or pa.nulls(part.rows, field.type) for field in schema]
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        compression="none",  # Random digits don't compress, and the rest is encoded away.
        use_dictionary=["scenario"],
        column_encoding=dict.fromkeys(["n", "replicate"], "DELTA_BINARY_PACKED"),
        write_statistics=["scenario", "n", "replicate"],
    ) as writer:
        writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
        label = f"{manifest.id} {part.name}".encode() + _MARK + b"0" * _DIGITS
        writer.add_key_value_metadata({_KEY: label})
    data = bytearray(sink.getvalue())
    where, digits = _checksum(data)
    data[where] = digits
    with replacing(folder / part.name) as path:
        path.write_bytes(data)


def open_part(folder: Path, manifest: Manifest, part: Part) -> pq.ParquetFile:
    """The file, checked and in memory. It is short if `replicates` was raised since."""
    path = folder / part.name
    data = path.read_bytes()
    where, digits = _checksum(data)
    if data[where] != digits:
        raise DamagedPart(f"{path} is damaged")
    file = pq.ParquetFile(pa.BufferReader(data))
    study, name, _ = file.metadata.metadata[_KEY].decode().split()
    if study != manifest.id:
        raise ValueError(f"{path} is a part of another study. Move it out of the folder.")
    if name != part.name:
        raise DamagedPart(f"{path} is a copy of {name}")
    return file


def column(table: pa.Table, name: str) -> np.ndarray:
    """A column without nulls. Arrow's own conversions would import pandas."""
    array = table[name].combine_chunks()
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def _arrow(values: np.ndarray) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(data))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _text(text: str) -> pa.Array:
    data = text.encode()
    ends = np.array([0, len(data)], np.int32)
    return pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(ends), pa.py_buffer(data)])


def _schema(study: Study) -> pa.Schema:
    """The same for every part, because readers take the columns of a folder from one file."""
    optional = ["low", "high"] * any(scenario.interval for scenario in study.scenarios)
    optional += ["pvalue"] * any(scenario.test for scenario in study.scenarios)
    always = {
        "scenario": pa.dictionary(pa.int32(), pa.string()),
        "n": pa.int64(),
        "replicate": pa.int64(),
        "pi": pa.float64(),
        "certified": pa.bool_(),
    }
    return pa.schema(
        [pa.field(name, kind, nullable=False) for name, kind in always.items()]
        + [pa.field(name, pa.float64()) for name in optional]
    )


def _checksum(data: bytes | bytearray) -> tuple[slice, bytes]:
    """Where the digits lie, and what they should be: the CRC-32 of all the other bytes."""
    start, view = data.rfind(_MARK) + len(_MARK), memoryview(data)
    crc = zlib.crc32(view[start + _DIGITS :], zlib.crc32(view[:start]))
    return slice(start, start + _DIGITS), b"%08x" % crc
