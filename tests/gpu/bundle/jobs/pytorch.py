"""Jobs of eager PyTorch. The first argument names one."""

from __future__ import annotations

import collections
import json
import os
import sys
import tempfile
from typing import Any

import gpuprof
import torch
from timing import SHORT, Workload, compare, profiler, say

DEVICE = os.environ.get("BUNDLE_DEVICE", "cuda")


def wait() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def training(steps: int) -> Workload:
    """On an H100, each matrix product of this network takes about 100 us."""
    width, batch = (32, 16) if SHORT else (4096, 2048)
    dtype = torch.bfloat16 if DEVICE == "cuda" else torch.float32
    layers = [torch.nn.Linear(width, width, device=DEVICE, dtype=dtype) for _ in range(8)]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    inputs = torch.randn(batch, width, device=DEVICE, dtype=dtype)

    def train() -> int:
        for _ in range(steps):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        wait()
        return steps

    return train


def kernels_of(profile: Any) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profile.export_chrome_trace(path)
        with open(path) as file:
            events = json.load(file)["traceEvents"]
    return [event for event in events if event.get("cat") == "kernel"]


def cost(tool: str) -> None:
    compare(tool, {"training step": training(5 if SHORT else 25)}, DEVICE == "cuda")


def kernels(tool: str) -> None:
    train = training(20)
    train()
    with profiler(tool, "pytorch.gpuprof") as window:
        train()
    if tool == "torch.profiler":
        found = kernels_of(window)
        counts = collections.Counter(kernel["name"] for kernel in found)
        total_ns = sum(kernel["dur"] for kernel in found) * 1000
        say(counts=sorted(counts.values()), total_ns=total_ns)


def order(where: str) -> None:
    """Runs torch.profiler before, around, inside or after gpuprof."""
    launches = 200
    values = torch.zeros(1024, device=DEVICE)
    wait()

    def work() -> None:
        for _ in range(launches):
            values.add_(1)
        wait()

    ours = gpuprof.torch.profile(f"order-{where}.gpuprof")
    theirs = torch.profiler.profile()
    if where in ("before", "after"):
        for window in (theirs, ours) if where == "before" else (ours, theirs):
            with window:
                work()
    else:
        outer, inner = (theirs, ours) if where == "around" else (ours, theirs)
        with outer, inner:
            work()
    say(launches=launches, theirs=len(kernels_of(theirs)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
