"""Tests that `gpuprof run` records an unchanged program that uses Debian's Kokkos."""

import pytest
from conftest import build, by_name, column, gpuprof, profile, report, table, unsanitized

pytestmark = [pytest.mark.tools, unsanitized]


def test_regions_kernels_copies_and_allocations_are_recorded():
    libraries = ["-ltrilinos_kokkoscore", "-lstdc++"]
    program = build("g++", "kokkos.cc", "-I/usr/include/trilinos", libraries=libraries)
    assert profile(program).stdout == "499500\n"
    scopes = by_name("scopes", "run.gpuprof")
    copy = "deep_copy Host to Host"
    assert table(
        [scopes[name] for name in ["step", "fill", "sum", copy, "run"]], "category", "count"
    ) == [
        ("region", 3),
        ("parallel_for", 3),
        ("parallel_reduce", 3),
        ("deep_copy", 3),
        ("section", 1),
    ]
    assert column(by_name("tree", "run.gpuprof"), "depth")["fill"] == 1
    assert by_name("work", "run.gpuprof")[copy]["amount"] == 3 * 8000
    marks = report("marks", "run.gpuprof", "--where=label=x", "--by=bytes")
    assert sorted(table(marks, "name", "by_bytes")) == [
        ("allocate", 8000),
        ("deallocate", 8000),
    ]
    assert "Run metadata" not in gpuprof("stats", "run.gpuprof").stdout
