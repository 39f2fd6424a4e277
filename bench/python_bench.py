"""What a scope adds to a Python loop, beside nvtx.annotate and record_function.

Each tool needs a process to itself, and so they take turns.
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
TURNS = 5

AnyScope = Callable[[str], AbstractContextManager[object]]


def added_ns(scope: AnyScope) -> float:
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
    before: dict[str, list[str]] = {
        tool: [] for tool in ["gpuprof", "gpuprof, off", "torch", "torch, off"]
    }
    if shutil.which("nsys"):
        before["nvtx"] = "nsys profile -t nvtx -s none --cpuctxsw=none -f true -o n".split()
    else:
        print("Nsight Systems is not on the PATH, and is left out.")
    costs: dict[str, list[float]] = {tool: [] for tool in before}
    with tempfile.TemporaryDirectory() as scratch:
        for _, tool in itertools.product(range(TURNS), before):
            words = [*before[tool], sys.executable, str(Path(__file__).resolve()), tool]
            subprocess.run(words, cwd=scratch, capture_output=True, check=True)
            result = Path(scratch, "cost")
            costs[tool].append(float(result.read_text()))
            result.unlink()
    print(f"{'Python scope':14}{'median ns':>10}{'range':>16}{'times gpuprof':>15}")
    for tool, own in costs.items():
        ratio = statistics.median(a / b for a, b in zip(own, costs["gpuprof"]))
        spread = f"{min(own):.0f} to {max(own):.0f}"
        print(f"{tool:14}{statistics.median(own):10.0f}{spread:>16}{ratio:15.1f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        Path("cost").write_text(str(measure(sys.argv[1])))
    else:
        main()
