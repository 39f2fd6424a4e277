"""Tests GPUPROF_DETAIL=summary, which keeps sums and histograms instead of events.

Most tests run tests/programs/long_run.cc, whose clock moves only as the program says, so
that the expected values follow from its input. The "recent file" holds the sums of each
flush since the summary's last interval.
"""

import contextlib
import itertools
import json
import math
import os
import random
import re
import signal
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from conftest import (
    BIN,
    by_name,
    column,
    findings,
    gpuprof,
    report,
    run,
    simulator,
    table,
    unsanitized,
    wait_until,
)
from nvml import machine, paused_phases, running
from recordings import TRACES, needs_recordings

SUMMARY = {"GPUPROF_DETAIL": "summary"}
KERNELS_PER_SECOND = 10_000
LAUNCH_INTERVAL_NS = 10**9 // KERNELS_PER_SECOND


def long_run(*arguments, output="run.gpuprof", **env):
    run(BIN / "long_run", *arguments, env={"GPUPROF_OUTPUT": output, **env})


def replay(kernels, output, **env):
    """Records `kernels`, a list of (name, duration in ns, stream), at 10,000 a second."""
    names = {name: i for i, name in enumerate(dict.fromkeys(k[0] for k in kernels))}
    Path("names").write_text("".join(f"{name}\n" for name in names))
    Path("kernels").write_text("".join(f"{names[n]} {ns} {s}\n" for n, ns, s in kernels))
    long_run("kernels", output=output, **{**simulator(NVSIM_INSTANT_CALLS="1"), **env})


def check_distributions(trace, kernels):
    durations = defaultdict(list)
    for name, ns, _ in kernels:
        durations[name].append(ns)
    rows = by_name("kernels", trace)
    assert rows.keys() == durations.keys()
    for name, values in durations.items():
        values.sort()
        row = rows[name]
        exact = (len(values), sum(values), values[0], values[-1])
        assert table([row], "count", "total_ns", "min_ns", "max_ns") == [exact]
        assert row["median_ns"] == pytest.approx(statistics.median(values), rel=0.01)
        p99 = values[math.ceil(0.99 * len(values)) - 1]
        assert row["p99_ns"] == pytest.approx(p99, rel=0.01)
        if len(values) > 1:
            assert row["stddev_ns"] == pytest.approx(statistics.stdev(values), abs=2)


def random_kernels(count):
    """Returns kernels that overlap on three streams, of which one communicates."""
    generator = random.Random(1)
    names = [("gemm", 7), ("relu", 8), ("ncclDevKernel_AllReduce", 9)]
    return [
        (name, 1 + int(generator.lognormvariate(10.5, 1.2)), stream)
        for name, stream in generator.choices(names, k=count)
    ]


def union_ns(intervals):
    total = end = 0
    for start, stop in sorted(intervals):
        total += max(stop, end) - max(start, end)
        end = max(stop, end)
    return total


@unsanitized
@pytest.mark.parametrize(
    "env",
    [
        {**SUMMARY, "GPUPROF_SUMMARY_INTERVAL": "2s"},
        {**SUMMARY, "GPUPROF_RING": "64K"},
        {"RANK": "1", "WORLD_SIZE": "2", "GPUPROF_DETAIL_RANKS": "0"},
    ],
)
def test_summary_has_exact_sums_and_close_quantiles(env):
    kernels = random_kernels(55_000)
    replay(kernels, "run.gpuprof", **env)
    check_distributions("run.gpuprof", kernels)

    gpu_ns = Counter()
    for number, (_, ns, _) in enumerate(kernels):
        gpu_ns[f"layer {number % 8}"] += ns
    scopes = by_name("scopes", "run.gpuprof")
    assert column(scopes, "gpu_ns") == gpu_ns
    assert set(table(scopes.values(), "count", "gpu_ops", "median_ns", "gpu_span_ns")) == {
        (55_000 / 8, 55_000 / 8, 30_000, None)
    }

    spans = [
        (name, number * LAUNCH_INTERVAL_NS, number * LAUNCH_INTERVAL_NS + ns)
        for number, (name, ns, _) in enumerate(kernels)
    ]
    (gpu,) = report("devices", "run.gpuprof")
    busy_ns = union_ns(span[1:] for span in spans)
    compute_ns = union_ns(span[1:] for span in spans if "nccl" not in span[0])
    assert table([gpu], "span_ns", "busy_ns", "compute_ns", "exposed_comm_ns") == [
        (max(span[2] for span in spans), busy_ns, compute_ns, busy_ns - compute_ns)
    ]
    assert gpu["comm_ns"] == union_ns(span[1:] for span in spans if "nccl" in span[0])
    steps = report("steps", "run.gpuprof")
    # The last step ends with its last scope, without the 70 us that follow each scope.
    durations = [10**8] * 54 + [10**8 - 70_000]
    assert table(steps, "step", "duration_ns") == list(enumerate(durations))
    assert "The GPU was idle for" in gpuprof("advise", "run.gpuprof").stdout

    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    for name in ["kernels", "scopes", "devices", "steps"]:
        assert report(name, "copy.gpuprof") == report(name, "run.gpuprof")


def real_kernels():
    """Returns the kernels of real PyTorch recordings, under the 200 most common names."""
    kernels = []
    for name in [
        "v100_nccl_large_rank1_of2",
        "b200_eager_rank0_of8",
        "v100_resnet50_2021_loader_bound",
        "a100_ddp_nccl_metadata",
        "h100_qwen_missing_launches",
    ]:
        trace = TRACES / "kineto" / f"{name}.json.gz"
        gpuprof("export", trace, "--kind", "kernel", "-o", f"{name}.jsonl")
        with open(f"{name}.jsonl") as lines:
            kernels += [(k["name"], k["duration_ns"]) for k in map(json.loads, lines)]
    common = dict(Counter(name for name, _ in kernels).most_common(200))
    assert len(common) == 200
    return [kernel for kernel in kernels if kernel[0] in common]


@pytest.mark.slow
@unsanitized
@needs_recordings
def test_day_of_real_kernels_takes_under_50_megabytes():
    # The recordings are repeated for one summary interval. Scaling each duration by up to
    # 5% keeps the repeats from falling into the same buckets.
    seconds, generator = 120, random.Random(1)
    kernels = [
        (name, 1 + int(ns * generator.uniform(0.95, 1.05)), 7)
        for name, ns in itertools.islice(
            itertools.cycle(real_kernels()), seconds * KERNELS_PER_SECOND
        )
    ]
    replay(kernels, "run.gpuprof", **machine(), **SUMMARY)
    check_distributions("run.gpuprof", kernels)
    assert report("telemetry", "run.gpuprof")
    megabytes_per_day = Path("run.gpuprof").stat().st_size * 86_400 / seconds / 1e6
    print(f"{megabytes_per_day:.1f} MB a day")
    assert megabytes_per_day < 50


@unsanitized
def test_drift_over_days_is_shown_and_its_scope_is_named():
    long_run("steps", 6, 3, **SUMMARY)
    rows = report("drift", "run.gpuprof")
    assert [row["start_ns"] / 3600e9 for row in rows[:12]] == list(range(0, 144, 12))
    for number, row in enumerate(rows[:12]):
        assert row["step_ns"] == pytest.approx(
            (10 + 3 * (number + 0.5) / 12) * 1e9, rel=0.002
        )
    drift = findings("run.gpuprof")["drift"]
    assert drift["scope"] == "update"
    gpuprof("report", "run.gpuprof", "-o", "page.html")

    long_run("steps", 6, 0, output="steady.gpuprof", **SUMMARY)
    assert {row["step_ns"] for row in report("drift", "steady.gpuprof")} == {10**10}
    assert "drift" not in findings("steady.gpuprof")
    changes = gpuprof("diff", "steady.gpuprof", "run.gpuprof", "--by", "mean").stdout
    # Later steps are longer, so there are fewer of them, and the mean grows by 35.9%.
    assert re.search(r"slower +35\.9% .* update\n", changes), changes
    assert re.search(r"same +0\.0% .* forward\n", changes), changes


@unsanitized
@pytest.mark.parametrize("env", [{}, SUMMARY, {"GPUPROF_ROTATE": "64K"}])
def test_ranges_that_stay_open_cost_nothing_per_interval(env):
    long_run("ranges", 100_000, output="job", **env)
    connection = by_name("scopes", "job")["connection"]
    assert table([connection], "count", "open", "min_ns", "max_ns") == [
        (50_000, 50_000, 20_000 * 10**9, 20_000 * 10**9)
    ]
    # Listing the ranges in each of the 100 intervals would take over 1 MB.
    assert sum(file.stat().st_size for file in Path("job").iterdir()) < 100_000


def test_running_summary_is_read_up_to_its_last_flush():
    env = {**SUMMARY, "GPUPROF_FLUSH_INTERVAL": "5ms", "GPUPROF_SUMMARY_INTERVAL": "40ms"}
    env |= {"GPUPROF_OUTPUT": "run.gpuprof", "GPUPROF_JOURNAL": "off"}
    command = [BIN / "killed", "0"]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            wait_until(lambda: "work 0" in by_name("scopes", "run.gpuprof"))
            counts = []
            # The recent file is replaced many times during these reads.
            for _ in range(60):
                counts.append(by_name("scopes", "run.gpuprof")["work 0"]["count"])
                ended = int.from_bytes(Path("counts").read_bytes()[8:16], "little")
                assert counts[-1] <= ended + 1
        finally:
            process.kill()
    assert counts == sorted(counts), str(counts)
    assert counts[0] < counts[-1]
    assert report("scopes", *Path().glob("run.*")) == report("scopes", "run.gpuprof")
    assert report("overview", ".")[0]["missing_chunks"] == 0


@pytest.mark.slow
def test_summary_that_is_older_than_its_recent_file_shows_the_gap():
    env = {**SUMMARY, "GPUPROF_FLUSH_INTERVAL": "5ms", "GPUPROF_SUMMARY_INTERVAL": "400ms"}
    env |= {"GPUPROF_OUTPUT": "run.gpuprof", "GPUPROF_JOURNAL": "off"}
    with running(BIN / "killed", 0, env=env) as process:
        process.stdout.readline()
        early = Path("run.gpuprof").read_bytes()
        # A recent file repeats up to 5 s of the earlier ones, which would close the gap.
        time.sleep(7)
        late = b""
        while len(late) < 4096:
            with contextlib.suppress(FileNotFoundError):
                late = Path("run.gpuprof.recent").read_bytes()
    Path("run.gpuprof").write_bytes(early)
    Path("run.gpuprof.recent").write_bytes(late)
    assert report("overview", "run.gpuprof")[0]["missing_chunks"] == 1
    assert report("scopes", "run.gpuprof.recent") == report("scopes", "run.gpuprof")


@pytest.mark.parametrize("kept", [0, 1], ids=["whole file", "end"])
def test_damaged_recent_file_is_reported(kept):
    env = machine() | SUMMARY | {"GPUPROF_FLUSH_INTERVAL": "5ms"}
    with paused_phases("first=1", "stop", "start", "second=1", "wait", env=env):
        wait_until(lambda: "second" in by_name("scopes", "run.gpuprof"))
        Path("copy.gpuprof").write_bytes(Path("run.gpuprof").read_bytes())
        recent = Path("run.gpuprof.recent").read_bytes()
    Path("copy.gpuprof.recent").write_bytes(recent * kept + b"?" * 300)
    assert re.search(
        r"300 damaged bytes|damaged bytes.* 300", gpuprof("stats", "copy.gpuprof").stderr
    )


def test_second_window_of_a_running_summary_has_no_gap():
    env = machine() | SUMMARY | {"GPUPROF_FLUSH_INTERVAL": "5ms"}
    with paused_phases("first=1", "stop", "start", "second=1", "wait", env=env):
        wait_until(lambda: "second" in by_name("scopes", "run.gpuprof"))
        assert column(by_name("scopes", "run.gpuprof"), "count")["first"] == 1
        assert report("overview", "run.gpuprof")[0]["missing_chunks"] == 0


def test_finished_summary_is_one_file():
    run(BIN / "whole_api_cc", env={"GPUPROF_OUTPUT": "full.gpuprof"})
    run(BIN / "whole_api_cc", env={"GPUPROF_OUTPUT": "summary.gpuprof", **SUMMARY})
    assert list(map(str, Path().glob("summary*"))) == ["summary.gpuprof"]
    for name in ["tree", "counters", "marks"]:
        assert sorted(table(report(name, "summary.gpuprof"), "name", "count")) == sorted(
            table(report(name, "full.gpuprof"), "name", "count")
        )


def test_touching_the_request_file_saves_the_ring_beside_the_summary():
    env = {**SUMMARY, "GPUPROF_RING": "1M", "GPUPROF_OUTPUT": "job"}
    command = [BIN / "killed", "0"]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            request = Path("job/save-rings")
            snapshots = Path("job/snapshots")
            # The process takes a file that it finds at its first look for an old request.
            seconds = itertools.count(1_800_000_000)
            wait_until(
                lambda: request.touch()
                or os.utime(request, (0, next(seconds)))
                or list(snapshots.glob("*"))
            )
            snapshot = min(snapshots.iterdir())
            wait_until(lambda: report("overview", snapshot)[0]["finished"])
        finally:
            process.send_signal(signal.SIGKILL)
    assert re.fullmatch(r"killed\.20270115-080\d\d\dZ\.gpuprof", snapshot.name)
    assert not report("overview", snapshot)[0]["totals_only"]
    # The folder stands for the summary alone, so nothing counts twice.
    assert [row["totals_only"] for row in report("overview", "job")] == [True]
