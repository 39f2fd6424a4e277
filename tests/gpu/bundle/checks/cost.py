"""What each profiler costs, each in a process of its own."""

from __future__ import annotations

import shutil
import sys

from runner import Result, Runner, SkipError, need_module, require

LEVELS = ["kernels", "standard", "full"]
PEERS = ["torch.profiler", "nsys"]
LOOPS = ["1 thread", "4 threads"]


def machine(runner: Runner) -> None:
    with runner.check("gpuprof doctor") as result:
        runner.figures["python"] = sys.version
        if shutil.which("nvidia-smi") and not runner.rehearsal:
            query = "--query-gpu=name,driver_version"
            result.detail = runner.run("nvidia-smi", query, "--format=csv,noheader").strip()
            runner.figures["gpu"] = result.detail
        runner.program("gpuprof", "doctor", seconds=30)


def measure(runner: Runner, job: str, tool: str) -> None:
    """Its figures are microseconds before, during and after profiling, by workload."""
    with runner.check(f"cost of {tool}: {job}") as result:
        under: list[object] = []
        if tool == "nsys":
            if shutil.which("nsys") is None or runner.rehearsal:
                raise SkipError("there is no nsys")
            under = ["nsys", "profile", "--trace=cuda", "--sample=none", "-o", "nsys", "-f"]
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


def times(runner: Runner, tool: str, workload: str) -> dict[str, float] | None:
    """Nsight Systems watches a whole process, so its baseline is another's."""
    by_tool = runner.figures.get("cost", {})
    own: dict[str, float] | None = by_tool.get(tool, {}).get(workload)
    if own is None or tool != "nsys":
        return own
    plain = by_tool.get("none", {}).get(workload)
    return {**own, "before": plain["during"]} if plain else None


def ours(runner: Runner, workload: str) -> dict[str, float]:
    own = times(runner, "standard", workload)
    if own is None:
        raise SkipError("it was not measured")
    return own


def judge(runner: Runner, result: Result, is_met: bool) -> None:
    if runner.rehearsal:
        result.verdict = "measured"
    else:
        require(is_met, result.detail)


def launch_cost(runner: Runner) -> None:
    for tool in ["none", *LEVELS, *PEERS]:
        measure(runner, "driver", tool)
    for loop in LOOPS:
        with runner.check(f"target: half of the best peer, {loop}") as result:
            own = ours(runner, loop)
            peers = [times(runner, peer, loop) for peer in PEERS]
            added = [peer["during"] - peer["before"] for peer in peers if peer]
            if not added:
                raise SkipError("no peer was measured")
            own_added = own["during"] - own["before"]
            result.detail = f"{own_added:.2f} us a launch, against {min(added):.2f} us"
            judge(runner, result, own_added <= min(added) / 2)
    with runner.check("target: under 1% left after stop()") as result:
        own = ours(runner, LOOPS[0])
        left = own["after"] / own["before"] - 1
        result.detail = f"{left:+.2%}"
        if plain := times(runner, "none", LOOPS[0]):
            drift = plain["after"] / plain["before"] - 1
            result.detail += f"; with no profiler the same loop drifts by {drift:+.2%}"
        judge(runner, result, left < 0.01)
    with runner.check("target: the same after a graph capture") as result:
        own = runner.job("driver", "cost_after_capture")["us"]["loop"]
        left = own["after"] / own["before"] - 1
        result.detail = f"{left:+.2%}"
        judge(runner, result, left < 0.01)


def training_cost(runner: Runner) -> None:
    for tool in ["none", *LEVELS, "gpuprof.torch", *PEERS]:
        measure(runner, "pytorch", tool)
    with runner.check("target: under 1% of a training step") as result:
        own = ours(runner, "training step")
        gained = own["during"] / own["before"] - 1
        result.detail = f"{gained:+.2%}"
        judge(runner, result, gained < 0.01)


STEPS = [machine, launch_cost, training_cost]
