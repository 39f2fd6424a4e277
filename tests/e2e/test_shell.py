"""Completion, in real shells at a terminal, and the man page."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, commands, flags_of, gpuprof, run

SHELLS = {
    "bash": (["bash", "--norc"], ""),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -u -D; "),
}


def after_tab(shell, typed):
    """The arguments that gpuprof gets if Tab and Enter follow `typed`."""
    command, set_up = SHELLS[shell]
    Path("bin").mkdir(exist_ok=True)
    Path("bin/gpuprof").write_text(
        f'#!/bin/sh\n[ "$1" = __complete ] && exec {BIN}/gpuprof "$@"\necho "got <$*>"\n'
    )
    Path("bin/gpuprof").chmod(0o755)
    env = {**os.environ, "PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}", "TERM": "xterm"}
    ours, theirs = pty.openpty()
    heard = ""

    def type_until(keys, pattern):
        nonlocal heard
        os.write(ours, keys.encode())
        while not (found := re.search(pattern, heard)):
            assert select.select([ours], [], [], 60)[0], heard
            heard += os.read(ours, 4096).decode()
        return found

    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, env=env
    ) as process:
        try:
            script = f"source <({BIN}/gpuprof completion {shell})"
            type_until(f"{set_up}{script}; PS1=ready$((1+1))\n", "ready2")
            return type_until(f"gpuprof {typed}\t\n", "got <(.*)>")[1]
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.tools
@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("typed", "whole"),
    [
        ("adv", "advise"),
        ("run --flush", "run --flush-interval"),
        ("run -f --on-full b", "run -f --on-full block"),
        ("stats x -r kernels,criti", "stats x -r kernels,critical-path"),
        ("stats --format=js", "stats --format=json"),
        ("ctl --timeout 1s 7 sn", "ctl --timeout 1s 7 snapshot"),
        ("stats my", "stats my run.gpuprof"),
        ("run ./app --flush", "run ./app --flush"),
    ],
)
def test_completion(shell, typed, whole):
    Path("my run.gpuprof").touch()
    assert after_tab(shell, typed) == whole


@pytest.mark.tools
def test_the_man_page_has_every_flag():
    Path("gpuprof.1").write_text(gpuprof("man").stdout)
    done = run("man", "--warnings", "-l", "gpuprof.1", env={"MANWIDTH": "200"})
    assert done.stderr == ""
    parts = re.split(r"^   gpuprof (\w+) \[OPTIONS\]", done.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert flags_of(command) - {"--help", "-h"} <= set(re.findall(r"-[-\w]+", text))
        assert "Example" in text


def test_a_program_in_place_of_a_command_gets_the_commands():
    assert "is not one of run, stats" in gpuprof("./app", status=2).stderr
    said = gpuprof("stats", "--report", "os-scope", "x", status=2).stderr
    assert "did you mean os-scopes?" in said
