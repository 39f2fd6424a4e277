"""Tests the rules of `gpuprof advise` on synthetic traces.

Each rule gets a trace that has its problem, and similar traces that do not. The expected
counts and costs follow from the times that the traces are built with.

Timeline (timeline.py) takes microseconds: kernel(launch, start, end) adds a 2 us launch
call and its kernel. findings() returns {rule: finding}, and a finding's cost is the time
that a fix could save. docs/advice.md defines each rule's thresholds and cost.

Most traces put the problem in a scope named "slow", which the finding must name.
"""

from pathlib import Path

import pytest
from conftest import findings, gpuprof
from timeline import US, Timeline, allreduce_job

PINNED = "Memcpy HtoD (Pinned -> Device)"


def idle_gaps(us, scope="slow", rounds=4):
    """Kernels of 1 ms with gaps of `us` between them, which the host spends in `scope`.

    With `us` = 0, all kernels are launched in advance and the GPU never idles.
    """
    t = Timeline()
    for i in range(rounds + 1):
        start = 10_000 + i * (1000 + us)
        if us:
            t.scope(scope, start - us - 5, start)
        t.kernel(start - 2 if us else 10 * i, start, start + 1000)
    return t


def blocking_call(call, work, size=1 << 20):
    """A call that blocks for 1 ms on a kernel and its own copy, then a gap of 200 us.

    `call` names the CUDA call. `work` names its copy or memset of `size` bytes, or is
    None for a call that only waits.
    """
    t = Timeline()
    t.kernel(0, 10, 900)
    t.scope("slow", 5, 1020)
    t.call(call, 10, 1010)
    if work:
        t.copy(work, 900, 1000, size)
    t.kernel(1198, 1200, 2000)
    return t


def short_ops(count, us, copy_bytes=None):
    """`count` kernels of `us` each, or copies if `copy_bytes` is given, 1 us apart."""
    t = Timeline()
    t.scope("slow", 0, 4 * count)
    for i in range(count):
        start = 1000 + i * (us + 1)
        if copy_bytes:
            t.call("cudaMemcpyAsync", 4 * i, 4 * i + 2)
            t.copy(PINNED, start, start + us, copy_bytes)
        else:
            t.kernel(4 * i, start, start + us)
    return t


def two_streams(work, start, end):
    """A kernel from 1 ms to 2 ms, and other work on a second stream.

    `work` is "copy", or the name of a kernel. It runs from `start` to `end`.
    """
    t = Timeline()
    t.kernel(0, 1000, 2000)
    t.scope("slow", 4, 10)
    if work == "copy":
        t.call("cudaMemcpyAsync", 5, 7)
        t.copy(PINNED, start, end, stream=8)
    else:
        t.kernel(5, start, end, work, stream=8)
    return t


def allocation_loop(rounds, us=300):
    """A loop that calls cudaMalloc, for `us`, and cudaFree around each kernel."""
    t = Timeline()
    t.scope("slow", 0, 2000 * rounds)
    for start in range(0, 2000 * rounds, 2000):
        t.call("cudaMalloc", start, start + us)
        t.kernel(start + us, start + us + 2, start + 1990)
        t.call("cudaFree", start + 1500, start + 1990)
    return t


def launch_config(name="mine", registers=32, shared=0, block=256, grid=100_000):
    """One kernel of 1 ms with the given launch configuration."""
    t = Timeline()
    t.scope("slow", 0, 5)
    shape = {"registers per thread": registers, "shared memory": shared}
    t.kernel(0, 10, 1010, name, grid=[grid, 1, 1], block=[block, 1, 1], **shape)
    return t


def delayed_kernel(until, first=1024):
    """A kernel that ends at `first`, and a second of 1024 us that starts at `until`."""
    t = Timeline()
    t.kernel(0, 0, first)
    t.kernel(4, until, until + 1024)
    return t


def with_overhead(t):
    """Adds the profiler's own overhead, which explains a long gap."""
    t.add("overhead", "Buffer Flush", 11_000, 500_000, tid=0)
    return t


# Each case has: the rule, a trace that triggers it, the expected count, the expected cost
# in us, and traces that must not trigger it.
CASES = [
    (
        "data-loader",
        idle_gaps(5000, "DataLoader"),
        4,
        20_000,
        [idle_gaps(5000), idle_gaps(0)],
    ),
    (
        "host-bound",
        idle_gaps(5000),
        4,
        20_000,
        [idle_gaps(5000, "next_batch"), idle_gaps(100)],
    ),
    ("launch-overhead", idle_gaps(100), 4, 400, [idle_gaps(5000), idle_gaps(0)]),
    (
        "gpu-gaps",
        idle_gaps(500_000, rounds=1),
        1,
        500_000,
        [idle_gaps(499_000, rounds=1), with_overhead(idle_gaps(500_000, rounds=1))],
    ),
    # The cost is the time between the two kernels, from 1024 to 5120 us.
    (
        "low-utilization",
        delayed_kernel(5120),
        1,
        4096,
        [delayed_kernel(1024), delayed_kernel(100_500, first=100_000)],
    ),
    # In the next four cases, the cost is the 300 us between blocking_call()'s two kernels.
    (
        "pageable-copy",
        blocking_call("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pageable)"),
        1,
        300,
        [blocking_call("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pinned)")],
    ),
    (
        "blocking-copy",
        blocking_call("cudaMemcpy", PINNED),
        1,
        300,
        [
            blocking_call("cudaMemcpy", PINNED, size=64_000),
            blocking_call("cudaMemcpy", "Memcpy DtoD (Device -> Device)"),
            blocking_call("cudaMemcpyAsync", PINNED),
        ],
    ),
    (
        "blocking-memset",
        blocking_call("cudaMemset", "Memset (Managed)"),
        1,
        300,
        [
            blocking_call("cudaMemset", "Memset (Device)"),
            blocking_call("cudaMemsetAsync", "Memset (Pinned)"),
        ],
    ),
    (
        "explicit-sync",
        blocking_call("cudaStreamSynchronize", None),
        1,
        300,
        [blocking_call("cudaEventSynchronize", None)],
    ),
    # The cost is 100 operations of 3 us, plus the 99 pauses of 1 us between them.
    ("tiny-kernels", short_ops(100, 3), 100, 399, [short_ops(100, 10), short_ops(20, 3)]),
    (
        "small-copies",
        short_ops(100, 3, 8),
        100,
        399,
        [short_ops(100, 3, 1 << 16), short_ops(20, 3, 8)],
    ),
    # In this case and in "exposed-communication", the cost is the part of the work on the
    # second stream that lies outside the kernel from 1000 to 2000 us.
    (
        "copy-not-overlapped",
        two_streams("copy", 600, 1100),
        1,
        400,
        [two_streams("copy", 1000, 1500)],
    ),
    # The cost is the 3 ms copy, minus the 1 ms of it that could overlap with the kernel.
    (
        "copy-bound",
        two_streams("copy", 2000, 5000),
        1,
        2000,
        [two_streams("copy", 2000, 3000)],
    ),
    (
        "exposed-communication",
        two_streams("nccl", 1500, 2700),
        1,
        700,
        [two_streams("nccl", 1200, 2000)],
    ),
    # The first cudaMalloc precedes all GPU work, so it is in no gap and does not count.
    (
        "allocation-in-loop",
        allocation_loop(11),
        10,
        3000,
        [allocation_loop(3), allocation_loop(11, us=1)],
    ),
    ("slow-allocation", allocation_loop(3), 2, 600, [allocation_loop(11)]),
    # 255 registers allow 12.5% occupancy. The cost is 1 ms x (1 - 12.5% / 50%).
    (
        "low-occupancy",
        launch_config(registers=255),
        1,
        750,
        [launch_config(), launch_config("sgemm", 255)],
    ),
]


@pytest.mark.parametrize(
    ("rule", "trace_with_problem", "count", "us"), [case[:4] for case in CASES]
)
def test_rule_reports_its_problem_with_count_and_cost(rule, trace_with_problem, count, us):
    found = findings(trace_with_problem.save())[rule]
    assert (found["count"], found["cost_ns"]) == (count, us * US)
    assert found["message"].endswith(".")
    assert found["remedy"].endswith(".")
    if rule != "low-utilization":
        assert found["scope"].startswith(("slow", "DataLoader"))


@pytest.mark.parametrize(
    ("rule", "healthy_trace"),
    [(case[0], healthy_trace) for case in CASES for healthy_trace in case[4]],
)
def test_rule_does_not_fire_on_a_healthy_trace(rule, healthy_trace):
    assert rule not in findings(healthy_trace.save())


def test_fully_busy_gpu_gets_no_findings():
    assert findings(idle_gaps(0).save()) == {}
    assert "No rule finds anything" in gpuprof("advise", "trace.json").stdout


@pytest.mark.parametrize(
    ("shape", "limit", "remedy"),
    [
        ({"registers": 255}, "12.5%, limited by its registers", "fewer registers"),
        ({"shared": 100_000}, "12.5%, limited by its shared memory", "less shared"),
        ({"grid": 108}, "12.5%, limited by its grid", "more blocks"),
    ],
)
def test_low_occupancy_names_the_limiting_resource(shape, limit, remedy):
    found = findings(launch_config(**shape).save())["low-occupancy"]
    assert limit in found["message"]
    assert remedy in found["remedy"]
    assert found["kernel"] == "mine"


def test_low_occupancy_names_the_scope_of_the_most_expensive_kernel():
    t = Timeline()
    t.scope("of the slowest", 0, 5)
    t.scope("of the others", 10, 30)
    shape = {"registers per thread": 255, "shared memory": 0}
    shape |= {"grid": [100_000, 1, 1], "block": [256, 1, 1]}
    t.kernel(0, 100, 1100, "slowest", **shape)
    t.kernel(10, 1100, 1900, "second", **shape)
    t.kernel(20, 1900, 2700, "third", **shape)
    found = findings(t.save())["low-occupancy"]
    # The kernels take 2600 us together, and 1 - 12.5% / 50% is 3/4.
    assert (found["count"], found["cost_ns"]) == (3, 2600 * US * 3 // 4)
    assert (found["kernel"], found["scope_share"]) == ("slowest", 1)
    assert found["scope"].startswith("of the slowest")


@pytest.mark.parametrize(
    ("rule", "trace_with_problem"),
    [("tiny-kernels", short_ops(100, 3)), ("low-occupancy", launch_config(grid=10))],
)
def test_inefficiency_hidden_by_concurrent_work_is_not_reported(rule, trace_with_problem):
    trace_with_problem.kernel(500, 10, 2000, "beside", stream=8)
    assert rule not in findings(trace_with_problem.save())


def test_data_loader_is_found_on_a_thread_other_than_the_launching_one():
    t = Timeline()
    t.kernel(0, 10, 1000)
    t.scope("DataLoader", 500, 4000)
    t.kernel(4100, 4110, 5000, tid=2)
    assert findings(t.save())["data-loader"]["cost_ns"] == 3000 * US
    assert "data-loader" not in findings(idle_gaps(5000, "upload_data").save())


def test_call_with_two_copies_counts_its_blocking_time_once():
    t = Timeline()
    t.call("cudaMemcpyPeer", 0, 1000)
    t.copy("Memcpy DtoH (Device -> Pinned)", 10, 500)
    t.copy(PINNED, 500, 990, device=1)
    assert "blocked the host for 1.00 ms" in findings(t.save())["blocking-copy"]["message"]


def test_cause_of_idle_time_is_unknown_without_launch_calls():
    t = idle_gaps(5000)
    t.events = [event for event in t.events if event["cat"] == "kernel"]
    [found] = findings(t.save()).values()
    assert "is unknown" in found["message"]


def test_straggler_ranks_above_the_communication_time_it_causes():
    # The list has each rank's compute time. The others wait 1000 + 900 + 1000 us for rank
    # 2, and then the all-reduce takes 50 us on each of the four ranks.
    found = findings(allreduce_job("late", [1000, 1100, 2000, 1000]))
    assert [(rule, row["cost_ns"]) for rule, row in found.items()] == [
        ("straggler", 2900 * US),
        ("exposed-communication", 200 * US),
    ]
    # The slow kernel was launched in the scope "only on 2".
    assert (found["straggler"]["rank"], found["straggler"]["scope"]) == (2, "only on 2")
    assert "straggler" not in findings(allreduce_job("even", [1000, 1010, 1020]))


def migration_findings(*moves):
    """Returns the findings for an nvprof CSV with these (direction, page) migrations."""
    lines = [
        "Start,Duration,Device,Stream,Unified Memory,Virtual Address,Name",
        "us,us,,,KB,,",
        "0,1000,V100 (0),7,,,k",
    ]
    for i, (direction, page) in enumerate(moves):
        lines.append(
            f"{100 * i},50,V100 (0),,64,{page << 16:#x},[Unified Memory Memcpy {direction}]"
        )
    Path("trace.csv").write_text("\n".join(lines))
    return findings("trace.csv")


def test_repeated_migration_of_a_page_is_thrashing():
    found = migration_findings(*[("HtoD", 1), ("DtoH", 1)] * 3)
    # All but the first migration each way repeat an earlier one: 4 of 50 us and 64 KiB.
    thrashing = found["unified-memory-thrashing"]
    assert (thrashing["count"], thrashing["cost_ns"]) == (4, 200 * US)
    assert "256 KiB" in thrashing["message"]


def test_single_migration_each_way_is_reported_only_as_faults():
    found = migration_findings(("HtoD", 1), ("HtoD", 2), ("DtoH", 1), ("DtoH", 2))
    assert "unified-memory-thrashing" not in found
    assert found["unified-memory-faults"]["cost_ns"] == 200 * US
    assert migration_findings() == {}


def test_scope_names_are_escaped_for_terminals_and_spreadsheets():
    trace = idle_gaps(5000, "=1+1\x1b[2J").save()
    assert "\x1b" not in gpuprof("advise", trace).stdout
    assert ",'=1+1" in gpuprof("advise", trace, "-f", "csv").stdout
