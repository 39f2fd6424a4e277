"""Replays real GPU recordings through the simulated CUPTI into gpuprof's recorder.

The resulting traces must match the recordings' expected.json and the tables of `nsys
stats` (see recordings.py).
"""

import gzip
import sqlite3
from pathlib import Path

import pytest
from conftest import BIN, CUPTI_VERSIONS, report, run, simulator
from recordings import (
    EXPECTED,
    LONG_RECORDINGS,
    TRACES,
    check_against_nsys,
    check_totals,
    needs_recordings,
)

pytestmark = [pytest.mark.slow, needs_recordings]


def unpack(name):
    """Decompresses an Nsight Systems export to in.sqlite, and opens it."""
    packed = (TRACES / "nsys" / f"{name}.sqlite.gz").read_bytes()
    Path("in.sqlite").write_bytes(gzip.decompress(packed))
    return sqlite3.connect("in.sqlite")


def replay(database, cupti, detail="full"):
    """Replays each process of in.sqlite, and records the traces into the folder out.

    `cupti` is the simulated CUDA release. `detail` is gpuprof's level of detail,
    "standard" or "full".
    """
    pids = database.execute(
        "SELECT DISTINCT globalTid >> 24 & 0xFFFFFF FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    )
    for (pid,) in pids.fetchall():
        env = simulator(cupti, GPUPROF_OUTPUT="out", GPUPROF_GPU_DETAIL=detail)
        run(BIN / "replay", "in.sqlite", pid, env=env)


@pytest.mark.parametrize("cupti", CUPTI_VERSIONS)
@pytest.mark.parametrize("name", EXPECTED)
def test_replay_matches_the_reference_values(name, cupti):
    replay(unpack(name), cupti)
    check_totals("out", EXPECTED[name])
    check_against_nsys("out", name)


@pytest.mark.parametrize("name", EXPECTED)
def test_standard_detail_records_all_gpu_work(name):
    replay(unpack(name), "13.0", "standard")
    check_totals("out", EXPECTED[name])


@pytest.mark.parametrize("name", LONG_RECORDINGS)
def test_kernel_with_its_launch_call_takes_at_most_24_bytes(name):
    database = unpack(name)
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    for kind in ["MEMCPY", "MEMSET", "SYNCHRONIZATION", "GRAPH_TRACE"]:
        database.execute(f"DROP TABLE IF EXISTS CUPTI_ACTIVITY_KIND_{kind}")
    database.execute("DROP TABLE IF EXISTS NVTX_EVENTS")
    database.execute(
        "DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE (globalTid >> 24, correlationId)"
        f" NOT IN (SELECT globalPid >> 24, correlationId FROM {kernels})"
    )
    database.commit()
    replay(database, "13.0")
    count = EXPECTED[name]["kernel_count"]
    assert sum(row["count"] for row in report("kernels", "out")) == count
    # Some kernels have no launch call of their own, so divide by pairs of records.
    launches = sum(row["count"] for row in report("api", "out"))
    size = sum(trace.stat().st_size for trace in Path("out").iterdir())
    bytes_per_kernel = size / ((count + launches) / 2)
    print(f"{name}: {bytes_per_kernel:.1f} bytes per kernel")
    assert bytes_per_kernel <= 24
