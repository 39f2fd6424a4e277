"""Jobs that launch kernels through the CUDA driver. The first argument names one."""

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
from timing import SHORT, compare, say

MS = 1_000_000


@functools.cache
def gpu() -> ctypes.CDLL:
    library = ctypes.CDLL(str(Path(gpuprof.prefix(), "lib/libbundle_workloads.so")))
    for name in ["LaunchWork", "LaunchStuck"]:
        getattr(library, name).argtypes = [ctypes.c_int64]
    library.SetUpGpu()
    return library


def cost(tool: str) -> None:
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

    compare(
        tool,
        {"1 thread": lambda: loop(1), "4 threads": lambda: loop(4), "graph node": replay},
    )


def cost_after_capture() -> None:
    """A window in which a graph was captured leaves two of CUPTI's kinds enabled."""

    def capture_and_loop() -> int:
        gpu().CaptureGraph(1)
        gpu().LaunchEmpty(1, 5000, 1)
        return 5000

    compare("standard", {"loop": capture_and_loop})


def busy() -> None:
    """Keeps the queue from running empty with kernels of 10 ms, and is killed."""
    gpu()
    gpuprof.start("busy.gpuprof")
    began = time.monotonic()
    launched = 0
    while (elapsed := time.monotonic() - began) < 5:
        while launched < elapsed * 100 + 30:
            gpu().LaunchWork(10 * MS)
            launched += 1
        time.sleep(0.005)
    say(finished=int(elapsed * 100) + 1, two_intervals_before=int((elapsed - 2) * 100))
    os.kill(os.getpid(), signal.SIGKILL)


def launch_work_and_then(duration_ns: int) -> None:
    for _ in range(100):
        gpu().LaunchWork(MS)
    with gpuprof.scope("solve"):
        gpu().LaunchStuck(duration_ns)


def stuck() -> None:
    """The kernel does end, so that it cannot take the GPU from the later steps."""
    gpu()
    gpuprof.start("stuck.gpuprof")
    launch_work_and_then(10_000 * MS)
    time.sleep(0.5)
    gpuprof.snapshot("stuck-snapshot.gpuprof")
    time.sleep(2.5)
    os.kill(os.getpid(), signal.SIGKILL)


def long() -> None:
    gpu()
    with gpuprof.profile("long.gpuprof"):
        launch_work_and_then(3000 * MS)
        gpu().Synchronize()
    say(ns=3000 * MS)


def graphs() -> None:
    nodes, replays = 5, 10
    gpu()
    for window in ["first", "second"]:
        with gpuprof.profile("graphs.gpuprof"):
            if window == "first":
                gpu().CaptureGraph(nodes)
            with gpuprof.scope(window):
                gpu().ReplayGraph(replays)
    say(each=nodes * replays)


def import_torch() -> None:
    with gpuprof.profile("import.gpuprof"):
        gpu().LaunchWork(MS)
        torch = importlib.import_module("torch")
        assert torch.ones(8, device="cuda").sum().item() == 8


def fork(*modules: str) -> None:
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
    gpu().LaunchEmpty(1, 1, 1000)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
