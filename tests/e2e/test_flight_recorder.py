"""Tests the reader of PyTorch's flight-recorder dumps, and the diagnosis from them.

A dump lists one rank's latest operations of torch.distributed. Python's own pickle module
writes the synthetic dumps. A culprit, in the report "hang" of `gpuprof stats`, is a rank at
the root of the hang.
"""

import json
import os
import pickle
from pathlib import Path

import pytest
from conftest import all_reports, findings, gpuprof, report, table, write
from recordings import TRACES, needs_recordings

# {process group name: its ranks}
GROUPS = {"0": [0, 1, 2], "1": [0, 1], "2": [0, 1]}


def entry(name, sequence, group="0", finished=False, elements=8):
    """Returns the entry of one operation, whose number in its group is `sequence`."""
    return {
        "frames": [
            {"name": "all_reduce", "filename": "/lib/torch/c10d.py", "line": 1},
            {"name": "train", "filename": "/home/train.py", "line": 40},
        ],
        "pg_id": int(group),
        "process_group": (group, "undefined"),
        "collective_seq_id": sequence,
        "p2p_seq_id": 0,
        "profiling_name": f"nccl:{name}",
        "time_created_ns": 1_700_000_000_000_000_000 + sequence,
        "duration_ms": 0.5,
        "input_sizes": [[elements]],
        "input_dtypes": ["Float"],
        "state": "completed" if finished else "scheduled",
        "retired": finished,
        "is_p2p": name.startswith(("send", "recv")),
    }


def dump(rank, entries):
    """Returns a rank's dump. In each group, its last completed collective is 300."""
    groups = {name: ranks for name, ranks in GROUPS.items() if rank in ranks}
    return {
        "version": "2.10",
        "pg_config": {
            name: {"name": name, "desc": "undefined", "ranks": str(ranks)}
            for name, ranks in groups.items()
        },
        "pg_status": {name: {"last_completed_collective": 300} for name in groups},
        "entries": entries,
    }


def save(*entries_by_rank, encode=pickle.dumps):
    """Writes one dump per rank into the folder job, from a list of entries for each."""
    Path("job").mkdir()
    for rank, entries in enumerate(entries_by_rank):
        write(encode(dump(rank, entries)), f"job/trace_{rank}")


def culprits(trace="job"):
    return sorted(row["rank"] for row in report("hang", trace) if row["culprit"])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5, "json"])
def test_rank_that_never_entered_a_collective_is_the_culprit(protocol):
    done = [entry("all_reduce", number, finished=True) for number in range(1, 301)]
    stuck = [*done, entry("all_reduce", 301)]
    encode = json.dumps if protocol == "json" else lambda it: pickle.dumps(it, protocol)
    save(stuck, done, stuck, encode=encode)
    assert table(report("hang", "job"), "culprit", "call", "waits_for", "scope") == [
        (False, "all_reduce", "collective 301 of ranks 0-2", "train at train.py:40"),
        (True, None, None, "(outside any scope)"),
        (False, "all_reduce", "collective 301 of ranks 0-2", "train at train.py:40"),
    ]
    assert table(findings("job").values(), "rule", "rank")[0] == ("hang", 1)


def test_dumps_work_with_all_reports_and_exports():
    save([entry("barrier", 301)], [], [entry("barrier", 301)])
    gpuprof("stats", "--report", all_reports(), "job")
    gpuprof("report", "job", "-o", "page.html")
    gpuprof("export", "job", "-o", "copy.gpuprof")
    assert culprits("copy.gpuprof") == culprits() == [1]


def test_groups_used_in_opposite_orders_are_a_deadlock():
    first, second = entry("all_reduce", 301, "1"), entry("all_reduce", 301, "2")
    save([first, second], [second, first], [entry("barrier", 301)])
    assert culprits() == [0, 1]
    assert "deadlock" in findings("job")["hang"]["message"]


@pytest.mark.parametrize(
    ("odd", "phrase"),
    [
        (entry("broadcast", 301), "a broadcast met an all-reduce"),
        (entry("all_reduce", 301, elements=9), "rank 2 called all_reduce on 36 B"),
    ],
)
def test_mismatch_blames_the_minority(odd, phrase):
    save([entry("all_reduce", 301)], [entry("all_reduce", 301)], [odd])
    assert culprits() == [2]
    assert phrase in findings("job")["hang"]["message"]


def test_rank_that_has_finished_the_collective_is_not_blamed():
    # Rank 1 has no entries, so only its pg_status shows that it completed collective 300.
    # Rank 2 waits for a message from rank 0.
    save([entry("all_reduce", 300, "1")], [], [entry("recv 2<-0", 300)])
    assert culprits() == [0]


def test_rank_without_a_dump_is_named():
    save([entry("barrier", 301)], [entry("barrier", 301)])
    assert findings("job")["hang"]["rank"] == 2


def test_finished_operations_are_no_hang():
    save(*[[entry("barrier", 300, finished=True)]] * 3)
    assert "hang" not in findings("job")


class Executes:
    """An object whose unpickling would create the folder "executed"."""

    def __reduce__(self):
        return (os.mkdir, ("executed",))


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickle_with_a_global_is_refused(protocol):
    write(pickle.dumps(dump(0, [Executes()]), protocol), "trace_0")
    assert "executes nothing" in gpuprof("stats", "trace_0", status=1).stderr
    assert not Path("executed").exists()


def test_truncated_pickle_and_name_without_a_rank_are_refused():
    whole = pickle.dumps(dump(0, [entry("barrier", 1)]))
    assert "truncated" in gpuprof("stats", write(whole[:-9], "trace_0"), status=1).stderr
    assert "its rank" in gpuprof("stats", write(whole, "trace"), status=1).stderr


def test_cyclic_and_deeply_nested_pickles_are_harmless():
    cyclic = dump(0, [])
    cyclic["entries"] += [cyclic, cyclic["entries"]]
    assert report("overview", write(pickle.dumps(cyclic), "cyclic_0"))
    # Each byte 0x85 wraps the string in one more tuple.
    deep = b"\x80\x04\x8c\x09pg_config" + b"\x85" * 1_000_000 + b"."
    assert report("overview", write(deep, "deep_0"))


@needs_recordings
def test_real_dumps_blame_the_ranks_in_which_a_fault_was_injected():
    answers = json.loads((TRACES / "answers.json").read_text())["files"]
    faults = {
        name: known["faulted_ranks"]
        for name, known in answers.items()
        if "faulted_ranks" in known
    }
    assert faults
    assert {name: culprits(TRACES / name) for name in faults} == faults
