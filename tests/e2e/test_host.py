"""Whatever goes wrong, the profiled program runs on."""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, by_name, report, run, until

TO_FILE = {"GPUPROF_OUTPUT": "run.gpuprof"}


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("GPUPROF_BUFFER", "lots", 'GPUPROF_BUFFER is "lots", but must be a size'),
        ("GPUPROF_ON_FULL", "wait", "drop or block"),
        ("GPUPROF_FLUSH_INTERVAL", "5", "such as 500ms"),
        ("GPUPROF_OUTPUT", "%z.gpuprof", "none of %h"),
        ("GPUPROF_OUTPUT", "no/folder.gpuprof", "no/folder.gpuprof: No such file"),
        ("GPUPROF_OUTPUT", "/dev/null/traces", "/dev/null/traces: Not a directory"),
    ],
)
@pytest.mark.parametrize("program", ["whole_api_c", "whole_api_cc"])
def test_a_failed_start_names_its_cause(program, variable, value, cause):
    done = run(BIN / program, env={variable: value})
    assert cause in done.stdout
    assert cause in done.stderr
    assert done.stdout.endswith("ran to the end, with no trace\n")
    assert not any(Path().iterdir())
    assert run(BIN / program, env={variable: value, "GPUPROF_QUIET": "1"}).stderr == ""


def test_exit_without_stop_finishes_the_trace():
    run(BIN / "misbehave", status=7, env=TO_FILE)
    assert report("overview", "run.gpuprof")[0]["finished"]
    assert by_name("scopes", "run.gpuprof").keys() == {"main", "static destructor"}


@pytest.mark.slow
@pytest.mark.parametrize("control", ["on", "off"])
def test_the_process_ends_with_its_last_thread_after_pthread_exit(control):
    run(BIN / "misbehave", "pthread-exit", env={**TO_FILE, "GPUPROF_CONTROL": control})
    assert report("overview", "run.gpuprof")[0]["finished"]
    assert by_name("scopes", "run.gpuprof")["outlives main"]["count"] == 1


def test_a_killed_program_shows_where_it_stood():
    env = {**os.environ, **TO_FILE, "GPUPROF_FLUSH_INTERVAL": "20ms"}
    look = [BIN / "gpuprof", "stats", "run.gpuprof"]
    with subprocess.Popen([BIN / "misbehave", "hang"], env=env) as program:
        try:
            until(lambda: b"stuck" in subprocess.run(look, capture_output=True).stdout)
        finally:
            program.kill()
    assert by_name("tree", "run.gpuprof")["stuck"]["open"] == 1
    assert not report("overview", "run.gpuprof")[0]["finished"]


def test_closed_standard_streams_do_not_become_the_trace():
    run(BIN / "misbehave", "close-streams", status=7, env=TO_FILE)
    assert b"must not land" not in Path("run.gpuprof").read_bytes()
    assert report("overview", "run.gpuprof")[0]["finished"]


def test_a_message_to_a_broken_pipe_kills_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.call([BIN / "misbehave"], stderr=writer) == 7
