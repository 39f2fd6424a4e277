"""Tests that interleaved and overlapping scopes are counted, and no total overflows.

The expected values follow from synthetic traces and from tests/programs/stepped_time.cc,
whose fake clock advances by hours at a time.

A scope is a named, timed block of code. Timeline (timeline.py) takes microseconds:
kernel(launch, start, end) adds a launch call and its kernel.
"""

import json

import pytest
from conftest import (
    BIN,
    by_name,
    column,
    findings,
    gpuprof,
    report,
    run,
    table,
    unsanitized,
)
from timeline import US, Timeline, allreduce_job

HOUR = 3600 * 10**9
DAY = 24 * HOUR


def record(*case, output="run.gpuprof"):
    """Runs a case of stepped_time, and returns the path of its trace."""
    run(BIN / "stepped_time", *case, env={"GPUPROF_OUTPUT": output})
    return output


@unsanitized
def test_scopes_of_fibers_can_interleave_on_one_thread():
    # In each of 20 rounds the scopes last 3, 6 and 4 hours, and "read" ends inside
    # "write".
    scopes = by_name("scopes", record("fibers", 20))
    assert column(scopes, "count") == {"read": 20, "write": 20, "compress": 20}
    hours = {name: round(row["total_ns"] / HOUR, 2) for name, row in scopes.items()}
    assert hours == {"read": 20 * 3, "write": 20 * 6, "compress": 20 * 4}


@unsanitized
def test_total_time_can_exceed_64_bits():
    # The program keeps 4,000 ranges named "connection" open for 30 or 60 days.
    one_month, two_months = record("ranges", 30), record("ranges", 60, output="two.gpuprof")
    (row,) = report("scopes", two_months)
    assert row["total_ns"] == pytest.approx(4000 * 60 * DAY, rel=1e-4)
    assert row["total_ns"] > 2**64
    assert row["mean_ns"] == pytest.approx(60 * DAY, rel=1e-4)
    assert str(row["total_ns"]) in gpuprof("stats", "-f", "csv", two_months).stdout
    gate = ["--name", "connection", "--fail-above", "5%", "-f", "json"]
    (change,) = json.loads(gpuprof("diff", one_month, two_months, *gate, status=1).stdout)[
        "diff"
    ]
    assert change["change"] == pytest.approx(1, abs=1e-3)
    assert change["change_ns"] == pytest.approx(4000 * 30 * DAY, rel=1e-3)


def test_gpu_time_summed_over_a_job_can_exceed_64_bits():
    """400 GPUs for a year have about as much GPU time as 8,192 GPUs for two weeks."""
    # Each GPU is busy in the first and the last third of 360 days.
    third_us = 120 * DAY // US
    for rank in range(20):
        t = Timeline(rank)
        for device in range(20):
            t.kernel(3 * device, 100, 100 + third_us, device=device)
            t.kernel(
                2 * third_us + 3 * device,
                100 + 2 * third_us,
                100 + 3 * third_us,
                device=device,
            )
        t.save(f"job/{rank}.json")
    assert "idle for 33.3%" in gpuprof("advise", "job").stdout
    assert max(row["share"] for row in findings("job").values()) == pytest.approx(1 / 3)
    assert by_name("kernels", "job")["k"]["total_ns"] == 800 * third_us * US
    gpuprof("report", "job", "-o", "page.html")


def test_overlapping_instances_of_a_scope_each_count_as_a_step():
    t = Timeline()
    for request in range(30):
        t.scope("request", 10 * request, 11 * request + 35, tid=1 + request)
    steps = report("steps", t.save(), "--scope", "request")
    assert table(steps, "step", "duration_ns") == [(n, (35 + n) * US) for n in range(30)]
    result = gpuprof(
        "stats", "--report", "critical-path", "--scope", "request", "trace.json"
    )
    # An instance that starts before the last analyzed one has ended is left out. That
    # leaves the requests 0, 4, 8, 13, 18 and 24.
    assert "of 6 instances" in result.stdout
    assert "Left out: 24 instances" in result.stdout


def test_critical_path_of_a_job_equals_its_duration():
    # The slowest rank starts at 10 us, computes for 400 us and all-reduces for 50 us.
    path = report("critical-path", allreduce_job("job", [100, 400, 200, 300]))
    assert sum(row["total_ns"] for row in path) == 460 * US
