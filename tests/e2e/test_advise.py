"""Each rule, on a trace built with its fault and on the same without."""

from pathlib import Path

import pytest
from conftest import findings, gpuprof
from timeline import US, Timeline, job

PINNED = "Memcpy HtoD (Pinned -> Device)"


def pause(us, scope="slow", rounds=4):
    """Kernels of 1 ms, with the host in a scope for as long as the GPU is idle."""
    t = Timeline()
    for i in range(rounds + 1):
        start = 10_000 + i * (1000 + us)
        if us:
            t.scope(scope, start - us - 5, start)
        t.kernel(start - 2 if us else 10 * i, start, start + 1000)
    return t


def one_call(call, work, size=1 << 20):
    """A call that waits 1 ms for a kernel and its own work, and a gap of 200 us."""
    t = Timeline()
    t.kernel(0, 10, 900)
    t.scope("slow", 5, 1020)
    t.call(call, 10, 1010)
    if work:
        t.copy(work, 900, 1000, size)
    t.kernel(1198, 1200, 2000)
    return t


def many(count, us, copy_bytes=None):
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


def beside(work, start, end):
    """A kernel from 1 ms to 2 ms, and other work on a second stream."""
    t = Timeline()
    t.kernel(0, 1000, 2000)
    t.scope("slow", 4, 10)
    if work == "copy":
        t.call("cudaMemcpyAsync", 5, 7)
        t.copy(PINNED, start, end, stream=8)
    else:
        t.kernel(5, start, end, work, stream=8)
    return t


def allocating(rounds, us=300):
    t = Timeline()
    t.scope("slow", 0, 2000 * rounds)
    for start in range(0, 2000 * rounds, 2000):
        t.call("cudaMalloc", start, start + us)
        t.kernel(start + us, start + us + 2, start + 1990)
        t.call("cudaFree", start + 1500, start + 1990)
    return t


def shaped(name="mine", registers=32, shared=0, block=256, grid=100_000):
    t = Timeline()
    t.scope("slow", 0, 5)
    shape = {"registers per thread": registers, "shared memory": shared}
    t.kernel(0, 10, 1010, name, grid=[grid, 1, 1], block=[block, 1, 1], **shape)
    return t


def held_up(until, first=1024):
    t = Timeline()
    t.kernel(0, 0, first)
    t.kernel(4, until, until + 1024)
    return t


def with_overhead(t):
    t.add("overhead", "Buffer Flush", 11_000, 500_000, tid=0)
    return t


# The rule, its fault, its count and cost in us, and traces on which it is quiet.
CASES = [
    ("data-loader", pause(5000, "DataLoader"), 4, 20_000, [pause(5000), pause(0)]),
    ("host-bound", pause(5000), 4, 20_000, [pause(5000, "next_batch"), pause(100)]),
    ("launch-overhead", pause(100), 4, 400, [pause(5000), pause(0)]),
    (
        "gpu-gaps",
        pause(500_000, rounds=1),
        1,
        500_000,
        [pause(499_000, rounds=1), with_overhead(pause(500_000, rounds=1))],
    ),
    (
        "low-utilization",
        held_up(5120),
        1,
        4096,
        [held_up(1024), held_up(100_500, first=100_000)],
    ),
    (
        "pageable-copy",
        one_call("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pageable)"),
        1,
        300,
        [one_call("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pinned)")],
    ),
    (
        "blocking-copy",
        one_call("cudaMemcpy", PINNED),
        1,
        300,
        [
            one_call("cudaMemcpy", PINNED, size=64_000),
            one_call("cudaMemcpy", "Memcpy DtoD (Device -> Device)"),
            one_call("cudaMemcpyAsync", PINNED),
        ],
    ),
    (
        "blocking-memset",
        one_call("cudaMemset", "Memset (Managed)"),
        1,
        300,
        [
            one_call("cudaMemset", "Memset (Device)"),
            one_call("cudaMemsetAsync", "Memset (Pinned)"),
        ],
    ),
    (
        "explicit-sync",
        one_call("cudaStreamSynchronize", None),
        1,
        300,
        [one_call("cudaEventSynchronize", None)],
    ),
    ("tiny-kernels", many(100, 3), 100, 399, [many(100, 10), many(20, 3)]),
    ("small-copies", many(100, 3, 8), 100, 399, [many(100, 3, 1 << 16), many(20, 3, 8)]),
    (
        "copy-not-overlapped",
        beside("copy", 600, 1100),
        1,
        400,
        [beside("copy", 1000, 1500)],
    ),
    ("copy-bound", beside("copy", 2000, 5000), 1, 2000, [beside("copy", 2000, 3000)]),
    (
        "exposed-communication",
        beside("nccl", 1500, 2700),
        1,
        700,
        [beside("nccl", 1200, 2000)],
    ),
    ("allocation-in-loop", allocating(11), 10, 3000, [allocating(3), allocating(11, us=1)]),
    ("slow-allocation", allocating(3), 2, 600, [allocating(11)]),
    ("low-occupancy", shaped(registers=255), 1, 750, [shaped(), shaped("sgemm", 255)]),
]


@pytest.mark.parametrize(("rule", "fault", "count", "us"), [case[:4] for case in CASES])
def test_a_rule_fires_on_its_fault(rule, fault, count, us):
    found = findings(fault.save())[rule]
    assert (found["count"], found["cost_ns"]) == (count, us * US)
    assert found["message"].endswith(".")
    assert found["remedy"].endswith(".")
    if rule != "low-utilization":
        assert found["scope"].startswith(("slow", "DataLoader"))


@pytest.mark.parametrize(
    ("rule", "sound"), [(case[0], sound) for case in CASES for sound in case[4]]
)
def test_a_rule_keeps_quiet_without_it(rule, sound):
    assert rule not in findings(sound.save())


def test_a_gpu_that_is_kept_busy_gets_no_advice():
    assert findings(pause(0).save()) == {}
    assert "No rule finds anything" in gpuprof("advise", "trace.json").stdout


@pytest.mark.parametrize(
    ("shape", "limit", "remedy"),
    [
        ({"registers": 255}, "12.5%, limited by its registers", "fewer registers"),
        ({"shared": 100_000}, "12.5%, limited by its shared memory", "less shared"),
        ({"grid": 108}, "12.5%, limited by its grid", "more blocks"),
    ],
)
def test_low_occupancy_names_its_cause(shape, limit, remedy):
    found = findings(shaped(**shape).save())["low-occupancy"]
    assert limit in found["message"]
    assert remedy in found["remedy"]
    assert found["kernel"] == "mine"


def test_low_occupancy_names_a_scope_that_launches_its_kernel():
    t = Timeline()
    t.scope("of the dearest", 0, 5)
    t.scope("of the others", 10, 30)
    shape = {"registers per thread": 255, "shared memory": 0}
    shape |= {"grid": [100_000, 1, 1], "block": [256, 1, 1]}
    t.kernel(0, 100, 1100, "dearest", **shape)
    t.kernel(10, 1100, 1900, "second", **shape)
    t.kernel(20, 1900, 2700, "third", **shape)
    found = findings(t.save())["low-occupancy"]
    assert (found["count"], found["cost_ns"]) == (3, 2600 * US * 3 // 4)
    assert (found["kernel"], found["scope_share"]) == ("dearest", 1)
    assert found["scope"].startswith("of the dearest")


@pytest.mark.parametrize(
    ("rule", "fault"), [("tiny-kernels", many(100, 3)), ("low-occupancy", shaped(grid=10))]
)
def test_what_runs_beside_other_work_costs_nothing(rule, fault):
    fault.kernel(500, 10, 2000, "beside", stream=8)
    assert rule not in findings(fault.save())


def test_a_loader_is_found_behind_a_thread_that_only_copies():
    t = Timeline()
    t.kernel(0, 10, 1000)
    t.scope("DataLoader", 500, 4000)
    t.kernel(4100, 4110, 5000, tid=2)
    assert findings(t.save())["data-loader"]["cost_ns"] == 3000 * US
    assert "data-loader" not in findings(pause(5000, "upload_data").save())


def test_a_call_that_makes_two_copies_holds_the_host_up_once():
    t = Timeline()
    t.call("cudaMemcpyPeer", 0, 1000)
    t.copy("Memcpy DtoH (Device -> Pinned)", 10, 500)
    t.copy(PINNED, 500, 990, device=1)
    assert "held the host up for 1.00 ms" in findings(t.save())["blocking-copy"]["message"]


def test_without_launches_no_cause_is_claimed():
    t = pause(5000)
    t.events = [event for event in t.events if event["cat"] == "kernel"]
    [found] = findings(t.save()).values()
    assert "is unknown" in found["message"]


def test_a_straggler_leads_the_communication_that_it_causes():
    found = findings(job("late", [1000, 1100, 2000, 1000]))
    assert [(rule, row["cost_ns"]) for rule, row in found.items()] == [
        ("straggler", 2900 * US),
        ("exposed-communication", 200 * US),
    ]
    assert found["straggler"]["scope"] == "rank 2, GPU 0"
    assert "straggler" not in findings(job("even", [1000, 1010, 1020]))


def paging(*moves):
    lines = [
        "Start,Duration,Device,Stream,Unified Memory,Virtual Address,Name",
        "us,us,,,KB,,",
        "0,1000,V100 (0),7,,,k",
    ]
    for i, (way, page) in enumerate(moves):
        lines.append(
            f"{100 * i},50,V100 (0),,64,{page << 16:#x},[Unified Memory Memcpy {way}]"
        )
    Path("trace.csv").write_text("\n".join(lines))
    return findings("trace.csv")


def test_pages_that_go_back_and_forth_are_thrashing():
    found = paging(*[("HtoD", 1), ("DtoH", 1)] * 3)
    thrashing = found["unified-memory-thrashing"]
    assert (thrashing["count"], thrashing["cost_ns"]) == (4, 200 * US)
    assert "256 KiB" in thrashing["message"]


def test_pages_that_move_once_are_only_faults():
    found = paging(("HtoD", 1), ("HtoD", 2), ("DtoH", 1), ("DtoH", 2))
    assert "unified-memory-thrashing" not in found
    assert found["unified-memory-faults"]["cost_ns"] == 200 * US
    assert paging() == {}


def test_a_scopes_name_stays_text():
    trace = pause(5000, "=1+1\x1b[2J").save()
    assert "\x1b" not in gpuprof("advise", trace).stdout
    assert ",'=1+1" in gpuprof("advise", trace, "-f", "csv").stdout
