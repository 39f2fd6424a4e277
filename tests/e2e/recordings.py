"""The real recordings, and checks of a trace against their known answers."""

import csv
import gzip
import json
import os
import re
from pathlib import Path

import pytest
from conftest import by_name, column, report

TRACES = Path(os.environ.get("GPUPROF_TEST_TRACES", "/nonexistent"))
needs_recordings = pytest.mark.skipif(
    "GPUPROF_TEST_TRACES" not in os.environ, reason="GPUPROF_TEST_TRACES is not set"
)


def some(names):
    """pytest would skip a test that is given no names, and nobody would notice."""
    assert names or not FILES, f"{TRACES} lacks the recordings for a test"
    return names


if "GPUPROF_TEST_TRACES" not in os.environ:
    FILES = {}
    EXPECTED = LONG = JSON_EXPECTED = {"none": None}
else:
    FILES = json.loads((TRACES / "expected.json").read_text())["files"]
    EXPECTED = {
        path.name.split(".")[0]: FILES[f"nsys/{path.name}"]["computed"]
        for path in sorted((TRACES / "nsys").glob("*.sqlite.gz"))
    }
    JSON_EXPECTED = {
        name: known["computed"]
        for name, known in FILES.items()
        if name.startswith("kineto/")
    }
    LONG = [name for name, known in EXPECTED.items() if known["kernel_count"] > 1000]
    assert LONG, f"{TRACES}/nsys holds no long recording"
    assert JSON_EXPECTED, f"{TRACES}/kineto holds no recordings"

NSYS_TIMES = {
    "total_ns": "Total Time (ns)",
    "min_ns": "Min (ns)",
    "max_ns": "Max (ns)",
    "mean_ns": "Avg (ns)",
    "stddev_ns": "StdDev (ns)",
}


def events_of(name):
    return json.loads(gzip.decompress((TRACES / name).read_bytes()))["traceEvents"]


def nsys_says(name, table):
    """A recording may lack a table, but not all of them may."""
    assert any(TRACES.glob(f"nsys_answers/*/{table}.csv")), table
    path = TRACES / "nsys_answers" / name / f"{table}.csv"
    text = path.read_text(errors="replace") if path.exists() else ""
    return list(csv.DictReader(text.splitlines()))


def pick(row, *keys):
    return {key: row[key] for key in keys}


def check_devices(trace, expected):
    keys = {
        "compute_ns": "compute_busy_ns",
        "comm_ns": "nccl_busy_ns",
        "overlap_ns": "nccl_compute_overlap_ns",
    }
    # expected.json knows only NCCL. For other libraries, answers.json corrects it.
    answers = json.loads((TRACES / "answers.json").read_text())["files"]
    for name, answer in answers.items():
        if str(trace).endswith(name) and "communication_kernels" in answer:
            for device, known in answer["devices"].items():
                expected["devices"][device] |= {keys[key]: known[key] for key in keys}
    # The known figure leaves whole graphs out.
    if not expected["whole_graph_launches"]["count"]:
        keys["busy_ns"] = "all_busy_ns"
    assert {str(row["device"]): pick(row, *keys) for row in report("devices", trace)} == {
        device: {ours: known[theirs] for ours, theirs in keys.items()}
        for device, known in expected["devices"].items()
    }


def check_totals(trace, expected):
    kernels = report("kernels", trace)
    assert len(kernels) == expected["distinct_kernel_names"]
    assert sum(row["count"] for row in kernels) == expected["kernel_count"]
    assert sum(row["total_ns"] for row in kernels) == expected["kernel_total_ns"]
    assert [pick(row, "count", "total_ns") for row in kernels[:5]] == [
        pick(row, "count", "total_ns") for row in expected["top_kernels"]
    ]

    copies = {**expected["memcpy"], "memset": expected["memset"]}
    assert {
        kind: pick(row, "count", "total_ns", "bytes")
        for kind, row in by_name("copies", trace).items()
    } == {kind: row for kind, row in copies.items() if row["count"]}

    graphs = report("graphs", trace)
    assert expected["whole_graph_launches"] == {
        key: sum(row[key] for row in graphs) for key in ("count", "total_ns")
    }
    check_devices(trace, expected)
    counts = column(by_name("scopes", trace), "count")
    assert sum(counts.values()) == expected["range_count"]
    # The reader merges the numbered instances of a PyTorch operator, and the replay does
    # not. check_answers.py has the merged counts.
    ranges = {
        name: count
        for name, count in expected["top_ranges"].items()
        if name in counts or ", op_id = " not in name
    }
    assert ranges.items() <= counts.items()


def check_times(ours, theirs):
    for key, heading in NSYS_TIMES.items():
        assert ours[key] == pytest.approx(float(theirs[heading]), abs=0.6), key
    assert ours["median_ns"] == pytest.approx(float(theirs["Med (ns)"]), rel=0.01)


def check_against_nsys(trace, name):
    kernels = nsys_says(name, "cuda_gpu_kern_sum")
    by_total = {row["total_ns"]: row for row in report("kernels", trace)}
    assert kernels
    for theirs in kernels:
        ours = by_total[int(theirs["Total Time (ns)"])]
        check_times(ours, theirs)
        assert not ours["name"].startswith("_Z")

    # Where a call is listed twice, CUPTI's own record is the one with a version.
    calls = sorted(nsys_says(name, "cuda_api_sum"), key=lambda row: row["Name"])
    calls = {re.sub(r"_v\d{4,}$", "", row["Name"]): row for row in calls}
    api = by_name("api", trace)
    assert column(api, "count") == {k: int(v["Num Calls"]) for k, v in calls.items()}
    for call, theirs in calls.items():
        check_times(api[call], theirs)

    scopes = by_name("scopes", trace)
    projected = nsys_says(name, "nvtx_gpu_proj_sum")
    assert bool(projected) == any(column(scopes, "gpu_ops").values())
    for theirs in projected:
        scope = theirs["Range"].split(":", 1)[1]
        if ", op_id = " in scope and scope not in scopes:
            # The row is of one instance of an operator, and the table lists only some.
            ours = scopes[re.sub(r", (op_id|seq) = \d+", "", scope)]
            assert ours["gpu_ops"] >= int(theirs["Total GPU Ops"]), scope
            continue
        ours = scopes[scope]
        assert ours["gpu_ops"] == int(theirs["Total GPU Ops"]), scope
        assert ours["gpu_span_ns"] == int(theirs["Total Proj Time (ns)"]), scope
