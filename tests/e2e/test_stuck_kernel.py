"""Tests that `ctl`, `stats` and `advise` all show a kernel that never finishes.

The expected values follow from the program stuck_kernel, which runs on the simulator.
Inside the scope "step", the program launches 100 kernels of 1 ms in the scope "assemble",
and then a one-hour kernel in the scope "solve", all on stream 8.
"""

import json
import os
import signal
import subprocess

import pytest
from conftest import (
    BIN,
    CUPTI_VERSIONS,
    by_name,
    findings,
    gpuprof,
    report,
    simulator,
    table,
    wait_until,
)


def open_work(pid):
    """Returns the rows of `ctl status` for GPU work that was launched and has not ended.

    "open_ns" is how long the work has been unfinished.
    """
    stdout = gpuprof("ctl", "--format", "json", pid, "status").stdout
    return json.loads(stdout).get("open-gpu-work", [])


def pid_in_trace():
    """Returns the recorded process's pid, or False while the trace is not yet readable."""
    result = subprocess.run(
        [BIN / "gpuprof", "stats", "-r", "overview", "-f", "json", "run.gpuprof"],
        capture_output=True,
        check=False,
    )
    return result.returncode == 0 and json.loads(result.stdout)["overview"][0]["pid"]


@pytest.mark.slow
@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("cupti", CUPTI_VERSIONS)
def test_stuck_kernel_is_reported_with_its_stream_and_scope(cupti, signum):
    flags = ["-q", "--control", "--flush-interval=100ms", "--gpu-wait=0", "-orun.gpuprof"]
    command = [BIN / "gpuprof", "run", *flags, BIN / "stuck_kernel"]
    with subprocess.Popen(command, env={**os.environ, **simulator(cupti)}):
        wait_until(pid_in_trace)
        pid = pid_in_trace()
        try:
            wait_until(lambda: any(row["open_ns"] > 800e6 for row in open_work(pid)))
            assert table(open_work(pid), "name", "stream", "scope", "queued") == [
                ("stuck(float*)", 8, "step > solve", 0)
            ]
            wait_until(lambda: "stuck-kernel" in findings("run.gpuprof"))
        finally:
            os.kill(pid, signum)

    gpuprof("export", "-o", "copy.gpuprof", "run.gpuprof")
    for trace in ["run.gpuprof", "copy.gpuprof"]:
        assert table(report("kernels", trace), "name", "count", "total_ns", "open") == [
            ("work", 100, 100_000_000, 0),
            ("stuck(float*)", 0, 0, 1),
        ]
        assert by_name("scopes", trace)["assemble"]["gpu_ns"] == 100_000_000
        assert table(report("hang", trace), "kernel", "stream", "scope") == [
            ("stuck(float*)", 8, "step > solve")
        ]
        first = next(iter(findings(trace).values()))
        assert table([first], "rule", "kernel", "scope") == [
            ("stuck-kernel", "stuck(float*)", "step > solve")
        ]
        assert "on stream 8 of GPU 0" in first["message"]
