"""Tests the recording overhead that can be counted: instructions and bytes.

The limits are the targets in docs/performance.md. Times are measured in bench/. A scope is
a named, timed block of code.
"""

import platform
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, report, run, unsanitized

pytestmark = unsanitized
ITERATIONS = 200_000


def instructions(kind):
    """Returns the instructions per iteration of one kind of event, from Callgrind."""
    command = "valgrind --tool=callgrind --toggle-collect=*Measured*".split()
    result = subprocess.run(
        [*command, BIN / "count_instructions", kind, str(ITERATIONS)],
        capture_output=True,
        text=True,
        check=False,
    )
    # tests/programs/count_instructions.cc runs the loop in its function Measured, and
    # exits with 77 if it cannot measure.
    if result.returncode == 77:
        pytest.skip("this machine's cycle counter is unreliable")
    assert result.returncode == 0, result.stderr
    return int(re.search(r"Collected : (\d+)", result.stderr)[1]) / ITERATIONS


@pytest.mark.tools
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the limits are for x86-64")
@pytest.mark.parametrize(
    ("kind", "max_instructions", "report_name"),
    [
        ("scope", 58, "scopes"),
        ("two-arguments", 105, "scopes"),
        # A scope above the level of its domain.
        ("domain-off", 4, None),
        # A scope while no recording is running.
        ("idle-scope", 3.3, None),
        ("counter", 35, "counters"),
        # A scope whose name is known only at run time.
        ("dynamic-scope", 200, "scopes"),
    ],
)
def test_instructions_per_event_stay_within_the_limit(kind, max_instructions, report_name):
    per_event = instructions(kind)
    if report_name:
        assert report(report_name, ".")[0]["count"] == ITERATIONS
    # Subtract the cost of the empty loop.
    per_event -= instructions("nothing")
    print(f"{kind}: {per_event:.1f} instructions")
    assert 1 <= round(per_event, 1) <= max_instructions


def test_scope_takes_at_most_3_bytes_in_the_trace():
    # The program records 50 names with varied durations against a fake clock. The first
    # assertions check that its workload is not trivially compressible.
    run(BIN / "scripted_clock", ITERATIONS, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    scopes = report("scopes", "run.gpuprof")
    assert (len(scopes), sum(row["count"] for row in scopes)) == (50, ITERATIONS)
    assert min(row["min_ns"] for row in scopes) < 300
    assert max(row["max_ns"] for row in scopes) > 50_000
    per_event = Path("run.gpuprof").stat().st_size / ITERATIONS
    print(f"{per_event:.2f} bytes per scope")
    assert per_event <= 3
