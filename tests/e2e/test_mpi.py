"""Tests the recording of MPI calls under Open MPI and MPICH, from C, Fortran and Python.

The expected bytes and counts follow from the programs in tests/mpi. For LAMMPS and HPCC
they come from Open MPI's own monitoring component.

The helpers are in launchers.py. profile_job() and run_case() write traces to the folder
"job", and matrix() reads them as {(source rank, destination rank): (bytes, messages)}.
@both_mpis runs a test once with mpi="openmpi" and once with mpi="mpich".

unmatched_warnings() returns the warnings about messages and collectives without a
partner. by_name("mpi", "job") has one row per MPI function, summed over the ranks.

The report "clocks" has one row for each distinct clock that the analysis finds. All ranks
here share one, so a second row means that messages were matched wrongly.

The report "waits" lists the time that ranks spent waiting for each other. A row of the
kind "late-sender" is the time that receives waited for that row's rank to send.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import (
    BIN,
    BUILD,
    SOURCE,
    by_name,
    column,
    gpuprof,
    report,
    run,
    table,
    unsanitized,
)
from launchers import (
    MPIRUN,
    NEWER_MPI_PREFIXES,
    USE_NEWER_MPI,
    both_mpis,
    launch,
    matrix,
    mpi_env,
    profile_job,
    run_case,
    unmatched_warnings,
)

pytestmark = pytest.mark.mpi

# Makes Open MPI write its own count of point-to-point messages to mon.*.prof.
MONITORING = [
    *"--mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3".split(),
    *"--mca pml_monitoring_filename mon".split(),
]


def open_mpi_monitoring_matrix():
    """Returns the counts that MONITORING wrote, in the form of matrix()."""
    lines = [
        line for path in Path().glob("mon.*.prof") for line in path.read_text().splitlines()
    ]
    found = (re.match(r"E\t(\d+)\t(\d+)\t(\d+) bytes\t(\d+) msgs", line) for line in lines)
    return {(int(m[1]), int(m[2])): (int(m[3]), int(m[4])) for m in found if m}


def every_call_matrix():
    """Returns the expected point-to-point matrix of the program every_call on 4 ranks."""
    # The sizes in bytes of the messages that each rank sends to rank + 1.
    to_next = [10, 20, 30, 32, 50, 60, 70, 80, 80, 80]
    pairs = {(rank, (rank + 1) % 4): (sum(to_next), len(to_next)) for rank in range(4)}
    pairs |= {(rank, (rank + 2) % 4): (100, 1) for rank in range(4)}
    # These two messages go over an intercommunicator.
    return pairs | {(1, 0): (200, 1), (3, 2): (200, 1)}


@both_mpis
def test_every_family_of_calls_is_recorded_with_its_bytes(mpi):
    stderr = profile_job(mpi, 4, BIN / f"every_call_{mpi}").stderr
    assert "4 ranks ran for" in stderr
    assert "warning" not in stderr
    assert matrix() == every_call_matrix()
    assert unmatched_warnings() == []
    calls = by_name("mpi", "job")
    # every_call.c gives each call a different size. These are the sizes in its source.
    bytes_per_rank = {
        "Sendrecv": 120, "Sendrecv_replace": 30, "Mrecv": 50, "Issend": 60, "Isend": 70,
        "Irecv": 130, "Start": 240 + (21 if mpi == "mpich" else 0), "Startall": 240,
        "Allreduce": 4, "Bcast": 11, "Reduce": 12, "Scan": 16, "Gather": 13, "Scatter": 14,
        "Allgather": 15, "Alltoall": 68, "Alltoallv": 10, "Reduce_scatter_block": 20,
        "Iallreduce": 24, "Put": 300, "Get": 40, "File_write_at_all": 500,
        "File_read_at": 100,
    }  # fmt: skip
    # Each rank sends 10 + 32 + 50 bytes with MPI_Send, and receives the 50 with
    # MPI_Mrecv. The intercommunicator adds 2 x 200. A line of four ranks has six directed
    # edges. The v-collectives move 1 + 2 + 3 + 4 bytes.
    total_bytes = {"Send": 4 * 92 + 400, "Recv": 4 * 42 + 400, "Neighbor_alltoall": 6 * 19}
    total_bytes |= dict.fromkeys(["Gatherv", "Scatterv", "Allgatherv"], 10)
    total_bytes |= {name: 4 * size for name, size in bytes_per_rank.items()}
    if mpi == "mpich":
        total_bytes["Allreduce_c"] = 4 * 28
    assert {
        name[4:]: row["bytes"] for name, row in calls.items() if row["bytes"]
    } == total_bytes
    assert calls["MPI_Barrier"]["bytes"] == calls["MPI_Wait"]["bytes"] == 0
    # Calls that the MPI library makes internally, mostly for MPI-IO, are not recorded.
    assert (calls["MPI_Barrier"]["count"], calls["MPI_Comm_dup"]["count"]) == (16, 8)
    assert matrix("mpi-one-sided") == {
        **{(rank, (rank + 1) % 4): (300, 1) for rank in range(4)},
        **{((rank + 1) % 4, rank): (40, 1) for rank in range(4)},
    }
    # From rank 1 to rank 3: Bcast 11, Gather 13, Alltoall 17 and Alltoallv 4 bytes.
    # Scatterv and Gatherv send nothing in that direction.
    assert matrix("mpi-collective")[1, 3] == (11 + 13 + 17 + 4, 4)
    assert {(row["kind"], row["modelled"]) for row in report("matrix", "job")} == {
        ("mpi", False), ("mpi-one-sided", False), ("mpi-collective", True),
    }  # fmt: skip
    sizes = table(report("mpi-sizes", "job"), "name", "up_to_bytes", "count", "bytes")
    assert [row[1:] for row in sizes if row[0] == "MPI_Send"] == [
        (16, 4, 40), (32, 4, 128), (64, 4, 200), (256, 2, 400),
    ]  # fmt: skip


LAMMPS_INPUT = """
units lj
atom_style atomic
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 12345 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
thermo 25
run 100
"""


@unsanitized
def test_lammps_matrix_matches_open_mpi_monitoring():
    Path("in.lj").write_text(LAMMPS_INPUT)
    lammps = ["lmp", "-in", "in.lj", "-log", "none"]
    plain = launch("openmpi", 4, *MONITORING, *lammps).stdout
    traced = profile_job("openmpi", 4, *lammps).stdout

    def physics(output):
        return output[output.index("Step") : output.index("Loop time")]

    assert physics(traced) == physics(plain)
    assert len(matrix()) >= 8
    assert matrix() == open_mpi_monitoring_matrix()
    assert unmatched_warnings() == []


@unsanitized
def test_hpcc_matrix_matches_open_mpi_monitoring():
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    # Shrink the sample input to a problem size of 200, on a 1 x 2 process grid.
    lines[5] = "200 Ns"
    lines[10:12] = ["1 Ps", "2 Qs"]
    Path("hpccinf.txt").write_text("\n".join(lines) + "\n")

    def results():
        text = Path("hpccoutf.txt").read_text()
        Path("hpccoutf.txt").unlink()
        return re.findall(
            r"^(?:Success|\w+_Errors|\w+_maxErr|PTRANS_residual|HPL_[AXBR]norm.)=.*",
            text,
            re.M,
        )

    launch("openmpi", 2, "hpcc")
    plain = results()
    assert "Success=1" in plain
    # HPCC repeats some tests for a fixed time, so its message counts vary. gpuprof and
    # Open MPI must therefore count the same run.
    profile_job(
        "openmpi", 2, *MONITORING, "hpcc", flags=["--on-full", "block", "--no-summary"]
    )
    assert results() == plain
    assert matrix() == open_mpi_monitoring_matrix()


@unsanitized
@both_mpis
@pytest.mark.parametrize("binding", [1, 2, 3], ids=["mpif.h", "mpi", "mpi_f08"])
def test_each_fortran_binding_is_recorded(mpi, binding):
    flags = [
        "-w",
        "-fallow-argument-mismatch",
        "-ffree-line-length-none",
        f"-DBINDING={binding}",
    ]
    run(f"mpifort.{mpi}", *flags, SOURCE / "tests/mpi/ring.F90", "-o", "ring")
    # Each rank sends 100 integers to the other, three times.
    assert profile_job(mpi, 2, "./ring").stdout == "3\n"
    assert matrix() == {(0, 1): (1200, 3), (1, 0): (1200, 3)}
    assert column(by_name("mpi", "job"), "count") == {
        **dict.fromkeys(["MPI_Init", "MPI_Allreduce", "MPI_Finalize"], 2),
        **dict.fromkeys(["MPI_Irecv", "MPI_Send", "MPI_Wait"], 6),
    }
    assert by_name("mpi", "job")["MPI_Allreduce"]["bytes"] == 8
    assert table(report("overview", "job"), "rank", "finished") == [(0, True), (1, True)]


MPI4PY = """
import pickle
from mpi4py import MPI
world = MPI.COMM_WORLD
other = 1 - world.rank
world.Sendrecv(bytearray(1000), other, recvbuf=bytearray(1000), source=other)
if world.rank == 0:
    world.send("x" * 100, other)
    print(len(pickle.dumps("x" * 100, pickle.HIGHEST_PROTOCOL)))
else:
    assert world.recv() == "x" * 100
world.Allreduce(MPI.IN_PLACE, [bytearray(16), MPI.INT])
"""


@unsanitized
@both_mpis
def test_mpi4py_is_recorded(mpi):
    """The mpi4py wheel calls MPI 4 functions if it finds their symbols."""
    # The wheel looks for libmpi.so.12, which Debian names libmpich.so.12.
    Path("libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
    library = {"openmpi": "libmpi.so.40", "mpich": "libmpi.so.12"}[mpi]
    env = {"PYTHONPATH": f"{SOURCE}/.deps/mpi4py", "MPI4PY_LIBMPI": library}
    env["LD_LIBRARY_PATH"] = os.getcwd()
    pickled = int(profile_job(mpi, 2, sys.executable, "-c", MPI4PY, env=env).stdout)
    assert matrix() == {(0, 1): (1000 + pickled, 2), (1, 0): (1000, 1)}
    assert unmatched_warnings() == []


@both_mpis
def test_polling_calls_are_counted_without_growing_the_trace(mpi):
    run_case(mpi, 1, "polls")
    rows = table(report("mpi-scopes", "job"), "name", "scope", "count")
    assert {row for row in rows if row[2] > 1} == {
        ("MPI_Test", "poll", 100_000),
        ("MPI_Iprobe", "poll", 100_000),
        ("MPI_Test", "poll again", 100_000),
    }
    scopes = by_name("scopes", "job")
    polled = by_name("mpi", "job")["MPI_Iprobe"]
    assert 0 < polled["total_ns"] <= scopes["poll"]["total_ns"] - scopes["poll"]["self_ns"]
    assert polled["median_ns"] is polled["max_ns"] is None
    assert sum(path.stat().st_size for path in Path("job").iterdir()) < 20_000


@both_mpis
def test_messages_from_concurrent_threads_are_matched(mpi):
    # Three threads per rank each send 200 messages of 10 bytes.
    run_case(mpi, 2, "threads")
    assert matrix() == {(0, 1): (6000, 600), (1, 0): (6000, 600)}
    assert by_name("mpi", "job")["MPI_Irecv"]["bytes"] == 12000
    assert unmatched_warnings() == []
    assert report("clocks", "job")[0]["min_latency_ns"] > -20_000


@both_mpis
def test_receive_can_be_cancelled_while_another_thread_waits_for_it(mpi):
    run_case(mpi, 2, "threads-cancel")
    assert matrix() == {(0, 1): (10, 1), (1, 0): (10, 1)}
    assert unmatched_warnings() == []


@both_mpis
def test_failed_cancelled_and_restarted_messages_keep_matching_correct(mpi):
    # Seven messages of 10 bytes go each way, and rank 0 also sends four of 1 MiB.
    run_case(mpi, 2, "oddities")
    assert matrix() == {(0, 1): ((4 << 20) + 70, 11), (1, 0): (70, 7)}
    assert unmatched_warnings() == []
    assert matrix("mpi-collective") == {}


def rare_case(mpi, name):
    """Runs a case of tests/mpi/rare_calls.c on three ranks, and returns {call: bytes}.

    The result has only the calls that moved data, named without "MPI_". Their bytes are
    summed over the ranks, and follow from the sizes in that case's source.
    """
    profile_job(mpi, 3, BIN / f"rare_calls_{mpi}", name)
    assert unmatched_warnings() == []
    calls = column(by_name("mpi", "job"), "bytes")
    return {call[4:]: size for call, size in calls.items() if size}


@both_mpis
def test_truncated_receive_completes_in_each_kind_of_wait_and_test(mpi):
    # Rank 0 sends ten messages of 10 bytes. All receives but the last have room for 5.
    assert rare_case(mpi, "truncated")["Mrecv"] == 5
    assert matrix() == {(0, 1): (100, 10)}


@both_mpis
def test_failed_send_does_not_shift_the_matching_of_later_sends(mpi):
    # Two sends fail, and two of one byte follow.
    assert rare_case(mpi, "refused")["Recv"] == 2


@both_mpis
def test_collectives_match_after_one_fails_on_all_ranks(mpi):
    assert rare_case(mpi, "refused-on-all") == {}


@both_mpis
def test_collective_that_fails_on_one_rank_causes_no_false_match(mpi):
    profile_job(mpi, 3, BIN / f"rare_calls_{mpi}", "refused-on-one")
    assert "lack some ranks' records" in unmatched_warnings()[0]
    # A false match would make a rank seem to leave a barrier too early, and the analysis
    # would then give that rank a separate clock.
    assert len(report("clocks", "job")) == 1


@both_mpis
def test_freed_receive_does_not_appear_to_complete_before_its_send(mpi):
    profile_job(mpi, 3, BIN / f"rare_calls_{mpi}", "freed-early")
    assert len(report("clocks", "job")) == 1
    assert "1 send or receive has no partner" in unmatched_warnings()[0]
    assert ("late-sender", 0) in table(report("waits", "job"), "kind", "rank")


@both_mpis
def test_mpi_proc_null_transfers_no_bytes(mpi):
    assert rare_case(mpi, "nobody") == {}


@both_mpis
def test_one_sided_calls_count_transferred_bytes_not_buffer_size(mpi):
    assert rare_case(mpi, "spare-room") == {
        "Put": 1, "Get": 2, "Rget": 3, "Get_accumulate": 4, "Rget_accumulate": 5,
    }  # fmt: skip


@both_mpis
def test_request_freed_in_a_callback_is_not_confused_with_the_next(mpi):
    assert rare_case(mpi, "freed-in-callback") == {}


@both_mpis
def test_non_significant_arguments_are_not_read(mpi):
    # The arguments that MPI ignores are invalid, so reading them would crash.
    assert rare_case(mpi, "in-place") == {
        "Gatherv": 6, "Scatter": 3 * 7, "Scatterv": 6 * 4, "Allgather": 3 * 5,
        "Alltoall": 9 * 6, "Alltoallv": 9 * 2, "Alltoallw": 9 * 8, "Reduce_scatter": 6 * 8,
    }  # fmt: skip


@both_mpis
def test_ranks_are_translated_for_an_intercommunicator_and_its_merge(mpi):
    assert rare_case(mpi, "two-groups") == {"Send": 30, "Recv": 30}
    assert matrix() == {(2, 1): (30, 1)}


@both_mpis
def test_neighborhood_collectives_follow_the_graph_topology(mpi):
    rare_case(mpi, "neighbours")
    assert matrix("mpi-collective") == {
        (0, 1): (5, 1), (0, 2): (12 + 100, 2), (1, 2): (100, 1),
        (2, 0): (100, 1), (2, 1): (100, 1),
    }  # fmt: skip


def test_mpi_session_is_recorded_beside_the_world_model():
    assert rare_case("mpich", "session") == {"Send_c": 40, "Recv_c": 40}
    assert matrix() == {(0, 2): (40, 1)}


def test_spawned_ranks_may_call_get_parent_different_numbers_of_times():
    # Parent and child jobs cannot use shared memory, so they need TCP.
    mpirun = [re.sub("self,.*", "self,tcp", word) for word in MPIRUN["openmpi"]]
    mpirun += "--mca btl_tcp_if_include lo -n 1".split()
    program = [BIN / "rare_calls_openmpi", "spawn"]
    spawned = [BIN / "gpuprof", "run", "-q", "-o", "job", *program]
    run(*mpirun, *program, *spawned, env=mpi_env("openmpi", {}), timeout=60)
    assert matrix() == {(0, 1): (50, 1)}
    assert not any("partner" in line for line in unmatched_warnings())


def test_messages_match_with_more_tags_than_the_recorder_tracks():
    run_case("openmpi", 3, "many-tags", env={"GPUPROF_ON_FULL": "block"})
    assert matrix()[0, 1] == (70_000, 70_000)
    assert unmatched_warnings() == []


@both_mpis
def test_messages_match_across_different_recording_windows(mpi):
    # A window is a period of recording. Rank r sends two series of ten messages of 1000 x
    # (r + 1) bytes. Rank 0 records both series, and rank 1 only the second.
    run_case(mpi, 2, "windows")
    assert matrix() == {(0, 1): (20_000, 20), (1, 0): (20_000, 10)}
    assert "20 sends and receives have no partner" in unmatched_warnings()[0]
    assert len(report("clocks", "job")) == 1


@both_mpis
def test_job_runs_if_only_some_ranks_are_profiled(mpi):
    program = BIN / f"every_call_{mpi}"
    profiled = [BIN / "gpuprof", "run", "-q", "-o", "job", program]
    launch(mpi, 2, *profiled, ":", "-n", 2, program)
    assert matrix() == {
        pair: sent for pair, sent in every_call_matrix().items() if pair[0] < 2
    }
    assert "no trace of rank 2, 3" in gpuprof("stats", "job").stderr


@both_mpis
def test_another_pmpi_tool_keeps_working(mpi):
    tool = BUILD / f"lib/libother_pmpi_tool_{mpi}.so"
    script = f'LD_PRELOAD="$LD_PRELOAD:{tool}" exec {BIN}/every_call_{mpi} brief'
    stdout = profile_job(mpi, 4, "sh", "-c", script).stdout
    assert sorted(stdout.splitlines()) == [
        f"the other tool saw {n} sends" for n in (4, 4, 5, 5)
    ]
    assert matrix() == every_call_matrix()


def test_trace_option_can_exclude_mpi():
    run_case("openmpi", 2, "ring", env={"GPUPROF_TRACE": "nvtx"})
    assert column(by_name("scopes", "job"), "count") == {"round": 20}
    stdout = gpuprof("run", "-q", "--trace", "nvtx", "printenv", "LD_PRELOAD").stdout
    assert "libgpuprof_mpi" not in stdout


@unsanitized
def test_unknown_mpi_abi_runs_unrecorded_with_a_warning():
    Path("stub.c").write_text("int MPI_Init(){return 7;} int PMPI_Init(){return 7;}")
    Path("main.c").write_text("int MPI_Init(); int main(){return MPI_Init();}")
    run("gcc", "-shared", "-fPIC", "stub.c", "-o", "libmpi_stub.so")
    run("gcc", "main.c", "./libmpi_stub.so")
    stderr = gpuprof("run", "./a.out", status=7).stderr
    assert "MPI is not recorded: ./libmpi_stub.so has an unsupported ABI" in stderr
    assert "unsupported ABI (supported: Open MPI" in stderr


@unsanitized
def test_library_with_a_serial_mpi_stub_keeps_it_beside_a_real_mpi():
    Path("serial.c").write_text("int MPI_Init(){return 7;} int MPI_Finalize(){return 0;}")
    Path("use.c").write_text(
        "int MPI_Init(), MPI_Finalize();"
        "int use(){int result = MPI_Init(0L, 0L); MPI_Finalize(); return result;}"
    )
    run("gcc", "-shared", "-fPIC", "serial.c", "-o", "libserial.so")
    run("gcc", "-shared", "-fPIC", "use.c", "./libserial.so", "-o", "a.so")
    run("gcc", "-shared", "-fPIC", "use.c", "-lmpich", "-o", "b.so")
    script = "from ctypes import CDLL; print([CDLL(f'./{n}.so').use() for n in 'aba'])"
    assert profile_job("mpich", 1, sys.executable, "-c", script).stdout == "[7, 0, 7]\n"
    assert by_name("mpi", "job")["MPI_Init"]["count"] == 1


@unsanitized
def test_mpi_tables_of_an_nsys_export_match_our_recording():
    nsys = os.environ.get("GPUPROF_TEST_NSYS") or shutil.which("nsys")
    if nsys is None:
        pytest.skip("there is no nsys")
    # With an argument, every_call leaves out one-sided calls, file I/O and failing calls.
    program = [BIN / "every_call_openmpi", "brief"]
    flags = "-t mpi --mpi-impl=openmpi -s none --cpuctxsw=none --export sqlite".split()
    Path("nsys").mkdir()
    launch(
        "openmpi",
        4,
        nsys,
        "profile",
        *flags,
        "-o",
        "nsys/%q{OMPI_COMM_WORLD_RANK}",
        *program,
    )
    for path in Path("nsys").glob("*.nsys-rep"):
        path.unlink()
    profile_job("openmpi", 4, *program)
    recorded, imported = by_name("mpi", "job"), by_name("mpi", "nsys")
    common = ["Send", "Sendrecv", "Isend", "Bcast", "Reduce", "Scatter", "Alltoall"]
    for name in (f"MPI_{name}" for name in common):
        assert table([imported[name]], "name", "count", "bytes") == table(
            [recorded[name]], "name", "count", "bytes"
        )
    # The size is ambiguous: the 12 bytes that nsys records may be 3 bytes to each of four
    # ranks or, with MPI_IN_PLACE, 4 bytes to each of three.
    assert (imported["MPI_Allreduce"]["count"], imported["MPI_Allreduce"]["bytes"]) == (
        4,
        None,
    )
    # Nsight Systems does not list the ranks of an intercommunicator.
    intercomm_messages = {(1, 0): (200, 1), (3, 2): (200, 1)}
    assert matrix(trace="nsys") | intercomm_messages == every_call_matrix()
    assert report("waits", "nsys")


@both_mpis
def test_receives_of_one_thread_match_in_posting_order_at_any_thread_level(mpi):
    # Rank 1 posts receives for 1 and 2 bytes, and waits for the second one first. That
    # message is sent 600 ms late.
    run_case(mpi, 2, "threads-allowed")
    waits = [row for row in report("waits", "job") if row["kind"] == "late-sender"]
    assert sum(row["wait_ns"] for row in waits) > 300e6
    rows = table(report("mpi-scopes", "job"), "name", "scope", "count", "bytes")
    assert [row for row in rows if row[0] == "MPI_Irecv"] == [("MPI_Irecv", "post", 2, 3)]


@pytest.mark.skipif(
    not USE_NEWER_MPI, reason="./dev soak runs it, under Open MPI 5 and MPICH 5"
)
@pytest.mark.parametrize(
    ("mpi", "compiler"), [("openmpi", "mpicc"), ("mpich", "mpicc"), ("mpich", "mpicc_abi")]
)
def test_mpi_4_functions_and_the_mpi_5_abi_are_recorded(mpi, compiler):
    # Ten all-reduces of 1 MiB, for each of which rank 1 is 100 ms late, and then ten
    # exchanges of 1 MiB.
    source = SOURCE / "tests/mpi/newer_calls.c"
    env = {"OMPI_CC": "gcc", "MPICH_CC": "gcc"}
    run(NEWER_MPI_PREFIXES[mpi] / "bin" / compiler, source, "-o", "program", env=env)
    profile_job(mpi, 2, "./program")
    assert matrix() == {(0, 1): (10 << 20, 10), (1, 0): (10 << 20, 10)}
    assert by_name("mpi", "job")["MPI_Start"]["bytes"] == 20 << 20
    late = report("waits", "job")[0]
    assert (late["kind"], late["rank"]) == ("collective", 1)
    assert late["wait_ns"] == pytest.approx(1e9, rel=0.3)


@unsanitized
def test_program_not_linked_with_gpuprof_mpi_gets_a_hint():
    Path("p.c").write_text("""
#include <gpuprof/gpuprof.h>
#include <mpi.h>
int main(void) {
  gpuprof_start(0, 0);
  MPI_Init(0, 0);
  MPI_Finalize();
  return gpuprof_stop().code;
}""")
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lgpuprof"]
    run("mpicc.openmpi", "p.c", f"-I{SOURCE}/include", *library, "-o", "program")
    launch("openmpi", 2, "./program", env={"GPUPROF_OUTPUT": "job"})
    assert "gpuprof::mpi" in gpuprof("advise", "job").stderr
