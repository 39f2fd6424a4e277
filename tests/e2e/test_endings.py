"""Tests how jobs that crash, hang or are terminated are recorded and diagnosed.

The job is tests/mpi/endings.cc, in which rank 1 goes wrong in the scope "refine". It links
gpuprof, and runs either under plain mpirun or under `gpuprof run`. A "culprit" in the
report "hang" is a rank at the root of the problem.

first_finding() returns the top result of `gpuprof advise`, and cause() its (rule, rank,
scope). A scope is a named, timed block of code.
"""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import (
    BIN,
    by_name,
    findings,
    gpuprof,
    report,
    table,
    unsanitized,
    wait_until,
)
from launchers import MPIRUN, mpi_env

FLUSH_OFTEN = {"GPUPROF_OUTPUT": "job", "GPUPROF_FLUSH_INTERVAL": "100ms"}


@contextlib.contextmanager
def job(mpi, how, ranks=3, under_run=False, **settings):
    """Starts the job, and yields its launcher process once the faulty step begins.

    `how` is the argument of endings.cc that selects the fault. With `under_run`, the job
    runs under `gpuprof run`. Leaving the block terminates the launcher.
    """
    command = [*MPIRUN[mpi], "-n", str(ranks), BIN / f"endings_{mpi}", how]
    if under_run:
        command = [BIN / "gpuprof", "run", "-q", "--", *command]
    env = {**os.environ, **mpi_env(mpi, FLUSH_OFTEN | settings)}
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL) as launcher:
        try:
            wait_until(lambda: launcher.poll() is not None or Path("ready").exists())
            yield launcher
        finally:
            launcher.terminate()
    # A launcher may exit before its ranks.
    wait_until(lambda: "still running" not in first_finding()["message"])


def first_finding(trace="job"):
    return next(iter(findings(trace).values()), {"rule": None, "message": ""})


def cause(trace="job"):
    assert findings(trace), gpuprof("stats", "--report", "overview,hang", trace).stdout
    return table([first_finding(trace)], "rule", "rank", "scope")[0]


def culprits(trace="job"):
    """Returns the ranks that the report "hang" marks as culprits."""
    return sorted({row["rank"] for row in report("hang", trace) if row["culprit"]})


@pytest.mark.mpi
@unsanitized  # A sanitizer handles SIGSEGV itself.
@pytest.mark.parametrize(("mpi", "under_run"), [("openmpi", False), ("mpich", True)])
def test_crash_names_the_rank_signal_and_scope(mpi, under_run):
    with job(mpi, "fault", under_run=under_run) as launcher:
        assert launcher.wait() != 0
    assert cause() == ("crash", 1, "refine")
    assert "Rank 1 died of SIGSEGV in refine" in first_finding()["message"]
    assert "hang" not in findings("job")
    assert culprits() == [1]
    assert table(report("hang", "job"), "state", "ending")[1] == ("crashed", "SIGSEGV")
    gpuprof("export", "job", "-o", "copy.gpuprof")
    assert cause("copy.gpuprof") == ("crash", 1, "refine")


@pytest.mark.mpi
def test_ranks_that_are_killed_before_their_first_flush_count_as_ranks():
    with job("mpich", "exit", GPUPROF_FLUSH_INTERVAL="60s") as launcher:
        launcher.wait()
    assert cause() == ("early-exit", 1, "refine")


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("how", "rule", "scope", "ending"),
    [
        ("abort", "abort", "refine", "MPI_Abort(9)"),
        ("_exit", "early-exit", "refine", "_exit(3)"),
        ("exit", "early-exit", "refine", None),
    ],
)
def test_rank_that_gives_up_is_named(how, rule, scope, ending):
    with job("mpich", how) as launcher:
        launcher.wait()
    assert cause() == (rule, 1, scope)
    assert culprits() == [1]
    assert report("overview", "job")[1]["ending"] == ending
    assert f"1. {rule}\n" in gpuprof("advise", "job").stdout


@pytest.mark.mpi
def test_delay_in_mpi_abort_is_not_time_in_mpi():
    with job("mpich", "abort") as launcher:
        launcher.wait()
    # gpuprof delays MPI_Abort, so that the other ranks can flush their traces. The run time
    # that `advise` prints must exclude that delay, which is aborted["for_ns"].
    (rank,) = report("overview", "job", "--rank", 1)
    (aborted,) = report("hang", "job", "--rank", 1)
    (before_init,) = (
        row["total_ns"]
        for row in report("mpi", "job", "--rank", 1)
        if row["name"] == "MPI_Init"
    )
    summary = gpuprof("advise", "job", "--rank", 1).stdout
    number, unit = re.search(r"ran for ([\d.]+) (m?s)", summary).groups()
    elapsed_ns = float(number) * {"ms": 1e6, "s": 1e9}[unit]
    assert aborted["for_ns"] > 0
    assert elapsed_ns < 1.01 * (rank["recorded_ns"] - before_init - aborted["for_ns"])


@pytest.mark.mpi
@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "ranks", "blamed", "phrase"),
    [
        ("barrier", 3, [1], "a barrier met an all-reduce"),
        # With two ranks no majority decides which call is wrong. Rank 1 is blamed because
        # its call breaks the order of the earlier collectives.
        ("barrier", 2, [1], "rank 1 called MPI_Barrier in refine"),
        ("cycle", 3, [1, 2], "deadlock: rank 1 waits for rank 2 (MPI_Recv in refine"),
        # Rank 1 waits for a message from rank 0, which waits for rank 1 in the all-reduce.
        # Rank 2 also waits in the all-reduce, but is not part of the cycle.
        ("receive", 3, [0, 1], "Ranks 0 and 1 are in a deadlock"),
        # Ranks 0 and 2 wait for rank 1 in MPI_Waitall, and rank 3 for all three.
        ("sleep", 4, [1], "Rank 1 never entered an all-reduce"),
    ],
)
def test_hang_is_traced_to_its_root(how, ranks, blamed, phrase):
    with job("mpich", how, ranks):
        wait_until(lambda: first_finding()["rule"] == "hang" and culprits() == blamed)
        assert "still running" in first_finding()["message"]
        # On a busy machine, a rank may lag behind the others.
        wait_until(lambda: phrase in first_finding()["message"])
    assert cause() == ("hang", 1, "refine")
    assert phrase in first_finding()["message"]
    assert culprits() == blamed


@pytest.mark.mpi
@pytest.mark.slow
@pytest.mark.parametrize("under_run", [False, True])
def test_healthy_job_is_running_and_then_terminated(under_run):
    with job("mpich", "healthy", ranks=2, under_run=under_run):
        wait_until(lambda: first_finding()["rule"] == "still-running")
        for row in report("overview", "job"):
            with contextlib.suppress(ProcessLookupError):  # The launcher killed it first.
                os.kill(row["pid"], signal.SIGTERM)
    assert cause()[:2] == ("terminated", None)
    assert "from outside by SIGTERM" in first_finding()["message"]
    assert culprits() == []


@pytest.mark.mpi
@pytest.mark.slow
def test_rank_that_is_killed_while_the_others_live_on_has_crashed():
    def others_have_waited():
        rows = report("hang", "job")
        return [row["rank"] for row in rows if (row["for_ns"] or 0) > 1e9] == [0, 2]

    # A shell around each rank keeps the launcher from noticing the death.
    script = f'{BIN / "endings_mpich"} killed; exec sleep 600'
    command = [*MPIRUN["mpich"], "-disable-auto-cleanup", "-n", "3", "sh", "-c", script]
    env = {**os.environ, **mpi_env("mpich", FLUSH_OFTEN)}
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL) as launcher:
        try:
            wait_until(Path("ready").exists)
            wait_until(others_have_waited)
            assert cause()[:2] == ("crash", 1)
        finally:
            launcher.terminate()


@unsanitized
def test_crash_of_a_serial_program_is_found():
    command = [BIN / "gpuprof", "run", "-q", "-o", "run.gpuprof", "--", BIN / "misbehave"]
    with subprocess.Popen([*command, "abort"]) as program:
        assert program.wait() == -signal.SIGABRT
    assert cause("run.gpuprof") == ("crash", None, "doomed")


@pytest.mark.slow
def test_time_of_an_open_scope_runs_on_without_events():
    def open_ns():
        return by_name("scopes", "run.gpuprof").get("stuck", {}).get("open_ns") or 0

    env = {**os.environ, "GPUPROF_OUTPUT": "run.gpuprof", "GPUPROF_FLUSH_INTERVAL": "10ms"}
    start = time.monotonic_ns()
    with subprocess.Popen([BIN / "misbehave", "hang"], env=env) as program:
        try:
            wait_until(
                lambda: Path("run.gpuprof").exists() and Path("run.gpuprof").stat().st_size
            )
            # The hung program records no events, so the open time can grow this early only
            # through heartbeats: chunks without events that gpuprof writes periodically.
            wait_until(lambda: open_ns() > 1.5e9)
        finally:
            program.kill()
    assert open_ns() < time.monotonic_ns() - start < 50e9
