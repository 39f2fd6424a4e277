"""Whether gpuprof sees the kernels that a job is known to have."""

from __future__ import annotations

from runner import BIN, Runner, SkipError, need_module, require


def beside_torch_profiler(runner: Runner) -> None:
    with runner.check("the same kernels as torch.profiler") as result:
        need_module("torch")
        theirs = runner.job("pytorch", "kernels", "torch.profiler")
        runner.job("pytorch", "kernels", "gpuprof.torch")
        rows = runner.report("kernels", "pytorch.gpuprof")
        # The two spell names differently, so the kernels go by their counts.
        counts = sorted(row["count"] for row in rows)
        total_ns = sum(row["total_ns"] for row in rows)
        runner.figures["kernels"] = {"torch.profiler": theirs, "gpuprof": rows}
        result.detail = (
            f"{sum(counts)} kernels in {total_ns / 1e6:.2f} ms, against "
            f"{sum(theirs['counts'])} in {theirs['total_ns'] / 1e6:.2f} ms"
        )
        require(runner.report("steps", "pytorch.gpuprof"), "the trace has no steps")
        if runner.rehearsal:
            raise SkipError("both ran on the CPU, which has no kernels to compare")
        require(counts and counts == theirs["counts"], result.detail)
        require(abs(total_ns / theirs["total_ns"] - 1) < 0.05, result.detail)


def frameworks(runner: Runner) -> None:
    for name in ["jax", "cupy", "triton"]:
        with runner.check(f"{name} under gpuprof run") as result:
            need_module(name)
            if runner.rehearsal:
                raise SkipError("it cannot run on the simulator")
            trace = f"{name}.gpuprof"
            under = [BIN / "gpuprof", "run", "-o", trace, "--"]
            known = runner.job("frameworks", name, under=under, seconds=45)
            rows = runner.report("kernels", trace)
            counts = [row["count"] for row in rows if known["kernel"] in row["name"]]
            result.detail = f"{known['launches']} launches, and the trace has {counts}"
            require(known["launches"] in counts, result.detail)
            (overview,) = runner.report("overview", trace)
            require(overview["launches_without_work"] == 0, "launches lack their kernels")


def unchanged_program(runner: Runner) -> None:
    for flags, launches in [([], 10), (["--capture", "cuda-profiler"], 3)]:
        with runner.check(" ".join(["gpuprof run", *flags])):
            trace = f"unchanged-{launches}.gpuprof"
            runner.program("gpuprof", "run", "-o", trace, *flags, BIN / "cuda_program")
            counts = [row["count"] for row in runner.report("kernels", trace)]
            require(counts == [launches], f"the kernels' counts are {counts}")


STEPS = [beside_torch_profiler, frameworks, unchanged_program]
