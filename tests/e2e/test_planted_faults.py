"""Tests that gpuprof finds the root cause of a delay in real MPI programs.

The root cause is the rank and scope (named, timed block) in which the delay began.
planted_faults.py generates programs with one deliberately slow rank, or none, and judge.py
scores the answers of `gpuprof advise`. `gpuprof whatif` predicts the gain of a change,
which is the run time saved. The prediction is compared with a second run that really has
the change.
"""

import re
import statistics
from pathlib import Path

import pytest
from conftest import BIN, findings, gpuprof, run
from judge import ask, execute, score
from launchers import MPIRUN, mpi_env, profile_job
from planted_faults import Line, Program, exchange

pytestmark = pytest.mark.mpi


@pytest.mark.timed
@pytest.mark.slow
def test_a_few_seeds():
    result = score("mpi", range(6), max_ranks=6)
    assert not result.missed + result.accused, result
    assert max(result.replay_errors) < 0.01, result
    assert statistics.median(result.gain_errors) < 0.03, result


def first_finding(size, lines_of):
    """Runs an MPI job of `size` ranks, and returns the first finding of `advise`.

    The job has 20 steps. lines_of(rank) returns the script lines of a rank's step, in which
    the amount of "work" is in microseconds (see planted_faults.py).
    """
    steps = [[lines_of(rank)] * 20 for rank in range(size)]
    program = Program("given", steps, splits=[[]] * size)
    execute("mpi", {Path("given").absolute(): program})
    return ask("advise", Path("given"))[0]


@pytest.mark.timed
def test_balanced_work_between_the_delay_and_the_wait_is_not_blamed():
    def lines_of(rank):
        return [
            Line("work", "chemistry", amount=15_000 if rank == 1 else 5000),
            *exchange(rank, 2, [1], 8),
            Line("work", "interior", amount=20_000),
            Line("wait", "exchange"),
            Line("allreduce", "dt", 0, 8),
        ]

    first = first_finding(2, lines_of)
    assert (first["rank"], first["scope"]) == (1, "chemistry")
    assert first["saving_ns"] == pytest.approx(20 * 10e6, rel=0.2)


@pytest.mark.timed
def test_a_rank_that_passes_a_delay_on_is_not_blamed():
    # Rank 2 waits for rank 3, and is then the last to reach the all-reduce.
    halos = {3: [Line("send", "halo", 2, 8)], 2: [Line("recv", "halo", 3, 8)]}

    def lines_of(rank):
        return [
            Line("work", "physics", amount=30_000 if rank == 3 else 10_000),
            *halos.get(rank, []),
            Line("work", "boundary", amount=500 if rank == 3 else 2000),
            Line("allreduce", "dt", 0, 8),
        ]

    first = first_finding(4, lines_of)
    assert (first["rank"], first["scope"]) == (3, "physics")
    assert "for ranks that only passed the delay on" in first["message"]


@pytest.mark.soak
def test_many_seeds():
    result = score("mpi", range(1000, 1300))
    assert result.meets_the_targets(), result


@pytest.mark.timed
@pytest.mark.slow
def test_ranks_on_one_core_are_told_from_imbalance_and_from_a_slow_network():
    # Without mpi_yield_when_idle, a waiting rank keeps the core for its whole time slice.
    Path("scripts").mkdir()
    for rank in "01":
        Path("scripts", rank).write_text(
            "step - 0 0\nspin solve 0 300\nallreduce dt 0 8\n" * 100
        )
    mpirun = " ".join(MPIRUN["openmpi"]).replace("when_idle 1", "when_idle 0").split()
    env = mpi_env("openmpi", {"GPUPROF_OUTPUT": "job/"})
    run("taskset", "-c", "0", *mpirun, "-n", 2, BIN / "scripted", "scripts", env=env)
    found = findings("job")
    assert next(iter(found)) == "shared-core"
    assert "ranks 0-1 only 1 core to share: CPU 0" in found["shared-core"]["message"]
    assert "mpi-bound" not in found
    assert all(finding["rank"] is None for finding in found.values())


# A Lennard-Jones solid that fills 55% of the box along x, which the two ranks divide in
# half. It is cold, so that the atoms stay where they are.
SLAB = """
units lj
processors 2 1 1
lattice fcc 1.0
region box block 0 30 0 10 0 10
create_box 1 box
region slab block 0 16.5 0 10 0 10
create_atoms 1 region slab
mass 1 1.0
velocity all create 0.1 4928 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
{balance}
run 400
"""


def run_slab(folder, balance="", flags=()):
    """Runs LAMMPS, with its traces in folder/job. Returns its own loop time, in ns."""
    Path("in.slab").write_text(SLAB.format(balance=balance))
    command = ["lmp", "-in", "in.slab", "-log", "none"]
    output = profile_job("openmpi", 2, *command, flags=flags).stdout
    folder.mkdir()
    Path("job").rename(folder / "job")
    return float(re.search(r"Loop time of (\S+)", output)[1]) * 1e9


@pytest.mark.timed
@pytest.mark.slow
def test_lammps_imbalance_is_found_without_scopes():
    run_slab(Path("plain"))
    first = ask("advise", Path("plain"))[0]
    assert (first["rule"], first["rank"]) == ("load-imbalance", 0)
    assert "always slow outside any scope, before MPI_" in first["message"]
    run_slab(Path("sampled"), flags=["--sample-cpu"])
    first = ask("advise", Path("sampled"))[0]
    assert (first["rule"], first["rank"]) == ("load-imbalance", 0)
    assert "PairLJCut::compute" in first["scope"]
    assert (
        "Predicted" in gpuprof("whatif", "sampled/job", "--balance", first["scope"]).stdout
    )


@pytest.mark.soak
def test_the_gain_of_lammps_own_balance_is_predicted():
    # Other processes can only slow a run down, so the fastest of 40 runs counts.
    before, after = {}, {}
    for i in range(40):
        before[f"before{i}"] = run_slab(Path(f"before{i}"))
        after[i] = run_slab(Path(f"after{i}"), "balance 1.0 shift x 20 1.0")
    fastest = min(before, key=before.get)
    (row,) = ask("whatif", Path(fastest), "--balance", "(outside any scope)")
    gain_ns = before[fastest] - min(after.values())
    print(f"run: {before[fastest]}, gain: {gain_ns}, predicted: {row['saving_ns']}")
    assert abs(row["saving_ns"] - gain_ns) < 0.1 * before[fastest]
