"""Jobs that launch kernels through the CUDA driver API, using ../workloads.h.

Usage: driver.py FUNCTION [ARGUMENTS...]. A job prints what it did as JSON, and the
scripts in checks/ compare that with its trace.

A recording window is the period from gpuprof's start() to its stop(). A snapshot is a
copy of the trace so far.

SHORT is true on the simulator, where the jobs do less work.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
import os
import signal
import sys
import time
from pathlib import Path

import gpuprof
from timing import SHORT, print_result, time_under_profiler

MS = 1_000_000


@functools.cache
def gpu() -> ctypes.CDLL:
    """Loads the workload library, and initializes the GPU on the first call."""
    library = ctypes.CDLL(str(Path(gpuprof.prefix(), "lib/libbundle_workloads.so")))
    for name in ["LaunchWork", "LaunchStuck"]:
        getattr(library, name).argtypes = [ctypes.c_int64]
    library.SetUpGpu()
    return library


def cost(tool: str) -> None:
    """Times kernel launches and graph replays under the profiler `tool`.

    `tool` is "none", "nsys", "torch.profiler", or one of gpuprof's levels of detail (the
    option gpu_detail): "kernels", "standard" or "full".
    """
    launches, nodes = (500 if SHORT else 5000), 100
    if tool == "torch.profiler":
        importlib.import_module("torch").cuda.init()
    gpu().CaptureGraph(nodes)

    def loop(threads: int) -> int:
        gpu().LaunchEmpty(threads, launches // threads, 1)
        return launches

    def replay() -> int:
        gpu().ReplayGraph(launches // nodes)
        return launches

    time_under_profiler(
        tool,
        {"1 thread": lambda: loop(1), "4 threads": lambda: loop(4), "graph node": replay},
    )


def cost_after_capture() -> None:
    """Times launches around a recording window in which a graph was captured.

    After such a window, stop() leaves CUPTI's activity kinds RUNTIME and DRIVER enabled,
    because disabling them would lose the graph's kernels in later windows. This job
    measures whether the two enabled kinds slow down launches after stop(). It records at
    gpuprof's default level of detail, "standard".
    """

    def capture_and_loop() -> int:
        gpu().CaptureGraph(1)
        gpu().LaunchEmpty(1, 5000, 1)
        return 5000

    time_under_profiler("standard", {"loop": capture_and_loop})


def busy() -> None:
    """Keeps the GPU busy with 10 ms kernels for 5 s, and then kills itself.

    It prints bounds for the kernels in the trace: at most all that have finished, and at
    least those that finished two flush intervals (2 s) earlier.
    The flush interval is how often gpuprof writes pending records to the file.
    """
    gpu()
    gpuprof.start("busy.gpuprof")
    began = time.monotonic()
    launched = 0
    while (elapsed := time.monotonic() - began) < 5:
        # The GPU finishes 100 kernels per second. Stay 30 ahead, so that it never idles.
        while launched < elapsed * 100 + 30:
            gpu().LaunchWork(10 * MS)
            launched += 1
        time.sleep(0.005)
    print_result(
        finished=int(elapsed * 100) + 1, two_intervals_before=int((elapsed - 2) * 100)
    )
    os.kill(os.getpid(), signal.SIGKILL)


def launch_work_then_long_kernel(duration_ns: int) -> None:
    """Launches 100 kernels of 1 ms, and then the kernel "stuck" in the scope "solve"."""
    for _ in range(100):
        gpu().LaunchWork(MS)
    with gpuprof.scope("solve"):
        gpu().LaunchStuck(duration_ns)


def stuck() -> None:
    """Takes a snapshot while a kernel is running, and then kills itself.

    The kernel ends after 10 s, so that it cannot block the GPU for the later jobs.
    """
    gpu()
    gpuprof.start("stuck.gpuprof")
    launch_work_then_long_kernel(10_000 * MS)
    time.sleep(0.5)
    gpuprof.snapshot("stuck-snapshot.gpuprof")
    time.sleep(2.5)
    os.kill(os.getpid(), signal.SIGKILL)


def long() -> None:
    """Records a kernel that runs for 3 s."""
    gpu()
    with gpuprof.profile("long.gpuprof"):
        launch_work_then_long_kernel(3000 * MS)
        gpu().Synchronize()
    print_result(ns=3000 * MS)


def summary() -> None:
    """Records the same 3,000 kernels into a summary and, in full, into a ring buffer."""
    gpu()
    with gpuprof.profile(
        "summary.gpuprof", detail="summary", summary_interval="1s", ring="16M"
    ):
        for number in range(3000):
            with gpuprof.scope(f"layer {number % 3}"):
                gpu().LaunchWork(100_000 + 500 * number)
            if number % 100 == 0:
                gpu().Synchronize()
        gpu().Synchronize()
    gpuprof.snapshot("summary-in-full.gpuprof")


def graphs() -> None:
    """Captures a graph in one recording window, and replays it there and in the next."""
    nodes, replays = 5, 10
    gpu()
    for window in ["first", "second"]:
        with gpuprof.profile("graphs.gpuprof"):
            if window == "first":
                gpu().CaptureGraph(nodes)
            with gpuprof.scope(window):
                gpu().ReplayGraph(replays)
    print_result(per_window=nodes * replays)


def import_torch() -> None:
    """Imports PyTorch after CUDA and gpuprof have been initialized."""
    with gpuprof.profile("import.gpuprof"):
        gpu().LaunchWork(MS)
        torch = importlib.import_module("torch")
        assert torch.ones(8, device="cuda").sum().item() == 8


def fork(*modules: str) -> None:
    """Imports `modules` where available, forks, and records 10 kernels in the child."""
    for module in modules:
        if importlib.util.find_spec(module):
            importlib.import_module(module)
    if (worker := os.fork()) == 0:
        with gpuprof.profile("worker.gpuprof"):
            for _ in range(10):
                gpu().LaunchWork(MS)
        os._exit(0)
    assert os.waitpid(worker, 0)[1] == 0


def counted() -> None:
    """Launches one empty kernel, for `gpuprof run --metrics` or ncu to measure."""
    gpu().LaunchEmpty(1, 1, 1000)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
