"""The lines of CUDA calls and of page faults."""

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


def line_in_program(remark):
    return line_of("counted_kernels.cc", remark, folder="programs")


def test_advice_names_the_line_of_the_call():
    profile("--source-lines", PROGRAM, "starve", env=simulator())
    assert findings("run.gpuprof")["explicit-sync"]["scope"] == line_in_program("waits")
    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    assert findings("copy.gpuprof") == findings("run.gpuprof")


def test_no_line_of_gpuprofs_own_libraries_counts_as_the_programs():
    own = shutil.copy(PROGRAM, "./libgpuprof_mpi.so")
    profile("--source-lines", own, "starve", env=simulator())
    assert findings("run.gpuprof")["explicit-sync"]["scope"] != line_in_program("waits")


def test_a_page_fault_has_its_line():
    profile(PROGRAM, "fault", env=simulator())
    assert table(report("page-faults", "run.gpuprof"), "name", "line", "count") == [
        ("main", line_in_program("faults"), 1)
    ]
