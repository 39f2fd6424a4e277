"""Tests hardware counters: --metrics, --sample-gpu, --sample-pc and `gpuprof metrics`.

NVIDIA's real CUPTI, which needs no GPU for this, lists the metrics and schedules their
passes. Counter values come from the simulator (tests/sim/cupti_counters.cc), so the
expected values follow from its formulas and from tests/programs/counted_kernels.cc.

The program's default case, "mix", launches TRIAD, "other" and an NCCL kernel four times
each on GPU 0, and "other" once more on GPU 1. The simulated GPU peaks at 40 TFLOP/s and 2
TB/s. PC sampling gives each launch 8 instructions with 4 samples each. NVSIM_* variables
change the simulator (see docs/testing.md).

A pass is one execution of a kernel, with as many counters as the GPU can read at once.
--replay lets gpuprof rerun a kernel for metrics that need several passes. --sample-gpu
samples the activity of the whole GPU. --sample-pc samples each warp's instruction and its
stall reason, which is "selected" if the warp was not stalled.
"""

import json
import re
import shutil
from collections import Counter

import pytest
from browser import open_page
from conftest import (
    BIN,
    BUILD,
    SOURCE,
    by_name,
    column,
    gpuprof,
    needs,
    nvcc,
    profile,
    report,
    run,
    simulator,
    table,
    unsanitized,
)

PROGRAM = BIN / "counted_kernels"
TRIAD = "blas::triad(float*)"
# The threads and the duration of one launch of TRIAD. The simulator counts one FMA and 12
# bytes of DRAM traffic per thread.
THREADS, LAUNCH_NS = 256_000, 6000
(REAL_CUPTI,) = SOURCE.glob(".deps/cupti-13.0/nvidia/*/lib/libcupti.so.13")
pytestmark = [pytest.mark.slow, unsanitized]


def profile_counters(*flags, arguments=("mix",), **settings):
    """Profiles PROGRAM on the simulator. `settings` are environment variables."""
    return profile("-f", *flags, PROGRAM, *arguments, env=simulator(**settings))


def list_metrics(*arguments, **options):
    """Runs `gpuprof metrics` with the real CUPTI.

    It prints JSON with the table "sets", or with --name the table "metrics". A set is a
    named group of metrics, such as "memory", that --metrics accepts.
    """
    flags = ["--cupti-library", REAL_CUPTI, "--format", "json"]
    return gpuprof("metrics", *flags, *arguments, **options)


@pytest.mark.parametrize("chip", ["GA100", "GH100", "gb100"])
def test_metric_sets_have_the_expected_sizes_and_passes(chip):
    sets = {
        row["name"]: row for row in json.loads(list_metrics("--chip", chip).stdout)["sets"]
    }
    extra_metrics = 3 if chip == "gb100" else 0
    assert {name: len(row["metrics"].split()) for name, row in sets.items()} == {
        "memory": 4,
        "occupancy": 2,
        "flops": 9 + extra_metrics,
        "zero-copy": 4,
        "roofline": 17 + extra_metrics,
        "limits": 7,
        "(sample-gpu)": 4,
    }
    assert {name for name, row in sets.items() if row["passes"] != 1} == {
        "roofline",
        "limits",
    }


@pytest.mark.parametrize("chip", ["TU104", "GA102", "AD102", "GB202"])
def test_gpu_sampling_needs_one_pass_on_other_chips(chip):
    row = json.loads(list_metrics("--chip", chip).stdout)["sets"][-1]
    assert (row["name"], row["passes"]) == ("(sample-gpu)", 1)


def test_nvperf_host_library_is_loaded_from_cuptis_folder():
    stderr = list_metrics("--chip", "GH100", env={"LD_DEBUG": "libs"}).stderr
    loaded = re.findall(r"calling init: (\S+)/libnvperf_host", stderr)
    assert loaded == [str(REAL_CUPTI.parent)]


def test_listed_metrics_of_a_chip_can_be_requested():
    rows = json.loads(list_metrics("--chip", "GH100", "--name", "dram__").stdout)["metrics"]
    assert "dram__bytes_read.sum" in {row["name"] for row in rows}
    assert all(row["description"] for row in rows)
    requested = ",".join(row["name"] for row in rows)
    (combined,) = json.loads(list_metrics("--chip", "GH100", requested).stdout)["sets"]
    assert len(combined["metrics"].split()) == len(rows)
    assert "GA100" in list_metrics("--chip", "A100", status=1).stderr
    assert (
        "has no metric no__such"
        in list_metrics("--chip=GA100", "no__such", status=1).stderr
    )


def test_roofline_and_limits_match_the_simulated_counts():
    warnings = profile_counters("--metrics=roofline,limits", "--replay").stderr
    assert "not those of a normal run" in warnings
    roof = by_name("roofline", "run.gpuprof")
    # NCCL kernels, launches during stream capture and graph launches are not measured.
    assert column(roof, "count") == {TRIAD: 4, "other": 5}
    rate = 2 * THREADS / LAUNCH_NS * 1e9
    assert roof[TRIAD] == pytest.approx(
        {
            "name": TRIAD,
            "precision": "fp32",
            "count": 4,
            "flops": 4 * 2 * THREADS,
            "bytes": 4 * 12 * THREADS,
            "flops_per_byte": 1 / 6,
            "flops_per_s": rate,
            "peak_flops_per_s": 40e12,
            "peak_bytes_per_s": 2e12,
            "declared": False,
            "roof": "bandwidth",
            "roof_share": rate / (2e12 / 6),
        }
    )
    limits = by_name("limits", "run.gpuprof")[TRIAD]
    assert limits["bytes_per_s"] == pytest.approx(6 * rate)
    assert (limits["limit"], limits["achieved_occupancy"]) == ("bandwidth", 0.75)
    assert by_name("kernels", "run.gpuprof")["ncclDevKernel_AllReduce"]["count"] == 4

    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    assert report("metrics", "copy.gpuprof") == report("metrics", "run.gpuprof")


def test_kernel_without_memory_traffic_is_under_the_compute_roof():
    profile_counters("--metrics=roofline", "--replay", NVSIM_BYTES="0")
    row = by_name("roofline", "run.gpuprof")[TRIAD]
    assert (row["roof"], row["flops_per_byte"]) == ("compute", None)
    assert row["roof_share"] == pytest.approx(row["flops_per_s"] / 40e12)


@pytest.mark.parametrize(
    ("compute", "memory", "limit"),
    [(85, 20, "compute"), (59, 59, "latency"), (65, 70, "balanced"), (78, 82, "bandwidth")],
)
def test_limit_follows_from_compute_and_memory_throughput(compute, memory, limit):
    shares = {"NVSIM_COMPUTE": str(compute), "NVSIM_MEMORY": str(memory)}
    profile_counters("--metrics=limits", "--replay", **shares)
    assert by_name("limits", "run.gpuprof")[TRIAD]["limit"] == limit


@pytest.mark.parametrize(
    ("kernels", "counts"),
    [
        # The syntax is NAME or CONTEXT:STREAM:NAME:INVOCATION. On GPU 0 (context 1),
        # "other" runs on stream 8. GPU 1 has context 2.
        ("blas::triad", {TRIAD: 4}),
        ("::blas::triad:[2-4]", {TRIAD: 3}),
        (":::1", {TRIAD: 1, "other": 2}),
        (r"1:8::\d", {"other": 4}),
        ("2:::", {"other": 1}),
        ("nccl", {}),
    ],
)
def test_kernels_flag_accepts_nvprofs_filter_syntax(kernels, counts):
    result = profile_counters("--metrics=memory", "--kernels", kernels)
    assert column(by_name("limits", "run.gpuprof"), "count") == counts
    assert ("there was no launch to measure" in result.stderr) == (counts == {})


def test_launches_of_other_threads_do_not_affect_a_measurement():
    profile_counters("--metrics=flops", arguments=["threads"])
    assert column(by_name("roofline", "run.gpuprof"), "flops") == {
        name: 200 * 2 * THREADS for name in ("first", "second")
    }


@pytest.mark.parametrize("chip", ["GH100", "GB100"])
def test_zero_copy_traffic_appears_in_the_matrix(chip):
    # Per thread, the simulator counts one 32-byte sector read from the host, and half a
    # sector written to peers.
    profile_counters("--metrics=zero-copy", "--kernels=triad", NVSIM_CHIP=chip)
    rows = report("matrix", "run.gpuprof")
    assert set(table(rows, "kind", "src", "dst", "count", "bytes")) == {
        ("zero-copy", "host", "gpu0", 4, 4 * 32 * THREADS),
        ("zero-copy", "gpu0", "peers", 4, 4 * 16 * THREADS),
    }


def test_pcie_and_nvlink_counters_can_be_collected():
    profile_counters(
        "--metrics=pcie__read_bytes.sum,nvlrx__bytes.sum", "--replay", "--kernels=triad"
    )
    assert set(table(report("metrics", "run.gpuprof"), "metric", "count")) == {
        ("pcie__read_bytes.sum", 4),
        ("nvlrx__bytes.sum", 4),
    }


@pytest.mark.parametrize(
    ("variable", "value", "name"),
    [
        ("GPUPROF_METRICS", "memory", "limits"),
        ("GPUPROF_SAMPLE_GPU", "on", "activity"),
        ("GPUPROF_SAMPLE_PC", "on", "stalls"),
    ],
)
def test_build_with_newer_headers_works_with_an_older_cupti(variable, value, name):
    # sim/gpuprof-13.5 holds a libgpuprof.so compiled with the headers of CUPTI 13.5, and
    # simulator() provides CUPTI 13.0. `name` is the report that `variable` fills.
    env = simulator(GPUPROF_OUTPUT="run.gpuprof", **{variable: value})
    env["LD_LIBRARY_PATH"] += f":{BUILD}/sim/gpuprof-13.5"
    assert "gpuprof-13.5/libgpuprof.so" in run("ldd", PROGRAM, env=env).stdout
    assert "without counters" not in run(PROGRAM, "mix", env=env).stderr
    assert report(name, "run.gpuprof")


@pytest.mark.parametrize(
    ("flag", "settings", "remedy"),
    [
        # NVSIM_FAIL_<function> gives a CUptiResult: 15 is NOT_INITIALIZED, 26
        # HARDWARE_BUSY, 35 INSUFFICIENT_PRIVILEGES and 43 MIG_DEVICE_NOT_SUPPORTED.
        ("--metrics=limits", {}, "allow that with --replay"),
        ("--metrics=no__such", {}, "GH100 has no metric no__such"),
        ("--metrics=memory", {"cupti": "12.1"}, "CUDA 12.6 update 2"),
        ("--metrics=memory,pcie__read_bytes.sum", {}, "need a run without other metrics"),
        ("--sample-gpu", {"NVSIM_CUPTI_VERSION": "24"}, "CUDA 12.8 update 1"),
        ("--sample-pc", {"NVSIM_CUPTI_VERSION": "24"}, "CUDA 12.8 update 1"),
        ("--sample-pc", {"NVSIM_STALL_REASONS": "0"}, "reports no stall reasons"),
        (
            "--metrics=memory",
            {"NVSIM_FAIL_cuptiProfilerInitialize": "15"},
            "libnvperf_host",
        ),
        ("--metrics=memory", {"NVSIM_FAIL_cuptiRangeProfilerEnable": "43"}, "under MIG"),
        ("--metrics=memory", {"NVSIM_FAIL_cuptiProfilerInitialize": "35"}, "NVreg_"),
        ("--metrics=memory", {"NVSIM_FAIL_cuptiRangeProfilerStart": "26"}, "dcgmi"),
        ("--sample-gpu", {"NVSIM_FAIL_cuptiPmSamplingStart": "26"}, "dcgmi"),
        ("--sample-pc", {"NVSIM_FAIL_cuptiPCSamplingGetStallReasons": "35"}, "NVreg_"),
    ],
)
def test_counter_failure_warns_once_with_a_remedy_and_tracing_continues(
    flag, settings, remedy
):
    option, _, value = flag.removeprefix("--").partition("=")
    variable = "GPUPROF_" + option.upper().replace("-", "_")
    env = simulator(GPUPROF_OUTPUT="run.gpuprof", **{variable: value or "on"}, **settings)
    assert run(PROGRAM, "mix", env=env).stderr.count(remedy) == 1
    assert gpuprof("stats", "run.gpuprof").stderr.count(remedy) == 1
    assert by_name("kernels", "run.gpuprof")[TRIAD]["count"] == 4
    assert report("metrics", "run.gpuprof") == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metrics=speed"], "must be a list of memory"),
        (["--metrics=memory", "--kernels=::(:"], "regular expression"),
        (["--kernels=triad"], "needs GPUPROF_METRICS"),
        (["--sample-pc", "--sample-gpu"], "at a time"),
    ],
)
def test_invalid_counter_flags_are_rejected(flags, message):
    assert message in profile(*flags, "true", status=2).stderr


@pytest.mark.parametrize("chip", ["GA100", "GH100"])
def test_device_wide_sampling_reports_unit_activity(chip):
    assert "tensor cores" in profile_counters("--sample-gpu", NVSIM_CHIP=chip).stderr
    rows = report("activity", "run.gpuprof")
    for device in (0, 1):
        device_rows = [row for row in rows if row["device"] == device]
        # "mix" sleeps for 150 ms, and the simulator reports the constant shares below.
        assert device_rows[-1]["end_ns"] - device_rows[0]["start_ns"] >= 149e6
    for shares in table(rows, "sm_active", "tensor_active", "dram_active"):
        assert shares == pytest.approx((0.8, 0.4, 0.3))


def test_turing_samples_only_the_metrics_that_fit_one_pass():
    profile_counters("--sample-gpu", NVSIM_CHIP="TU104")
    row = report("activity", "run.gpuprof")[0]
    assert row["sm_active"] == pytest.approx(0.8)
    assert (row["tensor_active"], row["dram_active"]) == (None, None)


def test_slow_evaluation_of_samples_does_not_block_recording():
    # The case "starve" runs three kernels of 400 ms. NVSIM_EVALUATION_NS is how long the
    # simulated CUPTI takes to evaluate one sample.
    profile_counters("--sample-gpu", arguments=["starve"], NVSIM_EVALUATION_NS="1200000")
    assert by_name("kernels", "run.gpuprof")["long"]["count"] == 3
    rows = report("activity", "run.gpuprof")
    assert rows[-1]["end_ns"] - rows[0]["start_ns"] >= 3 * 400e6 - 2e6


@needs("cuda_program")
def test_stalls_are_attributed_to_the_source_lines_of_a_real_cubin():
    source = SOURCE / "tests/unchanged/two_lines.cu"
    run(nvcc(), "-cubin", "-arch=sm_90", "-lineinfo", source, "-o", "k.cubin")
    decoded = run("readelf", "--debug-dump=decodedline", "k.cubin").stdout
    rows = re.findall(r"two_lines\.cu +(\d+|-) +(0x[0-9a-f]+|0)\b", decoded)
    starts = [(int(address, 16), line) for line, address in rows]
    # The expected instructions per line come from the line table. Each has 16 bytes.
    instructions = Counter()
    for (start, line), (end, _) in zip(starts, starts[1:], strict=False):
        instructions[f"two_lines.cu:{line}"] += (end - start) // 16
    assert {"two_lines.cu:3", "two_lines.cu:4"} <= set(instructions)

    arguments = ("cubin", "k.cubin", "TwoLines")
    profile_counters(
        "--sample-pc", arguments=arguments, NVSIM_INSTRUCTIONS=str(instructions.total())
    )
    # In each of two launches, every instruction gets three stall samples and one
    # "selected" sample.
    assert set(
        table(report("stalls-lines", "run.gpuprof"), "line", "reason", "samples")
    ) == {
        (line, reason, 2 * times * size)
        for line, size in instructions.items()
        for reason, times in [("long_scoreboard", 3), ("selected", 1)]
    }
    assert table(report("stalls", "run.gpuprof"), "name", "reason", "kernel_share") == [
        ("TwoLines", "long_scoreboard", 0.75),
        ("TwoLines", "selected", 0.25),
    ]


def test_program_with_a_sanitizer_runs_without_counters():
    runtime = run("gcc", "-print-file-name=libasan.so").stdout.strip()
    env = simulator(LD_PRELOAD=runtime, ASAN_OPTIONS="detect_leaks=0")
    result = run(PROGRAM, "mix", env={**env, "GPUPROF_METRICS": "memory"})
    assert "cannot run under a sanitizer" in result.stderr


@pytest.mark.parametrize("loss", ["NVSIM_DROPPED_SAMPLES", "NVSIM_DISCARDED_PCS"])
def test_stalls_without_line_info_are_kept_and_dropped_samples_reported(loss):
    assert "dropped samples" in profile_counters("--sample-pc", **{loss: "5"}).stderr
    rows = report("stalls-lines", "run.gpuprof")
    assert sum(row["samples"] for row in rows if row["name"] == "other") == 5 * 8 * 4
    assert {row["line"] for row in rows} == {None}


def test_pc_sampling_keeps_the_default_buffer_size_on_sm_120():
    assert "dropped" not in profile_counters("--sample-pc", NVSIM_CHIP="GB202").stderr
    rows = report("stalls-lines", "run.gpuprof")
    assert sum(row["samples"] for row in rows if row["name"] == "other") == 5 * 8 * 4


# NVSIM_WEDGES_ONCE makes the first read of samples fail, and every later read too until
# sampling is restarted.
def test_pc_sampling_restarts_after_a_read_error_that_persists():
    env = simulator(
        GPUPROF_OUTPUT="run.gpuprof", GPUPROF_SAMPLE_PC="on", NVSIM_WEDGES_ONCE="1"
    )
    # Samples are fetched five times a second.
    run(BIN / "phases", "gpu=0", "pause=2000", "gpu=0", env=env)
    assert "dropped samples" in gpuprof("stats", "run.gpuprof").stderr
    # Only the second launch has samples.
    assert sum(row["samples"] for row in report("stalls", "run.gpuprof")) == 8 * 4


def test_diff_compares_counters():
    profile_counters("--metrics=memory")
    shutil.move("run.gpuprof", "before.gpuprof")
    # NVSIM_BYTES replaces the 12 bytes per thread.
    profile_counters("--metrics=memory", NVSIM_BYTES="18")
    text = gpuprof("diff", "before.gpuprof", "run.gpuprof", "--format=json").stdout
    rows = [row for row in json.loads(text)["diff-metrics"] if row["name"] == TRIAD]
    assert table(rows[:2], "metric", "verdict", "change") == [
        ("dram__bytes.sum", "higher", 0.5),
        ("dram__bytes.sum.peak_sustained", "same", 0),
    ]

    # "Before" now has two runs, of 12 and 13 bytes per thread, and "after" has only one.
    # So the noise cannot be estimated between runs. It is estimated between launches,
    # whose counter values are equal within a run.
    shutil.move("run.gpuprof", "after.gpuprof")
    profile_counters("--metrics=memory", NVSIM_BYTES="13")
    runs = ["before.gpuprof", "after.gpuprof", "--before", "run.gpuprof"]
    rows = json.loads(gpuprof("diff", "--format=json", *runs).stdout)["diff-metrics"]
    row = next(row for row in rows if row["name"] == TRIAD)
    assert table([row], "metric", "verdict", "before") == [
        ("dram__bytes.sum", "higher", 12.5 * THREADS)
    ]


@pytest.mark.browser
def test_html_report_draws_the_roofline_and_unit_activity():
    profile_counters("--metrics=roofline", "--replay")
    gpuprof("report", "run.gpuprof")
    with open_page() as page:
        assert page.locator("#roofline polyline").count() == 1
        page.locator("#roofline circle").last.hover()
        # TRIAD moves 12 x THREADS bytes in LAUNCH_NS, which is 512 GB/s of 2 TB/s.
        assert "25.6% of the bandwidth roof" in page.inner_text("#tip")
    profile_counters("--sample-gpu")
    gpuprof("report", "run.gpuprof", "-o", "units.html")
    with open_page("units.html") as page:
        # Two GPUs with three metrics each.
        assert page.locator("#activity svg").count() == 2 * 3
