"""Tests that CUDA calls and page faults are attributed to source lines.

The expected lines are those with a marker comment in tests/programs/counted_kernels.cc.

Its case "starve" calls cudaDeviceSynchronize on the line marked "waits", and its case
"fault" has a page fault on the line marked "faults". With --source-lines, a finding's
"scope" column has the source line of the call.
"""

import shutil

import pytest
from conftest import (
    BIN,
    findings,
    gpuprof,
    line_of,
    profile,
    report,
    simulator,
    table,
    unsanitized,
)

PROGRAM = BIN / "counted_kernels"
pytestmark = [pytest.mark.slow, unsanitized]


def line_in_program(comment):
    return line_of("counted_kernels.cc", comment, folder="programs")


def test_finding_names_the_source_line_of_the_call():
    profile("--source-lines", PROGRAM, "starve", env=simulator())
    assert findings("run.gpuprof")["explicit-sync"]["scope"] == line_in_program("waits")
    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    assert findings("copy.gpuprof") == findings("run.gpuprof")


def test_frames_in_gpuprofs_own_libraries_are_skipped():
    named_like_gpuprof = shutil.copy(PROGRAM, "./libgpuprof_mpi.so")
    profile("--source-lines", named_like_gpuprof, "starve", env=simulator())
    assert findings("run.gpuprof")["explicit-sync"]["scope"] != line_in_program("waits")


def test_page_fault_is_attributed_to_its_source_line():
    profile(PROGRAM, "fault", env=simulator())
    assert table(report("page-faults", "run.gpuprof"), "name", "line", "count") == [
        ("main", line_in_program("faults"), 1)
    ]
