"""Tests how `export` and `report` write their files.

Names with arbitrary bytes must be escaped in every format. A failed or interrupted write
must leave the folder as it was, so the tests compare its contents before and after.
"""

import json
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, by_name, gpuprof, run
from timeline import training_loop

OUTPUTS = [
    *(("export", f"out.{ending}") for ending in "pftrace json sqlite otf2 gpuprof".split()),
    ("report", "out.html"),
]


def folder_contents():
    """Returns {path: bytes} for all files below the working folder; False for folders."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def record(count=20_000):
    """Records `count` scopes into run.gpuprof. Every tenth is named "round"."""
    run(BIN / "many_scopes", count, env={"GPUPROF_OUTPUT": "run.gpuprof"})


@pytest.mark.tools
def test_arbitrary_bytes_in_names_are_escaped_in_every_export():
    # The program records scopes with control bytes, quotes and "=1+1" in their names.
    run(BIN / "misbehave", "odd-names", status=7, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    names = set(by_name("scopes", "run.gpuprof"))
    for output in ["out.json", "out.sqlite", "out.otf2", "out.folded", "out.gpuprof"]:
        gpuprof("export", "run.gpuprof", "-o", output)
    events = json.loads(
        Path("out.json").read_text(encoding="utf-8"), parse_constant=pytest.fail
    )["traceEvents"]
    assert {event["name"] for event in events if event["ph"] == "X"} == names
    assert set(by_name("scopes", "out.gpuprof")) == names
    rows = sqlite3.connect("out.sqlite").execute("select name from scopes")
    assert {name for (name,) in rows} == {name.replace("\0", r"\x00") for name in names}
    assert "\x1b" not in run("otf2-print", "out.otf2").stdout
    lines = Path("out.folded").read_text(encoding="utf-8").splitlines()
    assert len(lines) == len(names)
    assert all(line.rpartition(" ")[2].isdigit() and line.count(";") <= 1 for line in lines)

    for command in [["diff"], ["scaling", "--sizes", "1,2"]]:
        with_traces = [*command, "run.gpuprof", "out.gpuprof"]
        assert "\x1b" not in gpuprof(*with_traces).stdout
        json.loads(gpuprof(*with_traces, "-f", "json").stdout, parse_constant=pytest.fail)
    assert ",'=1+1," in gpuprof("diff", "run.gpuprof", "out.gpuprof", "-f", "csv").stdout


@pytest.mark.parametrize(("command", "output"), OUTPUTS)
def test_failed_write_keeps_the_old_file_and_leaves_no_temporary(command, output):
    record()
    gpuprof(command, training_loop().save(), "-o", output)
    before = folder_contents()
    overwrite = [command, "run.gpuprof", "-o", output, "--overwrite"]
    stderr = run(
        "sh", "-c", 'ulimit -f 16; exec "$@"', "sh", BIN / "gpuprof", *overwrite, status=1
    ).stderr
    assert "cannot write" in stderr
    assert folder_contents() == before
    gpuprof(command, "absent.gpuprof", "-o", output, "--overwrite", status=1)
    assert folder_contents() == before
    gpuprof(*overwrite)
    assert folder_contents()[Path(output)] != before[Path(output)]
    assert not list(Path().glob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_export_keeps_the_old_file_and_leaves_no_temporary(signum):
    record(3_000_000)
    Path("out.json").write_text("good")
    before = folder_contents()
    command = [BIN / "gpuprof", "export", "run.gpuprof", "-o", "out.json"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signum, signal.SIG_DFL)
    ) as export:
        # The export writes into a hidden folder, and renames the file when it is
        # complete.
        while not list(Path().glob(".*/out.json")):
            assert export.poll() is None
        export.send_signal(signum)
    assert export.returncode == -signum
    assert folder_contents() == before


def test_trace_is_not_replaced_without_overwrite():
    record(100)
    for rank in range(2):
        loop = training_loop()
        loop.rank = rank
        loop.save(f"job/run.rank{rank}.json")
    Path("ranks.rank0.gpuprof").write_bytes(Path("run.gpuprof").read_bytes())
    before = folder_contents()
    for arguments, cause in [
        ("export job -o run.gpuprof", "is a trace"),
        ("export job -o job/run.json", "is a trace"),
        ("export job/run.rank0.json -o job/run.rank0.json", "is a trace"),
        ("report run.gpuprof -o run.gpuprof", "is a trace"),
        ("diff run.gpuprof job -o job/run.rank1.json", "is a trace"),
        ("export job -o ranks.gpuprof", "would count twice"),
        ("export job -f json -o -", "several files"),
        ("export job -f json -o job", "it is a folder"),
        ("report job -o absent/out.html", "No such file"),
        ("export run.gpuprof --weight gpu -o out.folded", "no GPU work"),
        ("report job -o /dev/full", "No space left"),
    ]:
        assert cause in gpuprof(*arguments.split(), status=1).stderr, arguments
        assert folder_contents() == before, arguments
    gpuprof("export", "run.gpuprof", "--to", "1h", "-o", "run.gpuprof", "--overwrite")
    assert by_name("scopes", "run.gpuprof")["round"]["count"] == 10


def test_overwriting_preserves_a_symlink_and_the_file_mode():
    Path("real.html").touch(mode=0o600)
    os.symlink("real.html", "link.html")
    gpuprof("report", training_loop().save(), "-o", "link.html")
    assert Path("link.html").is_symlink()
    assert Path("real.html").read_text().startswith("<!DOCTYPE html>")
    assert Path("real.html").stat().st_mode & 0o777 == 0o600
    os.symlink("new.html", "dangling.html")
    gpuprof("report", "trace.json", "-o", "dangling.html")
    assert Path("dangling.html").is_symlink()
    assert Path("new.html").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("export x", "--output is required"),
        ("export x -o out.txt", "names no format"),
        ("export x -o out.sqlite.gz", "can be gzipped"),
        ("export x -o out.json --weight gpu", "only for folded"),
        ("diff x y --fail-above 5", "not a percentage"),
        ("scaling x", "two runs or more"),
        ("scaling x y --sizes 1", "one for each run"),
    ],
)
def test_usage_error_names_its_cause(arguments, cause):
    assert cause in gpuprof(*arguments.split(), status=2).stderr
