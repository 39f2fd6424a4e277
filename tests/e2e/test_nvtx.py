"""Tests recording NVTX events, and forwarding gpuprof's scopes to another NVTX tool.

The expected counts follow from the programs in tests/unchanged. Where Nsight Systems is
installed, two tests also compare with its counts.

gpuprof reports NVTX ranges as scopes. Solve(n), in LIBRARY, makes the range "Solve" with
n ranges "iterate" inside, and library_host calls it with n = 10. The program "linked"
calls Solve(1), and then runs ten rounds with gpuprof's own annotations and Solve(2).
Without arguments it records three of those rounds into own.gpuprof. profile() runs
`gpuprof run -o run.gpuprof`, and report() returns the rows of one table of `gpuprof
stats`.
"""

import os
import shutil
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from conftest import (
    BIN,
    BUILD,
    SOURCE,
    by_name,
    column,
    gpuprof,
    profile,
    report,
    run,
    scope_counts,
    unsanitized,
)

LIBRARY = BUILD / "lib" / "libnvtx_library.so"
PLUGIN = BUILD / "lib" / "libplugin.so"
NSYS = os.environ.get("GPUPROF_TEST_NSYS") or shutil.which("nsys")
needs_nsys = pytest.mark.skipif(not NSYS, reason="Nsight Systems is not installed")

# The ranges of the program nvtx_from_c, as {(domain, name): count}.
C_PROGRAM_RANGES = {
    ("nvtx", "outer"): 100,
    ("nvtx", "größe € \U0001f600"): 300,
    ("nvtx", "across threads"): 1,
    ("nvtx", "on helper"): 1,
    ("nvtx", "first"): 5,
    ("nvtx", "third"): 5,
    ("io", "second"): 5,
    ("io", "outer"): 7,
    ("io", "request"): 1,
    ("io", "read block"): 4,
}


def scopes(trace="run.gpuprof"):
    """Returns the scopes report as {(domain, name): row}."""
    return {(row["domain"], row["name"]): row for row in report("scopes", trace)}


def test_c_api_ranges_marks_and_attributes_are_recorded():
    result = profile(BIN / "nvtx_from_c")
    assert result.stdout == "depths 0 1 1\n"
    rows = scopes()
    assert column(rows, "count") == C_PROGRAM_RANGES
    assert not any(row["open"] for row in rows.values())

    def attributes(name):
        return [
            rows["io", name][k] for k in ["category", "color", "min_value", "max_value"]
        ]

    assert attributes("outer") == ["disk", "#76b900", -2, 4]
    assert attributes("request") == ["8", None, 0.25, 0.25]
    assert column(by_name("marks", "run.gpuprof"), "count") == {"mark": 100, "loss": 1}
    assert by_name("counters", "run.gpuprof")["loss"]["last"] == 0.25
    assert by_name("threads", "run.gpuprof").keys() == {"helper", "named by helper"}
    assert report("overview", "run.gpuprof")[0]["scopes"] == sum(C_PROGRAM_RANGES.values())


def test_api_misuse_is_tolerated_and_numbered_names_are_merged():
    assert "a pop too many -1" in profile(BIN / "nvtx_from_c", "mistakes").stdout
    rows = scopes()
    assert column(rows, "count") == {
        **C_PROGRAM_RANGES,
        ("nvtx", ""): 3,
        ("cpu_op", "aten::mm"): 50,
        ("nvtx", "never popped"): 0,
    }
    assert rows["nvtx", "never popped"]["open"] == 1


def test_payload_string_is_not_read_past_its_length():
    profile(BIN / "nvtx_from_c", "lengths")
    assert by_name("marks", "run.gpuprof").keys() == {"four", "counted"}


def test_cpp_api_is_recorded_in_a_library_loaded_with_dlopen():
    profile(BIN / "library_host", f"{LIBRARY}:Solve", f"{LIBRARY}:Solve")
    rows = scopes()
    assert column(rows, "count") == {("solver", "Solve"): 2, ("solver", "iterate"): 20}
    inner = rows["solver", "iterate"]
    assert (inner["color"], inner["max_value"]) == ("#ff0000", 9)


@pytest.mark.tools
@unsanitized
def test_python_api_is_recorded_in_workers_that_skip_exit_handlers():
    Path("script.py").write_text("""
import multiprocessing, nvtx

@nvtx.annotate(color="red", domain="train", category="math")
def step(i):
    with nvtx.annotate("inner", payload=i):
        nvtx.mark("tick")

def work():
    for i in range(10):
        step(i)

work()
nvtx.end_range(nvtx.start_range("loose"))
workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
""")
    env = {"PYTHONPATH": str(SOURCE / ".deps" / "python-nvtx")}
    result = profile(sys.executable, "script.py", env=env)
    rows = scopes()
    assert column(rows, "count") == {
        ("train", "step"): 30,
        ("nvtx", "inner"): 30,
        ("nvtx", "loose"): 1,
    }
    assert (rows["train", "step"]["category"], rows["train", "step"]["color"]) == (
        "math",
        "#ff0000",
    )
    assert by_name("marks", "run.gpuprof")["tick"]["count"] == 30
    assert "warning" not in result.stderr


def test_linked_program_records_a_library_that_used_nvtx_before_start():
    assert run(BIN / "linked").stderr == ""
    assert scope_counts("own.gpuprof") == {
        **dict.fromkeys(["round", "request", "inner", "Solve"], 3),
        "iterate": 6,
    }


@unsanitized
def test_setting_the_injection_path_keeps_variables_with_the_same_prefix():
    script = f"""
import ctypes, os
ctypes.CDLL("{BUILD}/lib/libgpuprof.so")
os.system("echo $NVTX_INJECTION64_PATH_OLD $NVTX_INJECTION64_PATH")
"""
    result = run(sys.executable, "-c", script, env={"NVTX_INJECTION64_PATH_OLD": "kept"})
    old, injection_path = result.stdout.split()
    assert (old, Path(injection_path).name.split(".")[0]) == ("kept", "libgpuprof")


@pytest.mark.parametrize("early", [True, False])
# library_host loads each LIBRARY:FUNCTION in turn and calls it. PLUGIN links gpuprof, and
# its Start begins recording.
def test_library_that_used_nvtx_before_gpuprof_was_loaded_gives_a_warning(early):
    steps = [f"{LIBRARY}:Solve"] * early + [f"{PLUGIN}:Start", f"{LIBRARY}:Solve"]
    result = run(BIN / "library_host", *steps, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    warning = "libnvtx_library.so used NVTX before gpuprof was loaded"
    assert (warning in result.stderr) == early
    assert (warning in gpuprof("stats", "run.gpuprof").stderr) == early
    assert scope_counts().get("iterate") == (None if early else 10)


def test_scopes_are_forwarded_to_another_nvtx_tool():
    env = {"NVTX_INJECTION64_PATH": str(BUILD / "lib" / "libother_tool.so")}
    lines = run(BIN / "linked", env=env).stdout.splitlines()
    assert lines[0] == "not recording at first"
    calls_per_round = [
        "mark step",
        "push round",
        "start request",
        "push inner",
        "mark done",
        "pop",
        "end",
        "pop",
    ]
    assert [
        line.split(": ")[1] for line in lines if line.startswith("gpuprof:")
    ] == calls_per_round * 10
    assert scope_counts("own.gpuprof") == dict.fromkeys(["round", "request", "inner"], 3)
    assert "names another tool" in gpuprof("stats", "own.gpuprof").stderr


def under_nsys(*command):
    """Profiles a command with nsys into n.sqlite. Returns {(domain, name): count}."""
    run(NSYS, "profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", "n", *command)
    run(NSYS, "export", "-t", "sqlite", "n.nsys-rep")
    with closing(sqlite3.connect("n.sqlite")) as database:
        rows = database.execute("""
            SELECT ifnull((SELECT text FROM NVTX_EVENTS d
                           WHERE d.eventType = 75 AND d.domainId = e.domainId), 'nvtx'),
                   ifnull(text, (SELECT value FROM StringIds WHERE id = textId))
            FROM NVTX_EVENTS e WHERE eventType IN (59, 60)""")
        return Counter(rows)


@needs_nsys
@unsanitized
def test_range_counts_match_nsight_systems():
    nsys_counts = under_nsys(BIN / "nvtx_from_c")
    profile(BIN / "nvtx_from_c")
    # Nsight Systems 2026.1 does not record a range that has only a payload.
    assert column(scopes(), "count") == {("io", "read block"): 4, **nsys_counts}


@needs_nsys
@unsanitized
def test_nsight_systems_records_gpuprofs_scopes():
    assert under_nsys(BIN / "linked", "never-start") == {
        **{("gpuprof", name): 10 for name in ["round", "request", "inner"]},
        ("solver", "Solve"): 11,
        ("solver", "iterate"): 21,
    }
