"""OpenMP and OpenACC, on the real runtimes of LLVM and GCC."""

from pathlib import Path

import pytest
from conftest import (
    BIN,
    build,
    by_name,
    column,
    counts,
    gpuprof,
    line_of,
    profile,
    report,
    simulator,
    unsanitized,
)

# Between the program's clock and the cycle counter, over a whole run.
CLOCK_ERROR_NS = 200_000


def with_llvm():
    return build("clang-14", "openmp.c", "-fopenmp", libraries=["-l:libomp.so.5"])


@pytest.fixture(autouse=True)
def runtime_keeps_its_memory(monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "suppressions=leaks.txt")
    Path("leaks.txt").write_text("leak:___kmp_allocate\nleak:gomp_malloc\n")


@pytest.mark.tools
def test_regions_waits_and_idle_time():
    done = profile(with_llvm())
    total, in_regions, serial = map(int, done.stdout.split())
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
    # The runtime tells workers late that a region is over.
    assert ns["implicit barrier"] < ns["implicit task"] <= 3 * ns["parallel"]
    assert ns["idle"] >= 2 * serial - CLOCK_ERROR_NS
    assert ns["implicit task"] - ns["implicit barrier"] >= 4 * 11e6
    assert not any(row["open"] for row in rows.values())
    assert "The threads waited for" in done.stderr
    assert not report("scopes", "run.gpuprof")


@pytest.mark.tools
def test_lines_come_only_from_the_binary_that_ran():
    program = with_llvm()
    profile(program)

    def places():
        return column(by_name("openmp-lines", "run.gpuprof"), "line")

    assert places()["parallel"] == line_of("openmp.c", "region")
    assert places()["loop"] == line_of("openmp.c", "loop")
    build("clang-14", "openmp.c", "-fopenmp", "-O0", libraries=["-l:libomp.so.5"])
    assert places()["parallel"].startswith("program+0x")
    program.unlink()
    assert places()["parallel"].startswith("program+0x")


@pytest.mark.tools
def test_tasks_that_run_at_a_barrier_are_no_wait_and_regions_nest():
    in_tasks = int(profile(with_llvm(), "tasks").stdout)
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
def test_the_regions_that_the_runtime_makes_for_teams_are_left_out():
    profile(with_llvm(), "teams", env={"KMP_TEAMS_THREAD_LIMIT": "8"})
    rows = by_name("openmp", "run.gpuprof")
    assert [rows[name]["count"] for name in ["parallel", "implicit task"]] == [6, 12]
    assert rows["implicit barrier"]["total_ns"] < rows["implicit task"]["total_ns"]
    assert rows["parallel"]["open"] == 0


@pytest.mark.tools
def test_a_taskwait_for_a_dependence_is_a_wait():
    profile(with_llvm(), "depend")
    rows = by_name("openmp", "run.gpuprof")
    assert (rows["taskwait"]["count"], rows["task"]["count"]) == (1, 1)
    assert rows["taskwait"]["total_ns"] + 30e6 <= rows["parallel"]["total_ns"]


@pytest.mark.tools
def test_a_task_that_runs_at_the_last_barrier_may_wait_for_a_dependence():
    profile(with_llvm(), "barrier")
    rows = by_name("openmp", "run.gpuprof")
    assert (rows["taskwait"]["count"], rows["task"]["count"]) == (1, 2)
    assert rows["wait between tasks"]["count"] == 1


@pytest.mark.tools
def test_a_taskgroup_waits_on_after_its_thread_has_run_a_task():
    waited = int(profile(with_llvm(), "group").stdout)
    rows = by_name("openmp", "run.gpuprof")
    assert (rows["taskgroup"]["count"], rows["task"]["count"]) == (1, 2)
    assert rows["wait between tasks"]["total_ns"] > waited / 2 >= 100e6


@pytest.mark.tools
@pytest.mark.parametrize("compiler", ["clang-14", "gcc"])
def test_nested_regions_on_several_threads_at_once(compiler):
    program = build(compiler, "openmp.c", "-fopenmp", libraries=["-l:libomp.so.5"])
    env = {"OMP_WAIT_POLICY": "passive"}
    visits = int(profile("--on-full", "block", program, "nested", env=env).stdout)
    assert visits == 4 * (100 + 900 * 2)
    rows = by_name("openmp", "run.gpuprof")
    assert rows["parallel"]["count"] == 1 + 4 * 1000 + visits
    assert rows["implicit task"]["count"] == 4 + 2 * visits
    assert not any(row["open"] for row in rows.values())


@pytest.mark.tools
@unsanitized
def test_threads_that_are_asked_for_and_not_given_take_no_memory():
    done = profile(with_llvm(), "greedy", env={"OMP_THREAD_LIMIT": "2"})
    assert int(done.stdout) < 200_000  # KiB
    assert by_name("openmp", "run.gpuprof")["implicit task"]["count"] == 2


def test_what_only_other_runtimes_tell():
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


def test_a_runtime_that_keeps_its_waits_to_itself_is_not_recorded():
    said = profile(build("gcc", "openmp_runtime.c"), "without-waits").stderr
    assert "does not tell of every wait" in said
    assert "The threads waited for" not in said


@unsanitized
def test_gnus_runtime_is_named_and_the_remedy_works():
    program = build("gcc", "openmp.c", "-fopenmp", libraries=["-lgomp"])
    said = profile(program).stderr
    assert "libgomp, lacks OMPT" in said
    assert "LD_PRELOAD=libomp.so.5" in said
    assert "lacks OMPT" in gpuprof("stats", "-r", "openmp", "run.gpuprof").stderr

    assert "OMPT" not in profile("-f", program, env={"LD_PRELOAD": "libomp.so.5"}).stderr
    assert by_name("openmp", "run.gpuprof")["parallel"]["count"] == 4
    assert not any(row["open"] for row in report("openmp", "run.gpuprof"))
    # GCC's line for the region would be a wrong one.
    assert ".c:" not in by_name("openmp-lines", "run.gpuprof")["parallel"]["line"]


def test_openacc_from_gcc():
    flags = ["-fopenacc", "-foffload=disable"]
    done = profile(build("gcc", "openacc.c", *flags, libraries=["-lgomp"]))
    assert done.stdout == "62\n"
    assert "OMPT" not in done.stderr
    found = counts()
    (leaving,) = (name for name in found if name.startswith("exit data at openacc.c:"))
    assert found == {
        f"enter data at {line_of('openacc.c', 'data')}": 1,
        f"compute at {line_of('openacc.c', 'first')}": 5,
        f"update at {line_of('openacc.c', 'update')}": 5,
        f"compute at {line_of('openacc.c', 'second')}": 5,
        leaving: 1,
    }


def test_openacc_constructs_get_their_gpu_work():
    profile(BIN / "offloading_runtime", env=simulator())
    rows = by_name("scopes", "run.gpuprof")
    assert column(rows, "gpu_ops") == {
        "enter data at jacobi.f90:10": 1,
        "compute at jacobi.f90:20": 6,
    }
    # The simulator's kernels take 2000 ns, and 4 ns a block.
    assert rows["compute at jacobi.f90:20"]["gpu_ns"] == 6 * 2400


def test_an_openacc_place_is_not_read_from_a_struct_of_another_layout():
    profile(BIN / "offloading_runtime", "wide")
    ((name, count),) = counts().items()
    assert count == 1
    assert name.startswith("update")
    assert "jacobi" not in name
