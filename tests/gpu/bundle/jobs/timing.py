"""Times workloads before, during and after a profiler's window."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any

SHORT = bool(os.environ.get("BUNDLE_SHORT"))
ROUNDS = 3 if SHORT else 9

# Runs once, waits for the GPU, and returns how many launches or steps that was.
Workload = Callable[[], int]


def say(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


def profiler(tool: str, trace: str) -> contextlib.AbstractContextManager[Any]:
    """A tool is none, nsys, torch.profiler, gpuprof.torch, or a level of gpu_detail."""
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
    workload()
    rounds = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        count = workload()
        rounds.append((time.perf_counter() - began) / count * 1e6)
    return statistics.median(rounds)


def what_is_missing(trace: str) -> str:
    """A recording that failed, or dropped its records, would seem cheap."""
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


def compare(tool: str, workloads: Mapping[str, Workload], on_gpu: bool = True) -> None:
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
    say(
        us=us,
        seconds={"start": start_seconds, "stop": stop_seconds},
        problem=on_gpu and os.path.exists(trace) and what_is_missing(trace),
    )
