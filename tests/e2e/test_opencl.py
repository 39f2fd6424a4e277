"""Tests OpenCL recording on PoCL, a real asynchronous runtime that runs on the CPU.

The expected counts and sizes follow from the program opencl in tests/unchanged, which
also prints the device's own time for one kernel.

In each of eight rounds the program uploads a buffer of BYTES, runs "add" and "twice",
copies 1000 bytes on the device and downloads the buffer. Then it uses an image of 512
bytes, maps 2048 bytes, makes one read that fails, fills 4096 bytes and runs "add" again.
With the argument "finish" it waits for that last work.
"""

import sys
from pathlib import Path

import pytest
from conftest import (
    BIN,
    SOURCE,
    all_reports,
    by_name,
    column,
    findings,
    gpuprof,
    profile,
    report,
    run,
    table,
    unsanitized,
)

BYTES = 4 << 16


@pytest.fixture(autouse=True)
def on_pocl(empty_folder, monkeypatch):
    # conftest.py turns GPU recording off for every test. This restores the default.
    monkeypatch.delenv("GPUPROF_GPU")
    monkeypatch.setenv("OCL_ICD_VENDORS", "pocl.icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(Path("cache").resolve()))
    # PoCL is not built with the sanitizers, and never frees its compiler's memory.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    monkeypatch.setenv("TSAN_OPTIONS", "halt_on_error=1 ignore_noninstrumented_modules=1")


def test_kernels_and_transfers_are_recorded_with_device_timestamps():
    result = profile("--gpu-wait", "1min", BIN / "opencl")
    # The results are the computed value, the failed read's CL_INVALID_VALUE, and the
    # properties of a queue created without profiling. Recording must change none of them.
    *results, twice_ns = result.stdout.split()
    assert (
        results == run(BIN / "opencl", "finish").stdout.split()[:3] == ["510", "-30", "0"]
    )
    assert "warning" not in result.stderr

    kernels = by_name("kernels", "run.gpuprof")
    assert column(kernels, "count") == {"add": 9, "twice": 8}
    assert kernels["twice"]["total_ns"] == int(twice_ns)
    copies = by_name("copies", "run.gpuprof")
    assert {kind: (row["count"], row["bytes"]) for kind, row in copies.items()} == {
        "HtoD": (8, 8 * BYTES),
        "DtoH": (8, 8 * BYTES),
        "DtoD": (8, 8000),
        "HtoA": (1, 512),
        "AtoD": (1, 512),
        "map": (1, 2048),
        "unmap": (1, 2048),
        "memset": (1, 4096),
    }
    calls = column(by_name("api", "run.gpuprof"), "count")
    assert (calls["clEnqueueNDRangeKernel"], calls["clEnqueueReadBuffer"]) == (17, 9)


def test_reports_and_rules_work_on_opencl_traces():
    profile(BIN / "opencl", "finish")
    gpuprof("stats", "--report", all_reports(), "run.gpuprof")
    assert set(table(report("matrix", "run.gpuprof"), "src", "dst", "bytes")) == {
        ("host", "gpu0", 8 * BYTES + 512),
        ("gpu0", "host", 8 * BYTES),
        ("gpu0", "gpu0", 8000 + 512),
    }
    (memory,) = report("memory", "run.gpuprof")
    assert (memory["allocations"], memory["frees"]) == (11, 10)
    assert table(report("idle", "run.gpuprof"), "stream", "gpu_ops") == [(1, 22), (2, 24)]
    assert sum(row["count"] for row in report("launches", "run.gpuprof")) == 17

    # The program uses its queues one after the other, so no work may overlap once the
    # timestamps are on a common clock.
    (process,) = report("overview", "run.gpuprof")
    (device,) = report("devices", "run.gpuprof")
    assert (
        device["busy_ns"] == process["gpu_ns"] < device["span_ns"] < process["recorded_ns"]
    )

    found = findings("run.gpuprof")
    assert (found["blocking-copy"]["count"], found["explicit-sync"]["count"]) == (9, 10)
    assert not any("cuda" in row["remedy"].lower() for row in found.values())


def test_trace_option_can_exclude_opencl():
    assert "nothing was recorded" in profile("-t", "nvtx", BIN / "opencl", "finish").stderr


@pytest.mark.tools
@unsanitized
def test_pyopencl_is_recorded_through_its_own_newer_icd_loader():
    Path("script.py").write_text("""
import numpy, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
source = "kernel void count(global int* v) { v[get_global_id(0)] += 1; }"
kernel = cl.Program(context, source).build().count
values = numpy.zeros(256, numpy.int32)
buffer = cl.Buffer(context, 0, values.nbytes)
cl.enqueue_copy(queue, buffer, values)
for _ in range(20):
    event = kernel(queue, values.shape, None, buffer)
cl.enqueue_copy(queue, values, buffer)
try:
    event.profile.end
except cl.RuntimeError:
    print(values[0], "without times")
""")
    env = {"PYTHONPATH": str(SOURCE / ".deps" / "pyopencl"), "XDG_CACHE_HOME": "cache"}
    assert profile(sys.executable, "script.py", env=env).stdout == "20 without times\n"
    assert column(by_name("kernels", "run.gpuprof"), "count") == {"count": 20}
    assert column(by_name("copies", "run.gpuprof"), "bytes") == {"HtoD": 1024, "DtoH": 1024}
