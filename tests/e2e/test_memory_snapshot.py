"""Tests the import of PyTorch's memory snapshots, on one that is built by hand."""

import gzip
import pickle
from pathlib import Path

import pytest
from conftest import by_name, column, gpuprof, report, table

MIB = 1 << 20
LIBRARY = "/env/lib/python3.12/site-packages/torch/functional.py"
EINSUM = "model.py:40 (attend) > functional.py:373 (einsum)"


def frames(*lines):
    unwinder = {"filename": "??", "line": 0, "name": "torch::unwind::unwind()"}
    return [unwinder, *(dict(zip(unwinder, line, strict=True)) for line in lines)]


def block(mib, state, stack=()):
    size = mib * MIB
    return {"size": size, "requested_size": size, "state": state, "frames": list(stack)}


def snapshot():
    """Weights of 10 MiB and a batch of 3 MiB predate the history. The peak is 29 MiB."""
    attend = frames((LIBRARY, 373, "einsum"), ("/home/u/model.py", 40, "attend"))
    loss = frames(("train.py", 7, "step"))
    history = [
        ("alloc", 13, 4, loss),
        ("segment_alloc", 100, 12, []),
        ("alloc", 100, 12, attend),
        ("free_requested", 10, 3, []),
        ("free_completed", 10, 3, []),
        ("free_completed", 100, 12, []),
        ("oom", 0, 500, loss),
    ]
    events = [
        {"action": action, "addr": at * MIB, "size": mib * MIB, "frames": stack}
        | {"time_us": 1_700_000_000_000_000 + 10 * index}
        for index, (action, at, mib, stack) in enumerate(history)
    ]
    first = [
        block(10, "active_allocated"),
        block(3, "inactive"),
        block(4, "active_allocated", loss),
        block(3, "inactive"),
    ]
    segments = [
        {"device": 1, "address": 0, "total_size": 20 * MIB, "blocks": first},
        {"device": 1, "address": 100 * MIB, "total_size": 12 * MIB}
        | {"blocks": [block(12, "inactive")]},
    ]
    return {"segments": segments, "device_traces": [[], events]}


def save(content, protocol=4):
    Path("memory.pickle").write_bytes(pickle.dumps(content, protocol))
    return "memory.pickle"


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_peak_its_lines_and_fragmentation(protocol):
    trace = save(snapshot(), protocol)
    keys = ["device", "kind", "peak_bytes", "peak_ns", "unfreed_bytes", "reserved_bytes"]
    (row,) = report("memory", trace)
    assert table([row], *keys) == [(1, "pytorch", 29 * MIB, 20_000, 14 * MIB, 32 * MIB)]
    assert row["fragmentation"] == pytest.approx(3 / 32)
    assert column(by_name("memory-scopes", trace), "at_peak_bytes") == {
        "(allocated before the history began)": 13 * MIB,
        EINSUM: 12 * MIB,
        "train.py:7 (step)": 4 * MIB,
    }
    assert column(by_name("counters", trace), "last") == {
        "cuda:1 memory reserved": 32 * MIB,
        "cuda:1 memory inactive split": 6 * MIB,
        "cuda:1 memory largest free block": 12 * MIB,
    }


def test_running_out_of_memory_is_reported_with_its_line():
    warnings = gpuprof("stats", save(snapshot())).stderr
    assert f"out of memory at train.py:7 (step), which asked for {500 * MIB}" in warnings


def test_snapshot_without_a_history_gives_the_final_state():
    trace = save(snapshot() | {"device_traces": []})
    assert table(report("memory", trace), "peak_bytes", "reserved_bytes") == [
        (14 * MIB, 32 * MIB)
    ]
    assert by_name("memory-scopes", trace)["train.py:7 (step)"]["at_peak_bytes"] == 4 * MIB


def test_export_and_compression_keep_the_result():
    trace = save(snapshot())
    Path("packed.gz").write_bytes(gzip.compress(Path(trace).read_bytes()))
    gpuprof("export", trace, "-o", "copy.gpuprof")
    for name in ["memory", "memory-scopes"]:
        assert (
            report(name, "packed.gz") == report(name, "copy.gpuprof") == report(name, trace)
        )


def test_unreadable_snapshots_are_refused_with_the_cause():
    def error(content):
        return gpuprof("stats", save(content), status=1).stderr

    assert "executes nothing" in error(snapshot() | {"hook": print})
    assert "no GPU memory" in error({"segments": [], "device_traces": []})
    # A pickle stores the repeated list only once.
    segment = snapshot()["segments"][0] | {"blocks": [block(1, "inactive")] * 3000}
    assert "8 million blocks" in error({"segments": [segment] * 3000})
    Path("cut").write_bytes(pickle.dumps(snapshot())[:-40])
    assert "truncated" in gpuprof("stats", "cut", status=1).stderr
