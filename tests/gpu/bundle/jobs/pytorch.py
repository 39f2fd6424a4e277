"""Eager-mode PyTorch jobs. Usage: pytorch.py FUNCTION [ARGUMENTS...].

The scripts in checks/ run these through Runner.job(), and read the JSON that they print.
`tool` names a profiler: "none", "nsys", "torch.profiler", "gpuprof.torch", or one of
gpuprof's levels of detail ("kernels", "standard" or "full"). When the checks run on
gpuprof's simulated CUDA (run.py --rehearsal), SHORT is true, which shrinks the work, and
the environment variable BUNDLE_DEVICE is "cpu".
"""

from __future__ import annotations

import collections
import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import gpuprof
import torch
from timing import SHORT, Workload, print_result, profiler, time_under_profiler
from torch.utils.flop_counter import FlopCounterMode

DEVICE = os.environ.get("BUNDLE_DEVICE", "cuda")


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def training(steps: int) -> Workload:
    """Returns a workload that trains a small network for `steps` steps.

    On an H100, each matrix product of this network takes about 100 us.
    """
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
        synchronize()
        return steps

    return train


def kernels_of(profile: Any) -> list[dict[str, Any]]:
    """Returns the kernel events that a torch.profiler profile recorded."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profile.export_chrome_trace(path)
        with open(path) as file:
            events = json.load(file)["traceEvents"]
    return [event for event in events if event.get("cat") == "kernel"]


def cost(tool: str) -> None:
    """Times training steps under the profiler `tool`."""
    time_under_profiler(
        tool, {"training step": training(5 if SHORT else 25)}, DEVICE == "cuda"
    )


def kernels(tool: str) -> None:
    """Profiles 20 training steps. For torch.profiler, prints its kernel counts and time."""
    train = training(20)
    train()
    with profiler(tool, "pytorch.gpuprof") as window:
        train()
    if tool == "torch.profiler":
        found = kernels_of(window)
        counts = collections.Counter(kernel["name"] for kernel in found)
        total_ns = sum(kernel["dur"] for kernel in found) * 1000
        print_result(counts=sorted(counts.values()), total_ns=total_ns)


def captured_products() -> None:
    """Captures a linear layer in a CUDA graph, and replays it. Prints its FLOPs.

    On the CPU, the layer just runs as often as it would be replayed.
    """
    replays = 5
    layer = torch.nn.Linear(1024, 2048, device=DEVICE, dtype=torch.bfloat16)
    inputs = torch.ones(8 if SHORT else 4096, 1024, device=DEVICE, dtype=torch.bfloat16)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        layer(inputs)
    synchronize()
    with torch.no_grad(), gpuprof.torch.profile("captured.gpuprof"):
        replay: Callable[[], object] = functools.partial(layer, inputs)
        if DEVICE == "cuda":
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                layer(inputs)
            replay = graph.replay
        for _ in range(replays):
            replay()
        synchronize()
    print_result(replays=replays, flops=replays * counter.get_total_flops())


def order(where: str) -> None:
    """Runs torch.profiler before, around, inside or after gpuprof.

    `where` is one of those four words. Prints the number of kernels launched under each
    profiler, and the number that torch.profiler recorded.
    """
    launches = 200
    values = torch.zeros(1024, device=DEVICE)
    synchronize()

    def work() -> None:
        for _ in range(launches):
            values.add_(1)
        synchronize()

    gpuprof_profile = gpuprof.torch.profile(f"order-{where}.gpuprof")
    torch_profile = torch.profiler.profile()
    if where in ("before", "after"):
        for window in (
            (torch_profile, gpuprof_profile)
            if where == "before"
            else (gpuprof_profile, torch_profile)
        ):
            with window:
                work()
    else:
        outer, inner = (
            (torch_profile, gpuprof_profile)
            if where == "around"
            else (gpuprof_profile, torch_profile)
        )
        with outer, inner:
            work()
    print_result(launches=launches, torch_kernels=len(kernels_of(torch_profile)))


def collectives() -> None:
    """Profiles all-reduces in a group of one rank, with NCCL or on the CPU with Gloo.

    Prints the count of all-reduces, and the sequence number that PyTorch gave the last one.
    """
    count = 5
    dist: Any = torch.distributed
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    backend = "nccl" if DEVICE == "cuda" else "gloo"
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    values = torch.ones(1024, device=DEVICE)
    dist.all_reduce(values)
    with gpuprof.torch.profile("collectives.gpuprof"):
        for _ in range(count):
            dist.all_reduce(values)
        synchronize()
    print_result(
        count=count,
        last=dist.group.WORLD._get_sequence_number_for_group(),
        has_hooks=hasattr(dist.ProcessGroup, "register_pre_hook"),
    )
    dist.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
