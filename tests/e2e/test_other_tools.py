"""A reader accounts for all of a file: its devices, failures and what it passes over."""

import json
import sqlite3
import struct
from datetime import datetime, timezone

import pytest
from conftest import by_name, column, findings, gpuprof, report, run, table, write
from timeline import US, Timeline


def process(pid, name):
    return {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}}


def event(pid, name, start, us, tid=1, **more):
    return {"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": start, "dur": us, **more}


def kernels(trace):
    return table(report("kernels", trace), "name", "count", "total_ns")


def database(script, path="run.sqlite"):
    connection = sqlite3.connect(path)
    connection.executescript(script)
    connection.close()
    return path


def tensorflow_1(device):
    return [
        process(1, f"/job:localhost/replica:0/task:0{device} Compute"),
        process(2, f"{device}/stream:all Compute"),
        process(3, f"{device}/stream:7 Compute"),
        event(1, "gemm", 0, 20, cat="Op"),
        *(event(pid, "gemm", 30, 500, cat="Op") for pid in (2, 3)),
    ]


@pytest.mark.parametrize(
    "events",
    [
        tensorflow_1("/device:GPU:0"),
        tensorflow_1("/gpu:0"),
        [process(6, "GPU0"), event("6", "gemm", "30", "500", tid="1")],  # rocprof 1.
        [process(9, "Ascend Hardware"), event(9, "gemm", "30.5", 500)],
        [
            event(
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
def test_the_lanes_of_a_device_are_its_work(events):
    assert kernels(write({"traceEvents": events})) == [("gemm", 1, 500 * US)]


def test_lanes_that_may_be_a_devices_are_named():
    events = [event("CPU functions", "mm", 0, 30), event("CUDA functions", "mm", 20, 900)]
    assert "CUDA functions" in gpuprof("advise", write(events)).stderr


def test_intels_launches_are_linked_to_their_kernels():
    t = Timeline()
    for start in (0, 2000, 4000):
        t.kernel(start, start + 20, start + 120)
        t.events[-2] |= {"cat": "xpu_runtime", "name": "urEnqueueKernelLaunch"}
    assert table([findings(t.save())["host-bound"]], "count", "cost_ns") == [(2, 3800 * US)]


def test_gpu_time_that_cannot_be_given_to_a_scope_is_unknown():
    """JAX launches from threads that have no scopes."""
    linked = {"correlation_id": "1", "device_id": "0"}
    events = [
        process(1, "/device:GPU:0"),
        process(7, "/host:CPU"),
        {
            "ph": "M",
            "pid": 1,
            "tid": 1,
            "name": "thread_name",
            "args": {"name": "Stream #1"},
        },
        event(7, "PjitFunction(f)", 0, 400, tid=30),
        event(7, "hipModuleLaunchKernel", 300, 10, tid=55, args=linked),
        event(1, "fusion", 320, 50, args=linked | {"kernel_details": "grid:1,1,1"}),
    ]
    trace = write({"traceEvents": events})
    assert kernels(trace) == [("fusion", 1, 50 * US)]
    assert by_name("scopes", trace)["PjitFunction(f)"]["gpu_ns"] is None


def test_a_copys_direction_may_be_among_its_arguments():
    t = Timeline()
    t.copy("Memcpy", 0, 10, size=1, **{"copy kind": "HtoD", "src kind": "pageable"})
    t.copy("Memcpy", 20, 30, size=2, **{"copy kind": "DtoH", "dst kind": "pinned"})
    assert column(by_name("copies", t.save()), "bytes") == {"HtoD": 1, "DtoH": 2}


def test_an_unescaped_quote_costs_only_its_event():
    t = Timeline()
    t.scope("QUOTED", 0, 600)
    for start in (0, 200, 400):
        t.kernel(start, start + 10, start + 110)
    text = json.dumps({"traceEvents": t.events}).replace("QUOTED", 'Library("demo")')
    assert kernels(write(text)) == [("k", 3, 300 * US)]
    assert "killed" not in gpuprof("stats", "trace.json").stderr


def test_a_trace_that_is_packed_with_zstd():
    t = Timeline()
    t.kernel(0, 10, 110)
    run("zstd", "-q", t.save())
    assert kernels("trace.json.zst") == [("k", 1, 100 * US)]


def test_nsight_systems_says_that_its_cuda_tracing_failed():
    trace = database("""
        CREATE TABLE StringIds (id, value);
        CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid);
        INSERT INTO NVTX_EVENTS VALUES (10, 900, 59, 'step', 281476654432356);
        CREATE TABLE DIAGNOSTIC_EVENT (timestamp, source, severity, text, globalPid);
        INSERT INTO DIAGNOSTIC_EVENT
          VALUES (50, 1, 3, 'CUPTI_ERROR_NOT_INITIALIZED', 281476654432256);""")
    assert "CUPTI_ERROR_NOT_INITIALIZED" in gpuprof("advise", trace).stderr


def test_a_run_of_nvprof_with_metrics_has_no_timeline():
    half = struct.pack("d", 0.5).hex()
    trace = database(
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
def test_a_log_shows_that_a_gpu_was_lost(lost):
    lines = []
    for second in range(20):
        time = f"2025/03/01 10:00:{second:02}.000"
        lines.append(f"{time}, 0, 90 %, 300 W")
        lines.append(f"{time}, 1, 90 %, 300 W" if second < 10 else lost.format(time=time))
    log = write(HEADER + "\n".join(lines) + "\n", "smi.csv")
    assert table(report("telemetry", log), "samples") == [(20,), (10,)]
    assert "lost GPU 1" in gpuprof("advise", log).stderr


@pytest.mark.parametrize("stamp", ["2025-03-01T11:00:0{}+01:00", "174082320{}"])
def test_a_log_with_another_kind_of_timestamp(stamp):
    log = write(
        HEADER + "".join(f"{stamp.format(s)},0,90,300\n" for s in range(5)), "a.csv"
    )
    rows = table(report("telemetry", log), "samples", "mean_utilization")
    assert rows == [(5, 0.9)]
    assert table(report("energy", log), "energy_j") == [(1200,)]
    assert report("overview", log)[0]["start_unix_ns"] == 1740823200 * 10**9


def test_a_log_of_nvidia_smi_is_in_local_time(monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    rows = "".join(f"2025/03/01 10:00:0{s}.000, 0, 90 %, 300 W\n" for s in range(5))
    start = datetime(2025, 3, 1, 15, tzinfo=timezone.utc).timestamp()
    (row,) = report("overview", write(HEADER + rows, "smi.csv"))
    assert row["start_unix_ns"] == start * 10**9


def test_a_log_goes_on_through_the_hour_that_repeats(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    times = ["01:59:58", "01:59:59", "01:00:00", "01:00:01"]
    rows = "".join(f"2025/11/02 {time}.000, 0, 90 %, 300 W\n" for time in times)
    assert table(report("energy", write(HEADER + rows, "smi.csv")), "energy_j") == [(900,)]


def test_dcgms_profiling_fields_show_that_the_gpu_is_active():
    log = write("#Entity GRACT SMACT\nID\n" + "GPU 0   0.950  0.100\n" * 5, "dcgm.log")
    assert "95.0%" in gpuprof("advise", log).stdout


@pytest.mark.parametrize(
    ("name", "content", "what", "way"),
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
def test_a_format_that_is_not_read_is_named_with_the_way_out(name, content, what, way):
    said = gpuprof("stats", write(content, name), status=1).stderr
    assert what in said
    assert way in said
