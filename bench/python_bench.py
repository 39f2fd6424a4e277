"""Measures what a scope adds to a Python loop, compared with NVTX and PyTorch.

The peers are nvtx.annotate and torch.profiler.record_function. Each tool needs its own
process, so this script runs itself once per tool, for several rounds.
"""

from __future__ import annotations

import contextlib
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

SCOPES = 20_000
REPEATS = 9
ROUNDS = 5

AnyScope = Callable[[str], AbstractContextManager[object]]


def added_ns(scope: AnyScope) -> float:
    """Returns the median nanoseconds that one scope adds to an empty loop."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter_ns()
        for _ in itertools.repeat(None, SCOPES):
            pass
        middle = time.perf_counter_ns()
        for _ in itertools.repeat(None, SCOPES):
            with scope("forward"):
                pass
        times.append((time.perf_counter_ns() - middle - (middle - start)) / SCOPES)
    return statistics.median(times)


def measure(tool: str) -> float:
    if tool == "nvtx":
        import nvtx

        return added_ns(nvtx.annotate)
    if tool.startswith("torch"):
        import torch

        with torch.profiler.profile() if tool == "torch" else contextlib.nullcontext():
            return added_ns(torch.profiler.record_function)
    import gpuprof

    if tool == "gpuprof, off":
        return added_ns(gpuprof.scope)
    with gpuprof.profile(output="run.gpuprof", overwrite=True) as recording:
        cost = added_ns(gpuprof.scope)
    if recording.stats("scopes")["count"].to_pylist() != [SCOPES * REPEATS]:
        sys.exit("Scopes were dropped, so the figure would be too low.")
    return cost


def main() -> None:
    # For each tool, the launcher command that goes before the interpreter.
    launchers: dict[str, list[str]] = {
        tool: [] for tool in ["gpuprof", "gpuprof, off", "torch", "torch, off"]
    }
    if shutil.which("nsys"):
        launchers["nvtx"] = (
            "nsys profile -t nvtx -s none --cpuctxsw=none -f true -o n".split()
        )
    else:
        print("Nsight Systems is not on the PATH, and is left out.")
    costs: dict[str, list[float]] = {tool: [] for tool in launchers}
    with tempfile.TemporaryDirectory() as scratch:
        for _, tool in itertools.product(range(ROUNDS), launchers):
            command = [
                *launchers[tool],
                sys.executable,
                str(Path(__file__).resolve()),
                tool,
            ]
            subprocess.run(command, cwd=scratch, capture_output=True, check=True)
            result = Path(scratch, "cost")
            costs[tool].append(float(result.read_text()))
            result.unlink()
    print(f"{'Python scope':14}{'median ns':>10}{'range':>16}{'times gpuprof':>15}")
    for tool, samples in costs.items():
        ratio = statistics.median(a / b for a, b in zip(samples, costs["gpuprof"]))
        spread = f"{min(samples):.0f} to {max(samples):.0f}"
        print(f"{tool:14}{statistics.median(samples):10.0f}{spread:>16}{ratio:15.1f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        Path("cost").write_text(str(measure(sys.argv[1])))
    else:
        main()
