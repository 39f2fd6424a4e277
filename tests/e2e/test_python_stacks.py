"""Tests Python's stacks in unchanged programs, on each supported version of CPython.

The expected values follow from tests/programs/python_threads.py, or come from py-spy.
"""

import collections
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import (
    BIN,
    SOURCE,
    by_name,
    findings,
    gpuprof,
    profile,
    python_line_of,
    report,
    run,
    unsanitized,
    wait_until,
)

pytestmark = [pytest.mark.python, unsanitized]

PROGRAM = SOURCE / "tests/programs/python_threads.py"
PY_SPY = Path(sys.executable).with_name("py-spy")
# Starts the recording, which otherwise waits for the program's first event.
FROM_THE_START = {"GPUPROF_TRACE": "python,os", "GPUPROF_OS_THRESHOLD": "1000s"}


@pytest.fixture(params=["3.10", "3.11", "3.12", "3.13", "3.14"])
def python(request):
    if sys.version.startswith(request.param):
        return sys.executable
    path = SOURCE / f".deps/python{request.param}/bin/python"
    if not path.exists():
        pytest.skip(f"there is no Python {request.param}")
    return path


def line(comment):
    return python_line_of(PROGRAM, comment)


@pytest.mark.timed
def test_cpu_samples_show_a_split_of_three_to_one(python):
    profile("--sample-cpu", "--", python, PROGRAM, "split")
    rows = by_name("samples", "run.gpuprof")
    three, one = (rows[f"{f} (python_threads.py)"]["total_ns"] for f in ["three", "one"])
    assert three / (three + one) == pytest.approx(0.75, abs=0.05)
    assert three + one == pytest.approx(1.6e9, rel=0.15)
    assert not any("PyEval" in name for name in list(rows)[:5])

    # zlib's native frames lie inside the Python function that called it.
    tree = {row["id"]: row for row in report("samples-tree", "run.gpuprof")}
    row = max(
        (r for r in tree.values() if r["name"] == "deflate"), key=lambda r: r["total_ns"]
    )
    callers = []
    while row := tree.get(row["parent"]):
        callers.append(row["name"])
    assert [name.split()[0] for name in callers if name.endswith(".py)")] == [
        "compress",
        "split",
        "<module>",
    ]


def stacks_of(rows):
    """Returns {thread id: [(function, line)]}, without the names of classes and folders."""
    stacks = collections.defaultdict(list)
    for row in rows:
        function = row["name"].split()[0].split(".")[-1]
        stacks[row["tid"]].append((function, row["line"].split("/")[-1]))
    return stacks


def test_stacks_of_a_hanging_program_equal_py_spys(python):
    command = [BIN / "gpuprof", "run", "-q", "-o", "run.gpuprof", "--control", "--", python]
    with subprocess.Popen(
        [*command, PROGRAM, "hang"],
        stdout=subprocess.PIPE,
        env={**os.environ, **FROM_THE_START},
    ) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        (overview,) = report("overview", "run.gpuprof")
        pid = overview["pid"]
        try:

            def in_trace():
                return report("python-stacks", "run.gpuprof")

            wait_until(lambda: any("sleep" in row["name"] for row in in_trace()))
            threads = json.loads(run(PY_SPY, "dump", "--json", "--pid", pid).stdout)
            status = json.loads(gpuprof("ctl", pid, "status", "-f", "json").stdout)
        finally:
            os.kill(pid, signal.SIGTERM)
    expected = {
        thread["os_thread_id"]: [
            (
                frame["name"].split(".")[-1],
                f"{Path(frame['filename']).name}:{frame['line']}",
            )
            for frame in reversed(thread["frames"])
        ]
        for thread in threads
    }
    assert len(expected) == 2
    assert stacks_of(status["python-stacks"]) == expected
    assert stacks_of(in_trace()) == expected
    if "3.10" not in str(python):
        assert any(row["name"].startswith("Größe.sleep") for row in in_trace())


@pytest.mark.timed
def test_waits_for_the_gil_are_told_from_sleep_and_blamed_on_the_holder(python):
    profile("--", python, PROGRAM, "gil", env=FROM_THE_START)
    rows = by_name("python-lines", "run.gpuprof")
    alone, contended = (rows[f"{line(name)} in gil"] for name in ["alone", "contended"])
    assert (alone["wall_ns"], alone["gil_wait_ns"]) == (pytest.approx(0.5e9, rel=0.1), 0)
    # The holder keeps the GIL for 100 ms, and so for 80 ms after each of the ten sleeps.
    assert contended["gil_wait_ns"] == pytest.approx(0.8e9, rel=0.15)
    found = findings("run.gpuprof")["gil-contention"]
    assert found["python_line"] == f"{line('hold')} in hold"


def test_python_is_not_sampled_if_trace_leaves_it_out():
    profile("--trace", "os", "--", sys.executable, PROGRAM, "gil")
    assert report("python-lines", "run.gpuprof") == []


def test_export_keeps_python_samples():
    profile("--", sys.executable, PROGRAM, "gil", env=FROM_THE_START)
    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    assert (
        report("python-lines", "copy.gpuprof")
        == report("python-lines", "run.gpuprof")
        != []
    )
