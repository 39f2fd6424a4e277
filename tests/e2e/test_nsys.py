"""Tests reading the SQLite exports of Nsight Systems.

The expected values follow from the small databases that write_export() builds. For real
exports they come from expected.json and `nsys stats` (see recordings.py).

All times in the databases are in nanoseconds. A kernel belongs to the call with the same
correlation id, and so to the NVTX ranges around that call.
"""

import gzip
import shutil
import sqlite3
from pathlib import Path

import pytest
from conftest import by_name, column, gpuprof, report
from recordings import EXPECTED, TRACES, check_against_nsys, check_totals, needs_recordings

# Nsight Systems packs the process id into bits 24 to 47 of a global id, and the thread id
# into bits 0 to 23.
PROCESS = (1 << 48) + (42 << 24)
MAIN, WORKER = PROCESS + 42, PROCESS + 43
GPU_COLUMNS = "start, end, correlationId, deviceId, globalPid"
CALL_COLUMNS = "start, end, correlationId, eventClass, globalTid, nameId"
TABLES = {
    "StringIds": "id, value",
    "NVTX_EVENTS": "start, end, eventType, text, globalTid, endGlobalTid, domainId",
    "CUPTI_ACTIVITY_KIND_RUNTIME": CALL_COLUMNS,
    "CUPTI_ACTIVITY_KIND_KERNEL": f"{GPU_COLUMNS}, demangledName",
    "CUPTI_ACTIVITY_KIND_MEMCPY": f"{GPU_COLUMNS}, copyKind, bytes",
}
STRINGS = [(1, "cudaLaunchKernel_v7000"), (2, "gemm"), (3, "NcclKernel"), (4, "cuLaunch")]


def write_export(nvtx=(), calls=(), kernels=(), copies=(), path="run.sqlite"):
    """Writes an export with these rows, whose columns are as in TABLES."""
    database = sqlite3.connect(path)
    database.execute("PRAGMA page_size = 512")  # Keeps the fuzzer's seed small.
    for (table, columns), rows in zip(
        TABLES.items(), [STRINGS, nvtx, calls, kernels, copies]
    ):
        database.execute(f"CREATE TABLE {table} ({columns})")
        marks = ",".join("?" * len(columns.split()))
        database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    database.commit()
    database.close()
    return Path(path)


def push(name, start, end, domain=0):
    """Returns a row of NVTX_EVENTS for a push/pop range on the main thread."""
    return (start, end, 59, name, MAIN, None, domain)


def kernel(start, end, correlation=0, name=2):
    """Returns a kernel row. `name` is an id in STRINGS."""
    return (start, end, correlation, 0, PROCESS, name)


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize("name", EXPECTED)
def test_real_export_matches_the_reference_values(name):
    trace = TRACES / "nsys" / f"{name}.sqlite.gz"
    check_totals(trace, EXPECTED[name])
    check_against_nsys(trace, name)
    assert gpuprof("stats", trace).stderr == ""


def test_busy_times_are_unions_of_intervals():
    trace = write_export(
        kernels=[
            kernel(300, 500, name=3),
            kernel(100, 400),
            kernel(150, 200),
            kernel(900, 1000),
        ],
        copies=[(450, 600, 0, 0, PROCESS, 1, 8)],
    )
    (device,) = report("devices", trace)
    expected = {
        "span_ns": 900,
        "busy_ns": 600,
        "idle_ns": 300,
        "compute_ns": 400,
        "comm_ns": 200,
        "overlap_ns": 100,
        "exposed_comm_ns": 100,
    }
    assert expected.items() <= device.items()


def test_ranges_can_nest_overlap_change_threads_and_stay_open():
    trace = write_export(
        nvtx=[
            push("inner", 100, 200),
            push("outer", 100, 500),
            push("empty", 500, 500),
            push("outer", 400, 600, domain=1),
            push("never popped", 700, None),
            # Event types: 75 names a domain, 60 is a start/end range, 34 is a mark, and
            # 39 names a thread.
            (0, None, 75, "library", MAIN, None, 1),
            (50, 800, 60, "moves", MAIN, WORKER, 0),
            (60, None, 34, "mark", WORKER, None, 0),
            (0, None, 39, "MPI Rank 3", MAIN, None, 0),
        ],
        calls=[
            (110, 150, 7, 0, MAIN, 1),
            # A driver call inside the runtime call above. It must not count as a second
            # call.
            (120, 130, 7, 1, MAIN, 4),
            (450, 460, 8, 0, MAIN, 1),
        ],
        kernels=[kernel(1000, 1030, 7), kernel(900, 905, 8)],
    )
    keys = ["total_ns", "self_ns", "open_ns", "gpu_ns"]
    assert {
        (row["domain"], row["name"]): [row[key] for key in keys]
        for row in report("scopes", trace)
    } == {
        ("nvtx", "inner"): [100, 100, 0, 30],
        ("nvtx", "outer"): [400, 300, 0, 35],
        ("nvtx", "empty"): [0, 0, 0, 0],
        ("library", "outer"): [200, 200, 0, 5],
        ("nvtx", "never popped"): [0, 0, 330, 0],
        ("nvtx", "moves"): [750, 750, 0, None],
    }
    assert column(by_name("api", trace), "total_ns") == {"cudaLaunchKernel": 50}
    assert by_name("marks", trace)["mark"]["first_ns"] == 60
    assert report("overview", trace)[0]["rank"] == 3


def test_values_missing_from_the_export_are_null():
    trace = write_export(nvtx=[push("cpu only", 1, 2)])
    (process,) = report("overview", trace)
    for key in ["gpu_ops", "dropped_scopes", "start_unix_ns", "rank"]:
        assert process[key] is None, key
    assert by_name("scopes", trace)["cpu only"]["gpu_ns"] is None


def test_records_with_invalid_times_are_skipped_and_counted():
    trace = write_export(
        nvtx=[push("backwards", 5, 1), push("far", -(2**63), 2**63 - 1)],
        kernels=[kernel(5, 1), kernel(None, 1), kernel(1, 2**63 - 1), kernel(1, 3)],
    )
    assert by_name("kernels", trace)["gemm"]["total_ns"] == 2
    warnings = gpuprof("stats", trace).stderr
    assert "GPU records without valid times: 3" in warnings
    assert "calls, ranges and samples without valid times: 2" in warnings


def test_format_is_detected_by_content_and_no_temporary_file_remains():
    plain = write_export(kernels=[kernel(1, 3)])
    Path("job").mkdir()
    Path("scratch").mkdir()
    Path("job/a 50%?#.bin").write_bytes(plain.read_bytes())
    Path("job/b").write_bytes(gzip.compress(plain.read_bytes()))
    result = gpuprof(
        "stats", "job", "-r", "kernels", "-f", "csv", env={"TMPDIR": "scratch"}
    )
    assert ",gemm,2,4," in result.stdout
    assert len(list(Path("job").iterdir())) == 2
    assert not any(Path("scratch").iterdir())


def test_unreadable_file_error_gives_the_reason():
    data = write_export(kernels=[kernel(n, n + 1) for n in range(5000)]).read_bytes()
    Path("cut.sqlite").write_bytes(data[: len(data) // 2])
    Path("cut.gz").write_bytes(gzip.compress(data)[:5000])
    Path("it's.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report")
    shutil.copy("it's.nsys-rep", "renamed")
    sqlite3.connect("other.db").executescript("CREATE TABLE notes (text)")
    for path, reason in {
        "cut.sqlite": "malformed",
        "cut.gz": "cut short",
        "it's.nsys-rep": "nsys export -t sqlite 'it'\\''s.nsys-rep'",
        "renamed": "nsys export",
        "other.db": "not from Nsight Systems, nvprof or rocprofv3",
        write_export(path="empty.sqlite"): "no CUDA, NVTX, MPI or OS events",
    }.items():
        stderr = gpuprof("stats", path, status=1).stderr
        assert f"{path}: " in stderr
        assert reason in stderr


def test_thread_with_only_samples_keeps_its_name():
    path = write_export(nvtx=[push("step", 0, 100)])
    database = sqlite3.connect(path)
    database.executescript(f"""
        INSERT INTO StringIds VALUES (5, 'loader');
        CREATE TABLE ThreadNames (nameId, globalTid);
        INSERT INTO ThreadNames VALUES (5, {WORKER});
        CREATE TABLE COMPOSITE_EVENTS (id, start, globalTid);
        INSERT INTO COMPOSITE_EVENTS VALUES (1, 50, {WORKER}), (2, NULL, {WORKER});
    """)
    database.close()
    (row,) = report("samples-threads", path)
    assert (row["tid"], row["thread"], row["self_samples"]) == (43, "loader", 1)
    assert "left out" in gpuprof("stats", path).stderr


def test_recorded_time_spans_the_events_not_the_session():
    """As after `nsys --capture-range`: 1 ms of events, 200 s into the nsys session."""
    late = 200 * 10**9
    trace = write_export(
        kernels=[kernel(late, late + 400_000), kernel(late + 600_000, late + 10**6)]
    )
    with sqlite3.connect(trace) as database:
        database.execute("CREATE TABLE ANALYSIS_DETAILS (duration, startTime, stopTime)")
        database.execute("INSERT INTO ANALYSIS_DETAILS VALUES (296e9, 0, 296e9)")
    assert report("overview", trace)[0]["recorded_ns"] == 10**6
    metrics = {row["metric"]: row["value"] for row in report("efficiency", trace)}
    # The metric is busy time / elapsed time: 0.8 ms of 1 ms.
    assert metrics["gpu_orchestration"] == 0.8


def test_numbered_instances_of_an_operator_are_merged():
    names = ["aten::mm, op_id = 7", "aten::mm, seq = 2, op_id = 9"]
    trace = write_export(
        nvtx=[push(name, 100 * n, 100 * n + 50) for n, name in enumerate(names)]
    )
    assert column(by_name("operators", trace), "count") == {"aten::mm": 2}
