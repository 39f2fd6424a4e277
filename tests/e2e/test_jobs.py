"""The verdict on whole jobs that are built to have it, however they end."""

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
    column,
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
    NEWER,
    both_mpis,
    case,
    efficiency,
    launch,
    matrix,
    profile_job,
    ring,
    settings,
)
from recordings import TRACES, needs_recordings
from timeline import Timeline

MS = 1_000_000


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
@pytest.mark.parametrize("detail", ["all", "0"])
def test_a_known_imbalance(mpi, detail):
    done = case(mpi, 2, "imbalance", env={"GPUPROF_DETAIL_RANKS": detail})
    worked = sorted(map(int, done.stdout.split()))
    for scope in [[], ["--scope", "step"]]:
        metrics = efficiency("job", *scope)
        assert metrics["load_balance"] == pytest.approx(
            sum(worked) / 2 / worked[1], abs=0.03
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
        assert top["wait_ns"] == pytest.approx(worked[1] - worked[0], rel=0.25)
        assert first["scope"] == "solve"


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
def test_a_known_late_sender(mpi):
    case(mpi, 2, "late-sender")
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
    assert next(iter(findings("job"))) == "late-sender"
    by_rank = report("waits-ranks", "job")
    assert by_rank[0]["late_sender_ns"] == top["wait_ns"] <= by_rank[1]["caused_ns"]


@pytest.mark.mpi
@pytest.mark.timed
@both_mpis
def test_a_known_late_receiver(mpi):
    case(mpi, 2, "late-receiver")
    assert table(report("waits", "job")[:1], "kind", "rank", "scope", "count") == [
        ("late-receiver", 1, "tidy up", 3)
    ]
    assert next(iter(findings("job"))) == "late-receiver"


@pytest.mark.mpi
@pytest.mark.timed
def test_the_scope_to_blame_is_where_the_ranks_differ():
    case("openmpi", 2, "hidden-imbalance")
    found = findings("job")["load-imbalance"]
    assert (found["rank"], found["scope"]) == (1, "differs")


@pytest.mark.mpi
@pytest.mark.parametrize("sizes", [(2, 2), (4, 2), (2, 3), (4, 4, 2)])
def test_of_several_runs_in_one_folder_the_newest_is_read(sizes):
    for ranks in sizes:
        case("openmpi", ranks, "ring")
    assert matrix() == ring(sizes[-1])
    assert (
        f"left out {sum(sizes[:-1])} of the traces in job" in gpuprof("stats", "job").stderr
    )
    assert len(report("overview", *Path("job").iterdir())) == sum(sizes)


@pytest.mark.tools
@pytest.mark.mpi
@pytest.mark.timed
@unsanitized
def test_mpi_with_openmp():
    flags = ["-fopenmp", SOURCE / "tests/mpi/hybrid.c", "-o", "hybrid"]
    run("mpicc.openmpi", *flags, env={"OMPI_CC": "clang-14"})
    profile_job("openmpi", 2, "./hybrid")
    metrics = efficiency("job")
    assert metrics["openmp_parallel"] == pytest.approx(0.75, abs=0.1)
    assert metrics["hybrid_parallel"] == pytest.approx(
        metrics["parallel"] * metrics["openmp_parallel"]
    )


def on_other_nodes(**settings):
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
def test_injected_offsets_drift_and_a_step(mpi, step_ns):
    ranks = 3 if mpi == "openmpi" else 2
    skew = on_other_nodes(OFFSET_NS=-50 * MS, DRIFT_PPM=50, STEP_NS=step_ns)
    started = time.monotonic_ns()
    case(mpi, ranks, "chatter", before=skew)
    most_drift_ns = (time.monotonic_ns() - started) * 50e-6
    clocks = report("clocks", "job")
    assert table(clocks, "host", "measured") == [(f"node{n}", True) for n in range(ranks)]
    for node, clock in enumerate(clocks):
        slack_ns = clock["bound_ns"] + node * most_drift_ns + 100_000
        assert clock["offset_ns"] == pytest.approx(node * -50 * MS, abs=slack_ns)
        assert clock["drift_ppm"] == pytest.approx(
            node * 50, abs=clock["drift_bound_ppm"] + 0.1
        )
        assert clock["arrivals"] >= 300
        assert clock["min_latency_ns"] >= -clock["job_bound_ns"]
        assert clock["job_bound_ns"] < 15 * MS
    done = gpuprof("stats", "--report", "waits", "job")
    assert "the error bound is" in done.stdout
    assert ("a clock jumped" in done.stderr) == bool(step_ns)


@pytest.mark.mpi
@pytest.mark.timed
def test_ranks_of_one_host_whose_clocks_differ():
    case("openmpi", 2, "ring", before=on_other_nodes(OFFSET_NS=50 * MS, ONE_NAME=1))
    first, second = report("clocks", "job")
    assert first["host"] == second["host"]
    assert second["offset_ns"] == pytest.approx(50 * MS, abs=second["bound_ns"] + 100_000)


@pytest.mark.mpi
@both_mpis
def test_a_ring_across_nodes(mpi):
    case(mpi, 4, "ring", before=on_other_nodes(RANKS_A_NODE=2))
    assert matrix() == ring(4)
    assert matrix(name="matrix-nodes") == {
        ("node0", "node0"): (10_000, 10),
        ("node0", "node1"): (20_000, 10),
        ("node1", "node1"): (30_000, 10),
        ("node1", "node0"): (40_000, 10),
    }


@pytest.mark.mpi
@both_mpis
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
def test_any_order_of_starting_and_ending(mpi, how):
    case(mpi, 2, "ring", how)
    assert matrix() == ring(2)
    assert by_name("mpi", "job")["MPI_Allreduce"]["count"] == 20
    assert 0 < efficiency("job")["parallel"] <= 1


@pytest.mark.mpi
@pytest.mark.slow
@both_mpis
@pytest.mark.parametrize("under_run", [False, True])
def test_mpi_abort_leaves_every_ranks_data(mpi, under_run):
    if under_run:
        profile_job(mpi, 3, BIN / f"cases_{mpi}", "abort", status=42)
    else:
        case(mpi, 3, "abort", status=42)
    assert matrix() == ring(3)
    assert table(report("hang", "job"), "rank", "call", "awaited") == [
        (0, "MPI_Allreduce", False), (1, "MPI_Abort", True), (2, "MPI_Allreduce", False),
    ]  # fmt: skip


@pytest.mark.mpi
def test_exit_without_finalize_leaves_every_ranks_data():
    # Otherwise the launcher kills the slower rank.
    lenient = ["--mca", "orte_allowed_exit_without_sync", "1"]
    if NEWER:
        lenient = ["--prtemca", "prte_allowed_exit_without_sync", "1"]
    profile_job("openmpi", 2, *lenient, BIN / "cases_openmpi", "ring", "_exit")
    assert matrix() == ring(2)


@pytest.mark.mpi
@both_mpis
def test_an_overflow_before_mpi_init_and_a_rank_that_comes_late(mpi):
    case(mpi, 2, "ring", "overflow")
    assert not any("rank" in path.name for path in Path("job").iterdir())
    overview = report("overview", "job")
    assert table(overview, "rank", "world_size") == [(0, 2), (1, 2)]
    assert all(row["dropped_scopes"] > 0 for row in overview)
    assert matrix() == ring(2)


@pytest.mark.mpi
@pytest.mark.slow
@both_mpis
@pytest.mark.parametrize("detail", ["all", "none"])
def test_a_hung_job_that_is_killed(mpi, detail):
    env = {
        **os.environ,
        **settings(mpi, {}),
        "GPUPROF_OUTPUT": "job",
        "GPUPROF_DETAIL_RANKS": detail,
    }
    env["GPUPROF_FLUSH_INTERVAL"] = "100ms"
    command = [*MPIRUN[mpi], "-n", "4", BIN / f"cases_{mpi}", "hang"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as launcher:
        while not Path("hung").exists():
            assert launcher.poll() is None
            time.sleep(0.05)
        for row in report("overview", "job"):
            with contextlib.suppress(ProcessLookupError):  # The launcher was quicker.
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
    # The wait is a share of the ranks' time, also beside a moment of GPU work.
    brief = Timeline()
    brief.kernel(0, 10, 11)
    assert findings("job", brief.save())["hang"]["share"] <= 1


@pytest.mark.mpi
@both_mpis
def test_totals_give_the_same_sums_as_events(mpi):
    def sums():
        return (
            sorted(table(report("mpi-scopes", "job"), "name", "scope", "bytes"), key=str),
            table(report("mpi-sizes", "job"), "name", "up_to_bytes", "count", "bytes"),
            report("matrix", "job"),
        )

    profile_job(mpi, 4, BIN / f"every_call_{mpi}")
    whole = sums()
    Path("job").rename("whole")
    Path("data").unlink()
    said = profile_job(mpi, 4, BIN / f"every_call_{mpi}", flags=["--detail-ranks", "0"])
    assert sums() == whole
    assert "only totals were kept in rank 1, rank 2, rank 3" in said.stderr


@needs("multi_gpu")
def test_totals_of_gpu_work():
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
    assert set(column(by_name("scopes", "job"), "gpu_ns").values()) == {None}
    assert report("devices", "job") == []


@pytest.mark.slow
def test_512_ranks_with_detail_on_eight():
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
def test_a_bad_list_of_ranks_is_refused(text):
    said = gpuprof("run", "--detail-ranks", text, "true", status=2).stderr
    assert "a list of ranks" in said


def check_shared_reading(*arguments, readers=3):
    arguments = ["stats", "--format", "json", "--report", all_reports(), *arguments]
    alone = gpuprof(*arguments)
    # Into files, since Open MPI 5's launcher now and then loses a part of a rank's output.
    script = '"$@" >> stdout 2>> stderr'
    launch("openmpi", readers, "sh", "-c", script, "-", BIN / "gpuprof-mpi", *arguments)
    for name in ("stdout", "stderr"):
        assert Path(name).read_text() == getattr(alone, name)
        Path(name).unlink()


@pytest.mark.mpi
def test_several_readers_give_the_same_answer():
    case(
        "openmpi",
        5,
        "ring",
        before=on_other_nodes(OFFSET_NS=MS),
        env={"GPUPROF_DETAIL_RANKS": "0-3"},
    )
    Path("job/broken.gpuprof").write_text("broken")
    check_shared_reading("job")
    check_shared_reading("job", "--rank", "1,4", "--scope", "round")
    check_shared_reading("job", readers=7)


@pytest.mark.mpi
@needs("mpi_jacobi")
def test_several_readers_of_gpu_work():
    launch("openmpi", 4, BIN / "mpi_jacobi", env=simulator(GPUPROF_OUTPUT="job"))
    check_shared_reading("job")


@pytest.mark.mpi
@needs_recordings
def test_several_readers_of_other_tools_traces():
    check_shared_reading(
        TRACES / "kineto/dlrm_8rank_v100", TRACES / "nsys/h100_2gpu_nccl_2026.sqlite.gz"
    )


@pytest.mark.mpi
def test_several_readers_fail_as_one():
    for arguments, status in [(["nowhere"], 1), (["--no-such-flag", "."], 2)]:
        said = launch("openmpi", 3, BIN / "gpuprof-mpi", "stats", *arguments, status=status)
        assert said.stderr.count("gpuprof: ") == 1
