"""Tests the recording and analysis of NCCL calls.

The calls come from the real library without a GPU, from tests/unchanged/nccl_program.cu
on the simulator, and from PyTorch traces. The expected values follow from those programs,
or are computed here from the traces' events.

Each rank of nccl_program makes one ReduceScatter of 64 bytes on a split communicator,
five AllReduces of 1 MiB (plus as many as its argument says), one AllGather of 1000 bytes,
and a Send and a Recv of 4000 bytes. Rank 3 arrives last at each AllReduce, so its kernel
is the short one. matrix() returns {(source rank, destination rank): (bytes, transfers)}
for the folder "job".
"""

import sys
from pathlib import Path

import pytest
from conftest import (
    BIN,
    by_name,
    findings,
    gpuprof,
    needs,
    nvcc,
    profile,
    report,
    simulator,
    table,
    unsanitized,
)
from launchers import efficiency, matrix
from recordings import TRACES, events_of, needs_recordings
from timeline import US, Timeline

MIB = 1 << 20
LIBRARY = nvcc() and next(nvcc().parents[1].glob("lib*/libnccl.so.2"), None)

# Without a communicator each call fails, but only after NCCL has emitted its NVTX range.
REAL_CALLS = f"""
from ctypes import CDLL, c_size_t as size
nccl, floats = CDLL("{LIBRARY}"), 7
for _ in range(2000):
    nccl.ncclAllReduce(None, None, size(256), floats, 0, None, None)
nccl.ncclBroadcast(None, None, size(10), floats, 3, None, None)
nccl.ncclReduce(None, None, size(20), floats, 0, 3, None, None)
nccl.ncclGroupStart()
nccl.ncclSend(None, size(30), floats, 1, None, None)
nccl.ncclSend(None, size(40), floats, 2, None, None)
nccl.ncclRecv(None, size(5), floats, 1, None, None)
nccl.ncclGroupEnd()
"""


@unsanitized
@pytest.mark.skipif(LIBRARY is None, reason="the CUDA toolkit has no NCCL")
def test_nvtx_payloads_of_the_real_library_are_decoded():
    profile(sys.executable, "-c", REAL_CALLS)
    assert sorted(
        table(
            report("nccl", "run.gpuprof"),
            "name",
            "size_bytes",
            "calls",
            "busbw_bytes_per_s",
        )
    ) == [
        ("AllReduce", 1024, 2000, None),
        ("Broadcast", 40, 1, None),
        ("Reduce", 80, 1, None),
        # The size of a group is what it sends: 30 + 40 floats.
        ("SendRecv", 280, 3, None),
    ]


def record_rank(rank, *arguments, flags=()):
    """Records nccl_program as one of four ranks, into the folder job."""
    env = simulator(RANK=str(rank), WORLD_SIZE="4")
    gpuprof("run", "-q", "-o", "job", *flags, BIN / "nccl_program", *arguments, env=env)


@needs("nccl_program")
def test_calls_are_correlated_with_their_kernels():
    for rank in range(4):
        record_rank(rank)
    # A simulated kernel takes 2000 ns, plus 4 ns per block. Kernels have 500 blocks, except
    # the AllReduces of ranks 0 to 2, which have 2000.
    short, long = 4000, 10000
    rows = by_name("nccl", "job")
    assert {
        name: table([row], "ranks", "size_bytes", "count", "total_ns")[0]
        for name, row in rows.items()
    } == {
        "AllReduce": (4, MIB, 20, 5 * (short + 3 * long)),
        "AllGather": (4, 4000, 4, 4 * short),
        "ReduceScatter": (2, 128, 4, 4 * short),
        "SendRecv": (4, 4000, 4, 4 * short),
    }
    # Algorithm bandwidth (algbw) = size / time. On n ranks, bus bandwidth =
    # algbw x 2 (n - 1) / n for an AllReduce, and algbw x (n - 1) / n for an AllGather.
    assert rows["AllReduce"]["best_busbw_bytes_per_s"] == pytest.approx(
        1.5 * MIB / short * 1e9
    )
    assert rows["AllGather"]["algbw_bytes_per_s"] == pytest.approx(1e9)
    assert rows["AllGather"]["busbw_bytes_per_s"] == pytest.approx(0.75e9)
    # The communicator's ranks are the global ranks in reverse order. On a ring of n = 4
    # ranks, each sends its successor 2 (n - 1) / n x 1 MiB for each of five AllReduces,
    # and (n - 1) x 1000 bytes for the AllGather: 6 transfers. The ReduceScatter adds one
    # transfer of 64 bytes.
    ring = 5 * 3 * MIB // 2 + 3000
    assert matrix("nccl") == {
        **{(rank, (rank - 1) % 4): (ring, 6) for rank in [0, 2]},
        # ncclCommSplit makes one communicator of ranks 0 and 1, and one of 2 and 3.
        **{(rank, rank - 1): (ring + 64, 7) for rank in [1, 3]},
        **{(rank, rank + 1): (64, 1) for rank in [0, 2]},
        **{(rank, (rank + 2) % 4): (4000, 1) for rank in range(4)},
    }
    assert all(row["modelled"] == (row["bytes"] != 4000) for row in report("matrix", "job"))
    # In each of five AllReduces, which are in the scope "gradients", three ranks wait for
    # rank 3. The ranks were recorded one after another, so the scope that the report blames
    # on rank 3 is meaningless, and is not checked.
    waits = report("waits", "job")
    assert set(table(waits, "kind", "rank", "call_scope")) == {("nccl", 3, "gradients")}
    assert sum(row["wait_ns"] for row in waits) == 5 * 3 * (long - short)
    assert by_name("scopes", "job")["ncclCommInitRank"]["count"] == 4


@needs("nccl_program")
def test_collective_in_a_cuda_graph_has_the_size_and_scope_of_its_capture():
    for rank in range(4):
        env = simulator(RANK=str(rank), WORLD_SIZE="4", USE_GRAPH="1")
        gpuprof("run", "-q", "-o", "job", BIN / "nccl_program", env=env)
    (row,) = (row for row in report("nccl", "job") if row["size_bytes"] == 2 * MIB)
    assert table([row], "name", "ranks", "count", "calls", "total_ns") == [
        ("AllReduce", 4, 12, 12, 3 * (4000 + 3 * 10000))
    ]
    waits = [row for row in report("waits", "job") if row["call_scope"] == "captured"]
    assert {row["rank"] for row in waits} == {3}
    assert sum(row["wait_ns"] for row in waits) == 3 * 3 * (10000 - 4000)


@needs("nccl_program")
def test_split_communicator_has_unknown_size_if_a_parent_rank_is_missing():
    for rank in range(3):
        record_rank(rank)
    assert by_name("nccl", "job")["ReduceScatter"]["ranks"] is None


@needs("nccl_program")
def test_nonblocking_communicators_that_get_their_ids_late_are_resolved(monkeypatch):
    monkeypatch.setenv("NCCL_COMM_BLOCKING", "0")
    test_calls_are_correlated_with_their_kernels()


@pytest.mark.slow
@needs("nccl_program")
def test_unsynchronized_collectives_are_recorded_or_counted_as_dropped():
    for rank in range(2):
        record_rank(rank, 1995)
        assert by_name("nccl", "job", "--rank", rank)["AllReduce"]["count"] == 2000
    record_rank(2, 199_995, flags=["--buffer", "64K", "--gpu=off"])
    kept = sum(row["calls"] for row in report("nccl", "job", "--rank", 2))
    (overview,) = report("overview", "job", "--rank", 2)
    # 200,000 AllReduces and the four other calls. An exchange is the record of one call.
    assert kept + overview["dropped_exchanges"] == 200_004


@needs("nccl_program")
def test_hang_report_names_the_rank_that_never_reached_a_collective():
    for rank in range(4):
        record_rank(rank, 0 if rank == 1 else 1)
    # Cut the end off one trace, so that the job looks killed.
    last = next(Path("job").glob("*rank0*"))
    last.write_bytes(last.read_bytes()[:-1])
    stdout = gpuprof("stats", "--report", "hang", "job").stdout
    assert "Rank 1 never reached it." in stdout


def test_ranks_that_are_late_in_turn_give_no_straggler():
    Path("job").mkdir()
    for rank in range(2):
        t = Timeline(rank)
        for turn, start in enumerate([0, 2000]):
            t.kernel(start, start + 10, start + (900 if turn == rank else 100))
            t.kernel(
                start + 5,
                start + (900 if turn == rank else 100),
                start + 1000,
                "ncclAllReduce",
            )
        t.save(f"job/{rank}.json")
    found = findings("job")
    assert "straggler" not in found
    assert found["late-collectives"]["cost_ns"] == 2 * 800 * US
    assert found["exposed-communication"]["cost_ns"] == 4 * 100 * US


@needs_recordings
@pytest.mark.parametrize("name", ["a100_ddp_nccl_metadata", "b200_eager_rank0_of8"])
def test_collectives_are_read_from_pytorchs_metadata(name):
    path = TRACES / f"kineto/{name}.json.gz"
    kernels = [
        event
        for event in events_of(path)
        if event.get("cat") == "kernel" and "Collective name" in event["args"]
    ]
    sizes = {"Float": 4, "Long": 8, "BFloat16": 2}
    rows = report("nccl", path)
    assert sum(row["count"] for row in rows) == len(kernels)
    assert sum(row["bytes"] for row in rows) == sum(
        k["args"]["Out msg nelems"] * sizes[k["args"]["dtype"]] for k in kernels
    )
    assert sum(row["total_ns"] for row in rows) == sum(
        round(k["dur"] * 1000) for k in kernels
    )
    assert set(matrix("nccl", path)) == {(0, 1)}


@needs_recordings
def test_waits_and_straggler_of_a_real_job_with_eight_ranks():
    job = TRACES / "kineto/dlrm_8rank_v100"
    lengths = []
    for rank in range(8):
        events = events_of(job / f"rank{rank}.json.gz")
        kernels = [e for e in events if e.get("cat") == "kernel" and "nccl" in e["name"]]
        lengths.append([k["dur"] * 1000 for k in sorted(kernels, key=lambda k: k["ts"])])
    shortest = [min(durations) for durations in zip(*lengths, strict=True)]
    assert [row["nccl_ns"] for row in report("waits-ranks", job)] == [
        sum(rank_lengths) - sum(shortest) for rank_lengths in lengths
    ]
    compute = [row["compute_ns"] for row in report("devices", job)]
    assert efficiency(job)["gpu_load_balance"] == pytest.approx(
        sum(compute) / 8 / max(compute)
    )
    assert report("waits", job)[0]["rank"] == findings(job)["straggler"]["rank"] == 7
