"""Measures the overhead of gpuprof, torch.profiler and nsys, and checks the targets.

Each profiler is measured in a separate process. The targets are those in
docs/performance.md.

Each function in STEPS is a group of checks that run.py passes to the Runner (runner.py).
runner.job(name, function) runs that function of jobs/NAME.py, and returns the JSON that
it prints. runner.rehearsal is true on the simulator.
"""

from __future__ import annotations

import shutil
import sys

from runner import Result, Runner, SkipError, need_module, require

# gpuprof's levels of detail: the values of its option gpu_detail.
LEVELS = ["kernels", "standard", "full"]
OTHER_PROFILERS = ["torch.profiler", "nsys"]
# The launch workloads of cost() in jobs/driver.py.
LOOPS = ["1 thread", "4 threads"]


def machine(runner: Runner) -> None:
    """Records the Python, GPU and driver versions, and runs `gpuprof doctor`."""
    with runner.check("gpuprof doctor") as result:
        runner.figures["python"] = sys.version
        if shutil.which("nvidia-smi") and not runner.rehearsal:
            query = "--query-gpu=name,driver_version"
            result.detail = runner.run("nvidia-smi", query, "--format=csv,noheader").strip()
            runner.figures["gpu"] = result.detail
        runner.program("gpuprof", "doctor", seconds=30)


def measure(runner: Runner, job: str, tool: str) -> None:
    """Runs a job under one profiler, and stores its timings in runner.figures.

    The timings of a workload are its microseconds per launch or training step: before,
    during and after profiling.

    `job` is "driver" or "pytorch". `tool` is "none", "gpuprof.torch", or one of LEVELS or
    OTHER_PROFILERS.
    """
    with runner.check(f"cost of {tool}: {job}") as result:
        under: list[object] = []
        if tool == "nsys":
            if shutil.which("nsys") is None or runner.rehearsal:
                raise SkipError("there is no nsys")
            under = ["nsys", "profile", "--trace=cuda", "--sample=none", "-o", "nsys", "-f"]
            # "true" is the value of -f, which lets nsys overwrite its output.
            under += ["true"]
        if job == "pytorch" or tool == "torch.profiler":
            need_module("torch")
        if runner.rehearsal and (job, tool) == ("driver", "torch.profiler"):
            raise SkipError("torch.profiler cannot run on the simulator")
        figures = runner.job(job, "cost", tool, under=under, seconds=40)
        runner.figures.setdefault("cost", {}).setdefault(tool, {}).update(figures["us"])
        runner.figures.setdefault("seconds", {})[f"{tool}: {job}"] = figures["seconds"]
        require(not figures.get("problem"), f"{figures.get('problem')}")
        result.verdict = "measured"
        result.detail = "; ".join(
            f"{name} {us['before']:.2f} to {us['during']:.2f} us"
            for name, us in figures["us"].items()
        )


def timings(runner: Runner, tool: str, workload: str) -> dict[str, float] | None:
    """Returns the microseconds before, during and after profiling, if measured.

    nsys profiles a whole process, so its "before" comes from the run without a profiler.
    """
    by_tool = runner.figures.get("cost", {})
    measured: dict[str, float] | None = by_tool.get(tool, {}).get(workload)
    if measured is None or tool != "nsys":
        return measured
    baseline = by_tool.get("none", {}).get(workload)
    return {**measured, "before": baseline["during"]} if baseline else None


def standard_timings(runner: Runner, workload: str) -> dict[str, float]:
    """Returns gpuprof's timings at its default level of detail, or skips the check."""
    measured = timings(runner, "standard", workload)
    if measured is None:
        raise SkipError("gpuprof's overhead was not measured")
    return measured


def check_target(runner: Runner, result: Result, is_met: bool) -> None:
    """Fails the check if the target is missed. On the simulator it never fails."""
    if runner.rehearsal:
        result.verdict = "measured"
    else:
        require(is_met, result.detail)


def launch_cost(runner: Runner) -> None:
    """Measures the overhead per kernel launch, during recording and after stop()."""
    for tool in ["none", *LEVELS, *OTHER_PROFILERS]:
        measure(runner, "driver", tool)
    for loop in LOOPS:
        with runner.check(f"target: half the best other profiler's cost, {loop}") as result:
            measured = standard_timings(runner, loop)
            others = [timings(runner, other, loop) for other in OTHER_PROFILERS]
            overheads = [other["during"] - other["before"] for other in others if other]
            if not overheads:
                raise SkipError("no other profiler was measured")
            our_overhead = measured["during"] - measured["before"]
            result.detail = (
                f"{our_overhead:.2f} us per launch, against {min(overheads):.2f} us"
            )
            check_target(runner, result, our_overhead <= min(overheads) / 2)
    with runner.check("target: under 1% overhead after stop()") as result:
        measured = standard_timings(runner, LOOPS[0])
        residual = measured["after"] / measured["before"] - 1
        result.detail = f"{residual:+.2%}"
        if baseline := timings(runner, "none", LOOPS[0]):
            drift = baseline["after"] / baseline["before"] - 1
            result.detail += f"; with no profiler the same loop drifts by {drift:+.2%}"
        check_target(runner, result, residual < 0.01)
    with runner.check("target: under 1% after stop() with graph capture") as result:
        measured = runner.job("driver", "cost_after_capture")["us"]["loop"]
        residual = measured["after"] / measured["before"] - 1
        result.detail = f"{residual:+.2%}"
        check_target(runner, result, residual < 0.01)


def training_cost(runner: Runner) -> None:
    """Measures the overhead per PyTorch training step."""
    for tool in ["none", *LEVELS, "gpuprof.torch", *OTHER_PROFILERS]:
        measure(runner, "pytorch", tool)
    with runner.check("target: under 1% of a training step") as result:
        measured = standard_timings(runner, "training step")
        overhead = measured["during"] / measured["before"] - 1
        result.detail = f"{overhead:+.2%}"
        check_target(runner, result, overhead < 0.01)


def dispatch_cost(runner: Runner) -> None:
    """Runs bench/torch_bench.py, whose steps are limited by the host."""
    with runner.check("cost of gpuprof.torch: dispatch-bound steps") as result:
        need_module("torch")
        if runner.rehearsal:
            raise SkipError("PyTorch cannot run on the simulator")
        need_module("transformers")
        # torch.profiler keeps CUPTI, so it needs a process of its own.
        ours = [
            "outside the schedule",
            "after stop()",
            "phases",
            "empty callback",
            "operators",
        ]
        for names in [ours, ["torch.profiler"]]:
            options = ["--device", "cuda", "--json", "--rounds", 3, "--profilers", *names]
            costs = runner.job("torch_bench", *options, seconds=100)
            runner.figures.setdefault("dispatch", []).append(costs)
            for workload, added in costs.items():
                result.detail += f"{workload}, {names[-1]}: {added[names[-1]][0]:+.0%}. "
        result.verdict = "measured"


STEPS = [machine, launch_cost, training_cost]
# This step is long, and so comes last.
LAST_STEPS = [dispatch_cost]
