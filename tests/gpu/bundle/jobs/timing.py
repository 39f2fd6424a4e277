"""Times workloads before, during and after the period in which a profiler records."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any

# Set on the simulator, where times mean nothing and runs should be quick.
SHORT = bool(os.environ.get("BUNDLE_SHORT"))
ROUNDS = 3 if SHORT else 9

# A workload runs once, waits for the GPU, and returns its number of kernel launches or
# training steps.
Workload = Callable[[], int]


def print_result(**values: object) -> None:
    """Prints a job's results as one line of JSON, which Runner.job() parses."""
    print(json.dumps(values), flush=True)


def profiler(tool: str, trace: str) -> contextlib.AbstractContextManager[Any]:
    """Returns a context manager that profiles with `tool`.

    `tool` is none, nsys, torch.profiler, gpuprof.torch, or a value of gpuprof's option
    gpu_detail: kernels, standard or full. gpuprof records into the file `trace`. nsys
    wraps the whole process, so it needs nothing here.
    """
    if tool in ("none", "nsys"):
        return contextlib.nullcontext()
    if tool == "torch.profiler":
        import torch

        return torch.profiler.profile()
    import gpuprof

    if tool == "gpuprof.torch":
        return gpuprof.torch.profile(trace)
    return gpuprof.profile(trace, gpu_detail=tool)


def median_us(workload: Workload) -> float:
    """Returns the median microseconds per launch or step, after one warm-up run."""
    workload()
    rounds = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        count = workload()
        rounds.append((time.perf_counter() - began) / count * 1e6)
    return statistics.median(rounds)


def recording_problems(trace: str) -> str:
    """Deletes the trace, and returns its failures and losses as text, or "".

    A recording that failed or dropped records would look misleadingly cheap.
    """
    import gpuprof

    command = [
        str(gpuprof.prefix() / "bin/gpuprof"),
        "stats",
        "-r",
        "overview",
        "-f",
        "json",
    ]
    (overview,) = json.loads(subprocess.check_output([*command, trace]))["overview"]
    os.remove(trace)
    keys = ["gpu_problem", "dropped_gpu_records", "launches_without_work"]
    return ", ".join(f"{key}: {overview[key]}" for key in keys if overview[key])


def time_under_profiler(
    tool: str, workloads: Mapping[str, Workload], on_gpu: bool = True
) -> None:
    """Prints each workload's time before, during and after profiling with `tool`.

    The result also has the seconds that starting and stopping took, and any problem with
    the recording. `on_gpu` is false for a run on the CPU, whose trace is then not checked
    for problems.
    """
    trace = f"cost-{tool}-{os.getpid()}.gpuprof"
    us = {name: {"before": median_us(run)} for name, run in workloads.items()}
    window = profiler(tool, trace)
    began = time.perf_counter()
    with window:
        start_seconds = time.perf_counter() - began
        for name, run in workloads.items():
            us[name]["during"] = median_us(run)
        began = time.perf_counter()
    stop_seconds = time.perf_counter() - began
    for name, run in workloads.items():
        us[name]["after"] = median_us(run)
    print_result(
        us=us,
        seconds={"start": start_seconds, "stop": stop_seconds},
        problem=on_gpu and os.path.exists(trace) and recording_problems(trace),
    )
