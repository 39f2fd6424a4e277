"""Access to traces from real GPUs, and checks against their reference values.

The folder GPUPROF_TEST_TRACES holds the traces. Its expected.json has totals that were
computed without gpuprof, and nsys_answers/ has the tables of `nsys stats`.

A recording is one of those traces. The folder is not part of the repository.
"""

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


def require_nonempty(names):
    """Returns `names`, which must not be empty: pytest would silently skip the test."""
    assert names or not FILES, f"{TRACES} lacks the recordings for a test"
    return names


# FILES maps each trace's path to its entry in expected.json. EXPECTED has the totals of the
# Nsight Systems exports, and JSON_EXPECTED those of the PyTorch traces. LONG_RECORDINGS
# names the exports with over 1000 kernels. Without the recordings, a placeholder entry
# makes pytest list the parametrized tests as skipped.
if "GPUPROF_TEST_TRACES" not in os.environ:
    FILES = {}
    EXPECTED = LONG_RECORDINGS = JSON_EXPECTED = {"none": None}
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
    LONG_RECORDINGS = [
        name for name, known in EXPECTED.items() if known["kernel_count"] > 1000
    ]
    assert LONG_RECORDINGS, f"{TRACES}/nsys holds no long recording"
    assert JSON_EXPECTED, f"{TRACES}/kineto holds no recordings"

# Our column names, and the matching headings of `nsys stats`.
NSYS_TIMES = {
    "total_ns": "Total Time (ns)",
    "min_ns": "Min (ns)",
    "max_ns": "Max (ns)",
    "mean_ns": "Avg (ns)",
    "stddev_ns": "StdDev (ns)",
}


def events_of(name):
    """Returns the events of a gzipped Chrome-format trace."""
    return json.loads(gzip.decompress((TRACES / name).read_bytes()))["traceEvents"]


def nsys_table(name, table):
    """Returns the rows of one `nsys stats` table for the recording `name`.

    A recording may lack the table, but at least one recording must have it.
    """
    assert any(TRACES.glob(f"nsys_answers/*/{table}.csv")), table
    path = TRACES / "nsys_answers" / name / f"{table}.csv"
    text = path.read_text(errors="replace") if path.exists() else ""
    return list(csv.DictReader(text.splitlines()))


def pick(row, *keys):
    """Returns a copy of the dictionary `row` with only the given keys."""
    return {key: row[key] for key in keys}


def check_devices(trace, expected):
    """Compares each GPU's compute, communication and busy time with `expected`.

    `expected` is a value of EXPECTED or JSON_EXPECTED.
    """
    keys = {
        "compute_ns": "compute_busy_ns",
        "comm_ns": "nccl_busy_ns",
        "overlap_ns": "nccl_compute_overlap_ns",
    }
    # expected.json counts only NCCL kernels as communication. answers.json, beside it,
    # has the corrected values for traces that use other communication libraries.
    answers = json.loads((TRACES / "answers.json").read_text())["files"]
    for name, answer in answers.items():
        if str(trace).endswith(name) and "communication_kernels" in answer:
            for device, known in answer["devices"].items():
                expected["devices"][device] |= {keys[key]: known[key] for key in keys}
    # The reference busy time excludes CUDA graphs that were traced as a whole.
    if not expected["whole_graph_launches"]["count"]:
        keys["busy_ns"] = "all_busy_ns"
    assert {str(row["device"]): pick(row, *keys) for row in report("devices", trace)} == {
        device: {our_key: known[reference_key] for our_key, reference_key in keys.items()}
        for device, known in expected["devices"].items()
    }


def check_totals(trace, expected):
    """Compares the totals of kernels, copies, graphs and scopes with `expected`.

    `expected` is a value of EXPECTED.
    """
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
    # PyTorch appends ", op_id = N" to the NVTX range of each operator instance. gpuprof's
    # importer for Nsight Systems merges such ranges under one name, so they are compared
    # only if the trace still has them, as a trace from test_replay.py does.
    # check_answers.py, in the folder TRACES, verifies the merged counts.
    ranges = {
        name: count
        for name, count in expected["top_ranges"].items()
        if name in counts or ", op_id = " not in name
    }
    assert ranges.items() <= counts.items()


def check_times(our_row, nsys_row):
    """Compares the duration statistics of a report row with a row of `nsys stats`."""
    # abs=0.6 allows for rounding to whole nanoseconds. gpuprof estimates the median from
    # a histogram, so that may be off by 1%.
    for key, heading in NSYS_TIMES.items():
        assert our_row[key] == pytest.approx(float(nsys_row[heading]), abs=0.6), key
    assert our_row["median_ns"] == pytest.approx(float(nsys_row["Med (ns)"]), rel=0.01)


def check_against_nsys(trace, name):
    """Compares kernels, API calls and NVTX projections with the tables of `nsys stats`."""
    kernels = nsys_table(name, "cuda_gpu_kern_sum")
    by_total = {row["total_ns"]: row for row in report("kernels", trace)}
    assert kernels
    for nsys_row in kernels:
        our_row = by_total[int(nsys_row["Total Time (ns)"])]
        check_times(our_row, nsys_row)
        assert not our_row["name"].startswith("_Z")

    # Where nsys lists a call twice, CUPTI's record is the one with a version suffix. That
    # name sorts last, and so replaces the other in the dictionary.
    calls = sorted(nsys_table(name, "cuda_api_sum"), key=lambda row: row["Name"])
    calls = {re.sub(r"_v\d{4,}$", "", row["Name"]): row for row in calls}
    api = by_name("api", trace)
    assert column(api, "count") == {k: int(v["Num Calls"]) for k, v in calls.items()}
    for call, nsys_row in calls.items():
        check_times(api[call], nsys_row)

    scopes = by_name("scopes", trace)
    projected = nsys_table(name, "nvtx_gpu_proj_sum")
    assert bool(projected) == any(column(scopes, "gpu_ops").values())
    for nsys_row in projected:
        scope = nsys_row["Range"].split(":", 1)[1]
        if ", op_id = " in scope and scope not in scopes:
            # The nsys row covers one instance of an operator, and nsys lists only some of
            # the instances. Our row covers all of them.
            our_row = scopes[re.sub(r", (op_id|seq) = \d+", "", scope)]
            assert our_row["gpu_ops"] >= int(nsys_row["Total GPU Ops"]), scope
            continue
        our_row = scopes[scope]
        assert our_row["gpu_ops"] == int(nsys_row["Total GPU Ops"]), scope
        assert our_row["gpu_span_ns"] == int(nsys_row["Total Proj Time (ns)"]), scope
