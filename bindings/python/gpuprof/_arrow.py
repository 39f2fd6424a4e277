"""Converts the output of the gpuprof command to Arrow tables and Parquet files."""

from __future__ import annotations

import io
import itertools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from ._command import Error

_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "real": pa.float64(),
    "boolean": pa.bool_(),
}
_BATCH_BYTES = 16 << 20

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


def parse_batches(lines: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """Parses the output of `gpuprof export --format jsonl` into batches of events."""
    options = pyarrow.json.ParseOptions(
        explicit_schema=EVENTS, unexpected_field_behavior="ignore"
    )
    # readline() extends the block to the end of its last line.
    while block := lines.read(_BATCH_BYTES) + lines.readline():
        if not block.endswith(b"\n"):
            return  # The command failed mid-line. open_output() raises its error.
        table = pyarrow.json.read_json(io.BytesIO(block), parse_options=options)
        yield from table.combine_chunks().to_batches()


def _split_by_process(
    batches: Iterable[pa.RecordBatch],
) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Splits the batches by process, and yields each piece with its Parquet file name."""
    for batch in batches:
        offset = 0
        # The events of one process are contiguous.
        for run in batch["process"].value_counts().to_pylist():
            piece = batch.slice(offset, run["counts"])
            offset += len(piece)
            rank = piece["rank"][0].as_py()
            # Hive partitioning: the folder's name replaces the column, and
            # __HIVE_DEFAULT_PARTITION__ stands for null.
            folder = "rank=__HIVE_DEFAULT_PARTITION__" if rank is None else f"rank={rank}"
            yield f"{folder}/process-{run['values']}.parquet", piece.drop_columns("rank")


def write_parquet(batches: Iterable[pa.RecordBatch], folder: Path) -> None:
    """Writes to a temporary folder and renames it, so `folder` is never incomplete."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Error(f"{folder} exists and is not an empty folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    schema = EVENTS.remove(EVENTS.get_field_index("rank"))
    with tempfile.TemporaryDirectory(prefix=".gpuprof-", dir=folder.parent) as temporary:
        staged = Path(temporary, "events")
        staged.mkdir()
        for name, pieces in itertools.groupby(
            _split_by_process(batches), lambda pair: pair[0]
        ):
            (staged / name).parent.mkdir(exist_ok=True)
            with pyarrow.parquet.ParquetWriter(
                staged / name, schema, compression="zstd"
            ) as writer:
                for _, piece in pieces:
                    writer.write_batch(piece)
        os.replace(staged, folder)
