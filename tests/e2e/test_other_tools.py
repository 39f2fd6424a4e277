"""Tests the importers on the peculiarities of other tools' files.

An importer must find a file's devices, pass on the failures that the file records, and
warn about what it skips. The expected values follow from the files that each test writes.

In Chrome-format JSON, a track is the events of one pid and tid, and times are in
microseconds. Timeline (timeline.py) takes microseconds: kernel(launch, start, end) adds a
2 us launch call and its kernel.
"""

import json
import sqlite3
import struct
from datetime import datetime, timezone

import pytest
from conftest import by_name, column, findings, gpuprof, report, run, table, write
from timeline import US, Timeline


def process_name_event(pid, name):
    return {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}}


def complete_event(pid, name, start, us, tid=1, **more):
    return {"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": start, "dur": us, **more}


def kernels(trace):
    """Returns (name, count, total_ns) for each kernel in the trace."""
    return table(report("kernels", trace), "name", "count", "total_ns")


def write_database(script, path="run.sqlite"):
    connection = sqlite3.connect(path)
    connection.executescript(script)
    connection.close()
    return path


def tensorflow_1_events(device):
    """Returns a TensorFlow 1 timeline, which lists a kernel in two device tracks."""
    return [
        process_name_event(1, f"/job:localhost/replica:0/task:0{device} Compute"),
        process_name_event(2, f"{device}/stream:all Compute"),
        process_name_event(3, f"{device}/stream:7 Compute"),
        complete_event(1, "gemm", 0, 20, cat="Op"),
        *(complete_event(pid, "gemm", 30, 500, cat="Op") for pid in (2, 3)),
    ]


@pytest.mark.parametrize(
    "events",
    [
        tensorflow_1_events("/device:GPU:0"),
        tensorflow_1_events("/gpu:0"),
        [
            process_name_event(6, "GPU0"),
            complete_event("6", "gemm", "30", "500", tid="1"),
        ],  # rocprof 1.
        [process_name_event(9, "Ascend Hardware"), complete_event(9, "gemm", "30.5", 500)],
        [
            complete_event(
                9,
                "gemm",
                30,
                500,
                cat="mtia_ccp_events",
                args={"stream": 1, "correlation": 1},
            )
        ],
    ],
)
def test_events_on_device_tracks_count_as_kernels(events):
    assert kernels(write({"traceEvents": events})) == [("gemm", 1, 500 * US)]


def test_unrecognized_track_that_may_be_a_device_gives_a_warning():
    events = [
        complete_event("CPU functions", "mm", 0, 30),
        complete_event("CUDA functions", "mm", 20, 900),
    ]
    assert "CUDA functions" in gpuprof("advise", write(events)).stderr


def test_intel_xpu_launches_are_correlated_with_their_kernels():
    t = Timeline()
    for start in (0, 2000, 4000):
        t.kernel(start, start + 20, start + 120)
        t.events[-2] |= {"cat": "xpu_runtime", "name": "urEnqueueKernelLaunch"}
    # Two gaps of 1900 us. They can be blamed on the host only through the launches.
    assert table([findings(t.save())["host-bound"]], "count", "cost_ns") == [(2, 3800 * US)]


def test_gpu_time_of_a_scope_is_null_if_it_cannot_be_attributed():
    """JAX launches from threads that have no scopes."""
    linked = {"correlation_id": "1", "device_id": "0"}
    events = [
        process_name_event(1, "/device:GPU:0"),
        process_name_event(7, "/host:CPU"),
        {
            "ph": "M",
            "pid": 1,
            "tid": 1,
            "name": "thread_name",
            "args": {"name": "Stream #1"},
        },
        complete_event(7, "PjitFunction(f)", 0, 400, tid=30),
        complete_event(7, "hipModuleLaunchKernel", 300, 10, tid=55, args=linked),
        complete_event(
            1, "fusion", 320, 50, args=linked | {"kernel_details": "grid:1,1,1"}
        ),
    ]
    trace = write({"traceEvents": events})
    assert kernels(trace) == [("fusion", 1, 50 * US)]
    assert by_name("scopes", trace)["PjitFunction(f)"]["gpu_ns"] is None


def test_copy_direction_can_come_from_the_events_args():
    t = Timeline()
    t.copy("Memcpy", 0, 10, size=1, **{"copy kind": "HtoD", "src kind": "pageable"})
    t.copy("Memcpy", 20, 30, size=2, **{"copy kind": "DtoH", "dst kind": "pinned"})
    assert column(by_name("copies", t.save()), "bytes") == {"HtoD": 1, "DtoH": 2}


def test_unescaped_quote_loses_only_its_own_event():
    t = Timeline()
    t.scope("QUOTED", 0, 600)
    for start in (0, 200, 400):
        t.kernel(start, start + 10, start + 110)
    text = json.dumps({"traceEvents": t.events}).replace("QUOTED", 'Library("demo")')
    assert kernels(write(text)) == [("k", 3, 300 * US)]
    assert "killed" not in gpuprof("stats", "trace.json").stderr


def test_zstd_compressed_json_is_read():
    t = Timeline()
    t.kernel(0, 10, 110)
    run("zstd", "-q", t.save())
    assert kernels("trace.json.zst") == [("k", 1, 100 * US)]


def test_cuda_tracing_failure_in_an_nsys_export_is_reported():
    trace = write_database("""
        CREATE TABLE StringIds (id, value);
        CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid);
        INSERT INTO NVTX_EVENTS VALUES (10, 900, 59, 'step', 281476654432356);
        CREATE TABLE DIAGNOSTIC_EVENT (timestamp, source, severity, text, globalPid);
        INSERT INTO DIAGNOSTIC_EVENT
          VALUES (50, 1, 3, 'CUPTI_ERROR_NOT_INITIALIZED', 281476654432256);""")
    assert "CUPTI_ERROR_NOT_INITIALIZED" in gpuprof("advise", trace).stderr


def test_nvprof_run_with_metrics_has_no_timeline():
    half = struct.pack("d", 0.5).hex()
    trace = write_database(
        f"""
        CREATE TABLE Version (version);
        INSERT INTO Version VALUES (16);
        CREATE TABLE StringTable (_id_, value);
        INSERT INTO StringTable VALUES (1, 'axpy');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, correlationId, name);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
          VALUES (1000, 2000, 0, 1, 1), (5000000000, 5000001000, 0, 2, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_METRIC (id, value, correlationId);
        INSERT INTO CUPTI_ACTIVITY_KIND_METRIC
          VALUES (1, X'{half}', 1), (1, X'{half}', 2);""",
        "run.nvvp",
    )
    assert table(report("metrics", trace), "count", "mean") == [(2, 0.5)]
    assert "no GPU timeline" in gpuprof("advise", trace).stdout


HEADER = "timestamp, index, utilization.gpu [%], power.draw [W]\n"


@pytest.mark.parametrize(
    "lost",
    [
        "{time}, 1, [GPU is lost], [GPU is lost]",
        "{time}, 1, [GPU requires reset], [GPU requires reset]",
        "Unable to determine the device handle for GPU1: 0000:41:00.0: Unknown Error",
        '"Unable to determine the device handle for GPU1: 0000:41:00.0: Unknown Error",,,',
    ],
)
def test_lost_gpu_in_an_nvidia_smi_log_is_reported(lost):
    lines = []
    for second in range(20):
        time = f"2025/03/01 10:00:{second:02}.000"
        lines.append(f"{time}, 0, 90 %, 300 W")
        lines.append(f"{time}, 1, 90 %, 300 W" if second < 10 else lost.format(time=time))
    log = write(HEADER + "\n".join(lines) + "\n", "smi.csv")
    assert table(report("telemetry", log), "samples") == [(20,), (10,)]
    assert "lost GPU 1" in gpuprof("advise", log).stderr


@pytest.mark.parametrize("stamp", ["2025-03-01T11:00:0{}+01:00", "174082320{}"])
def test_log_timestamps_can_be_iso_8601_or_unix_time(stamp):
    log = write(
        HEADER + "".join(f"{stamp.format(s)},0,90,300\n" for s in range(5)), "a.csv"
    )
    rows = table(report("telemetry", log), "samples", "mean_utilization")
    assert rows == [(5, 0.9)]
    # Four intervals of 1 s at 300 W.
    assert table(report("energy", log), "energy_j") == [(1200,)]
    assert report("overview", log)[0]["start_unix_ns"] == 1740823200 * 10**9


def test_nvidia_smi_timestamps_are_in_local_time(monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    rows = "".join(f"2025/03/01 10:00:0{s}.000, 0, 90 %, 300 W\n" for s in range(5))
    start = datetime(2025, 3, 1, 15, tzinfo=timezone.utc).timestamp()
    (row,) = report("overview", write(HEADER + rows, "smi.csv"))
    assert row["start_unix_ns"] == start * 10**9


def test_log_continues_across_the_end_of_daylight_saving_time(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    times = ["01:59:58", "01:59:59", "01:00:00", "01:00:01"]
    rows = "".join(f"2025/11/02 {time}.000, 0, 90 %, 300 W\n" for time in times)
    # Three intervals of 1 s at 300 W, although the clock goes back an hour.
    assert table(report("energy", write(HEADER + rows, "smi.csv")), "energy_j") == [(900,)]


def test_dcgm_profiling_fields_count_as_gpu_activity():
    log = write("#Entity GRACT SMACT\nID\n" + "GPU 0   0.950  0.100\n" * 5, "dcgm.log")
    assert "95.0%" in gpuprof("advise", log).stdout


@pytest.mark.parametrize(
    ("name", "content", "format_name", "remedy"),
    [
        (
            "a.log",
            "+-------+\n| NVIDIA-SMI 570.86 |\n",
            "table that nvidia-smi",
            "--query-gpu",
        ),
        ("a.log", "# gpu pid type sm\n# Idx  #  C/G  %\n0 11 C 60\n", "pmon", "dmon"),
        ("a.csv", "Start (ns),Duration (ns),Name\n1,2,k\n", "nsys stats", "nsys export"),
        ("a.otf2", "\x03OTF2", "OTF2", "gpuprof run"),
        ("a.cali", "__rec=node,id=21,attr=10\n", "Caliper", "cali2traceevent"),
        ("a.hatchet", '[{"frame": {}}]', "Proton", "chrome_trace"),
        ("a.pftrace", "\n\x02ab", "Perfetto", "traceconv"),
    ],
)
def test_unsupported_format_is_identified_with_a_remedy(name, content, format_name, remedy):
    stderr = gpuprof("stats", write(content, name), status=1).stderr
    assert format_name in stderr
    assert remedy in stderr
