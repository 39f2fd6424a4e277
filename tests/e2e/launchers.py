"""Launches MPI jobs on this host under Open MPI or MPICH, and reads their reports.

The argument `mpi` is "openmpi" or "mpich". A job is the processes of one launch, and its
traces go to the folder "job".
"""

import os

import pytest
from conftest import BIN, SANITIZE, SOURCE, gpuprof, report, run

MPIRUN = {
    "openmpi": [
        *"mpirun.openmpi --oversubscribe --allow-run-as-root".split(),
        *"--mca btl self,vader --mca oob_tcp_if_include lo".split(),
        *"--mca mpi_yield_when_idle 1 --bind-to none".split(),
    ],
    "mpich": "mpiexec.mpich -launcher fork -localhost 127.0.0.1".split(),
}
# Both MPI libraries leak memory, so LeakSanitizer is off.
SETTINGS = {"UCX_TLS": "self,sm", "LSAN_OPTIONS": "detect_leaks=0"}
if SANITIZE:
    # UCX's memory hooks patch the code of mmap, which a sanitizer has already replaced.
    SETTINGS["UCX_MEM_EVENTS"] = "no"

# ./dev soak runs the same programs again, under Open MPI 5 and MPICH 5.
USE_NEWER_MPI = "GPUPROF_TEST_NEWER_MPI" in os.environ
NEWER_MPI_PREFIXES = {
    "openmpi": SOURCE / ".deps/openmpi5",
    "mpich": SOURCE / ".deps/mpich5",
}
if USE_NEWER_MPI:
    MPIRUN["openmpi"] = [
        str(NEWER_MPI_PREFIXES["openmpi"] / "bin/mpirun"),
        *"--oversubscribe --allow-run-as-root --mca pml ^ucx,cm --mca btl self,sm".split(),
        *"--mca mpi_yield_when_idle 1 --bind-to none".split(),
    ]
    MPIRUN["mpich"][0] = str(NEWER_MPI_PREFIXES["mpich"] / "bin/mpiexec")

both_mpis = pytest.mark.parametrize("mpi", MPIRUN)


def mpi_env(mpi, env):
    """Returns `env` plus the variables that the MPI implementation `mpi` needs."""
    env = {**SETTINGS, **(env or {})}
    if USE_NEWER_MPI:
        folders = [str(NEWER_MPI_PREFIXES[mpi] / "lib"), env.get("LD_LIBRARY_PATH")]
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    return env


def launch(mpi, ranks, *command, env=None, status=0):
    """Runs a command under mpirun, without `gpuprof run`."""
    env = mpi_env(mpi, env)
    return run(*MPIRUN[mpi], "-n", ranks, *command, env=env, status=status)


def profile_job(mpi, ranks, *command, flags=(), env=None, status=0):
    """Runs `gpuprof run FLAGS -- mpirun ...`, which writes its traces to the folder job."""
    mpirun = [*MPIRUN[mpi], "-n", ranks, *command]
    env = mpi_env(mpi, env)
    return gpuprof("run", "-o", "job", *flags, "--", *mpirun, env=env, status=status)


def run_case(mpi, ranks, *arguments, before=(), env=None, status=0):
    """Runs a case of tests/mpi/cases.cc, which records itself into the folder job.

    `arguments` start with the name of the case. `before` is a command prefix for each
    rank, such as `env NAME=VALUE`.
    """
    env = {"GPUPROF_OUTPUT": "job", **(env or {})}
    command = [*before, BIN / f"cases_{mpi}", *arguments]
    return launch(mpi, ranks, *command, env=env, status=status)


def matrix(kind="mpi", trace="job", name="matrix"):
    """Returns a communication matrix as {(source, destination): (bytes, count)}.

    It has the rows of one `kind` ("mpi", "mpi-collective", "mpi-one-sided" or "nccl")
    from the `gpuprof stats` report `name` ("matrix" or "matrix-nodes"). An endpoint
    such as "rank3" becomes the number 3. Other endpoints stay strings.
    """

    def endpoint(text):
        return int(text[4:]) if text.startswith("rank") else text

    return {
        (endpoint(row["src"]), endpoint(row["dst"])): (row["bytes"], row["count"])
        for row in report(name, trace)
        if row["kind"] == kind
    }


def ring_matrix(ranks, rounds=10):
    """Returns the expected matrix() of the case "ring" in tests/mpi/cases.cc.

    In each round, rank r sends 1000 x (r + 1) bytes to the next rank.
    """
    return {
        (rank, (rank + 1) % ranks): (rounds * 1000 * (rank + 1), rounds)
        for rank in range(ranks)
    }


def efficiency(*arguments):
    """Returns the efficiency report as {metric: value}."""
    return {row["metric"]: row["value"] for row in report("efficiency", *arguments)}


def unmatched_warnings(trace="job"):
    """Returns the warnings about messages and collectives that could not be matched."""
    stderr = gpuprof("stats", "--report", "waits", trace).stderr
    # The warnings about unmatched messages and collectives contain one of these phrases.
    phrases = ("records", "could not be matched")
    return [line for line in stderr.splitlines() if any(p in line for p in phrases)]
