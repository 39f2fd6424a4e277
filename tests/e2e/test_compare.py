"""Tests `gpuprof diff` and `gpuprof scaling`, mostly on synthetic traces.

The expected noise is computed here from Welch's t-test, and the expected scaling from
Amdahl's law. "The gate" is the check that `diff --fail-above` makes.

The gate exits with 1 for a slowdown, and with 3 if a slowdown is within the noise.
training_loop() (timeline.py) has one step for each time in its list. A step takes that
time plus 600 us, of which 400 us are the kernel "gemm".
"""

import json
from pathlib import Path

import pytest
from browser import open_page
from conftest import BIN, gpuprof, report, run, table
from launchers import run_case
from timeline import US, Timeline, training_loop


def save_kernels(path, **durations):
    """Saves a 10 s trace in which each kernel runs once per listed duration, in us."""
    t = Timeline()
    t.scope("main", 0, 10_000_000)
    now = 0
    for name, times in durations.items():
        for time in times:
            t.kernel(now, now + 5, now + 5 + time, name)
            now += time + 10
    return t.save(path)


def diff(*arguments, status=0):
    """Runs `gpuprof diff`, asserts its exit status and returns {name: row}."""
    result = gpuprof("diff", "-f", "json", *arguments, status=status)
    return {row["name"]: row for row in json.loads(result.stdout)["diff"]}


def scaling(*arguments):
    """Runs `gpuprof scaling`, and returns {table name: rows}."""
    return json.loads(gpuprof("scaling", "-f", "json", *arguments).stdout)


def two_runs():
    """Returns the paths of a "before" and an "after" trace, with a kernel for each case.

    "tiny" doubles, but is under 1% of the largest row. The gate checks such a row only if
    --name selects it.
    """
    before = save_kernels(
        "a.json",
        steady=[99, 101] * 50,
        noisy=[50, 150] * 5,
        better=[200] * 9,
        old=[1],
        tiny=[1] * 9,
    )
    after = save_kernels(
        "b.json",
        steady=[109, 111] * 50,
        noisy=[60, 160] * 5,
        better=[100] * 9,
        new=[1],
        tiny=[2] * 9,
    )
    return before, after


def test_diff_separates_real_changes_from_noise():
    rows = diff(*two_runs())
    verdicts = {
        "steady": "slower",
        "noisy": "same",
        "better": "faster",
        "old": "gone",
        "new": "new",
        "main": "same",
    }
    assert {name: rows[name]["verdict"] for name in verdicts} == verdicts
    assert table([rows["steady"]], "before_ns", "after_ns", "change_ns") == [
        (10_000 * US, 11_000 * US, 1000 * US)
    ]
    assert rows["steady"]["change"] == pytest.approx(0.1)
    # Each side has 10 values with a standard deviation of 52.7 us. The 99.5% quantile of
    # Student's t with 18 degrees of freedom is 2.878.
    assert rows["noisy"]["noise_ns"] == pytest.approx(
        2.878 * (2 * 10 * 52.705**2) ** 0.5 * US, rel=1e-3
    )
    assert rows["main"]["noise_ns"] is None
    assert next(iter(rows)) == "steady"


def test_gate_exit_status_for_slower_noisy_and_unchanged_runs():
    runs = two_runs()
    stderr = gpuprof("diff", *runs, "--fail-above", "5%", status=1).stderr
    assert [line for line in stderr.splitlines() if "failed" in line] == [
        "gpuprof: failed: kernel steady is 10.0% slower"
    ]
    stderr = gpuprof(
        "diff", *runs, "--fail-above", "5%", "--name", "noisy", status=3
    ).stderr
    assert "too noisy to judge: kernel noisy is 10.0% slower" in stderr
    gpuprof("diff", *runs, "--fail-above", "11%")
    gpuprof("diff", runs[0], runs[0], "--fail-above", "0%")
    gpuprof("diff", *runs, "--fail-above", "5%", "--name", "better")
    assert diff(*runs, "--fail-above", "50%", "--name", "tiny", status=1)["tiny"]["fails"]
    assert (
        "nothing in common"
        in gpuprof(
            "diff", *runs, "--fail-above", "5%", "--name", "misspelt", status=1
        ).stderr
    )


def test_gate_fails_for_a_single_instance_and_for_renamed_work():
    once = [save_kernels(f"{time}.json", k=[time]) for time in (100, 200)]
    assert diff(*once, "--fail-above", "5%", status=1)["k"]["verdict"] == "slower?"
    renamed = [save_kernels("a.json", old=[100] * 9), save_kernels("b.json", new=[200] * 9)]
    assert diff(*renamed, "--fail-above", "5%", status=1)["(all kernels)"]["fails"]


def test_gate_fails_for_a_truncated_run_or_one_without_gpu_records():
    complete = training_loop().save()
    text = Path(complete).read_text()
    Path("short.json").write_text(text[: len(text) // 2])
    assert (
        "unfinished"
        in gpuprof("diff", complete, "short.json", "--fail-above", "5%", status=1).stderr
    )
    loop = training_loop()
    loop.events = [event for event in loop.events if event["cat"] == "user_annotation"]
    rows = diff(complete, loop.save("cpu.json"), "--fail-above", "5%", status=1)
    assert {row["kind"] for row in rows.values()} == {"run", "scope"}


def test_several_runs_per_side_use_the_noise_between_runs():
    a, b, c, d, e, f = (
        save_kernels(f"{i}.json", k=[time] * 9)
        for i, time in enumerate([100, 110, 90, 110, 120, 100])
    )
    assert diff(a, d)["k"]["verdict"] == "slower"
    row = diff(a, d, "--before", b, c, "--after", e, f, "--fail-above", "5%", status=3)["k"]
    assert row["verdict"] == "same"
    # Each side has 3 runs with a standard deviation of 90 us. The 99.5% quantile of
    # Student's t with 4 degrees of freedom is 4.604.
    assert row["noise_ns"] == pytest.approx(4.604 * (2 * 90**2 / 3) ** 0.5 * US, rel=1e-3)


def test_graph_times_are_summed_over_ranks():
    for folder, times in {"a": (100, 200), "b": (150, 200)}.items():
        for rank, us in enumerate(times):
            t = Timeline(rank)
            t.call("cudaGraphLaunch", 0, 2)
            t.work("gpu_graph", "graph", 10, 10 + us, **{"graph id": 4})
            t.save(f"{folder}/{rank}.json")
    assert table([diff("a", "b")["graph 4"]], "before_ns", "after_ns", "after_count") == [
        (300 * US, 350 * US, 2)
    ]


def test_runs_of_different_lengths_compare_by_mean():
    runs = [training_loop([300] * steps).save(f"{steps}.json") for steps in (3, 6)]
    assert diff(*runs)["ProfilerStep"]["change"] == pytest.approx(1)
    rows = diff(*runs, "--by", "mean", "--fail-above", "1%")
    assert {row["verdict"] for row in rows.values()} == {"same"}
    assert table([rows["gemm"]], "before_ns", "before_count", "after_count") == [
        (400 * US, 3, 6)
    ]


def test_diff_has_a_row_for_steps():
    before = training_loop([300, 500, 300, 500]).save("a.json")
    after = training_loop([1300, 1500] * 3).save("b.json")
    row = diff(before, after, "--by", "mean", "--fail-above", "5%", status=1)["(steps)"]
    keys = ["kind", "before_ns", "after_ns", "before_count", "after_count", "verdict"]
    assert table([row], *keys, "fails") == [
        ("run", 1000 * US, 2000 * US, 4, 6, "slower", True)
    ]
    assert "(steps)" not in diff(*two_runs())


def test_step_marks_are_counted_in_each_rank():
    for rank in "01":
        env = {"GPUPROF_OUTPUT": "job/", "RANK": rank, "WORLD_SIZE": "2"}
        run(BIN / "cpu_pipeline", env=env)
    times = [row["duration_ns"] for row in report("steps", "job")]
    assert len(times) > 2
    row = diff("job", "job")["(steps)"]
    assert (row["after_count"], row["after_ns"]) == (len(times), sum(times))


def amdahl_job(ranks, weak=False):
    """Saves a job with 800 us of serial work on rank 0, and returns its folder.

    The ranks share 7200 us of parallel work. With `weak` (weak scaling), each rank has 900
    us instead, followed by a scope "exchange" of 100 us x the number of ranks.
    """
    for rank in range(ranks):
        t = Timeline(rank)
        solved = 800 + (900 if weak else 7200 // ranks)
        if rank == 0:
            t.scope("read", 0, 800)
        t.scope("solve", 800, solved)
        if weak:
            t.scope("exchange", solved, solved + 100 * ranks)
        t.save(f"n{ranks}/{rank}.json")
    return f"n{ranks}"


def test_strong_scaling_finds_a_serial_fraction_of_10_percent():
    result = scaling(*map(amdahl_job, [8, 1, 4, 2]))
    assert table(result["scaling"], "size", "elapsed_ns") == [
        (1, 8000 * US),
        (2, 4400 * US),
        (4, 2600 * US),
        (8, 1700 * US),
    ]
    last = result["scaling"][-1]
    assert (last["speedup"], last["efficiency"]) == pytest.approx(
        (8000 / 1700, 1000 / 1700)
    )
    assert (last["serial_fraction"], last["fitted_serial_fraction"]) == pytest.approx(
        (0.1, 0.1)
    )
    # "read" would take 800 / 8 us on eight ranks if it scaled, so it loses 700 us.
    keys = "name smallest_ns largest_ns lost_ns stops_at".split()
    assert table(result["scaling-scopes"], *keys) == [
        ("read", 800 * US, 800 * US, 700 * US, 1)
    ]
    # The fit is the same without a single-rank run.
    assert scaling("n2", "n8")["scaling"][0]["fitted_serial_fraction"] == pytest.approx(0.1)
    assert "cannot exceed 10.00x" in gpuprof("scaling", "n1", "n8").stdout
    inside = scaling("n1", "n8", "--scope", "solve")["scaling"][-1]
    assert (inside["efficiency"], inside["serial_fraction"]) == pytest.approx((1, 0))


def test_weak_scaling_attributes_the_loss_to_the_growing_scope():
    result = scaling("--weak", *(amdahl_job(ranks, weak=True) for ranks in [1, 2, 8]))
    last = result["scaling"][-1]
    # One rank takes 800 + 900 + 100 us, and eight take 800 + 900 + 800 us: 1800 / 2500.
    assert (last["efficiency"], last["speedup"]) == pytest.approx((0.72, 8 * 0.72))
    assert last["serial_fraction"] is None
    assert table(result["scaling-scopes"], "name", "lost_ns") == [("exchange", 700 * US)]


def test_scaling_rejects_ambiguous_sizes_and_does_not_fit_rising_times():
    one_rank, two_ranks = amdahl_job(1), amdahl_job(2)
    assert "--sizes" in gpuprof("scaling", one_rank, one_rank, status=1).stderr
    assert (
        'no scope "x"'
        in gpuprof("scaling", one_rank, two_ranks, "--scope", "x", status=1).stderr
    )
    rising = scaling(two_ranks, one_rank, one_rank, "--sizes", "1,2,2")["scaling"]
    assert table(rising, "size", "runs", "fitted_serial_fraction") == [
        (1, 1, None),
        (2, 2, None),
    ]


@pytest.mark.mpi
def test_size_of_an_mpi_job_is_its_number_of_ranks():
    for ranks in (2, 3):
        run_case("openmpi", ranks, "ring", env={"GPUPROF_OUTPUT": f"n{ranks}"})
    assert table(scaling("n2", "n3")["scaling"], "size", "unit") == [
        (2, "ranks"),
        (3, "ranks"),
    ]
    assert "from MPI_Init to MPI_Finalize" in gpuprof("scaling", "n2", "n3").stdout


@pytest.mark.browser
def test_html_pages_of_diff_and_scaling_show_the_results():
    gpuprof("diff", *two_runs(), "--fail-above", "5%", "-o", "diff.html", status=1)
    with open_page("diff.html") as page:
        assert "steady is 10.0% slower" in page.inner_text(".failed")
        assert "+1.00 ms (+10.0%) slower" in page.locator(".change").first.inner_text()
    gpuprof("scaling", *map(amdahl_job, [1, 2, 4, 8]), "-o", "scaling.html")
    with open_page("scaling.html") as page:
        assert (
            page.inner_text("h1")
            == "Strong scaling from 1 to 8 ranks: an efficiency of 58.8%."
        )
        assert page.locator(".chart").count() == 4
        assert "Amdahl, 10.0% serial" in page.inner_text("#scaling")
