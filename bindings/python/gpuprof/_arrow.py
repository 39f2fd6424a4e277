"""Converts the output of the gpuprof command to Arrow tables and Parquet files."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ._command import Error

_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "real": pa.float64(),
    "boolean": pa.bool_(),
}
# These two lists are in the order of Slice::Kind, and of the columns in event_batches.cc.
_KINDS = "scope range openmp call kernel copy graph mark step counter memory step_end"
_COLUMNS = (
    "id start_ns duration_ns last_seen_ns tid parent device stream correlation value "
    "integer bytes registers grid_x grid_y grid_z block_x block_y block_z arguments_end"
)

# The keys of `gpuprof export --format jsonl`, which docs/export.md describes.
EVENTS = pa.schema(
    [
        *((name, pa.int64()) for name in ("id", "process", "rank", "pid")),
        *((name, pa.string()) for name in ("kind", "domain", "name")),
        *((name, pa.int64()) for name in ("start_ns", "duration_ns", "last_seen_ns")),
        *((name, pa.int64()) for name in ("tid", "parent", "device", "stream")),
        ("correlation", pa.int64()),
        ("value", pa.float64()),
        *((name, pa.int64()) for name in ("integer", "bytes", "registers")),
        *((name, pa.list_(pa.int64())) for name in ("grid", "block")),
        ("arguments", pa.string()),
    ]
)


def parse_tables(text: bytes) -> dict[str, pa.Table]:
    """Parses the output of `--format columns` into one table for each report."""
    tables = {}
    for report, columns in json.loads(text).items():
        arrays = {}
        for column in columns:
            values = column["values"]
            if column["type"] == "real":
                values = [None if value is None else float(value) for value in values]
            try:
                array = pa.array(values, _TYPES[column["type"]])
            except OverflowError:  # A sum above 2**63.
                array = pa.array(values, pa.decimal128(38))
            arrays[column["name"]] = array
        tables[report] = pa.table(arrays)
    return tables


def _read_buffer(stream: IO[bytes]) -> pa.Buffer:
    """Reads one buffer of `gpuprof export --format batches`, or raises EOFError."""
    head = stream.read(8)
    size = int.from_bytes(head, "little")
    data = stream.read(size + -size % 8)
    if len(head) < 8 or len(data) < size:
        raise EOFError
    return pa.py_buffer(data).slice(0, size)


def _read_column(stream: IO[bytes], rows: int, kind: pa.DataType) -> pa.Array:
    validity, values = _read_buffer(stream), _read_buffer(stream)
    if not values.size:
        return pa.nulls(rows, kind)
    return pa.Array.from_buffers(kind, rows, [validity, values])


def _join_dimensions(axes: list[pa.Array]) -> pa.Array:
    """Makes a list [x, y, z] for each row that has an x."""
    rows = len(axes[0])
    if axes[0].null_count == rows:
        return pa.nulls(rows, pa.list_(pa.int64()))
    counts = pc.cast(axes[0].is_valid(), pa.int32())
    ends = pc.multiply(pc.cumulative_sum(counts), pa.scalar(3, pa.int32()))
    used = rows - axes[0].null_count
    # Element i of the lists is from axis i % 3, and from the valid row i // 3.
    element = pc.cumulative_sum(pa.repeat(1, 3 * used), start=-1)
    row = pc.divide(element, 3)
    axis = pc.subtract(element, pc.multiply(row, 3))
    values = pa.concat_arrays([values.drop_null() for values in axes])
    return pa.ListArray.from_arrays(
        pa.concat_arrays([pa.array([0], pa.int32()), ends]),
        values.take(pc.add(pc.multiply(axis, used), row)),
        mask=axes[0].is_null(),
    )


def _split_text(text: pa.Buffer, ends: pa.Array) -> pa.Array:
    """Cuts `text` at `ends`. A row without an end has no text."""
    if not text.size:
        return pa.nulls(len(ends), pa.string())
    offsets = pc.fill_null_forward(pa.concat_arrays([pa.array([0]), ends]))
    buffers = [ends.buffers()[0], offsets.cast(pa.int32()).buffers()[1], text]
    return pa.Array.from_buffers(pa.string(), len(ends), buffers)


def _read_batch(stream: IO[bytes], names: dict[str, pa.Array]) -> pa.RecordBatch:
    """Reads one batch, and appends its new names to the "domain" and "name" of `names`."""
    rows, *identity = struct.unpack("<4q", _read_buffer(stream))
    columns = {
        key: pa.repeat(pa.scalar(None if value < 0 else value, pa.int64()), rows)
        for key, value in zip(("process", "rank", "pid"), identity)
    }
    for key, added in zip(names, zip(*json.loads(_read_buffer(stream).to_pybytes()))):
        names[key] = pa.concat_arrays([names[key], pa.array(added, pa.string())])
    kinds = pa.Array.from_buffers(pa.uint8(), rows, [None, _read_buffer(stream)])
    columns["kind"] = pa.array(_KINDS.split()).take(kinds)
    numbers = pa.Array.from_buffers(pa.uint32(), rows, [None, _read_buffer(stream)])
    columns.update({key: texts.take(numbers) for key, texts in names.items()})
    for key in _COLUMNS.split():
        kind = pa.float64() if key == "value" else pa.int64()
        columns[key] = _read_column(stream, rows, kind)
    for key in ("grid", "block"):
        columns[key] = _join_dimensions([columns[f"{key}_{axis}"] for axis in "xyz"])
    columns["arguments"] = _split_text(_read_buffer(stream), columns["arguments_end"])
    return pa.RecordBatch.from_arrays([columns[key] for key in EVENTS.names], schema=EVENTS)


def read_batches(stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """Reads the output of `gpuprof export --format batches`. A batch has one process."""
    names = {key: pa.array([], pa.string()) for key in ("domain", "name")}
    # If the command fails in the middle of a batch, open_output() raises its error.
    with contextlib.suppress(EOFError):
        while True:
            yield _read_batch(stream, names)


def _parquet_name(batch: pa.RecordBatch) -> str:
    rank = batch["rank"][0].as_py()
    # Hive partitioning: the folder's name replaces the column, and
    # __HIVE_DEFAULT_PARTITION__ stands for null.
    folder = "rank=__HIVE_DEFAULT_PARTITION__" if rank is None else f"rank={rank}"
    return f"{folder}/process-{batch['process'][0].as_py()}.parquet"


def write_parquet(batches: Iterable[pa.RecordBatch], folder: Path) -> None:
    """Writes to a temporary folder and renames it, so `folder` is never incomplete."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Error(f"{folder} exists and is not an empty folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    schema = EVENTS.remove(EVENTS.get_field_index("rank"))
    with tempfile.TemporaryDirectory(prefix=".gpuprof-", dir=folder.parent) as temporary:
        staged = Path(temporary, "events")
        staged.mkdir()
        for name, pieces in itertools.groupby(batches, _parquet_name):
            (staged / name).parent.mkdir(exist_ok=True)
            with pyarrow.parquet.ParquetWriter(
                staged / name, schema, compression="zstd"
            ) as writer:
                for piece in pieces:
                    writer.write_batch(piece.drop_columns("rank"))
        os.replace(staged, folder)
