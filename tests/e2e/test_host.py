"""Tests that failures in gpuprof never stop or corrupt the profiled program.

The expected output and exit status are those of the programs in tests/programs.

misbehave.cc records without calling stop(), does the awkward thing that its argument
names, and normally exits with 7.
"""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, by_name, report, run, wait_until

TO_FILE = {"GPUPROF_OUTPUT": "run.gpuprof"}


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("GPUPROF_BUFFER", "lots", 'GPUPROF_BUFFER is "lots", but must be a size'),
        ("GPUPROF_ON_FULL", "wait", "drop or block"),
        ("GPUPROF_FLUSH_INTERVAL", "5", "such as 500ms"),
        ("GPUPROF_OUTPUT", "%z.gpuprof", "unknown placeholder; use %h"),
        ("GPUPROF_OUTPUT", "no/folder.gpuprof", "no/folder.gpuprof: No such file"),
        ("GPUPROF_OUTPUT", "/dev/null/traces", "/dev/null/traces: Not a directory"),
    ],
)
@pytest.mark.parametrize("program", ["whole_api_c", "whole_api_cc"])
def test_failed_start_names_its_cause_and_the_program_continues(
    program, variable, value, cause
):
    result = run(BIN / program, env={variable: value})
    assert cause in result.stdout
    assert cause in result.stderr
    assert result.stdout.endswith("ran to the end, with no trace\n")
    assert not any(Path().iterdir())
    assert run(BIN / program, env={variable: value, "GPUPROF_QUIET": "1"}).stderr == ""


def test_exit_without_stop_finishes_the_trace():
    run(BIN / "misbehave", status=7, env=TO_FILE)
    assert report("overview", "run.gpuprof")[0]["finished"]
    assert by_name("scopes", "run.gpuprof").keys() == {"main", "static destructor"}


@pytest.mark.slow
@pytest.mark.parametrize("control", ["on", "off"])
def test_process_exits_with_its_last_thread_after_pthread_exit(control):
    run(BIN / "misbehave", "pthread-exit", env={**TO_FILE, "GPUPROF_CONTROL": control})
    assert report("overview", "run.gpuprof")[0]["finished"]
    assert by_name("scopes", "run.gpuprof")["outlives main"]["count"] == 1


def test_trace_of_a_killed_program_shows_its_open_scopes():
    env = {**os.environ, **TO_FILE, "GPUPROF_FLUSH_INTERVAL": "20ms"}
    stats = [BIN / "gpuprof", "stats", "run.gpuprof"]
    with subprocess.Popen([BIN / "misbehave", "hang"], env=env) as program:
        try:
            wait_until(
                lambda: b"stuck" in subprocess.run(stats, capture_output=True).stdout
            )
        finally:
            program.kill()
    assert by_name("tree", "run.gpuprof")["stuck"]["open"] == 1
    assert not report("overview", "run.gpuprof")[0]["finished"]


def test_trace_file_does_not_reuse_the_descriptor_of_a_closed_standard_stream():
    run(BIN / "misbehave", "close-streams", status=7, env=TO_FILE)
    assert b"must not land" not in Path("run.gpuprof").read_bytes()
    assert report("overview", "run.gpuprof")[0]["finished"]


def test_message_to_a_broken_pipe_does_not_kill_the_program():
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.call([BIN / "misbehave"], stderr=writer) == 7
