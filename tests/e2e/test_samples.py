"""Runs the programs in samples/, with their GPU work on the simulator.

The expected counts follow from each sample's source, and the expected kernel times from
the simulator's formula.

A simulated kernel takes 2000 ns, plus 4 ns per block. gpu_ops counts the kernels, copies
and memsets that were launched inside a scope, including in its children.
"""

from pathlib import Path

import pytest
from browser import bottleneck_of, open_page
from conftest import (
    BIN,
    by_name,
    column,
    findings,
    gpuprof,
    needs,
    report,
    run,
    simulator,
    table,
)
from launchers import launch, matrix

cuda_12_and_13 = pytest.mark.parametrize("cupti", ["12.1", "13.0"])


def test_cpu_pipeline_records_its_scopes_and_threads():
    result = run(BIN / "cpu_pipeline")
    (trace,) = Path().glob("cpu_pipeline.*.gpuprof")
    assert f"wrote {trace.resolve()}" in result.stderr
    assert column(by_name("scopes", trace), "count") == {
        "load": 200,
        "process": 200,
        "smooth": 600,
        "sort": 200,
        "batch in flight": 200,
        "wait for room": 402,
        "wait for batch": 402,
    }
    assert {"loader", "worker 0", "worker 1"} < by_name("threads", trace).keys()


def test_sieve_records_its_scopes_counter_and_steps():
    assert run(BIN / "sieve").stdout == "There are 1270607 primes below 20000000.\n"
    counts = column(by_name("scopes", "sieve.gpuprof"), "count")
    assert counts == {"segment": 20, "CrossOut": 20, "CountRest": 20}
    assert by_name("counters", "sieve.gpuprof")["primes"]["last"] == 1270607
    assert report("overview", "sieve.gpuprof")[0]["steps"] == 20


@pytest.mark.mpi
@needs("mpi_heat")
def test_mpi_heat_records_fortran_scopes_and_messages():
    assert launch("openmpi", 3, BIN / "mpi_heat").stdout == "Heat in the rod: 1000.000\n"
    scopes = by_name("scopes", "heat.gpuprof")
    assert column(scopes, "count") == {
        "exchange": 150,
        "diffuse": 150,
        "MPI_Init": 3,
        "MPI_Finalize": 3,
        "MPI_Sendrecv": 300,
        "MPI_Reduce": 3,
    }
    assert by_name("work", "heat.gpuprof")["diffuse"]["amount"] == 150 * 4 * 200_000
    assert matrix(trace="heat.gpuprof") == {
        (a, b): (400, 50) for a in range(3) for b in range(3) if a != b
    }


@needs("multi_gpu")
@cuda_12_and_13
@pytest.mark.parametrize("gpus", [1, 4])
def test_multi_gpu_attributes_gpu_work_to_its_scopes(cupti, gpus):
    run(BIN / "multi_gpu", env=simulator(cupti, NVSIM_GPUS=str(gpus)))
    # The sample runs 20 steps with one replica per GPU, and at least two replicas.
    replicas = max(gpus, 2)
    replica_steps = 20 * replicas
    scopes, copies = by_name("scopes", "."), by_name("copies", ".")
    kernels = {k.split("(")[0]: row for k, row in by_name("kernels", ".").items()}
    assert column(scopes, "gpu_ops") == {
        "set up": replicas,
        "step": 5 * replica_steps + 20,
        "upload": replica_steps,
        "forward": replica_steps,
        "backward": replica_steps,
        "exchange": replica_steps,
        "update": replica_steps,
        "wait": 20,
    }
    # A simulated kernel takes 2000 ns, plus 4 ns for each of its 4096 blocks.
    for scope, kernel in [
        ("forward", "Predict"),
        ("backward", "Gradient"),
        ("update", "Descend"),
    ]:
        assert (
            scopes[scope]["gpu_ns"] == kernels[kernel]["total_ns"] == replica_steps * 18384
        )
    device_copies = copies["PtoP" if gpus > 1 else "DtoD"]
    assert device_copies["bytes"] == copies["HtoD"]["bytes"] == replica_steps * 4 * 2**20
    assert scopes["exchange"]["gpu_ns"] == device_copies["total_ns"]
    assert len({row["uuid"] for row in report("gpus", ".")}) == gpus

    summary = gpuprof("stats", ".")
    for title in ["Scopes", "Call tree", "Kernels", "Copies and memsets", "CUDA calls"]:
        assert f"\n{title}\n" in summary.stdout
    assert summary.stderr == ""


@pytest.mark.mpi
@needs("mpi_jacobi")
@cuda_12_and_13
def test_mpi_jacobi_records_gpu_work_on_each_rank(cupti):
    launch("openmpi", 4, BIN / "mpi_jacobi", env=simulator(cupti))
    overview = report("overview", "jacobi-traces")
    assert [row["rank"] for row in overview] == [0, 1, 2, 3]
    assert len({row["file"] for row in overview}) == 4
    assert all(row["finished"] and row["steps"] == 100 for row in overview)
    assert [row["device"] for row in report("gpus", "jacobi-traces")] == [0, 1, 0, 1]

    # Each of 100 iterations relaxes once, and downloads and uploads one row per
    # neighbour. Rank 0 also heats the edge of its grids during set-up.
    for rank, neighbours in enumerate([1, 2, 2, 1]):
        one_rank = ["jacobi-traces", "--rank", rank]
        scopes = by_name("scopes", *one_rank)
        assert column(scopes, "gpu_ops") == {
            "set up": 4 if rank == 0 else 2,
            "iteration": 100 + 200 * neighbours + 30,
            "relax": 100,
            "halo exchange": 200 * neighbours,
            "download row": 100 * neighbours,
            "upload row": 100 * neighbours,
            "MPI_Sendrecv": 0,
            "residual": 30,
            "MPI_Allreduce": 0,
            "MPI_Comm_split_type": 0,
            "MPI_Comm_free": 0,
        }
        relax = by_name("kernels", *one_rank)["Relax(float const*, float*)"]
        # Relax has 1024 blocks, and so takes 6096 ns.
        assert scopes["relax"]["gpu_ns"] == relax["total_ns"] == 100 * 6096
        in_scopes_ns = scopes["set up"]["gpu_ns"] + scopes["iteration"]["gpu_ns"]
        assert in_scopes_ns == overview[rank]["gpu_ns"]

    Path(overview[2]["file"]).unlink()
    assert "no trace of rank 2" in gpuprof("stats", "jacobi-traces").stderr


@pytest.mark.mpi
@needs("mpi_jacobi")
def test_ranks_with_the_same_output_name_get_separate_files():
    launch("openmpi", 4, BIN / "mpi_jacobi", env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    names = sorted(path.name for path in Path().iterdir())
    assert names == [f"run.rank{rank}.gpuprof" for rank in range(4)]
    assert [row["rank"] for row in report("overview", "run.gpuprof")] == [0, 1, 2, 3]


@pytest.mark.mpi
@needs("mpi_jacobi")
def test_gpu_idle_time_during_mpi_calls_is_attributed_to_mpi():
    launch("openmpi", 4, BIN / "mpi_jacobi", env=simulator())
    found = findings("jacobi-traces")
    assert found["host-in-mpi"]["scope"].startswith("MPI_")
    assert not any(
        found[rule]["scope"].startswith("MPI_")
        for rule in found.keys() & {"host-bound", "launch-overhead"}
    )


@pytest.mark.browser
@pytest.mark.mpi
@needs("mpi_jacobi")
@pytest.mark.parametrize(
    ("gpus", "subject"),
    [
        (1, "GPU"),
        (2, "2 GPUs"),
        (4, "4 GPUs"),
    ],
)
def test_gpu_shared_by_ranks_counts_once(gpus, subject):
    launch("openmpi", 4, BIN / "mpi_jacobi", env=simulator(NVSIM_GPUS=str(gpus)))
    advice = gpuprof("advise", "jacobi-traces")
    assert f"The {subject} w" in " ".join(advice.stdout.split())
    assert table(report("devices", "jacobi-traces"), "processes") == [(4 // gpus,)] * gpus
    gpuprof("report", "jacobi-traces", "-o", "job.html")
    with open_page("job.html") as page:
        assert f"-bound: the {subject} " in bottleneck_of(page)
