"""Measures each command, export and Python call on traces of many shapes and formats.

It prints the CPU time for one event, and the peak memory. With --baseline, it also runs
another build of the command on each trace, and prints the ratio of the two times.
GPUPROF_TEST_TRACES adds real recordings in other tools' formats.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# The number of events of each shape of write_shape.cc, at --scale 1.
SHAPES = {
    "scopes": 10_000_000,
    "names": 2_000_000,
    "paths": 2_000_000,
    "threads": 4_000_000,
    "ranges": 2_000_000,
    "chunks": 2_000_000,
    "steps": 4_000_000,
    "counters": 4_000_000,
    "kernels": 1_000_000,
    "mpi": 1_000_000,
    "ranks": 200_000,
}
RECORDINGS = {
    "pytorch": "kineto/v100_nccl_large_rank1_of2.json.gz",
    "nsys": "nsys/a100_cloverleaf_2024.sqlite.gz",
}
EXPORTS = ["pftrace", "json", "jsonl", "sqlite", "otf2", "gpuprof"]
TASKS = ["stats", "cut", "advise", "report", *EXPORTS, "batches"]
BATCHES = "import gpuprof, sys\nfor _ in gpuprof.read(sys.argv[1]).batches(): pass"


def measure(command: list[str], env: dict[str, str]) -> tuple[float, float] | None:
    """Returns the CPU seconds and the peak MB of the faster of two runs, or None."""
    costs = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            quiet = subprocess.DEVNULL
            child = subprocess.Popen(
                command, stdout=quiet, stderr=quiet, cwd=folder, env=env
            )
            _, status, used = os.wait4(child.pid, 0)
        if status != 0:
            return None
        costs.append((used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6))
        if costs[0][0] > 1:
            break
    return min(costs)


def cost_of(
    task: str, build: Path, trace: Path, span_ns: int
) -> tuple[float, float] | None:
    # The cut is to the trace as a second is to an hour.
    cut = ["--from", f"{span_ns // 2}ns", "--to", f"{span_ns // 2 + span_ns // 3600 + 1}ns"]
    words = {"cut": ["stats", *cut], "report": ["report", "-o", "out.html"]}.get(
        task, [task]
    )
    if task in EXPORTS:
        words = ["export", "-o", f"out.{task}"]
    command = [str(build / "bin/gpuprof"), *words, str(trace)]
    if task == "batches":
        command = [sys.executable, "-c", BATCHES, str(trace)]
    return measure(command, {**os.environ, "PYTHONPATH": str(build / "python")})


def traces(build: Path, names: list[str], scale: float) -> Iterator[tuple[str, Path, int]]:
    """Yields each trace with its name, and its number of events or 0 if unknown."""
    for name in names:
        if name in RECORDINGS:
            if folder := os.environ.get("GPUPROF_TEST_TRACES"):
                yield name, Path(folder, RECORDINGS[name]).resolve(), 0
            continue
        events = int(SHAPES[name] * scale)
        env = {**os.environ, "GPUPROF_GPU": "off"}
        if name == "kernels":
            env["LD_LIBRARY_PATH"] = f"{build}/sim/driver:{build}/sim/cupti-13.0"
            env |= {"NVSIM_DRIVER_VERSION": "13000", "GPUPROF_GPU": "on"}
        folder = tempfile.mkdtemp()
        command = [str(build / "bin/write_shape"), name, str(events), folder]
        subprocess.run(command, env=env, check=True)
        yield name, Path(folder), events
        shutil.rmtree(folder)


def describe(build: Path, trace: Path) -> tuple[int, int]:
    """Returns the recorded time, and the number of scopes, calls and GPU operations."""
    command = [str(build / "bin/gpuprof"), "stats", str(trace), "--format", "json"]
    command += ["--report", "overview,api"]
    tables = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    events = sum(row["scopes"] + (row["gpu_ops"] or 0) for row in tables["overview"])
    events += sum(row["count"] for row in tables["api"])
    return tables["overview"][0]["recorded_ns"], events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--baseline", type=Path, help="another build folder")
    parser.add_argument("--shapes", nargs="+", default=[*SHAPES, *RECORDINGS])
    parser.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    parser.add_argument("--scale", nargs="+", type=float, default=[0.01, 1])
    options = parser.parse_args()
    build = options.build.resolve()
    for scale in options.scale:
        for name, trace, known_events in traces(build, options.shapes, scale):
            span_ns, counted_events = describe(build, trace)
            events = known_events or counted_events
            print(f"{name}, {events:,} events")
            for task in options.tasks:
                cost = cost_of(task, build, trace, span_ns)
                if cost is None:
                    print(f"  {task:9} failed")
                    continue
                line = f"  {task:9}{cost[0] * 1e9 / events:9.1f} ns{cost[1]:7.0f} MB"
                old = options.baseline and cost_of(
                    task, options.baseline.resolve(), trace, span_ns
                )
                if old:
                    line += f"  {cost[0] / old[0]:6.2f} x baseline, of {old[1]:.0f} MB"
                print(line, flush=True)


if __name__ == "__main__":
    main()
