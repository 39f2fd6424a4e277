"""Tests that --from and --to skip chunks, and that skipping changes no result.

The reference is the same trace without the traits in its chunk headers, as format 1.0 wrote
it. The reader can skip none of its chunks. tests/programs/cut_workload.cc is the program.
"""

import json
import random
import struct
from pathlib import Path

import pytest
from conftest import BIN, all_reports, gpuprof, report, run
from nvml import machine

HEADER_BYTES = 104


def chunks_of(data):
    """Yields the offset and the last timestamp of each chunk; see docs/format.md."""
    offset = 0
    while offset < len(data):
        yield offset, struct.unpack_from("<q", data, offset + 60)[0]
        offset += HEADER_BYTES + struct.unpack_from("<I", data, offset + 28)[0]


def without_traits(data):
    data = bytearray(data)
    for offset, _ in chunks_of(data):
        struct.pack_into("<I", data, offset + 92, 0)
        checksum = 2166136261
        for byte in data[offset + 20 : offset + HEADER_BYTES]:
            checksum = (checksum ^ byte) * 16777619 % 2**32
        struct.pack_into("<I", data, offset + 16, checksum)
    return data


def record(*features, **settings):
    """Records into the folder fast, and writes the reference into the folder whole."""
    env = machine(1) | {"GPUPROF_OUTPUT": "fast/run.gpuprof", "GPUPROF_GPU_DETAIL": "full"}
    Path("fast").mkdir()
    run(BIN / "cut_workload", *features, env=env | settings)
    Path("whole").mkdir()
    for part in Path("fast").iterdir():
        Path("whole", part.name).write_bytes(without_traits(part.read_bytes()))


def cuts(count):
    """Returns flags for the start, the end and `count` seeded ranges of the trace."""
    steps = report("steps", "whole")
    last_ns = steps[-1]["start_ns"]
    source = random.Random(1)
    starts = [source.randrange(last_ns) for _ in range(count)]
    ranges = [(start, start + source.randrange(1, last_ns // 8)) for start in starts]
    return [
        ["--to", f"{steps[3]['start_ns']}ns"],
        ["--from", f"{steps[-4]['start_ns']}ns"],
        *(["--from", f"{start}ns", "--to", f"{end}ns"] for start, end in ranges),
    ]


def assert_same(*arguments):
    fast, whole = (gpuprof(*arguments, ".", cwd=folder) for folder in ("fast", "whole"))
    assert fast.stderr == whole.stderr, arguments
    if "json" not in arguments:
        assert fast.stdout == whole.stdout, arguments
        return
    # An energy is a difference of running sums, whose rounding depends on their start.
    fast_tables, whole_tables = (
        json.loads(result.stdout, parse_float=lambda text: f"{float(text):.9g}")
        for result in (fast, whole)
    )
    for name, rows in whole_tables.items():
        assert fast_tables[name] == rows, (name, arguments)


@pytest.mark.parametrize(
    ("features", "settings"),
    [
        ([], {}),
        (["ranges", "numbers"], {"GPUPROF_TELEMETRY_INTERVAL": "30ms"}),
        ([], {"GPUPROF_TELEMETRY": "off", "GPUPROF_SAMPLE_CPU": "on"}),
        (["windows"], {}),
        (["requests"], {}),
        (["threads"], {}),
        ([], {"GPUPROF_ROTATE": "64K"}),
    ],
)
def test_a_cut_gives_the_results_of_reading_everything(features, settings):
    record(*features, **settings)
    for flags in cuts(8):
        assert_same("stats", "--report", all_reports(), "--format", "json", *flags)
        assert_same("stats", "--top", "0", *flags)
        assert_same("advise", "--format", "json", *flags)
        assert_same("export", "--format", "jsonl", "-o", "-", *flags)


def test_chunks_far_from_the_cut_are_not_read():
    record(GPUPROF_TELEMETRY="off")
    steps = report("steps", "whole")
    flags = ["--from", f"{steps[40]['start_ns']}ns", "--to", f"{steps[42]['start_ns']}ns"]
    path = Path("fast/run.gpuprof")
    data = bytearray(path.read_bytes())
    chunks = list(chunks_of(data))
    # Damage the compressed data of one chunk before the cut, and of one after it.
    for offset, _ in (chunks[len(chunks) * 27 // 100], chunks[len(chunks) * 92 // 100]):
        data[offset + HEADER_BYTES + 20] ^= 0xFF
    path.write_bytes(data)
    assert report("overview", "fast")[0]["missing_chunks"] == 2
    assert report("overview", "fast", *flags)[0]["missing_chunks"] == 0
    assert [row["step"] for row in report("steps", "fast", *flags)] == [40, 41]
