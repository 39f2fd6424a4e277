"""Checks what a trace keeps when a job is killed, hangs, forks or meets torch.profiler.

The expected counts come from the scripts in jobs/, which print what they launched.

Each function in STEPS is a group of checks that run.py passes to the Runner (runner.py).
runner.job(name, function) runs that function of jobs/NAME.py, and returns the JSON that
it prints. runner.rehearsal is true on the simulator.

runner.report(name, trace) returns the rows of that report of `gpuprof stats`, and
runner.by_name returns them keyed by name. The flush interval, 1 s by default, is how
often gpuprof writes pending records to the file.
"""

from __future__ import annotations

import json
import signal

from runner import BIN, Runner, SkipError, need_module, require


def killed_jobs(runner: Runner) -> None:
    """Checks the traces of killed jobs, and the time of a long-running kernel."""
    with runner.check("a busy GPU, killed") as result:
        # The job keeps the GPU busy until it kills itself. The trace must have every
        # kernel that finished two flush intervals (2 s) earlier, and no holes: under 2%
        # idle time.
        known = runner.job("driver", "busy", status=-signal.SIGKILL)
        kept = runner.by_name("kernels", "busy.gpuprof")["work"]["count"]
        result.detail = f"{kept} of at most {known['finished']} finished kernels"
        require(known["two_intervals_before"] <= kept <= known["finished"], result.detail)
        (gpu,) = runner.report("devices", "busy.gpuprof")
        require(
            gpu["idle_ns"] < gpu["span_ns"] / 50,
            f"the GPU was idle for {gpu['idle_ns']} ns",
        )

    with runner.check("a stuck kernel, killed") as result:
        # The job runs "work" 100 times and then "stuck", which is still open (launched,
        # but not finished) when the job saves a snapshot, a copy of the trace so far,
        # and when it kills itself.
        runner.job("driver", "stuck", status=-signal.SIGKILL)
        for trace in ["stuck.gpuprof", "stuck-snapshot.gpuprof"]:
            rows = runner.by_name("kernels", trace)
            counts = {name: (row["count"], row["open"]) for name, row in rows.items()}
            result.detail = f"finished and open: {counts}"
            require(
                counts == {"work": (100, 0), "stuck": (0, 1)}, f"{trace}: {result.detail}"
            )
        stdout = runner.run(BIN / "gpuprof", "advise", "-f", "json", "stuck.gpuprof")
        first = json.loads(stdout)["findings"][0]
        require((first["kernel"], first["scope"]) == ("stuck", "solve"), f"advice: {first}")

    # CUPTI withholds a buffer while a kernel in it is running. This checks that gpuprof
    # can read such a buffer early, which NVIDIA does not document.
    with runner.check("a long kernel keeps its time") as result:
        # The same kernels as above, but "stuck" ends after known["ns"].
        known = runner.job("driver", "long")
        rows = runner.by_name("kernels", "long.gpuprof")
        counts = {name: (row["count"], row["open"]) for name, row in rows.items()}
        require(
            counts == {"work": (100, 0), "stuck": (1, 0)}, f"finished and open: {counts}"
        )
        result.detail = f"{rows['stuck']['total_ns']} ns, of {known['ns']}"
        require(abs(rows["stuck"]["total_ns"] / known["ns"] - 1) < 0.01, result.detail)
        (overview,) = runner.report("overview", "long.gpuprof")
        require(overview["gpu_problem"] is None, f"{overview['gpu_problem']}")


def summary(runner: Runner) -> None:
    """Checks a summary's sums against the individual records of the same run."""
    with runner.check("a summary agrees with the full trace") as result:
        runner.job("driver", "summary")
        for name, columns in {
            "kernels": ["name", "count", "total_ns", "min_ns", "max_ns"],
            "scopes": ["name", "count", "gpu_ops", "gpu_ns"],
            "devices": ["span_ns", "busy_ns"],
        }.items():
            summed, full = (
                sorted([row[c] for c in columns] for row in runner.report(name, trace))
                for trace in ["summary.gpuprof", "summary-in-full.gpuprof"]
            )
            require(summed == full != [], f"{name}: {summed}, but in full {full}")
        count = runner.by_name("kernels", "summary.gpuprof")["work"]["count"]
        result.detail = f"{count} of 3000 kernels"
        require(count == 3000, result.detail)


def graphs_in_a_second_window(runner: Runner) -> None:
    """Checks replays of a graph that was captured in an earlier recording window.

    A window is a period of recording, from start() to stop(). All kernels must be
    recorded. The kernels of the second window may lack their scope only if the trace warns
    about it. The job replays the graph in the scope "first", and then in "second".
    """
    with runner.check("graphs in a second window") as result:
        known = runner.job("driver", "graphs")
        kernels = runner.by_name("kernels", "graphs.gpuprof")["empty"]["count"]
        scopes = runner.by_name("scopes", "graphs.gpuprof")
        first, second = (scopes[name]["gpu_ops"] for name in ["first", "second"])
        (overview,) = runner.report("overview", "graphs.gpuprof")
        result.detail = (
            f"{known['per_window']} kernels per window; {kernels} recorded, "
            f"{first} and {second} in their scopes. {overview['gpu_problem'] or ''}"
        )
        require(
            kernels == 2 * known["per_window"] and first == known["per_window"],
            result.detail,
        )
        warned = "not attributed to a scope" in (overview["gpu_problem"] or "")
        require(second == known["per_window"] or (second == 0 and warned), result.detail)


def with_pytorch(runner: Runner) -> None:
    """Checks gpuprof beside torch.profiler, a late `import torch` and a forked worker."""
    for order in ["before", "around", "inside", "after"]:
        with runner.check(f"torch.profiler {order} gpuprof") as result:
            need_module("torch")
            known = runner.job("pytorch", "order", order)
            trace = f"order-{order}.gpuprof"
            recorded = sum(row["count"] for row in runner.report("kernels", trace))
            (overview,) = runner.report("overview", trace)
            # A value in either column of the overview tells the user that kernels are
            # missing.
            warning = overview["gpu_problem"] or overview["launches_without_work"]
            result.detail = (
                f"of {known['launches']} kernels gpuprof has {recorded} and torch.profiler "
                f"{known['torch_kernels']}. {warning or ''}"
            )
            if runner.rehearsal:
                raise SkipError("both ran on the CPU, which has no kernels to compare")
            # Both profilers need CUPTI, so gpuprof may miss kernels, but not silently.
            require(recorded == known["launches"] or warning, result.detail)
            # When started inside gpuprof, an older torch.profiler cannot subscribe to
            # CUPTI.
            require(
                known["torch_kernels"] == known["launches"] or order == "inside",
                result.detail,
            )

    with runner.check("import torch after CUDA and gpuprof"):
        need_module("torch")
        if runner.rehearsal:
            raise SkipError("PyTorch cannot run on the simulator")
        runner.job("driver", "import_torch")

    with runner.check("a forked worker records"):
        runner.job("driver", "fork", *([] if runner.rehearsal else ["torch"]))
        kept = runner.by_name("kernels", "worker.gpuprof")["work"]["count"]
        require(kept == 10, f"the trace has {kept} of 10 kernels")


STEPS = [killed_jobs, summary, graphs_in_a_second_window, with_pytorch]
