"""Tests the report `scopes-ranks`, and the HTML page's heat map of ranks by steps.

The report shows how evenly the time of each scope (a named, timed block) is spread over
the ranks. A step is one iteration of the main loop.

The expected values follow from synthetic traces (timeline.py, whose times are in
microseconds, and tests/programs/built_solver.cc), or are times that a real MPI job
measured itself.
"""

import re
from pathlib import Path

import pytest
from browser import open_page
from conftest import BIN, by_name, gpuprof, report, run, simulator, table
from launchers import run_case
from timeline import US, Timeline, stepped_job

# Groups of the report's columns. TOTAL describes the time in a scope, WORK that time
# without waiting, and GPU the GPU work that the scope launched. Each has the minimum, mean
# and maximum over the ranks, the rank with the maximum, and maximum / mean. EXTRA has
# maximum - mean of the work or the GPU work, its rank, and "host" or "GPU".
TOTAL = ["min_ns", "mean_ns", "max_ns", "rank", "imbalance"]
WORK = ["min_work_ns", "mean_work_ns", "max_work_ns", "work_rank", "work_imbalance"]
GPU = ["min_gpu_ns", "mean_gpu_ns", "max_gpu_ns", "gpu_rank", "gpu_imbalance"]
EXTRA = ["extra_ns", "extra_rank", "extra_kind"]


def values(row, keys):
    return [row[key] for key in keys]


def test_waiting_counts_in_the_totals_but_not_as_work():
    # The ranks solve for 100, 200 and 600 us, and so wait for 510, 410 and 10 us.
    run(BIN / "built_solver", "job", 3, 1000, 100 * US, 200 * US, 600 * US)
    rows = by_name("scopes-ranks", "job")
    assert values(rows["solve"], TOTAL) == [100 * US, 300 * US, 600 * US, 2, 2]
    assert values(rows["solve"], WORK) == values(rows["solve"], TOTAL)
    assert values(rows["solve"], GPU) == [None] * 5
    for name in ("MPI_Allreduce", "time step"):
        assert values(rows[name], TOTAL)[:4] == [10 * US, 310 * US, 510 * US, 0]
    assert values(rows["MPI_Allreduce"], WORK + EXTRA) == [None] * 8
    assert values(rows["time step"], EXTRA) == [0, None, None]
    # "main" is equally long on all ranks, but for different reasons.
    assert rows["main"]["imbalance"] == 1
    assert list(rows)[:2] == ["main", "solve"]
    for name in ("main", "solve"):
        assert values(rows[name], EXTRA) == [300 * US, 2, "host"]
    assert "Scopes across the ranks" in gpuprof("stats", "job").stdout
    assert "Scopes across the ranks" not in gpuprof("stats", "job", "--rank", 1).stdout
    two = gpuprof("stats", "job", "--report", "scopes-ranks", "--rank", "0,1").stdout
    assert "cover 2 of the job's 3 ranks" in two


def test_absent_scope_counts_as_zero_and_processes_of_a_rank_are_added():
    # Rank 1 has two files, which are not next to each other in the order of names.
    for file, rank, name, us in [
        ("a", 1, "load", 30),
        ("b", 0, "load", 50),
        ("c", 2, "write", 90),
        ("d", 1, "load", 40),
    ]:
        t = Timeline(rank)
        t.scope(name, 0, us)
        t.save(f"job/{file}.json")
    assert table(report("scopes-ranks", "job"), "name", "ranks", *TOTAL) == [
        ("write", 1, 0, 30 * US, 90 * US, 2, 3),
        ("load", 2, 0, 40 * US, 70 * US, 1, 1.75),
    ]


def gpu_job():
    """Writes a job of two ranks, in which rank 1's kernel "gemm" is the slower one.

    Rank 0 waits for rank 1 in an NCCL kernel, so the scope "forward" has the same total
    time and total GPU time on both ranks. Only rank 0 waits for its GPU in the scope "log".
    Returns the job's folder.
    """
    for rank, kernel_us in enumerate([200, 600]):
        t = Timeline(rank)
        t.scope("ProfilerStep#4", 0, 1000)
        t.scope("forward", 0, 20)
        t.kernel(1, 10, 10 + kernel_us, "gemm")
        t.kernel(5, 10 + kernel_us, 700, "ncclAllReduce")
        t.scope("log", 30, 710 if rank == 0 else 40)
        if rank == 0:
            t.call("cudaStreamSynchronize", 35, 705)
        t.save(f"job/{rank}.json")
    return "job"


def test_gpu_imbalance_is_in_the_kernels_that_compute():
    rows = by_name("scopes-ranks", gpu_job())
    assert rows["forward"]["imbalance"] == 1
    assert values(rows["forward"], GPU) == [200 * US, 400 * US, 600 * US, 1, 1.5]
    assert values(rows["forward"], EXTRA) == [200 * US, 1, "GPU"]
    assert values(rows["log"], ["rank", "max_work_ns", "extra_ns"]) == [0, 10 * US, 0]
    assert rows["ProfilerStep"]["ranks"] == 2


@pytest.mark.parametrize(
    "option", [{"GPUPROF_DETAIL_RANKS": "0"}, {"GPUPROF_GPU_DETAIL": "kernels"}]
)
def test_work_is_unknown_if_a_rank_does_not_link_gpu_calls_to_scopes(option):
    for rank in range(2):
        env = {"RANK": str(rank), "WORLD_SIZE": "2", **(option if rank == 1 else {})}
        run(BIN / "multi_gpu", env=simulator(GPUPROF_OUTPUT="job", **env))
    assert any(row["max_gpu_ns"] for row in report("scopes-ranks", "job", "--rank", 0))
    rows = report("scopes-ranks", "job")
    assert set(table(rows, "ranks", "max_gpu_ns", "max_work_ns")) == {(2, None, None)}


@pytest.mark.mpi
@pytest.mark.parametrize("detail", ["all", "none"])
def test_real_job_has_the_totals_of_each_rank_read_alone(detail):
    # Each "step" has "solve", which sleeps 50 ms on rank 0 and 200 ms on rank 1, and then
    # "reduce" around an all-reduce.
    run_case("openmpi", 2, "imbalance", env={"GPUPROF_DETAIL_RANKS": detail})
    alone = [by_name("scopes", "job", "--rank", rank) for rank in range(2)]
    rows = by_name("scopes-ranks", "job")
    for name in ("step", "solve", "reduce", "MPI_Allreduce"):
        totals = [scopes[name]["total_ns"] for scopes in alone]
        expected = [min(totals), sum(totals) // 2, max(totals), totals.index(max(totals))]
        assert values(rows[name], TOTAL)[:4] == expected
    work = [s["step"]["total_ns"] - s["MPI_Allreduce"]["total_ns"] for s in alone]
    assert values(rows["step"], ["min_work_ns", "max_work_ns"]) == sorted(work)


def choose(page, menu, option):
    """Selects `option` in one of the drop-down menus of the section "steps"."""
    page.locator(f"#steps select[aria-label={menu}]").select_option(label=option)


def cell_text(page, row, column):
    """Moves the heat map's cursor to a cell by keyboard, and returns its description."""
    page.locator("#steps .heat-map").evaluate(
        """(frame, keys) => keys.forEach(
            key => frame.dispatchEvent(new KeyboardEvent('keydown', {key})))""",
        ["ArrowUp", "ArrowLeft"] * 200 + ["ArrowDown"] * row + ["ArrowRight"] * column,
    )
    return page.inner_text("#step-cell")


def colored_cells(page):
    """Returns the set of (row, column) that the heat map draws."""
    paths = page.locator("#steps .heat-map path").evaluate_all(
        "all => all.map(path => path.getAttribute('d')).join('')"
    )
    return {
        (int(row), column)
        for left, row, right in re.findall(r"M(\d+) (\d+)H(\d+)", paths)
        for column in range(int(left), int(right))
    }


@pytest.mark.browser
def test_heat_map_shows_a_rank_that_is_always_slow_and_one_that_is_slow_at_times():
    def solve_us(rank, step):
        extra = {7: 3000, 15: 2000, 23: 1000}.get(step, 0) if rank == 1 else 0
        # All ranks are slow in step 0, which is no imbalance.
        return 1000 + extra + 200 * (rank == 4) + 9000 * (step == 0)

    gpuprof("report", stepped_job("job", 6, 30, solve_us))
    with open_page() as page:
        slow = {(1, 7), (1, 15), (1, 23)} | {(4, step) for step in range(30)}
        assert colored_cells(page) == slow
        assert page.inner_text("#step-excess") == (
            "Furthest above the median: rank 1, step 7 (+3.00 ms); "
            "rank 1, step 15 (+2.00 ms); rank 1, step 23 (+1.00 ms). "
            "Most often above it: rank 4, in 30 of 30 columns."
        )
        assert cell_text(page, 0, 7) == "rank 0, step 7: 1.10 ms"
        # The chart of step times and the heat map must show the same step at the same x.
        page.locator("#steps .heat-map").scroll_into_view_if_needed()
        grid = page.locator("#steps .heat-map g").bounding_box()
        x = grid["x"] + grid["width"] * 15.5 / 30
        page.mouse.move(x, grid["y"] + grid["height"] * 1.5 / 6)
        assert page.inner_text("#tip").splitlines() == [
            "rank 1, step 15",
            "3.10 ms, 2.00 ms above the median",
        ]
        page.mouse.move(x, page.locator("#steps .chart").first.bounding_box()["y"] + 60)
        assert page.inner_text("#tip").splitlines() == ["step 15", "Step time: 3.11 ms"]
        choose(page, "Scope", "solve")
        assert colored_cells(page) == slow
        for balanced in ("pack", "reduce"):
            choose(page, "Scope", balanced)
            assert colored_cells(page) == set()
        choose(page, "Time", "elapsed time")
        assert cell_text(page, 0, 7) == "rank 0, step 7: 3.01 ms"


@pytest.mark.browser
def test_heat_map_folds_ranks_and_steps_without_losing_a_slow_one():
    stepped_job("wide", 300, 3, lambda *at: 1900 if at == (200, 1) else 1000)
    gpuprof("report", "wide")
    with open_page() as page:
        assert "Each row is 3 ranks." in page.inner_text("#steps")
        assert colored_cells(page) == {(66, 1)}
        assert cell_text(page, 66, 1).startswith("rank 200, step 1: 2.00 ms")
        choose(page, "Cells", "mean")
        assert cell_text(page, 66, 1).startswith("ranks 198-200, step 1: a mean of 1.40 ms")

    # There are more steps than the reader keeps at once, all inside one scope.
    for rank in range(2):
        t = Timeline(rank)
        t.scope("epoch", 0, 20_000 * 100)
        for step in range(20_000):
            t.scope("round", 100 * step, 100 * step + 100)
            work_us = 70 if (rank, step) == (1, 4321) else 20
            t.scope("MPI_Barrier", 100 * step + work_us, 100 * step + 100)
        t.save(f"long/{rank}.json")
    gpuprof("report", "long", "--scope", "round")
    with open_page() as page:
        assert "Each column is 100 steps." in page.inner_text("#steps")
        choose(page, "Scope", "epoch")
        assert colored_cells(page) == {(1, 43)}
        assert cell_text(page, 1, 43).startswith("rank 1, step 4321: 70.0 us")
        choose(page, "Cells", "mean")
        for column in (0, 81, 82, 199):
            assert cell_text(page, 0, column).endswith("a mean of 20.0 us")


@pytest.mark.browser
def test_heat_map_of_a_gpu_job_shows_its_kernels():
    gpuprof("report", gpu_job())
    with open_page() as page:
        choose(page, "Scope", "forward")
        assert cell_text(page, 1, 0) == "rank 1, step 4: 600 us, 400 us above the median"


def test_scope_that_no_rank_has_gives_a_warning():
    stepped_job("job", 2, 1, lambda *_: 10)
    assert "no heat map of steps" in gpuprof("report", "job", "--scope", "none").stderr
    assert Path("report.html").exists()
