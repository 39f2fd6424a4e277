"""Tests `diff --fail-above` (the gate) and `scaling` on synthetic MPI jobs.

tests/programs/built_solver.cc writes the traces, with the times that each test gives.

The gate exits with 0 if it passes, 1 for a slowdown, and 3 if a slowdown is within the
noise. In each step a rank computes in the scope "solve", and then waits for the slowest
rank in MPI_Allreduce.
"""

import json
import random

import pytest
from conftest import BIN, gpuprof, run


def solver(folder, *work_us, init_us=50_000, noise=0.0, seed=0):
    """Writes a job of 50 steps, in which rank r computes for work_us[r] and all-reduces.

    `noise` is the relative standard deviation of those times, and `init_us` is the
    duration of MPI_Init. Returns `folder`.
    """
    rng = random.Random(seed)
    steps = [[us * rng.gauss(1, noise) for us in work_us] for _ in range(50)]
    words = [str(round(us * 1000)) for step in steps for us in step]
    run(BIN / "built_solver", folder, len(work_us), init_us * 1000, *words)
    return folder


def gate(before, after, *flags, status):
    """Compares two lists of runs at 5%, asserts the exit status and returns stderr.

    `before` and `after` are lists of folders from solver().
    """
    more = ["--before", *before[1:], "--after", *after[1:]] if before[1:] else []
    arguments = [before[0], after[0], *flags, "--fail-above", "5%", *more]
    return gpuprof("diff", *arguments, status=status).stderr


def test_longer_mpi_wait_does_not_fail_a_faster_run():
    even, uneven = solver("even", 20_000, 19_900), solver("uneven", 14_400, 17_600)
    gate([even], [uneven], status=0)
    assert "MPI_Allreduce" in gate([even], [uneven], "--name", "MPI_All", status=1)


def test_longer_mpi_wait_fails_a_slower_run():
    even, uneven = solver("even", 20_000, 19_900), solver("uneven", 22_000, 17_900)
    assert "call MPI_Allreduce is" in gate([even], [uneven], status=1)


def test_more_compute_time_fails_even_if_the_run_is_faster():
    before, after = solver("before", 20_000, 10_000), solver("after", 18_000, 18_000)
    # Summed over both ranks, "solve" grows from 30 to 36 ms per step.
    assert "scope solve is 20.0% slower" in gate([before], [after], status=1)


@pytest.mark.slow
def test_equal_jobs_pass_whatever_mpi_init_takes():
    rng = random.Random(1)
    runs = [
        solver(
            f"run{n}", 20_000, 20_000, init_us=rng.randrange(400_000), noise=0.01, seed=n
        )
        for n in range(8)
    ]
    for before in runs:
        for after in runs:
            gate([before], [after], status=0)


def test_runs_too_noisy_to_judge_exit_with_3():
    before = [solver(f"old{us}", us, us) for us in (15_000, 20_000, 25_000)]
    after = [solver(f"new{us}", us, us) for us in (18_000, 24_000, 30_000)]
    assert "too noisy to judge: scope solve is 20.0%" in gate(before, after, status=3)


def test_scaling_attributes_loss_only_to_scopes_in_the_measured_interval():
    runs = [
        solver(f"n{n}", 4000 + 36_000 // n, *[36_000 // n] * (n - 1), init_us=n * 300_000)
        for n in (1, 2, 4)
    ]
    lost = json.loads(gpuprof("scaling", "-f", "json", *runs).stdout)["scaling-scopes"]
    assert {row["name"] for row in lost} == {"solve", "MPI_Allreduce"}
    inside = gpuprof("scaling", "-f", "json", "--scope", "solve", *runs).stdout
    assert [row["name"] for row in json.loads(inside)["scaling-scopes"]] == ["solve"]
