"""JAX, CuPy and Triton jobs that launch one kernel a known number of times.

They do not use gpuprof's API. Usage: frameworks.py jax|cupy|triton.

Each prints a part of its kernel's name and the number of launches. checks/agreement.py
runs it under `gpuprof run`, and looks for that count in the trace.
"""

from __future__ import annotations

import os
import sys

from timing import print_result

LAUNCHES = 137  # Distinct from the count of any framework's internal kernels.


def run_jax() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    double = jax.jit(lambda values: values * 2 + 1)
    values = jax.numpy.ones(1 << 16)
    for _ in range(LAUNCHES):
        values = double(values)
    values.block_until_ready()
    print_result(kernel="", launches=LAUNCHES)  # XLA chooses the name.


def run_cupy() -> None:
    import cupy

    add_one = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x + 1", "add_one")
    values = cupy.zeros(1 << 16, dtype=cupy.float32)
    for _ in range(LAUNCHES):
        add_one(values, values)
    assert float(values[0]) == LAUNCHES
    print_result(kernel="add_one", launches=LAUNCHES)


def run_triton() -> None:
    import torch
    from triton_kernel import add_one

    values = torch.zeros(1024, device="cuda")
    for _ in range(LAUNCHES):
        add_one[(1,)](values)
    assert values[0].item() == LAUNCHES
    print_result(kernel="add_one", launches=LAUNCHES)


if __name__ == "__main__":
    globals()[f"run_{sys.argv[1]}"]()
