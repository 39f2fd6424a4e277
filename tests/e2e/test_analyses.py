"""The reports on where time and memory went, on traces built to have an answer."""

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
from timeline import US, Timeline, job, training_loop


def sums(rows, key, value):
    total = Counter()
    for row in rows:
        total[row[key]] += row[value] / US
    return total


def test_idle_gives_each_gap_to_one_cause():
    t = Timeline()
    t.kernel(0, 10, 20)
    t.kernel(3, 49, 60)
    t.kernel(6, 90, 100)
    t.kernel(500, 510, 520)
    t.work("kernel", "orphan", 527, 530, correlation=999)
    t.kernel(600, 610, 620, stream=8)
    causes = ["host_wait_ns", "kernel_wait_ns", "other_ns", "unknown_ns"]
    assert table(report("idle", t.save()), "stream", *causes) == [
        (7, 410 * US, 36 * US, 30 * US, 7 * US),
        (8, 0, 0, 0, 0),
    ]


def test_idle_time_goes_to_where_the_launching_thread_was():
    t = Timeline()
    t.kernel(0, 10, 100)
    t.scope("prepare", 50, 400)
    t.add("cpu_op", "aten::to", 200, 300)
    t.add("cpu_op", "aten::copy_", 210, 290)
    t.call("cudaMalloc", 220, 280)
    t.scope("unrelated", 0, 2000, tid=2)
    t.kernel(450, 900, 1000)
    t.scope("after the launch", 460, 890)
    assert sums(report("idle-scopes", t.save()), "name", "idle_ns") == {
        "prepare": 200,
        "prepare > aten::to": 40,
        "prepare > aten::to > cudaMalloc": 60,
        "(outside any scope)": 50,
        "cudaLaunchKernel": 2,
        "(the next work was launched already)": 448,
    }
    assert "prepare > aten::to" in gpuprof("stats", "trace.json", "-r", "idle").stdout


def test_utilization_is_cut_into_bins_and_drawn():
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
    assert "███▄_▄  100 us each" in text
    assert "__█▄__\n" in text
    done = gpuprof("stats", "trace.json", "-r", "utilization", "--bin", "1ns")
    assert "wider than --bin" in done.stderr


def test_launches_count_the_work_that_is_queued():
    t = Timeline()
    for i in range(4):
        t.kernel(10 * i, 100 + 100 * i, 200 + 100 * i)
    t.kernel(1000, 1001, 1002)
    keys = ["count", "queue_count", "queue_max_ns", "max_depth", "mean_depth"]
    assert table(report("launches", t.save()), *keys) == [(5, 4, 368 * US, 4, 2.2)]


def test_steps_have_a_make_up_and_outliers():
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


def test_own_step_marks_bound_steps():
    run(BIN / "whole_api_cc", env={"GPUPROF_OUTPUT": "run.gpuprof"})
    rows = report("steps", "run.gpuprof")
    assert table(rows, "step", "idle_ns") == [(0, None), (1, None)]
    assert rows[0]["start_ns"] + rows[0]["duration_ns"] == rows[1]["start_ns"]


def test_the_critical_path_crosses_launches_streams_and_waits():
    trace = training_loop().save()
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
    assert sums(path, "kind", "total_ns") == step
    rounds = report("critical-path", trace, "--scope", "round")
    assert sums(rounds, "kind", "total_ns") == {
        kind: 5 * us for kind, us in step.items() if kind != "data-loading"
    }
    whole = sums(report("critical-path", trace), "kind", "total_ns")
    assert (whole["data-loading"], whole.total()) == (2100, 5100)
    assert (
        "no step 99"
        in gpuprof("stats", trace, "-r", "critical-path", "--step", "99").stdout
    )


def test_what_is_hidden_is_not_on_the_critical_path():
    t = Timeline()
    t.scope("round", 0, 1010)
    t.kernel(0, 2, 1000, "long")
    t.kernel(4, 6, 900, "beside", stream=8)
    t.scope("hidden", 10, 800)
    t.call("cudaDeviceSynchronize", 800, 1010)
    assert sums(report("critical-path", t.save()), "name", "total_ns") == {
        "round > cudaLaunchKernel": 2,
        "long": 998,
        "cudaDeviceSynchronize": 10,
    }


def test_the_critical_path_follows_a_backward_thread_and_back():
    t = Timeline()
    t.scope("round", 0, 3000)
    t.scope("forward", 0, 500)
    t.kernel(10, 20, 30)
    t.scope("backward", 550, 2500, tid=2)
    t.kernel(600, 610, 620, tid=2)
    t.scope("update", 2560, 3000)
    t.kernel(2600, 2610, 2620)
    path = report("critical-path", t.save(), "--scope", "round")
    times = sums(path, "name", "total_ns")
    assert (times["forward"], times["backward"], times["update"]) == (498, 1948, 438)
    assert times["(from one thread to another)"] == 110


def test_an_earlier_steps_work_is_backlog():
    t = Timeline()
    t.kernel(0, 5, 1000, "earlier")
    t.scope("round", 100, 110)
    t.kernel(102, 1000, 1300, "own")
    path = report("critical-path", t.save(), "--scope", "round")
    assert sums(path, "kind", "total_ns") == {"backlog": 900, "compute": 300}


def test_memory_has_a_peak_holders_and_leftovers():
    t = Timeline()
    t.scope("weights", 0, 10)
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
    holders = report("memory-scopes", "trace.json")
    assert table(holders, "name", "at_peak_bytes", "unfreed_bytes") == [
        ("(not on record)", 1000, None),
        ("activations", 800, 0),
        ("weights", 100, 100),
        ("late", 0, 700),
    ]
    levels = report("memory-timeline", "trace.json", "--bin", "100us")
    assert [row["max_bytes"] for row in levels] == [1100, 1600, 1900, 1400, 1400, 1800]
    later = report("memory", "trace.json", "--from", "450us")
    assert table(later, "peak_bytes", "allocations") == [(1800, 1)]
    quiet = report("memory", "trace.json", "--from", "300us", "--to", "400us")
    assert table(quiet, "peak_bytes", "peak_ns", "allocations") == [(1400, 300 * US, 0)]


def test_what_a_trace_does_not_say_of_its_gpu_is_unknown():
    rows = report("gpus", training_loop().save())
    assert table(rows, "multiprocessors", "memory_bytes") == [(108, None)]


def test_ranks_name_the_straggler():
    rows = report("ranks", job("late", [1000, 1100, 2000, 1000]))
    assert table(rows, "rank", "wait_ns", "straggler") == [
        (0, 1000 * US, False),
        (1, 900 * US, False),
        (2, 0, True),
        (3, 1000 * US, False),
    ]
    even = report("ranks", job("even", [1000, 1010, 1020]))
    assert table(even, "wait_ns", "straggler") == [(None, False)] * 3


def test_a_straggler_is_not_guessed_from_unlike_traces():
    folder = job("job", [1000, 2000, 2700])
    assert "median of 1.25 ms" in gpuprof("stats", folder, "-r", "ranks").stdout
    t = Timeline(3)
    t.kernel(0, 10, 5000)
    t.save("job/without-nccl.json")
    assert table(report("ranks", folder), "straggler") == [(None,)] * 4
    assert "cannot be told" in gpuprof("stats", folder, "-r", "ranks").stdout


def test_work_that_began_before_the_chosen_time_keeps_the_gpu_busy():
    t = Timeline()
    t.kernel(0, 10, 9000)
    for start in (2000, 5000, 8000):
        t.kernel(start - 5, start, start + 10, stream=8)
    chosen = [t.save(), "--from", "1ms", "--to", "7ms"]
    assert table(report("devices", *chosen), "span_ns", "idle_ns") == [(6000 * US, 0)]
    assert report("idle-scopes", *chosen) == []


def test_steps_past_the_last_gpu_record_of_a_cut_trace_have_no_make_up():
    t = training_loop()
    t.events.sort(key=lambda event: event["cat"] in ("kernel", "gpu_memcpy"))
    text = Path(t.save()).read_text()
    Path("trace.json").write_text(text[: text.index('"ts": 2160')])
    idle = [row["idle_ns"] for row in report("steps", "trace.json")]
    assert idle == [350 * US, 350 * US, None, None, None]


def test_a_stream_sync_waits_for_its_own_gpu():
    t = Timeline()
    t.scope("round", 0, 1010)
    t.kernel(0, 2, 990, "own")
    t.kernel(4, 6, 995, "other", device=1)
    t.call("cudaStreamSynchronize", 10, 1000)
    t.work("cuda_sync", "Stream Sync", 11, 999)
    path = by_name("critical-path", t.save())
    assert "own" in path
    assert "other" not in path


def test_a_scope_that_python_began_keeps_its_children():
    t = Timeline()
    t.add("python_function", "__enter__", 0, 12)
    t.scope("forward", 10, 500)
    t.add("cpu_op", "aten::mm", 100, 400)
    t.add("python_function", "__exit__", 490, 505)
    assert by_name("scopes", t.save())["forward"]["self_ns"] == 190 * US


def test_the_number_of_threads_changes_nothing():
    folder = job("job", range(1000, 4000, 100))
    for command in (["stats", "-r", all_reports()], ["advise"]):
        one, many = (gpuprof(*command, folder, "-f", "json", "-j", n) for n in (1, 7))
        assert one.stdout == many.stdout
    assert by_name("kernels", folder)["k"]["median_ns"] == 2450 * US


@pytest.mark.parametrize("kind", ["empty", "cpu", "gpu", "cut", "cut-json", "no-calls"])
def test_every_report_and_rule_works_on_any_trace(kind):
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
    done = gpuprof("stats", trace, "-r", names, "-f", "json")
    reports = json.loads(done.stdout)
    assert list(reports) == names.split(",")
    assert ("unfinished" in done.stderr) == kind.startswith("cut")
    assert bool(reports["devices"]) == (kind not in ("empty", "cpu"))
    idle = sum(row["idle_ns"] for row in reports["devices"])
    assert sum(row["idle_ns"] for row in reports["idle-scopes"]) == idle


def test_our_own_format_may_be_packed():
    run(BIN / "gpu_mix", env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    Path("job").mkdir()
    Path("job/run.gz").write_bytes(gzip.compress(Path("run.gpuprof").read_bytes()))
    assert report("scopes", "job") == report("scopes", "run.gpuprof")
    assert report("overview", "job")[0]["file"] == "job/run.gz"


@pytest.mark.slow
def test_long_work_shows_progress_on_a_terminal_only():
    event = b'{"ph":"C","name":"counter","ts":1,"pid":1,"args":{"a":1}},\n'
    piece = gzip.compress(event * 100_000)
    worth_a_warning = gzip.compress(b'{"ph":"O","name":"object","ts":1,"pid":1}]')
    screen, terminal = pty.openpty()
    # However fast the machine, some length takes long enough.
    for pieces in (20, 80, 320, 1280):
        Path("long.gz").write_bytes(gzip.compress(b"[") + piece * pieces + worth_a_warning)
        command = [BIN / "gpuprof", "stats", "long.gz"]
        subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
        # A terminal hands over what was written piece by piece.
        shown = b""
        while b"warning" not in shown:
            assert select.select([screen], [], [], 60)[0]
            shown += os.read(screen, 1 << 16)
        if b"reading" in shown:
            break
    assert b"\rgpuprof: reading, " in shown
    assert b"\r\x1b[Kgpuprof: warning" in shown
    assert "reading" not in gpuprof("stats", "long.gz").stderr


def test_a_record_without_a_time_does_not_make_the_trace_decades_long():
    now = 1_700_000_000_000_000
    t = Timeline()
    t.kernel(now, now + 10, now + 20)
    t.kernel(now + 30, 0, 5)
    assert table(report("devices", t.save()), "span_ns") == [(10 * US,)]
    assert report("overview", "trace.json")[0]["invalid_gpu_records"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_timelines_agree_with_counting_each_microsecond(seed):
    draw = random.Random(seed)
    t = Timeline()
    busy = {0: set(), 1: set()}
    for _ in range(draw.randrange(1, 40)):
        time, tid, device = draw.randrange(2000), draw.randrange(1, 4), draw.randrange(2)
        t.scope(
            draw.choice(["a", "round", "DataLoader"]), time, time + draw.randrange(400), tid
        )
        call = draw.choice(["cudaLaunchKernel", "cudaStreamSynchronize", "cudaMalloc"])
        t.call(call, time, time + draw.randrange(60), tid)
        start = max(time + draw.randrange(-20, 200), 1)
        end = start + draw.randrange(100)
        name = draw.choice(["k", "nccl"])
        t.work("kernel", name, start, end, device=device, stream=draw.randrange(3))
        busy[device].update(range(start, end))
    done = gpuprof("stats", t.save(), "-r", all_reports(), "-f", "json")
    reports = json.loads(done.stdout)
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
    # A round that began during another has no GPU times, and no path of its own.
    apart = [row["duration_ns"] for row in rounds if row["idle_ns"] is not None]
    assert sum(row["total_ns"] for row in path) >= sum(apart)


def test_the_tree_has_one_node_for_all_of_pytorchs_steps():
    tree = report("tree", training_loop().save())
    assert table(tree, "depth", "name", "count", "total_ns", "max_ns", "gpu_ns") == [
        (0, "ProfilerStep", 5, 5100 * US, 1500 * US, 2750 * US),
        (1, "round", 5, 3000 * US, 600 * US, 2750 * US),
        (1, "load_batch", 5, 2100 * US, 900 * US, 0),
    ]
