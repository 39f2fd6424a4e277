"""Tests tab completion in real shells on a pseudoterminal, and the man page.

The man page is compared with the commands and flags that --help lists.
"""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, commands, flags_of, gpuprof, run

# {shell: (its command, the line that enables completion)}
SHELLS = {
    "bash": (["bash", "--norc"], ""),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -u -D; "),
}


def after_tab(shell, typed):
    """Returns the arguments that gpuprof gets when `typed` is followed by Tab and Enter."""
    command, set_up = SHELLS[shell]
    Path("bin").mkdir(exist_ok=True)
    # A stand-in for gpuprof. It forwards completion requests, and otherwise prints its
    # arguments.
    Path("bin/gpuprof").write_text(
        f'#!/bin/sh\n[ "$1" = __complete ] && exec {BIN}/gpuprof "$@"\necho "got <$*>"\n'
    )
    Path("bin/gpuprof").chmod(0o755)
    env = {**os.environ, "PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}", "TERM": "xterm"}
    master, slave = pty.openpty()
    output = ""

    def type_until(keys, pattern):
        nonlocal output
        os.write(master, keys.encode())
        while not (found := re.search(pattern, output)):
            assert select.select([master], [], [], 60)[0], output
            output += os.read(master, 4096).decode()
        return found

    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=slave, stdout=slave, stderr=slave, env=env
    ) as process:
        try:
            script = f"source <({BIN}/gpuprof completion {shell})"
            # The shell computes the prompt "ready2", so that the terminal's echo of the
            # typed line cannot match it.
            type_until(f"{set_up}{script}; PS1=ready$((1+1))\n", "ready2")
            return type_until(f"gpuprof {typed}\t\n", "got <(.*)>")[1]
        finally:
            process.kill()
            os.close(master)
            os.close(slave)


@pytest.mark.tools
@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("typed", "completed"),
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
def test_tab_completes_commands_flags_values_and_files(shell, typed, completed):
    Path("my run.gpuprof").touch()
    assert after_tab(shell, typed) == completed


@pytest.mark.tools
def test_man_page_lists_every_flag():
    Path("gpuprof.1").write_text(gpuprof("man").stdout)
    result = run("man", "--warnings", "-l", "gpuprof.1", env={"MANWIDTH": "200"})
    assert result.stderr == ""
    parts = re.split(r"^   gpuprof (\w+) \[OPTIONS\]", result.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert flags_of(command) - {"--help", "-h"} <= set(re.findall(r"-[-\w]+", text))
        assert "Example" in text


def test_unknown_command_or_report_gets_suggestions():
    assert "is not one of run, stats" in gpuprof("./app", status=2).stderr
    stderr = gpuprof("stats", "--report", "os-scope", "x", status=2).stderr
    assert "did you mean os-scopes?" in stderr
