"""Tests the recording of torch.distributed, and its import from torch.profiler's traces.

tests/programs/torch_distributed.py runs once, on three ranks with Gloo. The expected values
follow from its source. Its folders "own_*" hold gpuprof's traces, and "kineto_*" those of
torch.profiler for the same code.

The parameter `profiler` is "own" or "kineto". In the SQLite export, the table "exchanges"
has the communication events: sends, receives, collectives and completions.
"""

import collections
import contextlib
import json
import sqlite3
import sys
from pathlib import Path

import pytest
from conftest import SOURCE, by_name, column, gpuprof, report, run

pytestmark = pytest.mark.python

RANKS = 3
# How long rank 1 sleeps each time that it is late in the training loop.
DELAY_NS = 150e6
both_profilers = pytest.mark.parametrize("profiler", ["own", "kineto"])


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Runs torch_distributed.py, and returns the folder that holds its trace folders."""
    folder = tmp_path_factory.mktemp("job")
    for name in ["training", "operations", "two_groups"]:
        (folder / f"kineto_{name}").mkdir()
    program = SOURCE / "tests/programs/torch_distributed.py"
    env = {"GLOO_SOCKET_IFNAME": "lo", "GPUPROF_GPU": "off"}
    assert "gpuprof" not in run(sys.executable, program, cwd=folder, env=env).stderr
    return folder


def exchanges(trace, kind):
    """Returns the communication events of one kind, in the order of their times."""
    gpuprof("export", "--format", "sqlite", "-o", f"{kind}.sqlite", trace)
    query = """SELECT rank, name, peer, tag, communicator, sequence, exchanges.bytes
               FROM exchanges JOIN named ON event = id
               WHERE exchanges.kind = ? AND domain = 'torch.distributed'
               ORDER BY start_ns"""
    with contextlib.closing(sqlite3.connect(f"{kind}.sqlite")) as database:
        database.row_factory = sqlite3.Row
        rows = [dict(row) for row in database.execute(query, [kind])]
    Path(f"{kind}.sqlite").unlink()
    return rows


def matches(trace):
    """Returns {(name, bytes): ranks that recorded it} for each collective.

    Records belong to the same collective if they have the same communicator and sequence
    number.
    """
    groups = collections.defaultdict(list)
    for row in exchanges(trace, "collective"):
        groups[row["communicator"], row["sequence"]].append(row)
    found = {}
    for (communicator, sequence), rows in groups.items():
        assert None not in (communicator, sequence)
        (operation,) = {(row["name"], row["bytes"]) for row in rows}
        found[operation] = sorted(row["rank"] for row in rows)
    return found


@both_profilers
def test_each_collective_is_matched_and_completes(job, profiler):
    trace = job / f"{profiler}_operations"
    names = ["all_reduce", "broadcast", "reduce", "all_gather", "reduce_scatter", "gather"]
    names += ["all_to_all", "all_reduce", "all_reduce"]
    operations = [(name, 4 * n) for n, name in enumerate(names, 1)] + [("barrier", None)]
    assert matches(trace) == {operation: [0, 1, 2] for operation in operations}
    # Rank 0 also completes its two sends.
    completed = collections.Counter(row["rank"] for row in exchanges(trace, "completed"))
    assert completed == {0: 12, 1: 10, 2: 10}


@both_profilers
def test_messages_are_matched_by_their_tags(job, profiler):
    def messages(kind):
        rows = exchanges(job / f"{profiler}_operations", kind)
        assert all(row["sequence"] for row in rows)
        return {
            (row["communicator"], row["sequence"], row["tag"], row["bytes"]): row["peer"]
            for row in rows
        }

    sent = messages("send")
    assert [(key[2:], peer) for key, peer in sent.items()] == [((1, 40), 2), ((2, 44), 2)]
    assert messages("received") == dict.fromkeys(sent, 0)


def test_ranks_that_begin_at_different_steps_agree(job):
    found = matches(job / "late_starts")
    for i in range(4):
        assert found["all_reduce", 4 * (100 + i)] == list(range(min(i + 1, RANKS)))
        assert found["broadcast", 4 * (200 + i)] == ([0, 2] if i >= 2 else [0])
    # Rank 1 started recording after the first message, so its sequence numbers differ from
    # rank 0's. The two ranks must use different communicator ids, so that no messages are
    # matched wrongly.
    sent = {row["communicator"] for row in exchanges(job / "late_starts", "send")}
    received = {row["communicator"] for row in exchanges(job / "late_starts", "received")}
    assert (len(sent), len(received), len(sent | received)) == (1, 1, 2)


@both_profilers
def test_the_waits_of_ddp_are_charged_to_the_late_rank(job, profiler):
    trace = job / f"{profiler}_training"
    # Rank 0 waits for both delays of each step: once to broadcast the buffers, because Gloo
    # sends only when the receiver is ready, and once for the gradients.
    waited = by_name("scopes", trace, "--rank", 0)["wait"]["total_ns"]
    assert waited > 0.6 * 6 * DELAY_NS
    late = collections.Counter()
    for row in report("waits", trace):
        late[row["rank"]] += row["wait_ns"]
    assert late.most_common(1)[0][0] == 1


def test_collectives_of_an_unknown_group_are_not_numbered(job):
    rows = exchanges(job / "kineto_two_groups", "collective")
    # A collective gets a sequence number only if its group is known. That holds only on
    # rank 1, because ranks 0 and 2 belong to two groups.
    assert {row["rank"]: bool(row["sequence"]) for row in rows} == {
        0: False,
        1: True,
        2: False,
    }


@both_profilers
def test_the_operations_are_not_shown_as_mpi(job, profiler):
    trace = job / f"{profiler}_operations"
    assert report("mpi", trace) == report("mpi-sizes", trace) == report("nccl", trace) == []
    rows = report("matrix", trace)
    assert {row["kind"] for row in rows} == {"torch", "torch-collective"}
    messages = [row for row in rows if row["kind"] == "torch"]
    assert [(row["src"], row["dst"], row["bytes"]) for row in messages] == [
        ("rank0", "rank2", 84)
    ]


@both_profilers
def test_exports_keep_the_operations_once(job, profiler):
    trace = job / f"{profiler}_operations"
    gpuprof("export", "-o", "copy.gpuprof", trace)
    assert matches("copy.gpuprof") == matches(trace)
    assert report("matrix", "copy.gpuprof") == report("matrix", trace)
    gpuprof("export", "-o", "copy.json", "--rank", 0, trace)
    counts = column(by_name("scopes", trace, "--rank", 0), "count")
    assert by_name("scopes", "copy.json")["all_reduce"]["count"] == counts["all_reduce"]


def write_trace(path, events, **members):
    """Writes a Chrome-format trace of PyTorch operators.

    `events` are (name, thread, begin, duration), in microseconds. `members` are further
    top-level JSON members.
    """
    rows = [
        {
            "ph": "X",
            "cat": "cpu_op",
            "name": name,
            "pid": 1,
            "tid": tid,
            "ts": ts,
            "dur": dur,
        }
        for name, tid, ts, dur in events
    ]
    Path(path).write_text(json.dumps({"traceEvents": rows, **members}))


@pytest.mark.parametrize(
    ("later_events", "wait_us"),
    [
        # Thread 1 issues an all-reduce until 100 us, and Gloo runs it until 9000 us. Each
        # comment says what thread 1 does next.
        ([("aten::add", 1, 9050, 10)], 8900),  # Resumes when Gloo is done.
        ([("aten::add", 1, 8950, 10)], 8850),  # Resumes just before Gloo's event ends.
        ([("aten::mm", 1, 100, 8950)], 0),  # Computes during the all-reduce.
        ([("aten::add", 1, 50000, 10)], 0),  # Resumes much later, after unrecorded work.
    ],
)
def test_a_wait_is_inferred_from_a_gap_that_ends_with_the_work(later_events, wait_us):
    issue = [("c10d::allreduce_", 1, 0, 100), ("gloo:all_reduce", 2, 50, 8950)]
    write_trace("trace.json", issue + later_events)
    wait = by_name("scopes", "trace.json")["wait"]
    assert (wait["count"], round(wait["total_ns"] / 1000)) == (1, wait_us)


def test_nccl_kernels_are_matched_by_their_sequence_numbers():
    # A kernel is (sequence number, begin, duration). Rank 1's trace lacks collective 7. In
    # collective 8, rank 0 waits 700 us for rank 1.
    for rank, kernels in enumerate([[(7, 0, 100), (8, 1000, 800)], [(8, 1700, 100)]]):
        arguments = {
            "Collective name": "allreduce",
            "dtype": "Float",
            "In msg nelems": 4,
            "Group size": 2,
            "Process Group Name": "0",
            "Process Group Ranks": "[0, 1]",
        }
        events = [
            {
                "ph": "X",
                "cat": "kernel",
                "name": "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
                "pid": 0,
                "tid": 7,
                "ts": begin,
                "dur": duration,
                "args": {**arguments, "Seq": number, "correlation": number},
            }
            for number, begin, duration in kernels
        ]
        info = {"rank": rank, "world_size": 2}
        Path(f"{rank}.json").write_text(
            json.dumps({"distributedInfo": info, "traceEvents": events})
        )
    (row,) = report("waits", "0.json", "1.json")
    assert (row["rank"], row["wait_ns"]) == (1, 700_000)
