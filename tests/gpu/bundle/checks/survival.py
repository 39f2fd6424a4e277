"""What is left when a job dies, hangs, or meets another profiler."""

from __future__ import annotations

import json
import signal

from runner import BIN, Runner, SkipError, need_module, require


def killed_jobs(runner: Runner) -> None:
    with runner.check("a busy GPU, killed") as result:
        known = runner.job("driver", "busy", status=-signal.SIGKILL)
        kept = runner.by_name("kernels", "busy.gpuprof")["work"]["count"]
        result.detail = f"{kept} of at most {known['finished']} finished kernels"
        require(known["two_intervals_before"] <= kept <= known["finished"], result.detail)
        (gpu,) = runner.report("devices", "busy.gpuprof")
        require(
            gpu["idle_ns"] < gpu["span_ns"] / 50, f"it was idle for {gpu['idle_ns']} ns"
        )

    with runner.check("a stuck kernel, killed") as result:
        runner.job("driver", "stuck", status=-signal.SIGKILL)
        for trace in ["stuck.gpuprof", "stuck-snapshot.gpuprof"]:
            rows = runner.by_name("kernels", trace)
            got = {name: (row["count"], row["open"]) for name, row in rows.items()}
            result.detail = f"finished and open: {got}"
            require(got == {"work": (100, 0), "stuck": (0, 1)}, f"{trace}: {result.detail}")
        said = runner.run(BIN / "gpuprof", "advise", "-f", "json", "stuck.gpuprof")
        first = json.loads(said)["findings"][0]
        require((first["kernel"], first["scope"]) == ("stuck", "solve"), f"advice: {first}")

    # It shows whether a withheld buffer can be read, which NVIDIA does not document.
    with runner.check("a long kernel keeps its time") as result:
        known = runner.job("driver", "long")
        rows = runner.by_name("kernels", "long.gpuprof")
        got = {name: (row["count"], row["open"]) for name, row in rows.items()}
        require(got == {"work": (100, 0), "stuck": (1, 0)}, f"finished and open: {got}")
        result.detail = f"{rows['stuck']['total_ns']} ns, of {known['ns']}"
        require(abs(rows["stuck"]["total_ns"] / known["ns"] - 1) < 0.01, result.detail)
        (overview,) = runner.report("overview", "long.gpuprof")
        require(overview["gpu_problem"] is None, f"{overview['gpu_problem']}")


def graphs_in_a_second_window(runner: Runner) -> None:
    with runner.check("graphs in a second window") as result:
        known = runner.job("driver", "graphs")
        kernels = runner.by_name("kernels", "graphs.gpuprof")["empty"]["count"]
        scopes = runner.by_name("scopes", "graphs.gpuprof")
        first, second = (scopes[name]["gpu_ops"] for name in ["first", "second"])
        (overview,) = runner.report("overview", "graphs.gpuprof")
        result.detail = (
            f"{known['each']} kernels in each; {kernels} in all, {first} and {second} in "
            f"their scopes. {overview['gpu_problem'] or ''}"
        )
        require(kernels == 2 * known["each"] and first == known["each"], result.detail)
        warned = "under no scope" in (overview["gpu_problem"] or "")
        require(second == known["each"] or (second == 0 and warned), result.detail)


def with_pytorch(runner: Runner) -> None:
    for order in ["before", "around", "inside", "after"]:
        with runner.check(f"torch.profiler {order} gpuprof") as result:
            need_module("torch")
            known = runner.job("pytorch", "order", order)
            trace = f"order-{order}.gpuprof"
            ours = sum(row["count"] for row in runner.report("kernels", trace))
            (overview,) = runner.report("overview", trace)
            warning = overview["gpu_problem"] or overview["launches_without_work"]
            result.detail = (
                f"of {known['launches']} kernels gpuprof has {ours} and torch.profiler "
                f"{known['theirs']}. {warning or ''}"
            )
            if runner.rehearsal:
                raise SkipError("both ran on the CPU, which has no kernels to compare")
            require(ours == known["launches"] or warning, result.detail)
            # Inside gpuprof, an older torch.profiler is refused by CUPTI.
            require(
                known["theirs"] == known["launches"] or order == "inside", result.detail
            )

    with runner.check("import torch after CUDA and gpuprof"):
        need_module("torch")
        if runner.rehearsal:
            raise SkipError("PyTorch cannot run on the simulator")
        runner.job("driver", "import_torch")

    with runner.check("a forked worker records"):
        runner.job("driver", "fork", *([] if runner.rehearsal else ["torch"]))
        kept = runner.by_name("kernels", "worker.gpuprof")["work"]["count"]
        require(kept == 10, f"it has {kept} of 10 kernels")


STEPS = [killed_jobs, graphs_in_a_second_window, with_pytorch]
