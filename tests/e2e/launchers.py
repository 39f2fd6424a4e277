"""Starts MPI jobs on this machine alone, and reads what they leave."""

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
# Both MPIs leak.
SETTINGS = {"UCX_TLS": "self,sm", "LSAN_OPTIONS": "detect_leaks=0"}
if SANITIZE:
    # UCX rewrites the code of mmap, which under a sanitizer is not what it expects.
    SETTINGS["UCX_MEM_EVENTS"] = "no"

# ./dev soak runs the same programs again, under Open MPI 5 and MPICH 5.
NEWER = "GPUPROF_TEST_NEWER_MPI" in os.environ
NEWER_FOLDERS = {"openmpi": SOURCE / ".deps/openmpi5", "mpich": SOURCE / ".deps/mpich5"}
if NEWER:
    MPIRUN["openmpi"] = [
        str(NEWER_FOLDERS["openmpi"] / "bin/mpirun"),
        *"--oversubscribe --allow-run-as-root --mca pml ^ucx,cm --mca btl self,sm".split(),
        *"--mca mpi_yield_when_idle 1 --bind-to none".split(),
    ]
    MPIRUN["mpich"][0] = str(NEWER_FOLDERS["mpich"] / "bin/mpiexec")

both_mpis = pytest.mark.parametrize("mpi", MPIRUN)


def settings(mpi, env):
    env = {**SETTINGS, **(env or {})}
    if NEWER:
        folders = [str(NEWER_FOLDERS[mpi] / "lib"), env.get("LD_LIBRARY_PATH")]
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    return env


def launch(mpi, ranks, *command, env=None, status=0):
    env = settings(mpi, env)
    return run(*MPIRUN[mpi], "-n", ranks, *command, env=env, status=status)


def profile_job(mpi, ranks, *command, flags=(), env=None, status=0):
    """`gpuprof run` around the launcher, into the folder job."""
    whole = [*MPIRUN[mpi], "-n", ranks, *command]
    env = settings(mpi, env)
    return gpuprof("run", "-o", "job", *flags, "--", *whole, env=env, status=status)


def case(mpi, ranks, *arguments, before=(), env=None, status=0):
    """A case of tests/mpi/cases.cc, which records itself into the folder job."""
    env = {"GPUPROF_OUTPUT": "job", **(env or {})}
    command = [*before, BIN / f"cases_{mpi}", *arguments]
    return launch(mpi, ranks, *command, env=env, status=status)


def matrix(kind="mpi", trace="job", name="matrix"):
    """From (source, destination) to (bytes, count). Ranks are numbers."""

    def end(text):
        return int(text[4:]) if text.startswith("rank") else text

    return {
        (end(row["src"]), end(row["dst"])): (row["bytes"], row["count"])
        for row in report(name, trace)
        if row["kind"] == kind
    }


def ring(ranks, rounds=10):
    """The matrix of the case ring."""
    return {
        (rank, (rank + 1) % ranks): (rounds * 1000 * (rank + 1), rounds)
        for rank in range(ranks)
    }


def efficiency(*arguments):
    return {row["metric"]: row["value"] for row in report("efficiency", *arguments)}


def unpaired(trace="job"):
    said = gpuprof("stats", "--report", "waits", trace).stderr
    return [line for line in said.splitlines() if "on record" in line or "records" in line]
