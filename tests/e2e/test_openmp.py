"""Tests OpenMP (OMPT) and OpenACC recording, on the runtimes of LLVM and GCC.

The expected counts follow from the programs in tests/unchanged, which also print times
that they measure themselves. Mock runtimes cover events that the real ones do not emit.

By default openmp.c runs four rounds. Each has a parallel region of three threads with a
loop, a "single" of 1 ms, a barrier and 10 ms of work on one thread, and then a serial
part in which the two workers are idle. An argument selects another case. profile() runs
`gpuprof run -o run.gpuprof`, and report() returns the rows of one table of `gpuprof
stats`.
"""

from pathlib import Path

import pytest
from conftest import (
    BIN,
    build,
    by_name,
    column,
    gpuprof,
    line_of,
    profile,
    report,
    scope_counts,
    simulator,
    unsanitized,
)

# The tolerated difference between the program's clock and gpuprof's, over a whole run.
CLOCK_ERROR_NS = 200_000


def build_with_llvm():
    return build("clang-14", "openmp.c", "-fopenmp", libraries=["-l:libomp.so.5"])


@pytest.fixture(autouse=True)
def suppress_runtime_leaks(monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "suppressions=leaks.txt")
    Path("leaks.txt").write_text("leak:___kmp_allocate\nleak:gomp_malloc\n")


@pytest.mark.tools
def test_regions_barriers_and_idle_time_are_recorded():
    result = profile(build_with_llvm())
    # The program prints its result, and the ns it spent in regions and in serial parts.
    total, in_regions, serial = map(int, result.stdout.split())
    assert total == 4 * sum(range(30))
    rows = by_name("openmp", "run.gpuprof")
    assert column(rows, "count") == {
        "parallel": 4,
        "implicit task": 12,
        "loop": 12,
        "single": 4,
        "barrier": 12,
        "implicit barrier": 24,
        "idle": 8,
    }
    ns = column(rows, "total_ns")
    assert 4 * 11e6 <= ns["parallel"] <= in_regions + CLOCK_ERROR_NS
    # The runtime reports the end of a region late on worker threads.
    assert ns["implicit barrier"] < ns["implicit task"] <= 3 * ns["parallel"]
    assert ns["idle"] >= 2 * serial - CLOCK_ERROR_NS
    assert ns["implicit task"] - ns["implicit barrier"] >= 4 * 11e6
    assert not any(row["open"] for row in rows.values())
    assert "The threads waited for" in result.stderr
    assert not report("scopes", "run.gpuprof")


@pytest.mark.tools
def test_source_lines_are_read_only_from_the_binary_that_ran():
    program = build_with_llvm()
    profile(program)

    def source_lines():
        return column(by_name("openmp-lines", "run.gpuprof"), "line")

    assert source_lines()["parallel"] == line_of("openmp.c", "region")
    assert source_lines()["loop"] == line_of("openmp.c", "loop")
    build("clang-14", "openmp.c", "-fopenmp", "-O0", libraries=["-l:libomp.so.5"])
    assert source_lines()["parallel"].startswith("program+0x")
    program.unlink()
    assert source_lines()["parallel"].startswith("program+0x")


@pytest.mark.tools
def test_tasks_run_at_a_barrier_are_not_wait_time_and_regions_nest():
    # The program prints the ns that it spent in tasks.
    in_tasks = int(profile(build_with_llvm(), "tasks").stdout)
    rows = by_name("openmp", "run.gpuprof")
    assert [rows[name]["count"] for name in ["task", "parallel", "implicit task"]] == [
        12,
        12,
        24,
    ]
    ns = column(rows, "total_ns")
    assert ns["task"] >= in_tasks - CLOCK_ERROR_NS
    waits = ns["implicit barrier"] + ns.get("wait between tasks", 0)
    assert waits + ns["task"] <= ns["implicit task"]


@pytest.mark.tools
def test_internal_regions_of_the_teams_construct_are_not_recorded():
    profile(build_with_llvm(), "teams", env={"KMP_TEAMS_THREAD_LIMIT": "8"})
    rows = by_name("openmp", "run.gpuprof")
    assert [rows[name]["count"] for name in ["parallel", "implicit task"]] == [6, 12]
    assert rows["implicit barrier"]["total_ns"] < rows["implicit task"]["total_ns"]
    assert rows["parallel"]["open"] == 0


@pytest.mark.tools
def test_taskwait_with_depend_counts_as_a_wait():
    profile(build_with_llvm(), "depend")
    rows = by_name("openmp", "run.gpuprof")
    assert (rows["taskwait"]["count"], rows["task"]["count"]) == (1, 1)
    assert rows["taskwait"]["total_ns"] + 30e6 <= rows["parallel"]["total_ns"]


@pytest.mark.tools
def test_task_run_at_the_final_barrier_can_wait_for_a_dependence():
    profile(build_with_llvm(), "barrier")
    rows = by_name("openmp", "run.gpuprof")
    assert (rows["taskwait"]["count"], rows["task"]["count"]) == (1, 2)
    assert rows["wait between tasks"]["count"] == 1


@pytest.mark.tools
def test_taskgroup_wait_resumes_after_its_thread_runs_a_task():
    waited = int(profile(build_with_llvm(), "group").stdout)
    rows = by_name("openmp", "run.gpuprof")
    assert (rows["taskgroup"]["count"], rows["task"]["count"]) == (1, 2)
    assert rows["wait between tasks"]["total_ns"] > waited / 2 >= 100e6


@pytest.mark.tools
@pytest.mark.parametrize("compiler", ["clang-14", "gcc"])
def test_nested_regions_on_concurrent_threads_are_all_counted(compiler):
    program = build(compiler, "openmp.c", "-fopenmp", libraries=["-l:libomp.so.5"])
    env = {"OMP_WAIT_POLICY": "passive"}
    visits = int(profile("--on-full", "block", program, "nested", env=env).stdout)
    # Four threads make 1,000 iterations with two nested regions. In 900 of them the outer
    # one gets two threads, and each of those threads enters the inner one.
    assert visits == 4 * (100 + 900 * 2)
    rows = by_name("openmp", "run.gpuprof")
    assert rows["parallel"]["count"] == 1 + 4 * 1000 + visits
    assert rows["implicit task"]["count"] == 4 + 2 * visits
    assert not any(row["open"] for row in rows.values())


@pytest.mark.tools
@unsanitized
def test_requested_threads_that_are_not_granted_take_no_memory():
    result = profile(build_with_llvm(), "greedy", env={"OMP_THREAD_LIMIT": "2"})
    assert int(result.stdout) < 200_000  # KiB
    assert by_name("openmp", "run.gpuprof")["implicit task"]["count"] == 2


def test_events_that_only_other_runtimes_emit_are_recorded():
    # openmp_runtime.c imitates a runtime, and sends a fixed sequence of OMPT events.
    profile(build("gcc", "openmp_runtime.c"))
    rows = by_name("openmp", "run.gpuprof")
    assert column(rows, "count") == {
        "parallel": 2,
        "implicit task": 2,
        "loop": 1,
        "barrier": 1,
        "implicit barrier": 1,
        "task": 2,
    }
    assert rows["task"]["total_ns"] >= 40e6 - CLOCK_ERROR_NS
    assert not any(row["open"] for row in rows.values())


def test_runtime_that_does_not_report_waits_is_not_recorded():
    stderr = profile(build("gcc", "openmp_runtime.c"), "without-waits").stderr
    assert "does not report every wait" in stderr
    assert "The threads waited for" not in stderr


@unsanitized
def test_libgomp_gives_a_warning_whose_remedy_works():
    program = build("gcc", "openmp.c", "-fopenmp", libraries=["-lgomp"])
    stderr = profile(program).stderr
    assert "libgomp, lacks OMPT" in stderr
    assert "LD_PRELOAD=libomp.so.5" in stderr
    assert "lacks OMPT" in gpuprof("stats", "-r", "openmp", "run.gpuprof").stderr

    assert "OMPT" not in profile("-f", program, env={"LD_PRELOAD": "libomp.so.5"}).stderr
    assert by_name("openmp", "run.gpuprof")["parallel"]["count"] == 4
    assert not any(row["open"] for row in report("openmp", "run.gpuprof"))
    # For code from GCC the region's source line would be wrong, so none is shown.
    assert ".c:" not in by_name("openmp-lines", "run.gpuprof")["parallel"]["line"]


def test_openacc_constructs_from_gcc_are_recorded_with_their_lines():
    flags = ["-fopenacc", "-foffload=disable"]
    result = profile(build("gcc", "openacc.c", *flags, libraries=["-lgomp"]))
    assert result.stdout == "62\n"
    assert "OMPT" not in result.stderr
    found = scope_counts()
    (exit_data,) = (name for name in found if name.startswith("exit data at openacc.c:"))
    assert found == {
        f"enter data at {line_of('openacc.c', 'data')}": 1,
        f"compute at {line_of('openacc.c', 'first')}": 5,
        f"update at {line_of('openacc.c', 'update')}": 5,
        f"compute at {line_of('openacc.c', 'second')}": 5,
        exit_data: 1,
    }


def test_gpu_work_is_attributed_to_openacc_constructs():
    # offloading_runtime imitates an OpenACC runtime that runs on a simulated GPU.
    profile(BIN / "offloading_runtime", env=simulator())
    rows = by_name("scopes", "run.gpuprof")
    assert column(rows, "gpu_ops") == {
        "enter data at jacobi.f90:10": 1,
        "compute at jacobi.f90:20": 6,
    }
    # A simulated kernel takes 2000 ns, plus 4 ns per block.
    assert rows["compute at jacobi.f90:20"]["gpu_ns"] == 6 * 2400


def test_openacc_source_location_is_not_read_from_an_unknown_struct_layout():
    # With an argument, the program reports one construct in a different struct layout.
    profile(BIN / "offloading_runtime", "wide")
    ((name, count),) = scope_counts().items()
    assert count == 1
    assert name.startswith("update")
    assert "jacobi" not in name
