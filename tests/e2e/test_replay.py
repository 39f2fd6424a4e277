"""Real GPU recordings, played through the CUPTI source, must give the known answers."""

import gzip
import sqlite3
from pathlib import Path

import pytest
from conftest import BIN, CUPTI_VERSIONS, report, run, simulator
from recordings import (
    EXPECTED,
    LONG,
    TRACES,
    check_against_nsys,
    check_totals,
    needs_recordings,
)

pytestmark = [pytest.mark.slow, needs_recordings]


def unpack(name):
    packed = (TRACES / "nsys" / f"{name}.sqlite.gz").read_bytes()
    Path("in.sqlite").write_bytes(gzip.decompress(packed))
    return sqlite3.connect("in.sqlite")


def replay(database, cupti, detail="full"):
    pids = database.execute(
        "SELECT DISTINCT globalTid >> 24 & 0xFFFFFF FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    )
    for (pid,) in pids.fetchall():
        env = simulator(cupti, GPUPROF_OUTPUT="out", GPUPROF_GPU_DETAIL=detail)
        run(BIN / "replay", "in.sqlite", pid, env=env)


@pytest.mark.parametrize("cupti", CUPTI_VERSIONS)
@pytest.mark.parametrize("name", EXPECTED)
def test_replay_gives_the_known_answers(name, cupti):
    replay(unpack(name), cupti)
    check_totals("out", EXPECTED[name])
    check_against_nsys("out", name)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_standard_detail_has_all_gpu_work(name):
    replay(unpack(name), "13.0", "standard")
    check_totals("out", EXPECTED[name])


@pytest.mark.parametrize("name", LONG)
def test_a_kernel_with_its_launch_call_takes_at_most_24_bytes(name):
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
    # Some kernels have no call of their own, so this counts pairs of records.
    launches = sum(row["count"] for row in report("api", "out"))
    size = sum(trace.stat().st_size for trace in Path("out").iterdir())
    each = size / ((count + launches) / 2)
    print(f"{name}: {each:.1f} bytes a kernel")
    assert each <= 24
