"""Records host memory and the CUDA caching allocator's memory as counters, in bytes.

A counter is a named value that is sampled over time. _loop.py calls record_memory()
after each forward pass, backward pass and training step that it records.
"""

from __future__ import annotations

import contextlib
import os

import torch

from .._core import counter

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def record_memory() -> None:
    """Takes one sample of each counter. It does not initialise CUDA."""
    # PyTorch's CPU allocator keeps no statistics, so use the resident set size.
    with contextlib.suppress(OSError):
        with open("/proc/self/statm", "rb", buffering=0) as file:
            pages = int(file.read(128).split()[1])
        counter("host memory resident", pages * _PAGE_BYTES)
    if not torch.cuda.is_initialized():
        return
    device = torch.cuda.current_device()
    stats = torch.cuda.memory_stats_as_nested_dict(device)
    for name, key, statistic in (
        ("allocated", "allocated_bytes", "current"),
        ("peak", "allocated_bytes", "peak"),
        ("reserved", "reserved_bytes", "current"),
    ):
        if key in stats:
            counter(f"cuda:{device} memory {name}", stats[key]["all"][statistic])
