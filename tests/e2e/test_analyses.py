"""Tests the reports on idle time, steps, the critical path, memory and ranks.

Most traces are synthetic (see timeline.py), so the expected values follow from the times
that each test puts in. One test compares random traces with a brute-force count.

Timeline (timeline.py) takes microseconds: kernel(launch, start, end) adds a 2 us launch
call and its kernel. training_loop() (timeline.py) has five steps, numbered from 10. Each
loads data for 300 us (step 13 for 900 us). Then, in a scope "round" of 600 us, it copies
for 50 us, runs "gemm" for 400 us and all-reduces for 100 us. allreduce_job() takes each
rank's compute time, after which the ranks wait for the slowest in an all-reduce.
"""

import gzip
import json
import os
import pty
import random
import select
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from conftest import (
    BIN,
    all_reports,
    by_name,
    findings,
    gpuprof,
    report,
    run,
    simulator,
    table,
)
from timeline import US, Timeline, allreduce_job, training_loop


def sum_us_by(rows, key, value):
    """Sums the column `value` by the column `key`, and converts ns to us."""
    total = Counter()
    for row in rows:
        total[row[key]] += row[value] / US
    return total


def test_each_idle_gap_is_attributed_to_one_cause():
    t = Timeline()
    t.kernel(0, 10, 20)
    t.kernel(3, 49, 60)
    t.kernel(6, 90, 100)
    t.kernel(500, 510, 520)
    t.work("kernel", "orphan", 527, 530, correlation=999)
    t.kernel(600, 610, 620, stream=8)
    # Stream 7 has gaps of 29, 30, 410 and 7 us. Only the 410 us gap ends with a late
    # launch, so it is host_wait_ns. The gaps under 30 us are kernel_wait_ns, the usual
    # delay between queued kernels, and the 30 us gap is other_ns. The 7 us also count as
    # unknown_ns, because "orphan" has no launch call.
    causes = ["host_wait_ns", "kernel_wait_ns", "other_ns", "unknown_ns"]
    assert table(report("idle", t.save()), "stream", *causes) == [
        (7, 410 * US, 36 * US, 30 * US, 7 * US),
        (8, 0, 0, 0, 0),
    ]


def test_idle_time_is_attributed_to_the_launching_threads_scopes():
    t = Timeline()
    t.kernel(0, 10, 100)
    t.scope("prepare", 50, 400)
    t.add("cpu_op", "aten::to", 200, 300)
    t.add("cpu_op", "aten::copy_", 210, 290)
    t.call("cudaMalloc", 220, 280)
    t.scope("unrelated", 0, 2000, tid=2)
    t.kernel(450, 900, 1000)
    t.scope("after the launch", 460, 890)
    # The GPU is idle from 100 to 900 us. Each part is named after where the launching
    # thread was: "scope > outermost operator > CUDA call".
    assert sum_us_by(report("idle-scopes", t.save()), "name", "idle_ns") == {
        "prepare": 200,
        "prepare > aten::to": 40,
        "prepare > aten::to > cudaMalloc": 60,
        "(outside any scope)": 50,
        "cudaLaunchKernel": 2,
        "(the next work was launched already)": 448,
    }
    assert "prepare > aten::to" in gpuprof("stats", "trace.json", "-r", "idle").stdout


def test_utilization_is_binned_and_drawn_as_a_sparkline():
    t = Timeline()
    t.kernel(0, 50, 250)
    t.kernel(4, 200, 350, "nccl", stream=9)
    t.kernel(8, 550, 600)
    rows = report("utilization", t.save(), "--bin", "100us")
    keys = ["start_ns", "span_ns", "busy_ns", "overlap_ns", "exposed_comm_ns"]
    assert [[ns / US for ns in row] for row in table(rows, *keys)] == [
        [0, 50, 50, 0, 0],
        [100, 100, 100, 0, 0],
        [200, 100, 100, 50, 50],
        [300, 100, 50, 0, 50],
        [400, 100, 0, 0, 0],
        [500, 100, 50, 0, 0],
    ]
    text = gpuprof("stats", "trace.json", "-r", "utilization", "--bin", "100us").stdout
    assert "███▄_▄  100 us per block" in text
    assert "__█▄__\n" in text
    result = gpuprof("stats", "trace.json", "-r", "utilization", "--bin", "1ns")
    assert "wider than --bin" in result.stderr


def test_launches_report_queue_time_and_queue_depth():
    t = Timeline()
    for i in range(4):
        t.kernel(10 * i, 100 + 100 * i, 200 + 100 * i)
    t.kernel(1000, 1001, 1002)
    # The fourth kernel waits longest, from 32 to 400 us. The last starts before its call
    # returns, so it is not queued. The queue depths are 1, 2, 3, 4 and 1.
    keys = ["count", "queue_count", "queue_max_ns", "max_depth", "mean_depth"]
    assert table(report("launches", t.save()), *keys) == [(5, 4, 368 * US, 4, 2.2)]


def test_steps_have_a_time_breakdown_and_outliers():
    trace = training_loop().save()
    keys = ["duration_ns", "compute_ns", "exposed_comm_ns", "other_busy_ns", "idle_ns"]
    rows = report("steps", trace)
    usual = (900 * US, 400 * US, 100 * US, 50 * US, 350 * US)
    slow = (1500 * US, *usual[1:4], 950 * US)
    assert table(rows, *keys) == [usual, usual, usual, slow, usual]
    assert [row["step"] for row in rows if row["outlier"]] == [13]
    assert "1.50 ms" in gpuprof("stats", trace, "-r", "steps", "--top", "1").stdout
    rounds = report("steps", trace, "--scope", "round")
    assert table(rounds, "duration_ns", "idle_ns") == [(600 * US, 50 * US)] * 5
    late = report("steps", trace, "--from", "1ms", "--to", "2ms")
    assert table(late, "step", *keys) == [(12, *usual)]


def test_step_marks_of_the_api_delimit_steps():
    # tests/programs/whole_api.cc makes three step marks, which delimit two steps. It has
    # no GPU work, so their idle time is null.
    run(BIN / "whole_api_cc", env={"GPUPROF_OUTPUT": "run.gpuprof"})
    rows = report("steps", "run.gpuprof")
    assert table(rows, "step", "idle_ns") == [(0, None), (1, None)]
    assert rows[0]["start_ns"] + rows[0]["duration_ns"] == rows[1]["start_ns"]


def test_critical_path_crosses_launches_streams_and_synchronizations():
    trace = training_loop().save()
    # Step 13 in us. "host" is the 2 us copy call and the 30 us after the synchronization.
    # "launch" runs from that call to the copy, "gpu-gap" lies between the two kernels,
    # and "wake-up" runs from the last kernel to the return of cudaDeviceSynchronize.
    step = {
        "data-loading": 900,
        "host": 2 + 30,
        "launch": 8,
        "copy": 50,
        "compute": 400,
        "gpu-gap": 5,
        "communication": 100,
        "wake-up": 5,
    }
    path = report("critical-path", trace, "--step", "13")
    assert sum_us_by(path, "kind", "total_ns") == step
    rounds = report("critical-path", trace, "--scope", "round")
    assert sum_us_by(rounds, "kind", "total_ns") == {
        kind: 5 * us for kind, us in step.items() if kind != "data-loading"
    }
    totals = sum_us_by(report("critical-path", trace), "kind", "total_ns")
    assert (totals["data-loading"], totals.total()) == (2100, 5100)
    assert (
        "no step 99"
        in gpuprof("stats", trace, "-r", "critical-path", "--step", "99").stdout
    )


def test_overlapped_work_is_not_on_the_critical_path():
    t = Timeline()
    t.scope("round", 0, 1010)
    t.kernel(0, 2, 1000, "long")
    t.kernel(4, 6, 900, "beside", stream=8)
    t.scope("hidden", 10, 800)
    t.call("cudaDeviceSynchronize", 800, 1010)
    assert sum_us_by(report("critical-path", t.save()), "name", "total_ns") == {
        "round > cudaLaunchKernel": 2,
        "long": 998,
        "cudaDeviceSynchronize": 10,
    }


def test_critical_path_moves_to_the_backward_thread_and_back():
    t = Timeline()
    t.scope("round", 0, 3000)
    t.scope("forward", 0, 500)
    t.kernel(10, 20, 30)
    t.scope("backward", 550, 2500, tid=2)
    t.kernel(600, 610, 620, tid=2)
    t.scope("update", 2560, 3000)
    t.kernel(2600, 2610, 2620)
    path = report("critical-path", t.save(), "--scope", "round")
    times = sum_us_by(path, "name", "total_ns")
    # The 2 us launch call in each scope has its own row, and is not in the scope's time.
    # The path takes 50 us to move to the backward thread, and 60 us to move back.
    assert (times["forward"], times["backward"], times["update"]) == (498, 1948, 438)
    assert times["(from one thread to another)"] == 110


def test_work_queued_before_a_step_counts_as_backlog():
    t = Timeline()
    t.kernel(0, 5, 1000, "earlier")
    t.scope("round", 100, 110)
    t.kernel(102, 1000, 1300, "own")
    path = report("critical-path", t.save(), "--scope", "round")
    assert sum_us_by(path, "kind", "total_ns") == {"backlog": 900, "compute": 300}


def test_memory_reports_the_peak_its_scopes_and_unfreed_bytes():
    t = Timeline()
    t.scope("weights", 0, 10)
    # The arguments are the time, address, size and the total in use afterwards. So 1000
    # bytes were allocated before the trace began.
    t.allocate(5, 1, 100, 1100)
    t.scope("activations", 100, 400)
    t.allocate(110, 2, 500, 1600)
    t.allocate(210, 3, 300, 1900)
    t.allocate(290, 2, -500, 1400)
    t.scope("late", 400, 600)
    t.allocate(410, 3, -300, 1100)
    t.allocate(510, 2, 700, 1800)
    keys = ["peak_bytes", "peak_ns", "allocations", "frees", "unfreed_bytes"]
    assert table(report("memory", t.save()), *keys) == [(1900, 210 * US, 4, 2, 800)]
    by_scope = report("memory-scopes", "trace.json")
    assert table(by_scope, "name", "at_peak_bytes", "unfreed_bytes") == [
        ("(not on record)", 1000, None),
        ("activations", 800, 0),
        ("weights", 100, 100),
        ("late", 0, 700),
    ]
    levels = report("memory-timeline", "trace.json", "--bin", "100us")
    assert [row["max_bytes"] for row in levels] == [1100, 1600, 1900, 1400, 1400, 1800]
    later = report("memory", "trace.json", "--from", "450us")
    assert table(later, "peak_bytes", "allocations") == [(1800, 1)]
    without_events = report("memory", "trace.json", "--from", "300us", "--to", "400us")
    assert table(without_events, "peak_bytes", "peak_ns", "allocations") == [
        (1400, 300 * US, 0)
    ]


def test_gpu_properties_missing_from_the_trace_are_null():
    rows = report("gpus", training_loop().save())
    assert table(rows, "multiprocessors", "memory_bytes") == [(108, None)]


def test_ranks_report_identifies_the_straggler():
    rows = report("ranks", allreduce_job("late", [1000, 1100, 2000, 1000]))
    assert table(rows, "rank", "wait_ns", "straggler") == [
        (0, 1000 * US, False),
        (1, 900 * US, False),
        (2, 0, True),
        (3, 1000 * US, False),
    ]
    even = report("ranks", allreduce_job("even", [1000, 1010, 1020]))
    assert table(even, "wait_ns", "straggler") == [(None, False)] * 3


def test_no_straggler_is_reported_if_a_rank_has_no_collectives():
    folder = allreduce_job("job", [1000, 2000, 2700])
    # Each all-reduce takes 50 us plus the wait for the slowest rank. For the two faster
    # ranks that is 1750 and 750 us.
    assert "median of 1.25 ms" in gpuprof("stats", folder, "-r", "ranks").stdout
    t = Timeline(3)
    t.kernel(0, 10, 5000)
    t.save("job/without-nccl.json")
    assert table(report("ranks", folder), "straggler") == [(None,)] * 4
    assert "cannot be determined" in gpuprof("stats", folder, "-r", "ranks").stdout


def test_work_that_starts_before_the_time_range_counts_as_busy():
    t = Timeline()
    t.kernel(0, 10, 9000)
    for start in (2000, 5000, 8000):
        t.kernel(start - 5, start, start + 10, stream=8)
    time_range = [t.save(), "--from", "1ms", "--to", "7ms"]
    assert table(report("devices", *time_range), "span_ns", "idle_ns") == [(6000 * US, 0)]
    assert report("idle-scopes", *time_range) == []


def test_steps_after_the_last_gpu_record_of_a_truncated_trace_have_no_breakdown():
    t = training_loop()
    # Move the GPU work to the end of the file, and cut it at the third step's "gemm".
    t.events.sort(key=lambda event: event["cat"] in ("kernel", "gpu_memcpy"))
    text = Path(t.save()).read_text()
    Path("trace.json").write_text(text[: text.index('"ts": 2160')])
    idle = [row["idle_ns"] for row in report("steps", "trace.json")]
    assert idle == [350 * US, 350 * US, None, None, None]


def test_stream_synchronization_depends_only_on_its_own_gpu():
    t = Timeline()
    t.scope("round", 0, 1010)
    t.kernel(0, 2, 990, "own")
    t.kernel(4, 6, 995, "other", device=1)
    t.call("cudaStreamSynchronize", 10, 1000)
    t.work("cuda_sync", "Stream Sync", 11, 999)
    path = by_name("critical-path", t.save())
    assert "own" in path
    assert "other" not in path


def test_scope_entered_from_a_python_function_keeps_its_children():
    t = Timeline()
    # As in PyTorch's traces, the scope begins in one function and ends in another.
    t.add("python_function", "__enter__", 0, 12)
    t.scope("forward", 10, 500)
    t.add("cpu_op", "aten::mm", 100, 400)
    t.add("python_function", "__exit__", 490, 505)
    # Self time excludes children: 490 us of "forward", less 300 us of aten::mm.
    assert by_name("scopes", t.save())["forward"]["self_ns"] == 190 * US


def test_results_do_not_depend_on_the_number_of_reader_threads():
    folder = allreduce_job("job", range(1000, 4000, 100))
    for command in (["stats", "-r", all_reports()], ["advise"]):
        serial, parallel = (
            gpuprof(*command, folder, "-f", "json", "-j", n) for n in (1, 7)
        )
        assert serial.stdout == parallel.stdout
    # The median of the 30 compute times, from 1000 to 3900 us.
    assert by_name("kernels", folder)["k"]["median_ns"] == 2450 * US


# "cpu" and "gpu" are gpuprof's own traces without and with GPU work, and "cut" is the
# latter truncated. The others are JSON: "cut-json" is truncated, and "no-calls" has only
# kernels.
@pytest.mark.parametrize("kind", ["empty", "cpu", "gpu", "cut", "cut-json", "no-calls"])
def test_all_reports_and_rules_handle_empty_partial_and_truncated_traces(kind):
    out = {"GPUPROF_OUTPUT": "run.gpuprof"}
    trace = Path("run.gpuprof")
    if kind == "cpu":
        run(BIN / "whole_api_cc", env=out)
    elif kind in ("gpu", "cut"):
        run(BIN / "gpu_mix", env=simulator(**out))
    else:
        t = Timeline() if kind == "empty" else training_loop()
        if kind == "no-calls":
            t.events = [event for event in t.events if event["cat"] == "kernel"]
        trace = Path(t.save())
    if kind.startswith("cut"):
        trace.write_bytes(trace.read_bytes()[: trace.stat().st_size * 2 // 3])
    names = all_reports()
    for form in ("table", "csv"):
        gpuprof("stats", trace, "-r", names, "-f", form)
        gpuprof("advise", trace, "-f", form)
    result = gpuprof("stats", trace, "-r", names, "-f", "json")
    reports = json.loads(result.stdout)
    assert list(reports) == names.split(",")
    assert ("unfinished" in result.stderr) == kind.startswith("cut")
    assert bool(reports["devices"]) == (kind not in ("empty", "cpu"))
    idle = sum(row["idle_ns"] for row in reports["devices"])
    assert sum(row["idle_ns"] for row in reports["idle-scopes"]) == idle


def test_native_trace_can_be_gzipped():
    run(BIN / "gpu_mix", env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    Path("job").mkdir()
    Path("job/run.gz").write_bytes(gzip.compress(Path("run.gpuprof").read_bytes()))
    assert report("scopes", "job") == report("scopes", "run.gpuprof")
    assert report("overview", "job")[0]["file"] == "job/run.gz"


@pytest.mark.slow
def test_progress_is_shown_only_on_a_terminal():
    event = b'{"ph":"C","name":"counter","ts":1,"pid":1,"args":{"a":1}},\n'
    piece = gzip.compress(event * 100_000)
    # This last event causes a warning, which marks the end of the output.
    unsupported_event = gzip.compress(b'{"ph":"O","name":"object","ts":1,"pid":1}]')
    master, slave = pty.openpty()
    # Progress appears only after a delay, so grow the trace until reading is slow enough.
    for pieces in (20, 80, 320, 1280):
        Path("long.gz").write_bytes(
            gzip.compress(b"[") + piece * pieces + unsupported_event
        )
        command = [BIN / "gpuprof", "stats", "long.gz"]
        subprocess.run(command, stderr=slave, stdout=subprocess.DEVNULL, check=True)
        # A read from a pseudoterminal may return only part of the output.
        shown = b""
        while b"warning" not in shown:
            assert select.select([master], [], [], 60)[0]
            shown += os.read(master, 1 << 16)
        if b"reading" in shown:
            break
    assert b"\rgpuprof: reading, " in shown
    assert b"\r\x1b[Kgpuprof: warning" in shown
    assert "reading" not in gpuprof("stats", "long.gz").stderr


def test_zero_timestamp_is_invalid_and_does_not_stretch_the_trace():
    now = 1_700_000_000_000_000
    t = Timeline()
    t.kernel(now, now + 10, now + 20)
    t.kernel(now + 30, 0, 5)
    assert table(report("devices", t.save()), "span_ns") == [(10 * US,)]
    assert report("overview", "trace.json")[0]["invalid_gpu_records"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_timelines_match_a_brute_force_count_of_microseconds(seed):
    rng = random.Random(seed)
    t = Timeline()
    busy = {0: set(), 1: set()}
    for _ in range(rng.randrange(1, 40)):
        time, tid, device = rng.randrange(2000), rng.randrange(1, 4), rng.randrange(2)
        t.scope(
            rng.choice(["a", "round", "DataLoader"]), time, time + rng.randrange(400), tid
        )
        call = rng.choice(["cudaLaunchKernel", "cudaStreamSynchronize", "cudaMalloc"])
        t.call(call, time, time + rng.randrange(60), tid)
        start = max(time + rng.randrange(-20, 200), 1)
        end = start + rng.randrange(100)
        name = rng.choice(["k", "nccl"])
        t.work("kernel", name, start, end, device=device, stream=rng.randrange(3))
        busy[device].update(range(start, end))
    result = gpuprof("stats", t.save(), "-r", all_reports(), "-f", "json")
    reports = json.loads(result.stdout)
    for row in reports["devices"]:
        assert row["busy_ns"] == len(busy[row["device"]]) * US
    idle = sum(row["idle_ns"] for row in reports["devices"])
    assert sum(row["idle_ns"] for row in reports["idle-scopes"]) == idle
    path = sum(row["total_ns"] for row in reports["critical-path"])
    spans = [row["span_ns"] for row in reports["devices"]]
    assert max(spans) <= path <= reports["overview"][0]["recorded_ns"]
    assert all(0 <= row["cost_ns"] <= sum(spans) for row in findings("trace.json").values())
    rounds = report("steps", "trace.json", "--scope", "round")
    path = report("critical-path", "trace.json", "--scope", "round")
    # A round that starts during another round has no GPU times and no critical path.
    non_overlapping = [row["duration_ns"] for row in rounds if row["idle_ns"] is not None]
    assert sum(row["total_ns"] for row in path) >= sum(non_overlapping)


def test_call_tree_merges_pytorchs_numbered_steps_into_one_node():
    tree = report("tree", training_loop().save())
    assert table(tree, "depth", "name", "count", "total_ns", "max_ns", "gpu_ns") == [
        (0, "ProfilerStep", 5, 5100 * US, 1500 * US, 2750 * US),
        (1, "round", 5, 3000 * US, 600 * US, 2750 * US),
        (1, "load_batch", 5, 2100 * US, 900 * US, 0),
    ]


def test_call_paths_beyond_the_limit_share_one_row():
    # 250 outer and 240 inner names make 250 + 60,000 paths. Each inner scope lasts 1 us.
    t = Timeline()
    for outer in range(250):
        t.scope(f"outer {outer}", 1000 * outer, 1000 * outer + 500)
        for inner in range(240):
            t.scope(
                f"inner {inner}", 1000 * outer + 2 * inner, 1000 * outer + 2 * inner + 1
            )
    trace = t.save()
    *paths, other = report("tree", trace)
    assert len(paths) <= 50_000 + 250
    assert other["name"] == "(other call paths)"
    assert other["count"] == 60_250 - len(paths)
    assert other["total_ns"] == other["count"] * 1000
    assert other["self_ns"] + sum(row["self_ns"] for row in paths) == 250 * 500_000
    assert {row["count"] for row in report("scopes", trace) if "inner" in row["name"]} == {
        250
    }
    assert "keeps the first 50,000 paths" in gpuprof("stats", trace).stderr
