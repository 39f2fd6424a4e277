"""Whatever goes wrong, the profiled program runs on."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, BUILD, SOURCE, by_name, report, run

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


def test_exit_while_threads_record():
    for _ in range(20):
        run(BIN / "misbehave", "exit-with-threads", status=7, env={"GPUPROF_OUTPUT": "out"})
    assert [row["finished"] for row in report("overview", "out")] == [True] * 20


def test_a_killed_program_shows_where_it_stood():
    env = {**os.environ, **TO_FILE, "GPUPROF_FLUSH_INTERVAL": "20ms"}
    with subprocess.Popen([BIN / "misbehave", "hang"], env=env) as program:
        deadline = time.monotonic() + 60
        look = [BIN / "gpuprof", "stats", "run.gpuprof"]
        while time.monotonic() < deadline:
            if b"stuck" in subprocess.run(look, capture_output=True, check=False).stdout:
                break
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


def test_the_library_brings_nothing_that_could_clash():
    library = BUILD / "lib" / "libgpuprof.so"
    header = (SOURCE / "include" / "gpuprof" / "gpuprof.h").read_text()
    declared = set(re.findall(r"GPUPROF_DETAIL_API\(\s*\w+ (gpuprof_\w+)\(", header))
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout
    exported = {line.split("@")[0] for line in symbols.split()}
    assert exported == declared | {"gpuprof_detail_window", "GPUPROF_1"}

    dynamic = run("readelf", "-d", library).stdout
    for needed in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
        assert re.match(r"lib(absl_|stdc\+\+|gcc_s|[cm]\.so|dl\.|pthread)|ld-linux", needed)
        assert not re.match("libabsl_(flags|log_[^s])", needed)
    assert "NODELETE" in dynamic
    assert "STATIC_TLS" not in dynamic


def test_every_option_is_documented():
    header = (SOURCE / "include" / "gpuprof" / "options.hpp").read_text()
    options = re.findall(r'visit\("(\w+)"', header)
    page = (SOURCE / "docs" / "options.md").read_text()
    assert re.findall(r"^\| `GPUPROF_(\w+)`", page, re.M) == [o.upper() for o in options]
