"""Compares the analyses of real traces with the results of other tools.

The references are Holistic Trace Analysis, `nsys stats`, PyTorch's own estimates in its
traces, and the recordings' expected.json (see recordings.py).

The recordings are those real traces, which are kept outside the repository together with
their own check scripts. In expected.json, "hta_run" has the results of Holistic Trace
Analysis.
"""

import gzip
import json
import re
import sqlite3
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from conftest import BIN, all_reports, by_name, findings, gpuprof, report, run
from recordings import (
    EXPECTED,
    FILES,
    TRACES,
    events_of,
    needs_recordings,
    nsys_table,
    require_nonempty,
)

pytestmark = [pytest.mark.slow, needs_recordings]

# The trace with CUDA graphs is excluded, because Holistic Trace Analysis drops some of
# its records.
FROM_HTA = require_nonempty(
    [
        name
        for name, known in FILES.items()
        if "idle_us_by_stream" in known.get("hta_run", {}) and "cuda_graphs" not in name
    ]
)
# The traces for which expected.json has totals of kernels and ranges.
TRACE_FILES = require_nonempty(
    [name for name, known in FILES.items() if "top_ranges" in known["computed"]]
)


@pytest.mark.slow
def test_check_script_of_the_recordings_passes():
    result = run(sys.executable, "-B", TRACES / "check.py", BIN / "gpuprof")
    assert f"{len(TRACE_FILES)} of {len(TRACE_FILES)} real traces" in result.stdout


@pytest.mark.parametrize(
    ("questions", "checks"),
    [
        ("names,communication", 2),
        ("hangs", 2),
        ("classes,flops,steps,graphs,rocprof,memory", 46),
    ],
)
def test_answers_match_the_reference(questions, checks):
    script = TRACES / "check_answers.py"
    result = run(sys.executable, "-B", script, BIN / "gpuprof", questions)
    assert f"{checks} of {checks}" in result.stdout


@pytest.mark.parametrize("name", FROM_HTA)
def test_idle_causes_match_holistic_trace_analysis(name):
    our_rows = {str(row["stream"]): row for row in report("idle", TRACES / name)}
    hta_streams = FILES[name]["hta_run"]["idle_us_by_stream"]
    assert any(hta_streams.values())
    for stream, causes in hta_streams.items():
        for cause, us in causes.items():
            assert our_rows[stream][f"{cause}_ns"] == pytest.approx(us * 1000, abs=100_000)


@pytest.mark.parametrize("name", EXPECTED)
def test_launch_statistics_match_nsys(name):
    trace = TRACES / "nsys" / f"{name}.sqlite.gz"
    rows = report("launches", trace)
    keys = ["pid", "tid", "device", "call", "name"]
    our_rows = {tuple(str(row[key]) for key in keys): row for row in rows}
    nsys_rows = {}
    for row in nsys_table(name, "cuda_kern_exec_sum"):
        api = re.sub(r"_v\d{4,}$", "", row["API Name"])
        nsys_rows[row["PID"], row["TID"], row["DevId"], api, row["Kernel Name"]] = row
    assert our_rows.keys() == nsys_rows.keys() != set()
    Path("run.sqlite").write_bytes(gzip.decompress(trace.read_bytes()))
    [(has_duplicate_calls,)] = sqlite3.connect("run.sqlite").execute(
        "SELECT count(*) > count(DISTINCT r.globalTid || ' ' || correlationId)"
        " FROM CUPTI_ACTIVITY_KIND_RUNTIME r JOIN CUPTI_ACTIVITY_KIND_KERNEL k"
        " USING (correlationId) WHERE r.globalTid >> 24 = k.globalPid >> 24"
    )
    # An nsys heading is a prefix (Total, API, Queue or Kernel time) and a statistic.
    statistics = {
        "Avg": "mean",
        "Med": "median",
        "Min": "min",
        "Max": "max",
        "StdDev": "stddev",
    }
    prefixes = {"T": "", "A": "call_", "Q": "queue_", "K": "kernel_"}
    # Some exports have two nested records for each call, and nsys counts both. Then only
    # the statistics that the inner record determines are comparable.
    headings = [part + heading for part in prefixes for heading in statistics]
    if has_duplicate_calls:
        headings = ["TMin", "AMin", "QMax", "KAvg", "KMed", "KMin", "KMax"]
    for key, row in nsys_rows.items():
        assert our_rows[key]["count"] * (1 + has_duplicate_calls) == int(row["Count"])
        assert our_rows[key]["queue_count"] * (1 + has_duplicate_calls) == int(
            row["QCount"]
        )
        for heading in headings:
            if heading[0] == "Q" and row["QCount"] == "0":
                continue
            known = float(row[f"{heading} (ns)"])
            # 0.6 ns allows for rounding. gpuprof estimates medians to within 1%.
            tolerance = max(0.6, 0.01 * known if heading.endswith("Med") else 0)
            column = f"{prefixes[heading[0]]}{statistics[heading[1:]]}_ns"
            assert our_rows[key][column] == pytest.approx(known, abs=tolerance), heading


@pytest.mark.slow
@pytest.mark.parametrize("name", TRACE_FILES)
def test_reports_are_consistent_with_each_other(name):
    result = gpuprof("stats", TRACES / name, "-r", all_reports(), "-f", "json")
    reports = json.loads(result.stdout)

    def total(report_name, key):
        return sum(row[key] or 0 for row in reports[report_name])

    assert total("idle-scopes", "idle_ns") == total("devices", "idle_ns")
    for key in ("span_ns", "busy_ns", "compute_ns", "overlap_ns"):
        assert total("utilization", key) == total("devices", key)
    assert total("memory-scopes", "at_peak_bytes") == total("memory", "peak_bytes")
    directed = [
        row for row in reports["copies"] if row["kind"] not in ("memset", "Unknown")
    ]
    libraries = ("nccl", "torch", "torch-collective")
    copied = [row for row in reports["matrix"] if row["kind"] not in libraries]
    assert sum(row["count"] for row in copied) == sum(row["count"] for row in directed)
    assert all(row["idle_ns"] is None or row["idle_ns"] >= 0 for row in reports["steps"])
    assert all(row["total_ns"] > 0 for row in reports["critical-path"])


@pytest.mark.parametrize(
    "name", ["v100_ns_resolution_annotations", "a100_ddp_nccl_metadata"]
)
def test_occupancy_matches_pytorchs_estimate(name):
    weighted = defaultdict(Counter)
    for event in events_of(f"kineto/{name}.json.gz"):
        # PyTorch's estimate is zero for a kernel that opted in to over 48 KiB of shared
        # memory.
        if event.get("cat") == "kernel" and event["args"]["shared memory"] <= 48 << 10:
            percent = event["args"]["est. achieved occupancy %"]
            weighted[event["name"]].update(us=event["dur"], sum=event["dur"] * percent)
    rows = report("kernels", TRACES / f"kineto/{name}.json.gz")
    our_percent = {row["name"]: 100 * row["grid_occupancy"] for row in rows}
    compared = [kernel for kernel in weighted if not kernel.startswith("_Z")]
    assert len(compared) > 40
    for kernel in compared:
        known = weighted[kernel]["sum"] / weighted[kernel]["us"]
        assert our_percent[kernel] == pytest.approx(known, abs=0.51), kernel


@pytest.mark.parametrize(
    "name", ["h100_qwen_missing_launches", "v100_nccl_large_rank1_of2"]
)
def test_peak_memory_matches_pytorchs_total_allocated(name):
    totals = [
        event["args"]["Total Allocated"]
        for event in events_of(f"kineto/{name}.json.gz")
        if event.get("name") == "[memory]" and event["args"]["Device Type"] == 1
    ]
    [row] = report("memory", TRACES / f"kineto/{name}.json.gz")
    assert row["peak_bytes"] == max(totals)
    assert row["allocations"] + row["frees"] == len(totals)


def test_steps_match_pytorchs_profiler_steps():
    name = "kineto/a100_ddp_nccl_metadata.json.gz"
    known = {
        int(event["name"].split("#")[1]): round(event["dur"] * 1000)
        for event in events_of(name)
        if event.get("cat") == "user_annotation" and "ProfilerStep" in event["name"]
    }
    assert (
        {row["step"]: row["duration_ns"] for row in report("steps", TRACES / name)}
        == known
        != {}
    )


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("kineto/v100_resnet50_2021_loader_bound.json.gz", "data-loader"),
        ("kineto/h100_bert_small_mostly_idle.json.gz", "launch-overhead"),
        ("nsys/h100_2gpu_nccl_2026.sqlite.gz", "copy-bound"),
        ("nvprof_text/v100_bfs_unified_memory_gpu_trace.txt", "unified-memory-faults"),
    ],
)
def test_first_finding_is_the_known_bottleneck(name, rule):
    assert next(iter(findings(TRACES / name))) == rule


def test_data_loader_with_workers_is_not_reported():
    assert "data-loader" not in findings(TRACES / "kineto/resnet50_2020_bare_array.json.gz")


def test_nvprof_text_matches_the_reference_values():
    name = "nvprof_text/v100_bfs_unified_memory_gpu_trace.txt"
    trace, known = TRACES / name, FILES[name]["computed"]["by_name"]
    our_rows = by_name("kernels", trace)
    for kind, row in by_name("copies", trace).items():
        nvprof_name = f"[CUDA memcpy {kind}]".replace(
            "CUDA memcpy UVM_", "Unified Memory Memcpy "
        )
        our_rows[nvprof_name] = row
    assert len(our_rows) == 5
    for key, row in our_rows.items():
        assert (row["count"], row["total_ns"]) == (
            known[key]["rows"],
            known[key]["total_ns"],
        )
        # nvprof prints rounded sizes, and the reader rounds each to the nearest byte.
        assert row.get("bytes", 0) == pytest.approx(known[key]["bytes"], abs=row["count"])
    gpu, host = report("unified-memory", trace)
    published = FILES[name]["published"]
    assert gpu["bytes"] == published["unified_memory_HtoD_bytes"]
    assert gpu["fault_ns"] == known["[Unified Memory GPU page faults]"]["total_ns"]
    assert host["faults"] == published["cpu_page_faults"]


def test_nvprof_database_has_call_names_and_gpu_work_per_range():
    trace = TRACES / "nvprof/v100_language_model_nvtx.nvvp.gz"
    assert by_name("api", trace)["cudaLaunchKernel"]["count"] == 160
    assert sum(row["count"] for row in report("launches", trace)) == 160
    assert any(row["gpu_ops"] for row in report("scopes", trace))
