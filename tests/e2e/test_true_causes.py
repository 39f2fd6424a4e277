"""Tests that the findings of `gpuprof advise` name the right cause and scope.

A finding must also not suggest a remedy that the program already uses.

The traces are synthetic, and each is built so that a simpler rule would give the wrong
cause. The expected costs follow from their times.

Timeline (timeline.py) takes microseconds: kernel(launch, start, end) adds a 2 us launch
call and its kernel. findings() returns {rule: finding}, and a finding's cost is the time
that a fix could save.
"""

import pytest
from conftest import findings, table
from test_nsys import MAIN, PROCESS, kernel, write_export
from timeline import US, Timeline


def causes(found):
    """Returns the rules whose findings have a cost, in the order of the advice."""
    return [rule for rule, finding in found.items() if finding["cost_ns"] > 0]


def test_slow_first_launch_is_kernel_loading_not_host_code():
    t = Timeline()
    t.kernel(0, 10, 60, "fill")
    t.call("cudaLaunchKernel", 100, 300_100)
    t.work("kernel", "conv", 300_110, 301_110)
    for start in range(301_110, 305_110, 1000):
        t.kernel(start - 500, start, start + 1000, "conv")
    found = findings(t.save())
    assert causes(found) == ["kernel-loading"]
    assert found["kernel-loading"]["cost_ns"] == pytest.approx(300_000 * US, rel=1e-3)


def test_allocations_of_uneven_cost_still_count_as_a_loop():
    t = Timeline()
    now = 0
    for step in range(20):
        free_us = 200 if step % 3 else 3000
        t.call("cudaMalloc", now, now + 10)
        t.kernel(now + 12, now + 20, now + 120)
        t.call("cudaFree", now + 125, now + 125 + free_us)
        now += 130 + free_us
    found = findings(t.save())
    assert next(iter(found)) == "allocation-in-loop"
    assert found["allocation-in-loop"]["share"] > 0.85


@pytest.mark.parametrize("call", ["cudaMemcpyAsync", "cuMemcpyHtoDAsync_v2"])
def test_pageable_copy_is_found_through_runtime_and_driver_api(call):
    t = Timeline()
    for start in (0, 11_100, 22_200):
        t.call(call, start, start + 10_010)
        t.copy("Memcpy HtoD (Pageable -> Device)", start + 5, start + 10_005, size=40 << 20)
        t.kernel(start + 10_012, start + 10_020, start + 11_020)
    cost_ns = findings(t.save())["pageable-copy"]["cost_ns"]
    assert cost_ns == pytest.approx(30_000 * US, rel=0.01)


def test_migrations_after_the_last_kernel_count_as_page_faults():
    unified_to_host = 12
    trace = write_export(
        # The rows have the columns of TABLES in test_nsys.py. Times are in nanoseconds.
        calls=[(1000, 6000, 1, 0, MAIN, 1)],
        kernels=[kernel(10_000, 2_010_000, 1)],
        copies=[
            (start, start + 80_000, 0, 0, PROCESS, unified_to_host, 1 << 20)
            for start in range(2_200_000, 6_200_000, 400_000)
        ],
    )
    assert causes(findings(trace)) == ["unified-memory-faults"]


def host_bound_finding(names, parent=None):
    """Returns the finding for a GPU that idles 1 ms during each of the scopes `names`.

    If `parent` is given, a scope of that name encloses them all.
    """
    t = Timeline()
    t.kernel(0, 10, 100)
    for step, name in enumerate(names):
        start = 100 + 1100 * step
        t.scope(name, start, start + 990)
        t.kernel(start + 992, start + 1000, start + 1100)
    if parent:
        t.scope(parent, 50, 100 + 1100 * len(names))
    return findings(t.save())["host-bound"]


def test_scope_names_that_differ_only_in_a_number_are_grouped():
    found = host_bound_finding([f"IO {number}" for number in range(40)])
    assert found["scope"] == "IO #"
    assert found["scope_share"] > 0.95


@pytest.mark.parametrize(
    ("parent", "expected_scope"), [("epoch", "epoch"), (None, "(spread out)")]
)
def test_scope_with_only_a_few_percent_of_the_cost_is_not_named(parent, expected_scope):
    # 36 different names, so that each scope has under 3% of the cost.
    names = [a + b for a in "abcdef" for b in "uvwxyz"]
    assert host_bound_finding(names, parent)["scope"] == expected_scope


@pytest.mark.parametrize(
    ("name", "compiled"), [("add", False), ("triton_poi_fused_0", True)]
)
def test_torch_compile_is_not_suggested_for_a_compiled_model(name, compiled):
    t = Timeline()
    for start in range(0, 20_000, 20):
        t.kernel(start, start + 5, start + 7, name)
    remedies = [remedy for (remedy,) in table(findings(t.save()).values(), "remedy")]
    assert remedies
    assert any("torch.compile" in remedy for remedy in remedies) != compiled
