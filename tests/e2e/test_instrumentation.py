"""Tests domains, function names, metadata, totals, sessions, the last step and the
compile errors of the API. tests/programs/annotated.cc has the cases."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import (
    BIN,
    SOURCE,
    by_name,
    gpuprof,
    report,
    run,
    scope_counts,
    table,
    unsanitized,
)
from test_arguments import TRACE, record


@pytest.mark.parametrize(
    ("rules", "scopes", "marks"),
    [
        ("", {"plain", "solve", "read"}, 0),
        ("solver=9,io=off", {"plain", "solve", "smooth"}, 0),
        ("*=off,io=2", {"plain", "read"}, 1),
    ],
)
def test_domain_levels_select_events(rules, scopes, marks):
    record("domains", GPUPROF_DOMAINS=rules)
    assert set(scope_counts()) == scopes
    assert len(report("marks", TRACE)) == len(report("counters", TRACE)) == marks
    assert b"not compiled" not in (BIN / "annotated").read_bytes()


def test_ctl_changes_the_level_of_a_domain():
    env = os.environ | {"GPUPROF_OUTPUT": TRACE, "GPUPROF_CONTROL": "on"}
    command = [BIN / "annotated", "domains-on-request"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as program:
        for rules in ["io=1", "solver=2", "solver=off", "io=1"]:
            print(file=program.stdin, flush=True)
            evaluations = int(program.stdout.readline())
            shown = gpuprof("ctl", program.pid, "domains", rules, "-f", "json").stdout
        assert (
            "solver=x"
            in gpuprof("ctl", program.pid, "domains", "solver=x", status=1).stderr
        )
    levels = table(json.loads(shown)["domains"], "name", "level")
    # Once when it was first reached, and once when it was recorded.
    assert evaluations == 2
    assert sorted(levels) == [("io", 1), ("solver", 0)]
    assert scope_counts() == {"plain": 4, "read": 4, "solve": 3, "smooth": 1}


def test_function_scopes_have_their_class():
    record("functions")
    assert sorted(table(report("scopes", TRACE), "name", "domain", "count")) == [
        ("Dense::Apply", "gpuprof", 1),
        ("Sparse::Apply", "solver", 2),
        ("Sparse::Sparse", "gpuprof", 1),
        ("Sparse::operator()", "gpuprof", 1),
    ]


def test_metadata_is_shown_and_compared():
    record("multigrid", GPUPROF_METADATA="commit=abc,same=1")
    Path(TRACE).rename("old.gpuprof")
    os.sched_setaffinity(0, {min(cpus := os.sched_getaffinity(0))})
    try:
        record("multigrid", GPUPROF_METADATA="commit=def,same=1,new=2")
    finally:
        os.sched_setaffinity(0, cpus)
    rows = table(report("metadata", TRACE), "kind", "key", "value")
    assert {("user", "commit", "def"), ("user", "deck", "sedov.in")} < set(rows)
    assert [value for kind, _, value in rows if kind == "binding"] == [str(min(cpus))]
    assert "sedov.in" in gpuprof("stats", TRACE, "-r", "overview").stdout
    diff = json.loads(gpuprof("diff", "old.gpuprof", TRACE, "-f", "json").stdout)
    users = [row for row in diff["diff-metadata"] if row["kind"] == "user"]
    assert table(users, "key", "before", "after") == [
        ("commit", "abc", "def"),
        ("new", None, "2"),
    ]


@unsanitized
@pytest.mark.parametrize("detail", ["full", "summary"])
def test_program_reads_its_totals(detail):
    assert sorted(record("totals", GPUPROF_DETAIL=detail).stdout.splitlines()) == [
        "gpuprof halo 2 0",
        "gpuprof solve 2 2000000",
        "io read 2 2000000",
    ]


@unsanitized
def test_summary_is_printed_for_a_program_that_never_starts():
    env = {"GPUPROF_START": "on", "GPUPROF_SUMMARY": "on"}
    printed = record("multigrid", **env).stderr
    assert re.search(r"30 +0\.001750 {6}smooth", printed), printed
    assert scope_counts()["smooth"] == 30


@unsanitized
def test_summary_has_the_minimum_mean_and_maximum_over_ranks():
    job = {"OMPI_COMM_WORLD_SIZE": "3", "PMIX_NAMESPACE": "job", "GPUPROF_SUMMARY": "on"}
    job["GPUPROF_OUTPUT"] = "job/"
    printed = [record("totals", OMPI_COMM_WORLD_RANK=rank, **job).stderr for rank in "210"]
    assert printed[:2] == ["", ""]
    assert re.search(r"6 +0\.002000 +0\.004000 +0\.006000 +2 +solve", printed[2]), printed[
        2
    ]


def test_c_has_arguments_work_and_domains():
    run(BIN / "whole_api_c", "arguments")
    trace = "arguments.gpuprof"
    rows = report("scopes", trace, "--by=n,x,s")
    assert set(table(rows, "by_n", "by_x", "by_s")) == {(3, 0.5, "cg")}
    assert scope_counts(trace) == {"solve": 1, "kernel": 1, "InLibrary": 1, "event": 3}
    assert by_name("scopes", trace)["event"]["source"] == "solver.c:12"
    assert set(by_name("marks", trace)) == {"event"}
    work = {"bytes": 8, "items": 1, "flops": 2, "fp32_flops": 3, "fp64_flops": 4}
    assert dict(table(report("work", trace), "kind", "amount")) == work
    assert {row["id"] for row in report("requests-slowest", trace)} == {7, 8}


@pytest.mark.parametrize("under_run", [False, True])
def test_recording_ends_with_the_last_session(under_run):
    if under_run:
        gpuprof(
            "run",
            "-o",
            TRACE,
            "--capture=api",
            BIN / "annotated",
            "sessions",
            env={"GPUPROF_CLOCK": "system"},
        )
    else:
        record("sessions")
    assert set(by_name("marks", TRACE)) == {
        "after the first",
        "after a session inside start()",
    }


@unsanitized
@pytest.mark.parametrize("detail", ["full", "summary"])
@pytest.mark.parametrize(
    ("case", "shutdown_us", "steps"),
    # Without scopes, nothing says where a long shutdown began.
    [
        ("steps", 0, 60),
        ("steps", 5000, 60),
        ("bare-steps", 0, 60),
        ("bare-steps", 5000, 59),
        ("steps-then-more", 3000, 5),
    ],
)
def test_last_step_ends_before_the_shutdown(case, shutdown_us, steps, detail):
    record(case, shutdown_us, GPUPROF_DETAIL=detail)
    ended = [row["duration_ns"] for row in report("steps", TRACE) if row["duration_ns"]]
    assert ended == [100_000] * steps
    if detail == "full":
        gpuprof("export", TRACE, "-o", "out.json")
        assert report("overview", "out.json")[0]["steps"] == steps


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            'GPUPROF_SCOPE("a", gpuprof::arg("k", std::vector<float>()))',
            "must be an integer, a",
        ),
        (
            'GPUPROF_SCOPE("a", gpuprof::arg(text.c_str(), 1))',
            "key must be a string literal",
        ),
        ('GPUPROF_SCOPE("a", gpuprof::bytes("4k"))', "work must be a number"),
        ('GPUPROF_SCOPE("a", gpuprof::request(1.5))', "id must be an integer"),
        ('GPUPROF_SCOPE("a", gpuprof::requests(std::vector<int>()))', "64-bit integers"),
        ('GPUPROF_SCOPE("a", gpuprof::flops<int>(1))', "float or double"),
        ('GPUPROF_SCOPE("a", 1, 2)', "gpuprof: "),
        ('GPUPROF_SCOPE_IN(mine, 10, "a")', "level"),
    ],
)
def test_misuse_is_a_clear_compile_error(statement, message):
    Path("a.cc").write_text(
        '#include <gpuprof/gpuprof.hpp>\nGPUPROF_DOMAIN(mine, "mine", 2);\n'
        f"void F(std::string text) {{ {statement}; }}"
    )
    errors = run(
        "g++", "-std=c++17", "-fsyntax-only", f"-I{SOURCE}/include", "a.cc", status=1
    )
    first = next(line for line in errors.stderr.splitlines() if "error:" in line)
    assert message in first


def test_c_refuses_a_pointer_that_is_no_string():
    Path("a.c").write_text(
        "#include <gpuprof/gpuprof.h>\n"
        'void F(void* p) { GPUPROF_MARK("a", GPUPROF_ARG("p", p)); }'
    )
    errors = run("gcc", "-std=c99", "-fsyntax-only", f"-I{SOURCE}/include", "a.c", status=1)
    assert "must_be_a_number_or_a_string" in errors.stderr
