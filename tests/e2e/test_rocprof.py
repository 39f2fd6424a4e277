"""Tests the three formats of rocprofv3, each of which describes the same short run here.

Two CPUs come before two GPUs. In the range "step", the thread copies 4,096 bytes to GPU 1
for 3 us, and launches a kernel of 100 us there.
"""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest
from conftest import by_name, gpuprof, report, table
from recordings import TRACES, needs_recordings

T = 5_000_000_000_000
KERNEL = "spill(float*)"
TO_DEVICE = "MEMORY_COPY_HOST_TO_DEVICE"
GPU = "AMD Instinct MI300X"
# The domain, function, correlation id, start and end.
REGIONS = [
    ("MARKER_CORE_API", "step", 1, T, T + 9000),
    ("HIP_RUNTIME_API", "hipMemcpyAsync", 2, T + 1000, T + 2000),
    ("HIP_RUNTIME_API", "hipLaunchKernel", 3, T + 3000, T + 4000),
]


def region_table(regions):
    header = '"Domain","Function","Process_Id","Thread_Id","Correlation_Id",'
    rows = (f'"{d}","{f}",77,78,{c},{start},{end}\n' for d, f, c, start, end in regions)
    return header + '"Start_Timestamp","End_Timestamp"\n' + "".join(rows)


CSV = {
    "agent_info": '"Node_Id","Logical_Node_Id","Agent_Type","Cu_Count","Product_Name"\n'
    + "".join(f'{i},{i},"{"CG"[i // 2]}PU",304,"{GPU}"\n' for i in range(4)),
    "kernel_trace": '"Kind","Agent_Id","Queue_Id","Stream_Id","Kernel_Name",'
    '"Correlation_Id","Start_Timestamp","End_Timestamp","Scratch_Size","Workgroup_Size_X",'
    '"Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"\n'
    f'"KERNEL_DISPATCH","Agent 3",2,5,"{KERNEL}",3,{T + 6000},{T + 106000},520,'
    "256,1,1,65536,1,1\n",
    "memory_copy_trace": '"Kind","Direction","Stream_Id","Source_Agent_Id",'
    '"Destination_Agent_Id","Correlation_Id","Start_Timestamp","End_Timestamp"\n'
    f'"MEMORY_COPY","{TO_DEVICE}",5,"Agent 0","Agent 3",2,{T + 3000},{T + 6000}\n',
    "hip_api_trace": region_table(REGIONS[1:]),
    "marker_api_trace": region_table(REGIONS[:1]),
}


def write_csv():
    for name, text in CSV.items():
        Path(f"77_{name}.csv").write_text(text)
    return "77_kernel_trace.csv"


def write_json(path="77_results.json"):
    def record(kind, operation, correlation, start, end, **more):
        times = {"start_timestamp": start, "end_timestamp": end}
        ids = {"thread_id": 78, "correlation_id": {"internal": correlation, "external": 0}}
        return {"kind": kind, "operation": operation, **ids, **times, **more}

    dispatch = {
        "agent_id": {"handle": 903},
        "kernel_id": 1,
        "private_segment_size": 520,
        "workgroup_size": {"x": 256, "y": 1, "z": 1},
        "grid_size": {"x": 65536, "y": 1, "z": 1},
    }
    ends = {"src_agent_id": {"handle": 900}, "dst_agent_id": {"handle": 903}}
    stream = {"stream_id": {"handle": 5}}
    gpu = {"product_name": GPU, "cu_count": 304, "wave_front_size": 64}
    process = {
        "metadata": {"pid": 77},
        "buffer_records": {
            "kernel_dispatch": [
                record(9, 2, 3, T + 6000, T + 106000, dispatch_info=dispatch, **stream)
            ],
            "memory_copy": [
                record(2, 0, 2, T + 3000, T + 6000, bytes=4096, **ends, **stream)
            ],
            "marker_api": [record(0, 0, *REGIONS[0][2:])],
            "hip_api": [record(1, i, *row[2:]) for i, row in enumerate(REGIONS[1:])],
        },
        "agents": [
            {"id": {"handle": 900 + i}, "type": 1 + i // 2, **gpu} for i in range(4)
        ],
        "kernel_symbols": [{"kernel_id": 1, "kernel_name": "_Z5spillPf.kd"}],
        "strings": {
            "buffer_records": [
                {"kind": "MARKER_CORE_API", "operations": ["roctxRangePushA"]},
                {"kind": "HIP_RUNTIME_API", "operations": [row[1] for row in REGIONS[1:]]},
                {"kind": "MEMORY_COPY", "operations": [TO_DEVICE]},
            ],
            "marker_api": [{"key": 1, "value": "step"}],
        },
    }
    Path(path).write_text(json.dumps({"rocprofiler-sdk-tool": [process]}))
    return path


def write_rocpd(path="77_results.db"):
    strings = [TO_DEVICE, "MARKER_CORE_API", "HIP_RUNTIME_API", "roctxThreadRangeA"]
    strings += ["hipMemcpyAsync", "hipLaunchKernel"]
    sizes = [f"{kind}_size_{axis}" for kind in ["workgroup", "grid"] for axis in "xyz"]
    tables = {
        "string(id, string)": list(enumerate(strings)),
        "info_process(pid, command)": [(77, "/bin/app --fast")],
        "info_agent(id, type, product_name, extdata)": [
            (i, "CG"[i // 2] + "PU", GPU, '{"cu_count": 304}') for i in range(4)
        ],
        "info_kernel_symbol(id, display_name)": [(1, KERNEL)],
        "event(id, category_id, stack_id, extdata)": [
            (11, 1, 1, '{"message":"step"}'),
            (12, 2, 2, "{}"),
            (13, 2, 3, "{}"),
        ],
        "region(tid, name_id, event_id, start, end)": [
            (78, 3 + i, 11 + i, *row[3:]) for i, row in enumerate(REGIONS)
        ],
        "memory_copy(name_id, event_id, start, end, src_agent_id, dst_agent_id, size, "
        "stream_id)": [(0, 12, T + 3000, T + 6000, 0, 3, 4096, 5)],
        "kernel_dispatch(kernel_id, event_id, start, end, agent_id, stream_id, "
        f"private_segment_size, {', '.join(sizes)})": [
            (1, 13, T + 6000, T + 106000, 3, 5, 520, 256, 1, 1, 65536, 1, 1)
        ],
    }
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA page_size = 512")
        for definition, rows in tables.items():
            columns = "rocpd_" + definition.replace("(", "_0a_1b(")
            database.execute(f"CREATE TABLE {columns}")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {columns} VALUES ({marks})", rows)
    return path


@pytest.mark.parametrize("write", [write_csv, write_json, write_rocpd])
def test_each_format_gives_the_run(write):
    trace = write()
    assert table(report("overview", trace), "pid", "recorded_ns") == [(77, 106_000)]
    assert table(report("kernels", trace), "name", "total_ns", "local_bytes") == [
        (KERNEL, 100_000, 520)
    ]
    assert table(report("scopes", trace), "domain", "name", "gpu_ops", "gpu_ns") == [
        ("ROCTx", "step", 2, 103_000)
    ]
    size = None if write is write_csv else 4096
    assert table(report("copies", trace), "total_ns", "bytes") == [(3000, size)]
    assert table(report("devices", trace), "device", "busy_ns") == [(1, 103_000)]
    assert set(by_name("api", trace)) == {"hipMemcpyAsync", "hipLaunchKernel"}
    assert "HIP calls" in gpuprof("stats", trace).stdout
    gpuprof("export", trace, "-o", "copy.json")
    events = json.loads(Path("copy.json").read_text())["traceEvents"]
    assert [e["args"]["grid"] for e in events if e.get("cat") == "kernel"] == [[256, 1, 1]]


def test_recording_counts_once_however_its_files_are_named():
    write_csv()
    for traces in [["."], list(Path().glob("*.csv")), ["77_hip_api_trace.csv"]]:
        assert table(report("kernels", *traces), "count") == [(1,)]
    for write in [write_json, write_rocpd]:
        write()
        assert table(report("copies", "."), "count", "bytes") == [(1, 4096)]


def test_row_that_was_cut_off_is_counted_as_invalid():
    row = CSV["kernel_trace"].splitlines()[1]
    Path("k.csv").write_text(CSV["kernel_trace"] + row[: row.index(",520") - 3])
    assert table(report("overview", "k.csv"), "gpu_ops", "invalid_gpu_records") == [(1, 1)]


def test_thousands_separators_and_a_row_of_totals_change_nothing():
    grouped = CSV["kernel_trace"].replace(str(T + 6000), f'"{T + 6000:,}"')
    Path("k.csv").write_text(f"{grouped}Total,,,,,3,{T},{T + 9},,,,,,,\n")
    assert table(report("kernels", "k.csv"), "name", "total_ns") == [(KERNEL, 100_000)]


def test_times_that_a_spreadsheet_rounded_are_refused():
    Path("k.csv").write_text(CSV["kernel_trace"].replace(str(T + 6000), "5E+12"))
    assert "rounded the timestamps" in gpuprof("stats", "k.csv", status=1).stderr


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize(
    "name", ["rocpd/made_up_two_gpus.db.gz", "rocprofv3/mi350x_training_results.json.gz"]
)
def test_gpus_copies_and_calls_match_the_reference(name):
    known = json.loads((TRACES / "answers.json").read_text())["files"][name]
    devices = report("devices", TRACES / name)
    assert {str(row["device"]) for row in devices} == set(known["gpus"])
    for kind, rows in [("copy", "copies"), ("call", "api")]:
        found = report(rows, TRACES / name)
        assert sum(row["count"] for row in found) == known[f"{kind}_count"]
        assert sum(row["total_ns"] for row in found) == known[f"{kind}_total_ns"]
