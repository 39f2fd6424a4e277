"""Real GPU recordings, played through the CUPTI source, must give the known answers."""

import csv
import gzip
import json
import os
import re
import sqlite3
from pathlib import Path

import pytest
from conftest import BIN, CUPTI_VERSIONS, by_name, column, report, run, simulator

TRACES = Path(os.environ.get("GPUPROF_TEST_TRACES", "/nonexistent"))
if "GPUPROF_TEST_TRACES" not in os.environ:
    pytestmark = pytest.mark.skip(reason="GPUPROF_TEST_TRACES is not set")
    EXPECTED = LONG = {"none": None}
else:
    FILES = json.loads((TRACES / "expected.json").read_text())["files"]
    EXPECTED = {
        path.name.split(".")[0]: FILES[f"nsys/{path.name}"]["computed"]
        for path in sorted((TRACES / "nsys").glob("*.sqlite.gz"))
    }
    assert EXPECTED, f"{TRACES}/nsys holds no recordings"
    LONG = [name for name, known in EXPECTED.items() if known["kernel_count"] > 1000]

NSYS_TIMES = {
    "total_ns": "Total Time (ns)",
    "min_ns": "Min (ns)",
    "max_ns": "Max (ns)",
    "mean_ns": "Avg (ns)",
    "stddev_ns": "StdDev (ns)",
}


def unpack(name):
    packed = (TRACES / "nsys" / f"{name}.sqlite.gz").read_bytes()
    Path("in.sqlite").write_bytes(gzip.decompress(packed))
    return sqlite3.connect("in.sqlite")


def replay(database, cupti):
    pids = database.execute(
        "SELECT DISTINCT globalTid >> 24 & 0xFFFFFF FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    )
    for (pid,) in pids.fetchall():
        env = simulator(cupti, GPUPROF_OUTPUT="out")
        run(BIN / "replay", "in.sqlite", pid, env=env)


def nsys_says(name, table):
    path = TRACES / "nsys_answers" / name / f"{table}.csv"
    text = path.read_text(errors="replace") if path.exists() else ""
    return list(csv.DictReader(text.splitlines()))


def pick(row, *keys):
    return {key: row[key] for key in keys}


def check_totals(expected):
    kernels = report("kernels", "out")
    assert len(kernels) == expected["distinct_kernel_names"]
    assert sum(row["count"] for row in kernels) == expected["kernel_count"]
    assert sum(row["total_ns"] for row in kernels) == expected["kernel_total_ns"]
    assert [pick(row, "count", "total_ns") for row in kernels[:5]] == [
        pick(row, "count", "total_ns") for row in expected["top_kernels"]
    ]

    copies = {**expected["memcpy"], "memset": expected["memset"]}
    assert {
        kind: pick(row, "count", "total_ns", "bytes")
        for kind, row in by_name("copies", "out").items()
    } == {kind: row for kind, row in copies.items() if row["count"]}

    graphs = report("graphs", "out")
    assert expected["whole_graph_launches"] == {
        key: sum(row[key] for row in graphs) for key in ("count", "total_ns")
    }
    counts = column(by_name("scopes", "out"), "count")
    assert sum(counts.values()) == expected["range_count"]
    assert expected["top_ranges"].items() <= counts.items()


def check_times(ours, theirs):
    for key, heading in NSYS_TIMES.items():
        assert ours[key] == pytest.approx(float(theirs[heading]), abs=0.6), key
    assert ours["median_ns"] == pytest.approx(float(theirs["Med (ns)"]), rel=0.01)


def check_against_nsys(name):
    kernels = nsys_says(name, "cuda_gpu_kern_sum")
    by_total = {row["total_ns"]: row for row in report("kernels", "out")}
    assert kernels
    for theirs in kernels:
        ours = by_total[int(theirs["Total Time (ns)"])]
        check_times(ours, theirs)
        assert not ours["name"].startswith("_Z")

    # Where a call is listed twice, CUPTI's own record is the one with a version.
    calls = sorted(nsys_says(name, "cuda_api_sum"), key=lambda row: row["Name"])
    calls = {re.sub(r"_v\d{4,}$", "", row["Name"]): row for row in calls}
    api = by_name("api", "out")
    assert column(api, "count") == {k: int(v["Num Calls"]) for k, v in calls.items()}
    for call, theirs in calls.items():
        check_times(api[call], theirs)

    scopes = by_name("scopes", "out")
    for theirs in nsys_says(name, "nvtx_gpu_proj_sum"):
        ours = scopes[theirs["Range"].split(":", 1)[1]]
        assert ours["gpu_ops"] == int(theirs["Total GPU Ops"]), theirs["Range"]
        assert ours["gpu_span_ns"] == int(theirs["Total Proj Time (ns)"])


@pytest.mark.parametrize("cupti", CUPTI_VERSIONS)
@pytest.mark.parametrize("name", EXPECTED)
def test_replay_gives_the_known_answers(name, cupti):
    replay(unpack(name), cupti)
    check_totals(EXPECTED[name])
    check_against_nsys(name)


@pytest.mark.parametrize("name", LONG)
def test_a_kernel_with_its_launch_call_takes_at_most_24_bytes(name):
    database = unpack(name)
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    for table in ["MEMCPY", "MEMSET", "SYNCHRONIZATION", "GRAPH_TRACE"]:
        database.execute(f"DROP TABLE IF EXISTS CUPTI_ACTIVITY_KIND_{table}")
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
