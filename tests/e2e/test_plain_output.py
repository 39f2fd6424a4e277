"""Messages say what happened, and nothing is said or left behind without a reason."""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, counts, gpuprof, run, unsanitized, write
from timeline import Timeline, training_loop


def test_two_exports_to_perfetto_are_the_same():
    training_loop().save()
    for name in ("a.pftrace", "b.pftrace"):
        gpuprof("export", "trace.json", "-o", name)
    assert Path("a.pftrace").read_bytes() == Path("b.pftrace").read_bytes()


@pytest.mark.tools
def test_an_otf2_archive_may_share_the_folder_of_its_traces():
    training_loop().save("job/0.json")
    before = gpuprof("stats", "job")
    for _ in range(2):
        gpuprof("export", "job", "-o", "job.otf2")
    after = gpuprof("stats", "job")
    assert (after.stdout, after.stderr) == (before.stdout, before.stderr)
    lines = run("otf2-print", "-G", "job.otf2").stdout.splitlines()
    locations = [line for line in lines if line.startswith("LOCATION ")]
    assert len(locations) > 1
    assert all("CPU_THREAD" in line for line in locations)  # Scalasca takes no other.


def test_an_otf2_archive_removes_no_file_of_the_user():
    Path("job").mkdir()
    Path("job/container.def").write_text("mine")
    gpuprof("export", training_loop().save(), "-o", "job.otf2")
    assert Path("job/container.def").read_text() == "mine"


def test_csv_does_not_steer_a_terminal():
    t = Timeline()
    t.scope("\x1b[2Jname", 0, 10)
    command = [BIN / "gpuprof", "stats", "-f", "csv", "--report", "scopes", t.save()]
    ours, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, check=True)
    shown = os.read(ours, 4096)
    assert b"name" in shown
    assert b"\x1b" not in shown
    assert "\x1b[2Jname" in run(*command).stdout


def test_a_counter_of_bytes_is_written_out_and_the_step_number_is_not_shown():
    events = [
        {"ph": "C", "pid": 1, "tid": 1, "ts": 5, "name": name, "args": {"value": value}}
        for name, value in [("memory", 1_250_900_000), ("next step", 7)]
    ]
    said = gpuprof("stats", "--report", "counters", write(events)).stdout
    assert "1,250,900,000" in said
    assert "next step" not in said


@unsanitized
def test_running_out_of_memory_is_said_in_words():
    events = ",".join(
        f'{{"ph":"X","ts":{n},"dur":1,"name":"{n:01000}"}}' for n in range(100_000)
    )
    script = 'ulimit -d 60000 && exec "$0" stats --jobs 1 "$1"'
    said = run("sh", "-c", script, BIN / "gpuprof", write(f"[{events}]"), status=1).stderr
    assert "out of memory" in said


@unsanitized
def test_the_commands_of_a_sampled_script_leave_no_empty_traces():
    script = "for i in 1 2 3 4 5 6 7 8; do /bin/true; done; $0 mappings"
    gpuprof("run", "--sample-cpu", "-o", "job", "sh", "-c", script, BIN / "tight_limits")
    assert len(list(Path("job").iterdir())) < 5
    assert counts("job") == {"range": 1}


def test_a_program_without_cuda_is_told_nothing_of_drivers_or_module_files(monkeypatch):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a driver")
    monkeypatch.delenv("GPUPROF_GPU")
    env = {f"GPUPROF_{name}": "/opt" for name in ("ROOT", "DIR", "HOME", "VERSION")}
    said = run(BIN / "many_scopes", 10, env=env | {"GPUPROF_OUTPUT": "run.gpuprof"}).stderr
    assert "driver" not in said
    assert "GPUPROF_" not in said
    assert gpuprof("stats", "run.gpuprof").stderr == ""
