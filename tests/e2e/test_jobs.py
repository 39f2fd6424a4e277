"""Tests the analysis of whole MPI jobs: imbalance, wait states, clocks and hangs.

Most jobs are cases of tests/mpi/cases.cc, each written to have one known problem or to
end in one particular way. Results from totals-only ranks and from gpuprof-mpi are
compared with those from full detail and from a single reader.

The helpers are in launchers.py. run_case(mpi, ranks, case) and profile_job() write traces
to the folder "job". matrix() reads them as {(source rank, destination rank): (bytes,
messages)}. In the case "ring", rank r sends 10 messages of 1000 x (r + 1) bytes to the next
rank, each followed by an all-reduce. A totals-only rank, one that is not in
GPUPROF_DETAIL_RANKS, stores sums instead of individual events. gpuprof-mpi is the command
that reads a job's traces in parallel. The report "waits" lists the time that ranks spent
waiting for each other, by the late rank and its scope. In the report "hang", a rank is
"awaited" if other ranks wait for it.

The test parameter `detail` is the value of GPUPROF_DETAIL_RANKS: "all", "none" or a list
of ranks.
"""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import (
    BIN,
    BUILD,
    SOURCE,
    all_reports,
    by_name,
    findings,
    gpuprof,
    needs,
    report,
    run,
    simulator,
    table,
    unsanitized,
)
from launchers import (
    MPIRUN,
    USE_NEWER_MPI,
    both_mpis,
    efficiency,
    launch,
    matrix,
    mpi_env,
    profile_job,
    ring_matrix,
    run_case,
)
from recordings import TRACES, needs_recordings
from timeline import Timeline

MS = 1_000_000


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
@pytest.mark.parametrize("detail", ["all", "0"])
def test_load_imbalance_matches_the_times_that_the_ranks_measured(mpi, detail):
    # In five steps, rank 1 has four times the work of rank 0. Each prints its work time.
    result = run_case(mpi, 2, "imbalance", env={"GPUPROF_DETAIL_RANKS": detail})
    work_ns = sorted(map(int, result.stdout.split()))
    for scope in [[], ["--scope", "step"]]:
        metrics = efficiency("job", *scope)
        assert metrics["load_balance"] == pytest.approx(
            sum(work_ns) / 2 / work_ns[1], abs=0.03
        )
        assert metrics["parallel"] == pytest.approx(
            metrics["load_balance"] * metrics["communication"]
        )
    assert efficiency("job", "--scope", "reduce")["parallel"] < 0.1
    first = next(iter(findings("job").values()))
    assert (first["rule"], first["rank"]) == ("load-imbalance", 1)
    if detail == "all":
        top = report("waits", "job")[0]
        assert table([top], "kind", "rank", "scope", "call", "call_scope", "count") == [
            ("collective", 1, "solve", "MPI_Allreduce", "reduce", 5)
        ]
        assert top["wait_ns"] == pytest.approx(work_ns[1] - work_ns[0], rel=0.25)
        assert first["scope"] == "solve"


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
def test_late_sender_is_found_with_its_rank_and_scope(mpi):
    run_case(mpi, 2, "late-sender")
    top = report("waits", "job")[0]
    assert table([top], "kind", "rank", "scope", "call_scope", "count") == [
        ("late-sender", 1, "prepare", "exchange", 4)
    ]
    in_mpi = sum(
        row["total_ns"]
        for row in report("mpi-scopes", "job", "--rank", 0)
        if row["scope"] == "exchange"
    )
    assert 0.7 * in_mpi < top["wait_ns"] <= in_mpi
    first = next(iter(findings("job").values()))
    assert (first["rank"], first["scope"]) == (1, "prepare")
    by_rank = report("waits-ranks", "job")
    # If rank 1 was also held up elsewhere, that part of the waits has its own row.
    assert top["wait_ns"] <= by_rank[0]["late_sender_ns"] <= by_rank[1]["caused_ns"]
    assert sum(row["late_sender_ns"] for row in by_rank) == sum(
        row["wait_ns"] for row in report("waits", "job") if row["kind"] == "late-sender"
    )


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
def test_late_receiver_is_found_with_its_rank_and_scope(mpi):
    run_case(mpi, 2, "late-receiver")
    assert table(report("waits", "job")[:1], "kind", "rank", "scope", "count") == [
        ("late-receiver", 1, "tidy up", 3)
    ]
    first = next(iter(findings("job").values()))
    assert (first["rank"], first["scope"]) == (1, "tidy up")


@pytest.mark.mpi
@pytest.mark.timed
def test_imbalance_is_attributed_to_the_scope_in_which_ranks_differ():
    run_case("openmpi", 2, "hidden-imbalance")
    found = findings("job")["load-imbalance"]
    assert (found["rank"], found["scope"]) == (1, "differs")


@pytest.mark.mpi
@pytest.mark.parametrize("sizes", [(2, 2), (4, 2), (2, 3), (4, 4, 2)])
def test_newest_of_several_runs_in_a_folder_is_read(sizes):
    for ranks in sizes:
        run_case("openmpi", ranks, "ring")
    assert matrix() == ring_matrix(sizes[-1])
    assert (
        f"left out {sum(sizes[:-1])} of the traces in job" in gpuprof("stats", "job").stderr
    )
    assert len(report("overview", *Path("job").iterdir())) == sum(sizes)


@pytest.mark.tools
@pytest.mark.mpi
@pytest.mark.timed
@unsanitized
def test_hybrid_efficiency_is_the_product_of_mpi_and_openmp_efficiency():
    flags = ["-fopenmp", SOURCE / "tests/mpi/hybrid.c", "-o", "hybrid"]
    run("mpicc.openmpi", *flags, env={"OMPI_CC": "clang-14"})
    profile_job("openmpi", 2, "./hybrid")
    metrics = efficiency("job")
    # A rank works for 300 ms on one of its two threads, and for 300 ms on both.
    assert metrics["openmp_parallel"] == pytest.approx(0.75, abs=0.1)
    assert metrics["hybrid_parallel"] == pytest.approx(
        metrics["parallel"] * metrics["openmp_parallel"]
    )


def fake_nodes(**settings):
    """Returns a command prefix that makes ranks appear to run on separate nodes.

    The preloaded library, tests/mpi/other_node.c, fakes the host name and the clock. Node
    n is n x OFFSET_NS ahead and drifts by n x DRIFT_PPM. STEP_NS is the size of a jump
    that the program triggers. RANKS_A_NODE groups ranks, and ONE_NAME keeps the real host
    name.
    """
    settings["EPOCH_NS"] = time.monotonic_ns()
    words = [f"TEST_{name}={value}" for name, value in settings.items()]
    return [
        "env", f"LD_PRELOAD={BUILD}/lib/libother_node.so", "GPUPROF_CLOCK=system",
        "ASAN_OPTIONS=verify_asan_link_order=0", *words,
    ]  # fmt: skip


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
@pytest.mark.parametrize("step_ns", [0, 30 * MS])
def test_injected_clock_offset_drift_and_jump_are_detected(mpi, step_ns):
    ranks = 3 if mpi == "openmpi" else 2
    skew = fake_nodes(OFFSET_NS=-50 * MS, DRIFT_PPM=50, STEP_NS=step_ns)
    started = time.monotonic_ns()
    # Each rank receives 300 messages, and rank 1's clock jumps halfway through.
    run_case(mpi, ranks, "chatter", before=skew)
    max_drift_ns = (time.monotonic_ns() - started) * 50e-6
    clocks = report("clocks", "job")
    assert table(clocks, "host", "measured") == [(f"node{n}", True) for n in range(ranks)]
    for node, clock in enumerate(clocks):
        tolerance_ns = clock["bound_ns"] + node * max_drift_ns + 100_000
        assert clock["offset_ns"] == pytest.approx(node * -50 * MS, abs=tolerance_ns)
        assert clock["drift_ppm"] == pytest.approx(
            node * 50, abs=clock["drift_bound_ppm"] + 0.1
        )
        assert clock["arrivals"] >= 300
        assert clock["min_latency_ns"] >= -clock["job_bound_ns"]
        assert clock["job_bound_ns"] < 15 * MS
    result = gpuprof("stats", "--report", "waits", "job")
    assert "the error bound is" in result.stdout
    assert ("a clock jumped" in result.stderr) == bool(step_ns)


@pytest.mark.mpi
@pytest.mark.timed
def test_clock_offset_is_found_between_ranks_with_the_same_host_name():
    run_case("openmpi", 2, "ring", before=fake_nodes(OFFSET_NS=50 * MS, ONE_NAME=1))
    first, second = report("clocks", "job")
    assert first["host"] == second["host"]
    assert second["offset_ns"] == pytest.approx(50 * MS, abs=second["bound_ns"] + 100_000)


@pytest.mark.mpi
@both_mpis
def test_node_matrix_sums_the_traffic_of_each_nodes_ranks(mpi):
    run_case(mpi, 4, "ring", before=fake_nodes(RANKS_A_NODE=2))
    assert matrix() == ring_matrix(4)
    assert matrix(name="matrix-nodes") == {
        ("node0", "node0"): (10_000, 10),
        ("node0", "node1"): (20_000, 10),
        ("node1", "node1"): (30_000, 10),
        ("node1", "node0"): (40_000, 10),
    }


@pytest.mark.mpi
@both_mpis
# `how` moves start() after MPI_Init, moves stop() before MPI_Finalize, or omits stop().
# "finalize-_exit" calls _exit right after MPI_Finalize.
@pytest.mark.parametrize(
    "how",
    [
        "",
        "start-late",
        "stop-early",
        "start-late,stop-early",
        "never-stop",
        "finalize-_exit",
    ],
)
def test_start_and_stop_work_in_any_order_with_mpi_init_and_finalize(mpi, how):
    run_case(mpi, 2, "ring", how)
    assert matrix() == ring_matrix(2)
    assert by_name("mpi", "job")["MPI_Allreduce"]["count"] == 20
    assert 0 < efficiency("job")["parallel"] <= 1


@pytest.mark.mpi
@pytest.mark.slow
@both_mpis
@pytest.mark.parametrize("under_run", [False, True])
def test_mpi_abort_keeps_the_data_of_every_rank(mpi, under_run):
    if under_run:
        profile_job(mpi, 3, BIN / f"cases_{mpi}", "abort", status=42)
    else:
        run_case(mpi, 3, "abort", status=42)
    assert matrix() == ring_matrix(3)
    assert table(report("hang", "job"), "rank", "call", "awaited") == [
        (0, "MPI_Allreduce", False), (1, "MPI_Abort", True), (2, "MPI_Allreduce", False),
    ], gpuprof("stats", "--report", "overview,hang,mpi", "job").stdout  # fmt: skip


@pytest.mark.mpi
def test_exit_without_finalize_keeps_the_data_of_every_rank():
    # Without this parameter, mpirun kills the slower rank when the first one exits.
    lenient = ["--mca", "orte_allowed_exit_without_sync", "1"]
    if USE_NEWER_MPI:
        lenient = ["--prtemca", "prte_allowed_exit_without_sync", "1"]
    profile_job("openmpi", 2, *lenient, BIN / "cases_openmpi", "ring", "_exit")
    assert matrix() == ring_matrix(2)


@pytest.mark.mpi
@both_mpis
def test_queue_overflow_before_mpi_init_keeps_the_rank_and_messages(mpi):
    # The program starts recording with the launcher's rank variables hidden, so the file
    # names have no rank. Then it records more scopes than its queue holds.
    run_case(mpi, 2, "ring", "overflow")
    assert not any("rank" in path.name for path in Path("job").iterdir())
    overview = report("overview", "job")
    assert table(overview, "rank", "world_size") == [(0, 2), (1, 2)]
    assert all(row["dropped_scopes"] > 0 for row in overview)
    assert matrix() == ring_matrix(2)


@pytest.mark.mpi
@pytest.mark.slow
@both_mpis
@pytest.mark.parametrize("detail", ["all", "none"])
def test_killed_hung_job_shows_which_ranks_the_others_wait_for(mpi, detail):
    env = {
        **os.environ,
        **mpi_env(mpi, {}),
        "GPUPROF_OUTPUT": "job",
        "GPUPROF_DETAIL_RANKS": detail,
    }
    env["GPUPROF_FLUSH_INTERVAL"] = "100ms"
    # Rank 2 stops in "read input", rank 1 waits for its message, and the others wait in
    # an all-reduce. The file "hung" appears once that state is in the traces.
    command = [*MPIRUN[mpi], "-n", "4", BIN / f"cases_{mpi}", "hang"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as launcher:
        while not Path("hung").exists():
            assert launcher.poll() is None
            time.sleep(0.05)
        for row in report("overview", "job"):
            with contextlib.suppress(ProcessLookupError):  # mpirun killed it first.
                os.kill(row["pid"], signal.SIGKILL)
    assert table(
        report("hang", "job"), "rank", "awaited", "call", "scope", "waits_for"
    ) == [
        (0, False, "MPI_Allreduce", "reduce", "collective 4 of ranks 0-3"),
        (1, True, "MPI_Recv", "reduce", "a message from rank 2, tag 7"),
        (2, True, None, "read input", None),
        (3, False, "MPI_Allreduce", "reduce", "collective 4 of ranks 0-3"),
    ]
    assert "Ranks 1-2 never reached it." in gpuprof("stats", "job").stdout
    assert next(iter(findings("job"))) == "hang"
    assert "1. hang" in gpuprof("advise", "job").stdout
    # A finding's share is its cost / the ranks' total time. Adding a trace with 1 us of GPU
    # work must not make the GPU time the denominator.
    brief = Timeline()
    brief.kernel(0, 10, 11)
    assert findings("job", brief.save())["hang"]["share"] <= 1


@pytest.mark.mpi
@both_mpis
def test_totals_only_ranks_give_the_same_mpi_sums_as_full_detail(mpi):
    def sums():
        return (
            sorted(table(report("mpi-scopes", "job"), "name", "scope", "bytes"), key=str),
            table(report("mpi-sizes", "job"), "name", "up_to_bytes", "count", "bytes"),
            report("matrix", "job"),
        )

    profile_job(mpi, 4, BIN / f"every_call_{mpi}")
    detailed = sums()
    Path("job").rename("whole")
    # "data" is the file that every_call wrote with MPI-IO.
    Path("data").unlink()
    result = profile_job(mpi, 4, BIN / f"every_call_{mpi}", flags=["--detail-ranks", "0"])
    assert sums() == detailed
    assert "only totals were kept in rank 1, rank 2, rank 3" in result.stderr


@needs("multi_gpu")
def test_totals_only_rank_gives_the_same_gpu_sums_as_full_detail():
    rank = {"RANK": "1", "WORLD_SIZE": "2"}
    run(BIN / "multi_gpu", env=simulator(GPUPROF_OUTPUT="whole", **rank))
    run(
        BIN / "multi_gpu",
        env=simulator(GPUPROF_OUTPUT="job", GPUPROF_DETAIL_RANKS="0", **rank),
    )
    for name, keys in [
        ("kernels", ["name", "count", "total_ns", "min_ns", "max_ns"]),
        ("copies", ["kind", "count", "bytes"]),
        ("api", ["name", "count"]),
        ("tree", ["name", "depth", "count"]),
        ("overview", ["scopes", "steps", "gpu_ops"]),
    ]:
        assert sorted(table(report(name, "job"), *keys)) == sorted(
            table(report(name, "whole"), *keys)
        )
    assert sorted(table(report("tree", "job"), "name", "gpu_ops", "gpu_ns")) == sorted(
        table(report("tree", "whole"), "name", "gpu_ops", "gpu_ns")
    )
    assert table(report("gpus", "job"), "device", "gpu_ops", "gpu_ns") == table(
        report("gpus", "whole"), "device", "gpu_ops", "gpu_ns"
    )


@pytest.mark.slow
def test_job_of_512_ranks_with_full_detail_on_eight():
    for rank in range(512):
        env = {"RANK": str(rank), "WORLD_SIZE": "512", "NODE": str(rank // 64)}
        env |= {"GPUPROF_OUTPUT": "job/node%q{NODE}/", "GPUPROF_DETAIL_RANKS": "0-7"}
        run(BIN / "whole_api_cc", env=env)
    assert len(list(Path("job").glob("*/*"))) == 512
    overview = report("overview", "job")
    assert [row["rank"] for row in overview if not row["totals_only"]] == list(range(8))
    assert by_name("scopes", "job")["forward"]["count"] == 3 * 512
    assert by_name("counters", "job")["loss"]["count"] == 3 * 512
    Path("joined").mkdir()
    for node in Path("job").iterdir():
        Path(f"joined/{node.name}.gpuprof").write_bytes(
            b"".join(path.read_bytes() for path in node.iterdir())
        )
    assert report("scopes", "joined") == report("scopes", "job")


@pytest.mark.parametrize("text", ["0-", "3-1", "0-7:0", "x", "1,,2"])
def test_invalid_rank_list_is_rejected(text):
    stderr = gpuprof("run", "--detail-ranks", text, "true", status=2).stderr
    assert "a list of ranks" in stderr


def check_parallel_stats(*arguments, readers=3):
    """Asserts that gpuprof-mpi on `readers` ranks prints exactly what gpuprof does."""
    arguments = ["stats", "--format", "json", "--report", all_reports(), *arguments]
    serial = gpuprof(*arguments)
    # The output goes to files, because Open MPI 5's launcher sometimes loses part of it.
    script = '"$@" >> stdout 2>> stderr'
    launch("openmpi", readers, "sh", "-c", script, "-", BIN / "gpuprof-mpi", *arguments)
    for name in ("stdout", "stderr"):
        assert Path(name).read_text() == getattr(serial, name)
        Path(name).unlink()


@pytest.mark.mpi
def test_parallel_stats_match_serial_stats_for_mpi_traces():
    run_case(
        "openmpi",
        5,
        "ring",
        before=fake_nodes(OFFSET_NS=MS),
        env={"GPUPROF_DETAIL_RANKS": "0-3"},
    )
    Path("job/broken.gpuprof").write_text("broken")
    check_parallel_stats("job")
    check_parallel_stats("job", "--rank", "1,4", "--scope", "round")
    check_parallel_stats("job", readers=7)


@pytest.mark.mpi
@needs("mpi_jacobi")
def test_parallel_stats_match_serial_stats_for_gpu_work():
    launch("openmpi", 4, BIN / "mpi_jacobi", env=simulator(GPUPROF_OUTPUT="job"))
    check_parallel_stats("job")


@pytest.mark.mpi
@needs_recordings
def test_parallel_stats_match_serial_stats_for_imported_traces():
    check_parallel_stats(
        TRACES / "kineto/dlrm_8rank_v100", TRACES / "nsys/h100_2gpu_nccl_2026.sqlite.gz"
    )


@pytest.mark.mpi
def test_parallel_stats_print_an_error_only_once():
    for arguments, status in [(["nowhere"], 1), (["--no-such-flag", "."], 2)]:
        result = launch(
            "openmpi", 3, BIN / "gpuprof-mpi", "stats", *arguments, status=status
        )
        assert result.stderr.count("gpuprof: ") == 1
