"""Tests that output is clean: no spurious warnings, stray files or escape sequences.

The expected values follow from the small traces that each test makes.
"""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, gpuprof, run, scope_counts, unsanitized, write
from timeline import Timeline, training_loop


def test_perfetto_export_is_deterministic():
    training_loop().save()
    for name in ("a.pftrace", "b.pftrace"):
        gpuprof("export", "trace.json", "-o", name)
    assert Path("a.pftrace").read_bytes() == Path("b.pftrace").read_bytes()


@pytest.mark.tools
def test_otf2_archive_can_share_a_folder_with_its_source_traces():
    training_loop().save("job/0.json")
    before = gpuprof("stats", "job")
    for _ in range(2):
        gpuprof("export", "job", "-o", "job.otf2")
    after = gpuprof("stats", "job")
    assert (after.stdout, after.stderr) == (before.stdout, before.stderr)
    lines = run("otf2-print", "-G", "job.otf2").stdout.splitlines()
    locations = [line for line in lines if line.startswith("LOCATION ")]
    assert len(locations) > 1
    # Scalasca, a tool that reads OTF2, accepts no other type of location.
    assert all("CPU_THREAD" in line for line in locations)


def test_otf2_export_deletes_no_unrelated_file():
    Path("job").mkdir()
    Path("job/container.def").write_text("mine")
    gpuprof("export", training_loop().save(), "-o", "job.otf2")
    assert Path("job/container.def").read_text() == "mine"


def test_csv_escapes_control_characters_on_a_terminal():
    t = Timeline()
    t.scope("\x1b[2Jname", 0, 10)
    command = [BIN / "gpuprof", "stats", "-f", "csv", "--report", "scopes", t.save()]
    master, slave = pty.openpty()
    subprocess.run(command, stdout=slave, check=True)
    shown = os.read(master, 4096)
    assert b"name" in shown
    assert b"\x1b" not in shown
    assert "\x1b[2Jname" in run(*command).stdout


def test_large_counter_is_printed_in_full_and_the_step_counter_is_hidden():
    events = [
        # A program sets its step number through the counter "next step" (docs/api.md).
        {"ph": "C", "pid": 1, "tid": 1, "ts": 5, "name": name, "args": {"value": value}}
        for name, value in [("memory", 1_250_900_000), ("next step", 7)]
    ]
    stdout = gpuprof("stats", "--report", "counters", write(events)).stdout
    assert "1,250,900,000" in stdout
    assert "next step" not in stdout


@unsanitized
def test_out_of_memory_gives_an_error_message():
    events = ",".join(
        f'{{"ph":"X","ts":{n},"dur":1,"name":"{n:01000}"}}' for n in range(100_000)
    )
    script = 'ulimit -d 60000 && exec "$0" stats --jobs 1 "$1"'
    stderr = run("sh", "-c", script, BIN / "gpuprof", write(f"[{events}]"), status=1).stderr
    assert "out of memory" in stderr


@unsanitized
def test_short_commands_of_a_sampled_script_leave_no_empty_traces():
    # $0 is tight_limits, which records one NVTX range named "range".
    script = "for i in 1 2 3 4 5 6 7 8; do /bin/true; done; $0 mappings"
    gpuprof("run", "--sample-cpu", "-o", "job", "sh", "-c", script, BIN / "tight_limits")
    assert len(list(Path("job").iterdir())) < 5
    assert scope_counts("job") == {"range": 1}


def test_no_warning_about_a_missing_driver_or_environment_module_variables(monkeypatch):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a driver")
    monkeypatch.delenv("GPUPROF_GPU")
    env = {f"GPUPROF_{name}": "/opt" for name in ("ROOT", "DIR", "HOME", "VERSION")}
    stderr = run(
        BIN / "many_scopes", 10, env=env | {"GPUPROF_OUTPUT": "run.gpuprof"}
    ).stderr
    assert "driver" not in stderr
    assert "GPUPROF_" not in stderr
    assert gpuprof("stats", "run.gpuprof").stderr == ""
