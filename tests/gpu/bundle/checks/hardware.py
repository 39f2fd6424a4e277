"""Runs the GoogleTest GPU tests, and checks counters, raw buffers and telemetry.

A hardware counter is compared with Nsight Compute's value, where ncu is installed.

Each function in STEPS is a group of checks that run.py passes to the Runner (runner.py).
runner.job(name, function) runs that function of jobs/NAME.py, and returns the JSON that
it prints. runner.rehearsal is true on the simulator.
"""

from __future__ import annotations

import csv
import shutil
import sys

from runner import BIN, BUNDLE, Runner, SkipError, require

# The measured kernel returns at once, so its instruction count is the same in every run.
METRIC = "smsp__inst_executed.sum"


def run_tests(runner: Runner, pattern: str) -> None:
    """Runs the tests of gpu_test that match `pattern`. Each needs its own process."""
    listed = runner.program("gpu_test", "--gtest_list_tests", f"--gtest_filter={pattern}")
    names, suite = [], ""
    for line in listed.splitlines():
        if line.endswith("."):
            suite = line
        elif line.startswith(" "):
            names.append(suite + line.split()[0])
    require(names, f"no test matches {pattern}")
    for name in names:
        with runner.check(name):
            stdout = runner.program("gpu_test", f"--gtest_filter={name}", seconds=40)
            if "[  SKIPPED ]" in stdout:
                raise SkipError(stdout.split("Skipped\n")[-1].splitlines()[0])


def gpu_tests(runner: Runner) -> None:
    run_tests(runner, "Gpu.*")


def counters(runner: Runner) -> None:
    """Runs the counter tests, and compares one metric with ncu's value."""
    run_tests(runner, "Counters.*")
    with runner.check("counters beside ncu") as result:
        under = [BIN / "gpuprof", "run", "-o", "counted.gpuprof", "--metrics", METRIC, "--"]
        runner.job("driver", "counted", under=under)
        rows = runner.report("metrics", "counted.gpuprof")
        our_values = [row["mean"] for row in rows if row["metric"] == METRIC]
        require(our_values, f"gpuprof did not read {METRIC}")
        if shutil.which("ncu") is None or runner.rehearsal:
            raise SkipError(f"there is no ncu; gpuprof read {our_values[0]}")
        ncu = ["ncu", "--csv", "--clock-control=none", f"--metrics={METRIC}"]
        stdout = runner.run(*ncu, sys.executable, BUNDLE / "jobs/driver.py", "counted")
        table = csv.DictReader(line for line in stdout.splitlines() if line.startswith('"'))
        ncu_values = [float(row["Metric Value"].replace(",", "")) for row in table]
        result.detail = f"{METRIC} is {our_values}, against {ncu_values}"
        require(ncu_values and abs(our_values[0] / ncu_values[0] - 1) < 0.01, result.detail)


def raw_buffers(runner: Runner) -> None:
    """Saves raw CUPTI activity buffers, which can be replayed later without a GPU."""
    with runner.check("raw CUPTI buffers") as result:
        found = [
            library
            for folder in runner.library_folders()
            for library in sorted(folder.glob("libcupti.so.1[23]"), reverse=True)
        ]
        runner.program("raw_buffers", [*found, "libcupti.so.13"][0], "raw_buffers.txt")
        lines = (runner.folder / "raw_buffers.txt").read_text().splitlines()
        kernels = sum(line.startswith("kernel ") for line in lines)
        # raw_buffers.cc launches 70 kernels directly, and 20 through a graph.
        result.detail = f"{kernels} of 90 kernels, from {lines[0].split()[1]}"
        require(kernels == 90, result.detail)


def telemetry(runner: Runner) -> None:
    """Checks `gpuprof monitor` and `doctor --health`, and times NVML's queries."""
    with runner.check("gpuprof monitor"):
        runner.program(
            "gpuprof", "monitor", "-n", "2", "-f", "json", "-o", "monitor.gpuprof"
        )
        require(runner.report("telemetry", "monitor.gpuprof"), "the trace has no samples")
    if runner.rehearsal:
        return
    with runner.check("gpuprof doctor --health --bandwidth"):
        runner.program("gpuprof", "doctor", "--health", "--bandwidth", seconds=40)
    with runner.check("the cost of telemetry") as result:
        runner.program("telemetry_bench", seconds=40)
        result.verdict, result.detail = "measured", "see its log"


STEPS = [gpu_tests, counters, raw_buffers, telemetry]
