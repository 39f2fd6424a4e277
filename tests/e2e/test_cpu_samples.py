"""Tests CPU sampling (--sample-cpu) and the tracing of OS calls (--trace os).

The expected shares and counts follow from tests/unchanged/busy.c, which spends known
amounts of CPU time in each function. For Nsight Systems exports they come from `nsys
stats` and from the database itself.

The argument after BUSY selects a case of busy.c. Its function Three uses 0.9 s of CPU
time and One uses 0.3 s, both in Burn. In the case "split", the main thread calls Three
below 41 frames of Descend, while a worker calls One. profile() runs `gpuprof run -o
run.gpuprof`, and report() returns the rows of one table of `gpuprof stats`.
"""

import gzip
import os
import resource
import shutil
import sqlite3
import time
from collections import Counter
from pathlib import Path

import pytest
from browser import open_page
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
from recordings import EXPECTED, TRACES, check_times, needs_recordings, nsys_table

BUSY = BIN / "busy"
CLOCK_MONOTONIC_COARSE = 6
pytestmark = [pytest.mark.slow, unsanitized]


def total_share(name, trace="run.gpuprof"):
    """Returns the fraction of samples that have the function `name` on their stack."""
    return by_name("samples", trace)[name]["total_share"]


def samples_by_stack(name="samples-tree"):
    """Returns {call path: samples in that function and its callees} for a tree report.

    `name` is "samples-tree", whose paths start at the outermost function, or
    "samples-callers", whose paths start at the innermost.
    """
    found, path = {}, []
    for row in report(name, "run.gpuprof"):
        path[row["depth"] :] = [row["name"]]
        found[tuple(path)] = row["total_samples"]
    return found


def perf_ring_buffer_allowed(locked):
    """Returns whether the sampler should get a perf ring buffer on this system.

    `locked` is RLIMIT_MEMLOCK in bytes. The sampler takes at most a quarter of it, and
    needs that quarter to be at least 516 KiB per core (PerfEvent::MaxRings). The kernel
    must allow perf events, and no seccomp filter may be active. The sampler uses perf
    events only if the scheduler tick is longer than the sampling interval of 1 ms. The
    resolution of CLOCK_MONOTONIC_COARSE is one tick.
    """
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    return (
        locked >= max(8 << 20, os.cpu_count() * 2064 << 10)
        and paranoid.exists()
        and int(paranoid.read_text()) <= 2
        and "Seccomp:\t0" in Path("/proc/self/status").read_text()
        and time.clock_getres(CLOCK_MONOTONIC_COARSE) > 0.001
    )


def compile_busy(compiler, *flags):
    source = SOURCE / "tests/unchanged/busy.c"
    run(compiler, "-D_GNU_SOURCE", "-O2", "-pthread", *flags, source, "-o", "busy")
    return Path("busy").resolve()


# The 1 ms interval uses perf events. The 10 ms interval uses only CPU-time timers.
@pytest.mark.timed
@pytest.mark.parametrize("interval_ms", [1, 10])
def test_samples_show_a_3_to_1_split_with_complete_stacks(interval_ms):
    profile("--sample-cpu", f"--sample-interval={interval_ms}ms", BUSY, "split")
    rows = by_name("samples", "run.gpuprof")
    assert rows["Three"]["total_share"] == pytest.approx(0.75, abs=0.05)
    assert rows["One"]["total_share"] == pytest.approx(0.25, abs=0.05)
    assert rows["Burn"]["total_ns"] == pytest.approx(1.2e9, rel=0.1)
    assert rows["Burn"]["total_ns"] == rows["Burn"]["total_samples"] * interval_ms * 10**6
    # Churn is inlined. Descend is recursive, and must count once per sample.
    assert rows["Churn"]["share"] > 0.9
    assert rows["Descend"]["total_samples"] == rows["Three"]["total_samples"]

    (three,) = (path for path in samples_by_stack() if path[-1] == "Three")
    assert three[0] == "_start"
    assert three[three.index("main") :].count("Descend") == 41
    assert [path for path in samples_by_stack() if path[0] == "(callers missing)"] == []
    callers = samples_by_stack("samples-callers")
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
def test_unwinding_continues_through_a_signal_handler(command):
    profile("--sample-cpu", compile_busy(*command), "handler")
    assert total_share("OnAlarm") > 0.9
    assert total_share("InAHandler") == total_share("OnAlarm")


@pytest.mark.timed
@pytest.mark.parametrize("locked_kib", [64, 1 << 20])
def test_perf_ring_buffer_is_used_for_shallow_stacks_if_memlock_allows(locked_kib):
    hard_limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    locked = locked_kib << 10 if hard_limit < 0 else min(locked_kib << 10, hard_limit)
    limit = ["prlimit", f"--memlock={locked}"]
    # The case "deepens" runs with a shallow stack, and then with one too large for a perf
    # sample. After each phase it prints whether it has a ring buffer.
    stdout = profile("--sample-cpu", *limit, BUSY, "deepens").stdout
    rows = by_name("samples", "run.gpuprof")
    if locked_kib == 64:
        assert stdout == "rings: 0, then 0\n"
    elif stdout == "rings: 0, then 0\n" and not perf_ring_buffer_allowed(locked):
        pytest.skip("this system allows no perf ring buffer")
    else:
        assert stdout == "rings: 1, then 0\n"
    assert rows["Brief"]["total_ns"] > 0.2e9
    assert rows["Three"]["total_ns"] == pytest.approx(0.9e9, rel=0.1)
    truncated = {path[-1] for path in samples_by_stack() if path[0] == "(callers missing)"}
    assert not truncated & {"Brief", "Deepens"}
    assert rows["main"]["total_share"] > 0.9


@pytest.mark.timed
def test_kernel_time_is_attributed_to_the_system_call():
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 16):
        pytest.skip("CPU-time timers are safe for this only from Linux 5.16")
    profile("--sample-cpu", BUSY, "kernel")
    assert total_share("One") == pytest.approx(0.25, abs=0.05)
    assert "read" in report("samples", "run.gpuprof")[0]["name"]


def test_sampling_is_safe_in_malloc_dlopen_and_fork_and_interrupts_no_call():
    profile("--sample-cpu", "--trace=default,os", BUSY, "delicate")
    assert by_name("samples", "run.gpuprof")["dlopen"]["total_samples"] > 10


@pytest.mark.parametrize("mode", ["masked", "small"])
def test_sampling_is_safe_with_all_signals_blocked_or_a_small_stack(mode):
    profile("--sample-cpu", BUSY, mode)
    assert total_share("Burn") > 0.9


def test_sampling_takes_no_file_descriptor_number_that_the_program_expects():
    profile("--sample-cpu", BUSY, "numbers")
    assert total_share("ReliesOnLowestFd") > 0.5


def test_rebuilt_binary_is_not_symbolized_but_an_export_keeps_the_names():
    profile("--sample-cpu", compile_busy("gcc", "-g"), "handler")
    before = report("samples-tree", "run.gpuprof")
    gpuprof("export", "run.gpuprof", "-o", "kept.gpuprof")
    compile_busy("gcc", "-O1")
    assert total_share("(busy: binary missing or rebuilt)") > 0.9
    assert "Burn" not in by_name("samples", "run.gpuprof")
    assert report("samples-tree", "kept.gpuprof") == before


def test_stack_without_unwind_tables_is_marked_as_truncated():
    profile(
        "--sample-cpu", compile_busy("gcc", "-fno-asynchronous-unwind-tables"), "handler"
    )
    assert samples_by_stack()["(callers missing)", "Burn"] > 200
    assert "callers are missing" in gpuprof("stats", "run.gpuprof").stdout


@pytest.mark.parametrize(
    ("mode", "warning"),
    [
        # gpuprof samples with SIGURG. The program blocks that signal, installs its own
        # handler for it, or does its work in a forked child.
        ("blocks", "of the CPU time has no samples"),
        ("takes", "taken over SIGURG"),
        ("child", "forked without exec"),
    ],
)
def test_cpu_time_that_cannot_be_sampled_gives_a_warning(mode, warning):
    assert warning in profile("--sample-cpu", BUSY, mode).stderr


def test_samples_are_attributed_to_scopes_in_a_linked_program():
    settings = {"GPUPROF_OUTPUT": "run.gpuprof", "GPUPROF_SAMPLE_CPU": "on"}
    run(BIN / "cpu_pipeline", env=settings)
    rows = report("samples-scopes", "run.gpuprof")
    assert rows[0]["scope"] in by_name("scopes", "run.gpuprof")
    assert sum(row["self_samples"] for row in rows) == sum(
        row["self_samples"] for row in report("samples", "run.gpuprof")
    )


# In the case "starve" of tests/programs/counted_kernels.cc, Prepare runs while the GPU is
# idle, and Overlap while a kernel runs.
def test_gpu_idle_time_is_attributed_to_the_functions_that_ran_during_it():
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
def test_all_ranks_of_an_mpi_job_are_sampled():
    Path("in.lj").write_text(
        "lattice fcc 0.8442\nregion box block 0 10 0 10 0 10\ncreate_box 1 box\n"
        "create_atoms 1 box\nmass 1 1.0\npair_style lj/cut 2.5\n"
        "pair_coeff 1 1 1.0 1.0 2.5\nfix 1 all nve\nrun 500\n"
    )
    # LAMMPS's OpenMP runtime loads gpuprof before any preloaded library is initialized.
    flags = ["--sample-cpu", "--trace=default,os"]
    profile_job("openmpi", 2, "lmp", "-in", "in.lj", "-log", "none", flags=flags)
    compute = "LAMMPS_NS::PairLJCut::compute(int, int)"
    rows = report("samples-threads", "job")
    assert {row["rank"] for row in rows if row["name"] == compute} == {0, 1}
    assert report("efficiency", "job")[0]["metric"] == "parallel"


@pytest.mark.browser
def test_html_report_has_a_flame_graph_of_the_samples():
    profile("--sample-cpu", BUSY, "split")
    gpuprof("report", "run.gpuprof")
    with open_page() as page:
        box = page.locator("#cpu-samples [aria-label=Three]")
        width = box.evaluate("box => parseFloat(box.style.width)")
        assert width == pytest.approx(100 * total_share("Three"), abs=0.01)


def test_blocking_os_calls_are_recorded_above_the_threshold():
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


def test_gpuprofs_own_os_calls_are_not_recorded():
    profile("--trace=os", "--os-threshold=0", BUSY)
    assert report("os", "run.gpuprof") == []


def test_os_tracing_is_off_by_default_and_needs_gpuprof_run():
    profile(BIN / "cpu_pipeline")
    assert report("os", "run.gpuprof") == report("samples", "run.gpuprof") == []
    result = run(BIN / "cpu_pipeline", env={"GPUPROF_TRACE": "os"})
    assert "os is traced only under gpuprof run" in result.stderr


@needs_recordings
@pytest.mark.parametrize("name", EXPECTED)
def test_os_calls_and_samples_of_nsys_exports_match_nsys(name):
    trace = TRACES / "nsys" / f"{name}.sqlite.gz"
    nsys_rows = {row["Name"]: row for row in nsys_table(name, "osrt_sum")}
    our_rows = by_name("os", trace)
    assert column(our_rows, "count") == {
        k: int(v["Num Calls"]) for k, v in nsys_rows.items()
    }
    for call, row in nsys_rows.items():
        check_times(our_rows[call], row)

    with gzip.open(trace) as packed, open("plain.sqlite", "wb") as plain:
        shutil.copyfileobj(packed, plain)
    database = sqlite3.connect("plain.sqlite")
    leaves = Counter()
    if database.execute("PRAGMA table_info(SAMPLING_CALLCHAINS)").fetchall():
        query = """SELECT value FROM COMPOSITE_EVENTS JOIN SAMPLING_CALLCHAINS USING (id)
                   JOIN StringIds ON StringIds.id = symbol WHERE stackDepth = 0"""
        leaves.update(function for (function,) in database.execute(query))
    database.close()
    self_samples = column(by_name("samples", trace), "self_samples")
    assert sum(self_samples.values()) == leaves.total()
    named = {k: v for k, v in leaves.items() if not k.startswith(("0x", "_Z", "["))}
    assert named.items() <= self_samples.items()
