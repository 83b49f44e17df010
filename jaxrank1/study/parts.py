"""The Parquet files of a study. Each carries an id from its plan, and a checksum."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jaxrank1.atomic import replacing
from jaxrank1.options import StatisticName
from jaxrank1.study.manifest import Manifest, Part
from jaxrank1.study.scenarios import Study

_KEY = b"jaxrank1"
_MARK, _DIGITS = b" crc32=", 8
_ALWAYS = ("scenario", "n", "replicate", "pi", "certified")
_OPTIONAL = ("low", "high", "pvalue", "adjusted_pi", *get_args(StatisticName))
_TEXTS, _TEXT = ("scenario", "model", "method", "interval"), pa.dictionary(pa.int32(), pa.string())


class DamagedPart(ValueError):
    """The file is not as it was written."""


def store_part(
    folder: Path, manifest: Manifest, part: Part, values: Mapping[str, np.ndarray]
) -> None:
    """Add the rows and the columns that the part lacks. `values` has all its rows, or is empty.

    Rows that it has stay as they are, whatever release or run drew them.
    """
    schema, rows = columns_of(manifest.study), len(values.get("pi", ()))
    try:
        old = open_part(folder, manifest, part).read(use_threads=False)
    except (FileNotFoundError, DamagedPart):
        old = pa.Table.from_batches([], pa.schema([]))
    if len(old) >= rows and (not len(old) or set(old.column_names) >= set(schema.names)):
        return
    rows = max(rows, len(old))
    labels = _labels(manifest, part, rows)

    def numbers(field: pa.Field) -> pa.ChunkedArray:
        known = field.name in old.column_names
        kept = old[field.name].chunks if known else [pa.nulls(len(old), field.type)]
        if field.name not in values:
            return pa.chunked_array([*kept, pa.nulls(rows - len(old), field.type)])
        new = values[field.name][len(old) :]
        return pa.chunked_array(
            [*kept, _arrow(new if new.dtype == bool else np.asarray(new, float))]
        )

    arrays = [labels[field.name] if field.name in labels else numbers(field) for field in schema]
    _write(folder / part.name, pa.Table.from_arrays(arrays, schema=schema), _id(manifest, part))


def _labels(manifest: Manifest, part: Part, rows: int) -> dict[str, pa.Array]:
    """The columns that say what each row is about. A replicate has a row for each analysis."""
    scenario = manifest.study.scenarios[part.scenario]
    analyses = scenario.analyses
    replicates = np.arange(part.first, part.first + rows // len(analyses), dtype=np.int64)
    labels = {
        "scenario": _coded([scenario.name], rows),
        "n": _arrow(np.full(rows, scenario.n[part.size], np.int64)),
        "replicate": _arrow(replicates.repeat(len(analyses))),
    }
    for key in manifest.study.compared:
        own = [getattr(analysis, key) for analysis in analyses]
        if own[0] is not None:
            times = len(replicates)
            labels[key] = _coded(own, times) if key in _TEXTS else _arrow(np.tile(own, times))
    return labels


def _write(path: Path, table: pa.Table, own_id: str) -> None:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="none",  # Random digits don't compress, and the rest is encoded away.
        use_dictionary=[*_TEXTS, "confidence_level"],
        column_encoding=dict.fromkeys(["n", "replicate"], "DELTA_BINARY_PACKED"),
        write_statistics=["scenario", "n", "replicate"],
    ) as writer:
        writer.write_table(table)
        label = f"{own_id} {path.name}".encode() + _MARK + b"0" * _DIGITS
        writer.add_key_value_metadata({_KEY: label})
    data = bytearray(sink.getvalue())
    where, digits = _checksum(data)
    data[where] = digits
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def open_part(folder: Path, manifest: Manifest, part: Part) -> pq.ParquetFile:
    """The file, checked and in memory. It is short if `replicates` was raised since."""
    path = folder / part.name
    data = path.read_bytes()
    where, digits = _checksum(data)
    if data[where] != digits:
        raise DamagedPart(f"{path} is damaged")
    file = pq.ParquetFile(pa.BufferReader(data))
    own_id, name, _ = file.metadata.metadata[_KEY].decode().split()
    if name != part.name and any(own_id in plan.ids for plan in manifest.plans):
        raise DamagedPart(f"{path} is a copy of {name}")
    if own_id != _id(manifest, part):
        raise ValueError(f"{path} is a part of another study. Move it out of the folder.")
    return file


def columns_of(study: Study) -> pa.Schema:
    """The same for every part, because readers take the columns of a folder from one file."""
    kinds = {"n": pa.int64(), "replicate": pa.int64(), "certified": pa.bool_()}
    kinds |= dict.fromkeys(_TEXTS, _TEXT)
    wanted = {name for scenario in study.scenarios for name in scenario.columns}
    optional = [name for name in _OPTIONAL if name in wanted]
    return pa.schema(
        pa.field(name, kinds.get(name, pa.float64()), nullable=name not in _ALWAYS)
        for name in (*_ALWAYS, *optional, *study.compared)
    )


def column(table: pa.Table, name: str) -> np.ndarray:
    """A column's values, without its nulls. Arrow's own conversions would import pandas."""
    if name not in table.column_names:
        return np.empty(0)
    array = table[name].combine_chunks()
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array.drop_null() if array.null_count else array)


def _id(manifest: Manifest, part: Part) -> str:
    return manifest.plans[part.scenario].ids[part.size]


def _arrow(values: np.ndarray) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(data))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _coded(texts: list[str], times: int) -> pa.Array:
    """The texts, over and over."""
    kinds = list(dict.fromkeys(texts))
    data = [text.encode() for text in kinds]
    ends = np.cumsum([0, *map(len, data)], dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(data))]
    codes = np.tile(np.array([kinds.index(text) for text in texts], np.int32), times)
    dictionary = pa.Array.from_buffers(pa.string(), len(kinds), buffers)
    return pa.DictionaryArray.from_arrays(_arrow(codes), dictionary)


def _checksum(data: bytes | bytearray) -> tuple[slice, bytes]:
    """Where the digits lie, and what they should be: the CRC-32 of all the other bytes."""
    start, view = data.rfind(_MARK) + len(_MARK), memoryview(data)
    crc = zlib.crc32(view[start + _DIGITS :], zlib.crc32(view[:start]))
    return slice(start, start + _DIGITS), b"%08x" % crc
