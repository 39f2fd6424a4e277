"""Tests how runs, processes and GPUs are identified across trace files.

It covers which run an output name refers to, and when records belong to the same process
or physical GPU. The expected values follow from the traces that each test makes.

A run is one launch of a program or job. Timeline (timeline.py) takes microseconds:
kernel(launch, start, end) adds a 2 us launch call and its kernel.
"""

import sqlite3
from pathlib import Path

import pytest
from conftest import (
    BIN,
    by_name,
    column,
    findings,
    gpuprof,
    profile,
    report,
    run,
    scope_counts,
    table,
    write,
)
from launchers import efficiency
from timeline import US, Timeline

MS = 1_000_000


def linked_job(ranks, launch, **settings):
    """Runs each rank of a job with the launch id `launch`. A rank records 100 scopes.

    The program links gpuprof, so it needs no `gpuprof run`. Ranks with the same `launch`,
    which Open MPI passes as PMIX_NAMESPACE, belong to one run.
    """
    for rank in range(ranks):
        env = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": str(ranks)}
        env |= {"PMIX_NAMESPACE": launch, **settings}
        run(BIN / "many_scopes", 100, env={"GPUPROF_OUTPUT": "run.gpuprof", **env})


def test_output_name_refers_to_the_newest_run_and_the_older_run_is_kept():
    profile(BIN / "nvtx_from_c")
    first = scope_counts()
    # This second program records a single NVTX range, named "range".
    stderr = profile(BIN / "tight_limits", "mappings").stderr
    assert scope_counts() == {"range": 1}
    (earlier,) = Path().glob("run.old-*.gpuprof")
    assert earlier.name in stderr
    assert scope_counts(earlier) == first


@pytest.mark.parametrize("overwrite", ["0", "1"])
@pytest.mark.parametrize(("first", "second"), [(2, 4), (4, 2)])
def test_two_jobs_with_the_same_output_name_are_not_mixed(first, second, overwrite):
    linked_job(first, "monday")
    linked_job(second, "tuesday", GPUPROF_OVERWRITE=overwrite)
    assert table(report("overview", "run.gpuprof"), "rank") == [(n,) for n in range(second)]
    kept = 0 if overwrite == "1" else first
    assert len(list(Path().glob("*.gpuprof"))) == second + kept


def test_slurm_rank_is_used_only_inside_a_job_step():
    # A Slurm job step is one launch by srun, which sets SLURM_STEP_ID. Slurm also sets
    # SLURM_PROCID=0 in the batch script itself, but a program that the script runs
    # directly is not a rank.
    script = {"SLURM_PROCID": "0", "SLURM_NTASKS": "4", "GPUPROF_OUTPUT": "stages"}
    for _ in range(3):
        run(BIN / "many_scopes", 100, env=script)
    assert table(report("overview", "stages"), "rank") == [(None,)] * 3
    assert "lack" not in gpuprof("stats", "stages").stderr
    step = {"SLURM_STEP_ID": "0", "SLURM_PROCID": "2", "GPUPROF_OUTPUT": "step"}
    run(BIN / "many_scopes", 100, env=script | step)
    assert table(report("overview", "step"), "rank") == [(2,)]


def test_several_trace_files_of_a_rank_count_as_one_process_on_one_gpu():
    """torch.profiler's schedule(repeat=2) writes one file per rank and cycle."""
    for rank in range(2):
        for window, (start, us) in enumerate([(0, 900), (60_000_000, 300)]):
            t = Timeline(rank)
            t.scope(f"ProfilerStep#{2 + 5 * window}", start, start + 1000)
            t.kernel(start + 1, start + 10, start + 10 + us)
            t.save(f"job/host_{rank}.{window}.pt.trace.json")
    devices = table(report("devices", "job"), "rank", "span_ns", "busy_ns")
    assert devices == [(rank, 1200 * US, 1200 * US) for rank in range(2)]
    assert efficiency("job")["gpu_load_balance"] == 1
    assert "straggler" not in findings("job")


def test_ranks_merged_into_one_json_file_are_separated():
    events = []
    for rank in range(2):
        t = Timeline()
        for step in range(3):
            start = 1000 * step + 500 * rank
            t.scope(f"forward {rank}", start, start + 9)
            t.kernel(start + 1, start + 10, start + 510)
        events += [event | {"pid": 100 + rank, "tid": 100 + rank} for event in t.events]
    trace = write({"traceEvents": events})
    # Each rank has three kernels of 500 us within 2500 us.
    assert table(report("devices", trace), "busy_share") == [(0.6,)] * 2
    assert column(by_name("scopes", trace), "gpu_ops") == {"forward 0": 3, "forward 1": 3}


def shared_gpu_export(*processes):
    """Writes an Nsight Systems export in which several processes share one GPU.

    Each argument lists one process's kernels as (start, end) in milliseconds.
    """
    database = sqlite3.connect("run.sqlite")
    database.executescript("""
        CREATE TABLE StringIds (id, value);
        INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'gemm');
        CREATE TABLE TARGET_INFO_GPU (id, computeMajor, name, uuid);
        INSERT INTO TARGET_INFO_GPU VALUES (0, 9, 'H100', 'aaaa');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME
          (start, end, correlationId, globalTid, nameId, eventClass);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL
          (start, end, correlationId, deviceId, globalPid, demangledName);""")
    for pid, kernels in enumerate(processes, 40):
        # Nsight Systems keeps the pid in bits 24 to 47 of a global id, and the tid below.
        process = (1 << 48) + (pid << 24)
        for number, (start, end) in enumerate(kernels, 1):
            database.execute(
                "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (?, ?, ?, ?, 1, 0)",
                (start * MS - 5000, start * MS, number, process + pid),
            )
            database.execute(
                "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, ?, 0, ?, 2)",
                (start * MS, end * MS, number, process),
            )
    database.commit()
    database.close()
    return "run.sqlite"


@pytest.mark.parametrize(
    ("processes", "span", "busy", "in_gaps"),
    [
        # All times are in ms. The span runs from the GPU's first work to its last, but
        # excludes any time between one process's last kernel and a later process's first.
        # in_gaps = span - busy.
        ([[(1, 11), (21, 31)], [(11, 21), (31, 41)]], 40, 40, 0),  # They take turns.
        ([[(1, 11), (31, 41)], [(6, 16), (36, 46)]], 45, 30, 15),  # They overlap.
        ([[(1, 11), (21, 31)], [(101, 111)]], 40, 30, 10),  # One follows the other.
    ],
)
def test_busy_time_of_a_shared_gpu_is_the_union_over_its_processes(
    processes, span, busy, in_gaps
):
    trace = shared_gpu_export(*processes)
    (gpu,) = report("devices", trace)
    assert table([gpu], "pid", "processes") == [(None, 2)]
    assert (gpu["span_ns"], gpu["busy_ns"]) == (span * MS, busy * MS)
    assert sum(row["busy_ns"] for row in report("utilization", trace)) == busy * MS
    assert sum(row["idle_ns"] for row in report("idle-scopes", trace)) == in_gaps * MS
    assert efficiency(trace)["gpu_load_balance"] == 1
    advice = gpuprof("advise", trace)
    assert f"The GPU was idle for {1 - busy / span:.1%} of {span}.0 ms" in advice.stdout
    assert advice.stderr == ""
    assert sum(row["cost_ns"] for row in findings(trace).values()) <= in_gaps * MS
