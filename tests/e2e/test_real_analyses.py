"""The analyses on real recordings, against what other tools say of them."""

import gzip
import json
import re
import sqlite3
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from conftest import BIN, all_reports, by_name, findings, gpuprof, report, run
from recordings import EXPECTED, FILES, TRACES, events_of, needs_recordings, nsys_says, some

pytestmark = [pytest.mark.slow, needs_recordings]

# HolisticTraceAnalysis drops records of this one.
FROM_HTA = some(
    [
        name
        for name, known in FILES.items()
        if "idle_us_by_stream" in known.get("hta_run", {}) and "cuda_graphs" not in name
    ]
)
TRACE_FILES = some(
    [name for name, known in FILES.items() if "top_ranges" in known["computed"]]
)


@pytest.mark.slow
def test_the_recordings_own_check_passes():
    done = run(sys.executable, "-B", TRACES / "check.py", BIN / "gpuprof")
    assert f"{len(TRACE_FILES)} of {len(TRACE_FILES)} real traces" in done.stdout


@pytest.mark.slow
def test_the_known_answers_on_names_and_communication():
    script = TRACES / "check_answers.py"
    done = run(sys.executable, "-B", script, BIN / "gpuprof", "names,communication")
    assert "2 of 2" in done.stdout


@pytest.mark.parametrize("name", FROM_HTA)
def test_idle_causes_are_those_of_holistic_trace_analysis(name):
    ours = {str(row["stream"]): row for row in report("idle", TRACES / name)}
    theirs = FILES[name]["hta_run"]["idle_us_by_stream"]
    assert any(theirs.values())
    for stream, causes in theirs.items():
        for cause, us in causes.items():
            assert ours[stream][f"{cause}_ns"] == pytest.approx(us * 1000, abs=100_000)


@pytest.mark.parametrize("name", EXPECTED)
def test_launches_are_those_of_nsight_systems(name):
    trace = TRACES / "nsys" / f"{name}.sqlite.gz"
    rows = report("launches", trace)
    keys = ["pid", "tid", "device", "call", "name"]
    ours = {tuple(str(row[key]) for key in keys): row for row in rows}
    theirs = {}
    for row in nsys_says(name, "cuda_kern_exec_sum"):
        api = re.sub(r"_v\d{4,}$", "", row["API Name"])
        theirs[row["PID"], row["TID"], row["DevId"], api, row["Kernel Name"]] = row
    assert ours.keys() == theirs.keys() != set()
    Path("run.sqlite").write_bytes(gzip.decompress(trace.read_bytes()))
    [(twice,)] = sqlite3.connect("run.sqlite").execute(
        "SELECT count(*) > count(DISTINCT r.globalTid || ' ' || correlationId)"
        " FROM CUPTI_ACTIVITY_KIND_RUNTIME r JOIN CUPTI_ACTIVITY_KIND_KERNEL k"
        " USING (correlationId) WHERE r.globalTid >> 24 = k.globalPid >> 24"
    )
    every = {"Avg": "mean", "Med": "median", "Min": "min", "Max": "max", "StdDev": "stddev"}
    parts = {"T": "", "A": "call_", "Q": "queue_", "K": "kernel_"}
    # With each call twice, its figures are ours only where the inner one decides.
    figures = [part + figure for part in parts for figure in every]
    if twice:
        figures = ["TMin", "AMin", "QMax", "KAvg", "KMed", "KMin", "KMax"]
    for key, row in theirs.items():
        assert ours[key]["count"] * (1 + twice) == int(row["Count"])
        assert ours[key]["queue_count"] * (1 + twice) == int(row["QCount"])
        for figure in figures:
            if figure[0] == "Q" and row["QCount"] == "0":
                continue
            known = float(row[f"{figure} (ns)"])
            slack = max(0.6, 0.01 * known if figure.endswith("Med") else 0)
            column = f"{parts[figure[0]]}{every[figure[1:]]}_ns"
            assert ours[key][column] == pytest.approx(known, abs=slack), figure


@pytest.mark.slow
@pytest.mark.parametrize("name", TRACE_FILES)
def test_the_reports_agree_with_each_other(name):
    done = gpuprof("stats", TRACES / name, "-r", all_reports(), "-f", "json")
    reports = json.loads(done.stdout)

    def total(of, key):
        return sum(row[key] or 0 for row in reports[of])

    assert total("idle-scopes", "idle_ns") == total("devices", "idle_ns")
    for key in ("span_ns", "busy_ns", "compute_ns", "overlap_ns"):
        assert total("utilization", key) == total("devices", key)
    assert total("memory-scopes", "at_peak_bytes") == total("memory", "peak_bytes")
    directed = [
        row for row in reports["copies"] if row["kind"] not in ("memset", "Unknown")
    ]
    copied = [row for row in reports["matrix"] if row["kind"] != "nccl"]
    assert sum(row["count"] for row in copied) == sum(row["count"] for row in directed)
    assert all(row["idle_ns"] is None or row["idle_ns"] >= 0 for row in reports["steps"])
    assert all(row["total_ns"] > 0 for row in reports["critical-path"])


@pytest.mark.parametrize(
    "name", ["v100_ns_resolution_annotations", "a100_ddp_nccl_metadata"]
)
def test_occupancy_is_what_pytorch_estimates(name):
    weighted = defaultdict(Counter)
    for event in events_of(f"kineto/{name}.json.gz"):
        # Its estimate is zero for a kernel that opted in to more shared memory.
        if event.get("cat") == "kernel" and event["args"]["shared memory"] <= 48 << 10:
            percent = event["args"]["est. achieved occupancy %"]
            weighted[event["name"]].update(us=event["dur"], sum=event["dur"] * percent)
    rows = report("kernels", TRACES / f"kineto/{name}.json.gz")
    ours = {row["name"]: 100 * row["grid_occupancy"] for row in rows}
    compared = [kernel for kernel in weighted if not kernel.startswith("_Z")]
    assert len(compared) > 40
    for kernel in compared:
        known = weighted[kernel]["sum"] / weighted[kernel]["us"]
        assert ours[kernel] == pytest.approx(known, abs=0.51), kernel


@pytest.mark.parametrize(
    "name", ["h100_qwen_missing_launches", "v100_nccl_large_rank1_of2"]
)
def test_the_peak_is_the_most_that_pytorch_had_allocated(name):
    totals = [
        event["args"]["Total Allocated"]
        for event in events_of(f"kineto/{name}.json.gz")
        if event.get("name") == "[memory]" and event["args"]["Device Type"] == 1
    ]
    [row] = report("memory", TRACES / f"kineto/{name}.json.gz")
    assert row["peak_bytes"] == max(totals)
    assert row["allocations"] + row["frees"] == len(totals)


def test_steps_are_pytorchs():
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
def test_the_advice_leads_with_what_binds_the_program(name, rule):
    assert next(iter(findings(TRACES / name))) == rule


def test_a_loader_with_workers_gets_no_blame():
    assert "data-loader" not in findings(TRACES / "kineto/resnet50_2020_bare_array.json.gz")


def test_nvprofs_text_gives_the_known_answers():
    name = "nvprof_text/v100_bfs_unified_memory_gpu_trace.txt"
    trace, known = TRACES / name, FILES[name]["computed"]["by_name"]
    ours = by_name("kernels", trace)
    for kind, row in by_name("copies", trace).items():
        spelt = f"[CUDA memcpy {kind}]".replace(
            "CUDA memcpy UVM_", "Unified Memory Memcpy "
        )
        ours[spelt] = row
    assert len(ours) == 5
    for key, row in ours.items():
        assert (row["count"], row["total_ns"]) == (
            known[key]["rows"],
            known[key]["total_ns"],
        )
        # Each rounded size is taken to the nearest byte.
        assert row.get("bytes", 0) == pytest.approx(known[key]["bytes"], abs=row["count"])
    gpu, host = report("unified-memory", trace)
    published = FILES[name]["published"]
    assert gpu["bytes"] == published["unified_memory_HtoD_bytes"]
    assert gpu["fault_ns"] == known["[Unified Memory GPU page faults]"]["total_ns"]
    assert host["faults"] == published["cpu_page_faults"]


def test_nvprofs_calls_have_names_and_ranges_their_work():
    trace = TRACES / "nvprof/v100_language_model_nvtx.nvvp.gz"
    assert by_name("api", trace)["cudaLaunchKernel"]["count"] == 160
    assert sum(row["count"] for row in report("launches", trace)) == 160
    assert any(row["gpu_ops"] for row in report("scopes", trace))
