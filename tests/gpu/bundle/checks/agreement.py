"""Checks that gpuprof records the right kernels.

The expected counts come from torch.profiler, or from jobs that launch a known number of
kernels.

Each function in STEPS is a group of checks that run.py passes to the Runner (runner.py).
runner.job(name, function) runs that function of jobs/NAME.py, and returns the JSON that
it prints. runner.rehearsal is true on the simulator.
"""

from __future__ import annotations

import contextlib
import json
import sqlite3

from runner import BIN, Runner, SkipError, need_module, require


def beside_torch_profiler(runner: Runner) -> None:
    """Compares kernel counts and total kernel time with torch.profiler's."""
    with runner.check("the same kernels as torch.profiler") as result:
        need_module("torch")
        reference = runner.job("pytorch", "kernels", "torch.profiler")
        runner.job("pytorch", "kernels", "gpuprof.torch")
        rows = runner.report("kernels", "pytorch.gpuprof")
        # The two profilers format kernel names differently, so compare sorted counts.
        counts = sorted(row["count"] for row in rows)
        total_ns = sum(row["total_ns"] for row in rows)
        runner.figures["kernels"] = {"torch.profiler": reference, "gpuprof": rows}
        result.detail = (
            f"{sum(counts)} kernels in {total_ns / 1e6:.2f} ms, against "
            f"{sum(reference['counts'])} in {reference['total_ns'] / 1e6:.2f} ms"
        )
        require(runner.report("steps", "pytorch.gpuprof"), "the trace has no steps")
        if runner.rehearsal:
            raise SkipError("both ran on the CPU, which has no kernels to compare")
        require(counts and counts == reference["counts"], result.detail)
        require(abs(total_ns / reference["total_ns"] - 1) < 0.05, result.detail)


def python_lines(runner: Runner) -> None:
    """Checks an unchanged script whose GPU waits for one line, and its backward pass."""
    with runner.check("gpuprof run --torch names the line and the modules") as result:
        need_module("torch")
        if runner.rehearsal:
            raise SkipError("PyTorch cannot run on the simulator")
        under = [BIN / "gpuprof", "run", "--torch", "-o", "script.gpuprof", "--"]
        known = runner.job("unchanged_training", under=under)
        steps = runner.report("steps", "script.gpuprof")
        require(len(steps) == known["steps"], f"the trace has {len(steps)} steps")
        backward = runner.by_name("scopes", "script.gpuprof")["Sequential.0 backward"]
        require(backward["gpu_ops"] >= known["steps"], f"{backward}")
        shapes = runner.by_name("operators", "script.gpuprof")["aten::addmm"]["shapes"]
        require(shapes == 1, f"aten::addmm has {shapes} shapes")
        after_warm_up = ["--from", f"{steps[2]['start_ns']}ns", "script.gpuprof"]
        advice = runner.run(BIN / "gpuprof", "advise", "-f", "json", *after_warm_up)
        first = json.loads(advice)["findings"][0]
        result.detail = f"{first['rule']} at {first['python_line']}"
        require(f"{first['python_line']}".endswith(" in prepare"), result.detail)


def captured_products(runner: Runner) -> None:
    """Checks that a replayed kernel has the module, operator and shapes of its capture."""
    with runner.check("the FLOPs and the module of a CUDA graph's kernels") as result:
        need_module("torch")
        known = runner.job("pytorch", "captured_products")
        (row,) = runner.report("flops", "captured.gpuprof")
        result.detail = f"{row}"
        require(row["count"] == known["replays"], result.detail)
        require(row["flops"] == known["flops"], result.detail)
        if runner.rehearsal:
            raise SkipError("PyTorch cannot capture a graph on the simulator")
        require(row["peak_share"] is None or 0.1 < row["peak_share"] < 1, result.detail)
        module = runner.by_name("scopes", "captured.gpuprof")["Linear"]
        require(module["replays"] == known["replays"], f"{module}")
        require(module["gpu_ns"] == row["gpu_ns"], f"{module}")


def collectives(runner: Runner) -> None:
    """Checks that each all-reduce is recorded once, with PyTorch's sequence number."""
    with runner.check("the collectives of torch.distributed") as result:
        need_module("torch")
        job = runner.job("pytorch", "collectives")
        if not job["has_hooks"]:
            raise SkipError("this PyTorch has no ProcessGroup.register_pre_hook()")
        runner.program(
            "gpuprof",
            "export",
            "-o",
            "collectives.db",
            "--format",
            "sqlite",
            "collectives.gpuprof",
        )
        query = """SELECT sequence FROM exchanges JOIN scopes ON event = id
                   WHERE domain = 'torch.distributed' AND name = 'all_reduce'
                   ORDER BY start_ns"""
        with contextlib.closing(
            sqlite3.connect(runner.folder / "collectives.db")
        ) as database:
            numbers = [number for (number,) in database.execute(query)]
        scopes = runner.by_name("scopes", "collectives.gpuprof")
        calls = sum(row["calls"] for row in runner.report("nccl", "collectives.gpuprof"))
        result.detail = f"the numbers are {numbers}, and NCCL had {calls} calls"
        expected = range(job["last"] - job["count"] + 1, job["last"] + 1)
        require(numbers == list(expected), result.detail)
        # The rehearsal uses Gloo, which blocks the host. NCCL does not.
        require(("wait" in scopes) == runner.rehearsal, f"the scopes are {list(scopes)}")
        # NCCL's calls are recorded only if its build emits NVTX payloads.
        require(calls in (0, job["count"]), result.detail)


def frameworks(runner: Runner) -> None:
    """Checks kernel counts of JAX, CuPy and Triton programs under `gpuprof run`."""
    for name in ["jax", "cupy", "triton"]:
        with runner.check(f"{name} under gpuprof run") as result:
            need_module(name)
            if runner.rehearsal:
                raise SkipError("this framework cannot run on the simulator")
            trace = f"{name}.gpuprof"
            under = [BIN / "gpuprof", "run", "-o", trace, "--"]
            known = runner.job("frameworks", name, under=under, seconds=45)
            rows = runner.report("kernels", trace)
            counts = [row["count"] for row in rows if known["kernel"] in row["name"]]
            result.detail = f"{known['launches']} launches, and the trace has {counts}"
            require(known["launches"] in counts, result.detail)
            (overview,) = runner.report("overview", trace)
            require(overview["launches_without_work"] == 0, "some launches have no kernel")


def unchanged_program(runner: Runner) -> None:
    """Checks a CUDA program that does not link gpuprof, with and without --capture."""
    # cuda_program launches 10 kernels, 3 of them between cudaProfilerStart and Stop.
    for flags, launches in [([], 10), (["--capture", "cuda-profiler"], 3)]:
        with runner.check(" ".join(["gpuprof run", *flags])):
            trace = f"unchanged-{launches}.gpuprof"
            runner.program("gpuprof", "run", "-o", trace, *flags, BIN / "cuda_program")
            counts = [row["count"] for row in runner.report("kernels", trace)]
            require(counts == [launches], f"the kernel counts are {counts}")


STEPS = [
    beside_torch_profiler,
    python_lines,
    captured_products,
    collectives,
    frameworks,
    unchanged_program,
]
