"""Measures what recording adds to a collective of torch.distributed.

The group has one rank, so that the time of an all-reduce depends on no other process.
Runs with and without recording alternate. The result is their median difference.
"""

from __future__ import annotations

import statistics
import tempfile
import time

import gpuprof
import torch
import torch.distributed as dist

CALLS = 2_000
ROUNDS = 15


def all_reduce_us() -> float:
    """Returns the calling thread's CPU time for one all-reduce and its wait."""
    tensor = torch.ones(1)
    start = time.thread_time_ns()
    for _ in range(CALLS):
        dist.all_reduce(tensor)
    return (time.thread_time_ns() - start) / CALLS / 1000


def main() -> None:
    dist.init_process_group(
        "gloo", store=torch._C._distributed_c10d.HashStore(), rank=0, world_size=1
    )
    plain, added, starts = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(ROUNDS):
            plain.append(all_reduce_us())
            before = time.perf_counter()
            with gpuprof.profile(f"{scratch}/run.gpuprof"):
                starts.append((time.perf_counter() - before) * 1000)
                added.append(all_reduce_us() - plain[-1])
    dist.destroy_process_group()
    print(
        f"A Gloo all-reduce takes {statistics.median(plain):.0f} us. Recording adds "
        f"{statistics.median(added):.0f} us, and starts in "
        f"{statistics.median(starts):.0f} ms."
    )


if __name__ == "__main__":
    main()
