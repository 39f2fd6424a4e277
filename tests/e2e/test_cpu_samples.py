"""--sample-cpu and --trace os, on programs whose use of time is known."""

import gzip
import os
import resource
import shutil
import sqlite3
import time
from collections import Counter
from pathlib import Path

import pytest
from browser import opened
from conftest import (
    BIN,
    SOURCE,
    by_name,
    column,
    gpuprof,
    line_of,
    profile,
    report,
    run,
    simulator,
    unsanitized,
)
from launchers import profile_job
from recordings import EXPECTED, TRACES, check_times, needs_recordings, nsys_says

BUSY = BIN / "busy"
COARSE_CLOCK = 6
pytestmark = [pytest.mark.slow, unsanitized]


def share(name, trace="run.gpuprof"):
    return by_name("samples", trace)[name]["total_share"]


def paths(name="samples-tree"):
    """The samples in and below each path of functions."""
    found, path = {}, []
    for row in report(name, "run.gpuprof"):
        path[row["depth"] :] = [row["name"]]
        found[tuple(path)] = row["total_samples"]
    return found


def may_have_rings(locked):
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    return (
        locked >= max(8 << 20, os.cpu_count() * 2064 << 10)
        and paranoid.exists()
        and int(paranoid.read_text()) <= 2
        and "Seccomp:\t0" in Path("/proc/self/status").read_text()
        and time.clock_getres(COARSE_CLOCK) > 0.001
    )


def compiled(compiler, *flags):
    source = SOURCE / "tests/unchanged/busy.c"
    run(compiler, "-D_GNU_SOURCE", "-O2", "-pthread", *flags, source, "-o", "busy")
    return Path("busy").resolve()


# The longer interval is served by timers alone, where the shorter has perf events.
@pytest.mark.timed
@pytest.mark.parametrize("interval_ms", [1, 10])
def test_a_split_of_three_to_one_with_whole_stacks(interval_ms):
    profile("--sample-cpu", f"--sample-interval={interval_ms}ms", BUSY, "split")
    rows = by_name("samples", "run.gpuprof")
    assert rows["Three"]["total_share"] == pytest.approx(0.75, abs=0.05)
    assert rows["One"]["total_share"] == pytest.approx(0.25, abs=0.05)
    assert rows["Burn"]["total_ns"] == pytest.approx(1.2e9, rel=0.1)
    assert rows["Burn"]["total_ns"] == rows["Burn"]["total_samples"] * interval_ms * 10**6
    # It is inlined, and the recursive one counts once.
    assert rows["Churn"]["share"] > 0.9
    assert rows["Descend"]["total_samples"] == rows["Three"]["total_samples"]

    (three,) = (path for path in paths() if path[-1] == "Three")
    assert three[0] == "_start"
    assert three[three.index("main") :].count("Descend") == 41
    assert [path for path in paths() if path[0] == "(callers missing)"] == []
    callers = paths("samples-callers")
    assert callers["Churn", "Burn", "One", "Worker"] == pytest.approx(
        rows["One"]["total_samples"], rel=0.1
    )
    assert report("samples-lines", "run.gpuprof")[0]["line"] == line_of("busy.c", "churns")
    by_thread = Counter()
    for row in report("samples-threads", "run.gpuprof"):
        by_thread[row["thread"]] += row["share"]
    assert by_thread == pytest.approx({"busy": 0.75, "worker": 0.25}, abs=0.05)


@pytest.mark.tools
@pytest.mark.parametrize(
    "command",
    [
        ["gcc", "-no-pie", "-Wl,--build-id=none"],
        ["clang-14", "-g", "-fno-omit-frame-pointer"],
    ],
)
def test_a_stack_goes_on_through_a_signal_handler(command):
    profile("--sample-cpu", compiled(*command), "handler")
    assert share("OnAlarm") > 0.9
    assert share("InAHandler") == share("OnAlarm")


@pytest.mark.timed
@pytest.mark.parametrize("locked_kib", [64, 1 << 20])
def test_a_ring_serves_small_stacks_where_memory_may_be_locked(locked_kib):
    most = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    locked = locked_kib << 10 if most < 0 else min(locked_kib << 10, most)
    limit = ["prlimit", f"--memlock={locked}"]
    said = profile("--sample-cpu", *limit, BUSY, "deepens").stdout
    rows = by_name("samples", "run.gpuprof")
    if locked_kib == 64:
        assert said == "rings: 0, then 0\n"
    elif said == "rings: 0, then 0\n" and not may_have_rings(locked):
        pytest.skip("this system allows no ring")
    else:
        assert said == "rings: 1, then 0\n"
    assert rows["Brief"]["total_ns"] > 0.2e9
    assert rows["Three"]["total_ns"] == pytest.approx(0.9e9, rel=0.1)
    cut = {path[-1] for path in paths() if path[0] == "(callers missing)"}
    assert not cut & {"Brief", "Deepens"}
    assert rows["main"]["total_share"] > 0.9


@pytest.mark.timed
def test_time_in_the_kernel_counts_under_its_call():
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 16):
        pytest.skip("this Linux has no timer that is safe for it")
    profile("--sample-cpu", BUSY, "kernel")
    assert share("One") == pytest.approx(0.25, abs=0.05)
    assert "read" in report("samples", "run.gpuprof")[0]["name"]


def test_no_harm_inside_malloc_dlopen_and_fork_and_no_call_is_interrupted():
    profile("--sample-cpu", "--trace=default,os", BUSY, "delicate")
    assert by_name("samples", "run.gpuprof")["dlopen"]["total_samples"] > 10


@pytest.mark.parametrize("way", ["masked", "small"])
def test_no_harm_with_all_signals_blocked_or_on_a_small_stack(way):
    profile("--sample-cpu", BUSY, way)
    assert share("Burn") > 0.9


def test_sampling_takes_no_descriptor_that_the_program_counts_on():
    profile("--sample-cpu", BUSY, "numbers")
    assert share("CountsOnNumbers") > 0.5


def test_a_rebuilt_program_gets_no_names_but_an_export_keeps_them():
    profile("--sample-cpu", compiled("gcc", "-g"), "handler")
    before = report("samples-tree", "run.gpuprof")
    gpuprof("export", "run.gpuprof", "-o", "kept.gpuprof")
    compiled("gcc", "-O1")
    assert share("(in busy, which is not at hand as it ran)") > 0.9
    assert "Burn" not in by_name("samples", "run.gpuprof")
    assert report("samples-tree", "kept.gpuprof") == before


def test_code_without_unwind_tables_is_marked_as_cut():
    profile("--sample-cpu", compiled("gcc", "-fno-asynchronous-unwind-tables"), "handler")
    assert paths()["(callers missing)", "Burn"] > 200
    assert "callers are missing" in gpuprof("stats", "run.gpuprof").stdout


@pytest.mark.parametrize(
    ("way", "warning"),
    [
        ("blocks", "of the CPU time has no samples"),
        ("takes", "taken over SIGURG"),
        ("child", "forked without exec"),
    ],
)
def test_what_cannot_be_sampled_is_told(way, warning):
    assert warning in profile("--sample-cpu", BUSY, way).stderr


def test_samples_by_scope_in_a_program_that_links_the_library():
    settings = {"GPUPROF_OUTPUT": "run.gpuprof", "GPUPROF_SAMPLE_CPU": "on"}
    run(BIN / "cpu_pipeline", env=settings)
    rows = report("samples-scopes", "run.gpuprof")
    assert rows[0]["scope"] in by_name("scopes", "run.gpuprof")
    assert sum(row["self_samples"] for row in rows) == sum(
        row["self_samples"] for row in report("samples", "run.gpuprof")
    )


def test_an_idle_gpu_is_blamed_on_what_ran_meanwhile():
    profile("--sample-cpu", BIN / "counted_kernels", "starve", env=simulator())
    idle = {
        row["name"].split("::")[-1].removesuffix("()"): row
        for row in report("samples-idle", "run.gpuprof")
        if row["thread_role"] == "launching"
    }
    assert idle["Prepare"]["total_share"] > 0.9
    assert "Overlap" not in idle
    assert any("Overlap" in name for name in by_name("samples", "run.gpuprof"))


@pytest.mark.mpi
def test_the_ranks_of_a_job_are_sampled():
    Path("in.lj").write_text(
        "lattice fcc 0.8442\nregion box block 0 10 0 10 0 10\ncreate_box 1 box\n"
        "create_atoms 1 box\nmass 1 1.0\npair_style lj/cut 2.5\n"
        "pair_coeff 1 1 1.0 1.0 2.5\nfix 1 all nve\nrun 500\n"
    )
    # Its OpenMP runtime loads gpuprof before any preloaded library is set up.
    flags = ["--sample-cpu", "--trace=default,os"]
    profile_job("openmpi", 2, "lmp", "-in", "in.lj", "-log", "none", flags=flags)
    compute = "LAMMPS_NS::PairLJCut::compute(int, int)"
    rows = report("samples-threads", "job")
    assert {row["rank"] for row in rows if row["name"] == compute} == {0, 1}
    assert report("efficiency", "job")[0]["metric"] == "parallel"


@pytest.mark.browser
def test_the_page_has_the_flame_graph_of_the_samples():
    profile("--sample-cpu", BUSY, "split")
    gpuprof("report", "run.gpuprof")
    with opened() as page:
        box = page.locator("#sampled [aria-label=Three]")
        width = box.evaluate("box => parseFloat(box.style.width)")
        assert width == pytest.approx(100 * share("Three"), abs=0.01)


def test_blocked_time():
    profile("--trace=os", "--os-threshold=0", BUSY, "block")
    rows = by_name("os", "run.gpuprof")
    assert column(rows, "count").items() >= {
        ("pthread_cond_wait", 1),
        ("usleep", 3),
        ("poll", 1),
        ("write", 7),
        ("open", 2),
        ("pthread_join", 1),
    }
    assert rows["usleep"]["min_ns"] >= 100e6
    assert rows["poll"]["total_ns"] >= 50e6
    assert rows["pthread_mutex_lock"]["count"] in (1, 2, 3)
    assert Path("written").stat().st_mode & 0o700 == 0o600

    profile("-f", "--trace=os", "--os-threshold=90ms", BUSY, "block")
    rows = by_name("os", "run.gpuprof")
    assert rows["usleep"]["count"] == 3
    assert "pthread_mutex_lock" in rows
    assert min(column(rows, "min_ns").values()) >= 90e6


def test_gpuprofs_own_calls_are_not_the_programs():
    profile("--trace=os", "--os-threshold=0", BUSY)
    assert report("os", "run.gpuprof") == []


def test_os_is_off_by_default_and_needs_the_command():
    profile(BIN / "cpu_pipeline")
    assert report("os", "run.gpuprof") == report("samples", "run.gpuprof") == []
    done = run(BIN / "cpu_pipeline", env={"GPUPROF_TRACE": "os"})
    assert "os is traced only under gpuprof run" in done.stderr


@needs_recordings
@pytest.mark.parametrize("name", EXPECTED)
def test_nsight_systems_databases(name):
    trace = TRACES / "nsys" / f"{name}.sqlite.gz"
    theirs = {row["Name"]: row for row in nsys_says(name, "osrt_sum")}
    ours = by_name("os", trace)
    assert column(ours, "count") == {k: int(v["Num Calls"]) for k, v in theirs.items()}
    for call, row in theirs.items():
        check_times(ours[call], row)

    with gzip.open(trace) as packed, open("plain.sqlite", "wb") as plain:
        shutil.copyfileobj(packed, plain)
    database = sqlite3.connect("plain.sqlite")
    leaves = Counter()
    if database.execute("PRAGMA table_info(SAMPLING_CALLCHAINS)").fetchall():
        query = """SELECT value FROM COMPOSITE_EVENTS JOIN SAMPLING_CALLCHAINS USING (id)
                   JOIN StringIds ON StringIds.id = symbol WHERE stackDepth = 0"""
        leaves.update(function for (function,) in database.execute(query))
    database.close()
    selves = column(by_name("samples", trace), "self_samples")
    assert sum(selves.values()) == leaves.total()
    named = {k: v for k, v in leaves.items() if not k.startswith(("0x", "_Z", "["))}
    assert named.items() <= selves.items()
