"""Runs the commands, and compiles the code, that the manual and --help give as examples."""

import contextlib
import re
import shutil
import socket
import sqlite3
from pathlib import Path

import pytest
from conftest import (
    BIN,
    SOURCE,
    by_name,
    commands,
    gpuprof,
    needs,
    report,
    run,
    unsanitized,
)
from examples import (
    PAGES,
    blocks,
    file_name_of,
    follow,
    make_home,
    runnable_lines,
    write_app,
    write_script,
)
from installed import compiler_flags, pkg_config_path
from nvml import machine, running

pytestmark = [pytest.mark.mpi, pytest.mark.tools, unsanitized]
DOCS = SOURCE / "docs"
# The commands of a guide depend on each other, so each guide has a test of its own.
REFERENCE = [page for page in PAGES if not page.name.startswith("guide-")]
# The folders that the examples pass as runs to compare.
RUN_FOLDERS = "old new old1 old2 old3 new1 new2 new3 a b c".split()


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """The environment of a user who has installed gpuprof, with stubs for other tools."""
    home = tmp_path_factory.mktemp("home")
    env = make_home(home)
    for name, text in {
        "torchrun": "./app",
        "python": "./app",
        "srun": '"${@:3}"',
        "flamegraph.pl": "cat",
    }.items():
        write_script(home / ".local/bin" / name, f"exec {text}")
    return env | pkg_config_path(home)


@pytest.fixture(scope="module")
def example_inputs(tmp_path_factory, user):
    """A folder with the programs and traces that the examples assume to exist."""
    folder = tmp_path_factory.mktemp("work")
    with contextlib.chdir(folder):
        write_app()
        shutil.copy("app", "server")
        shutil.copy(SOURCE / "tests/programs/whole_api.cc", "app.cc")
        shutil.copytree(SOURCE / "proto", "proto")
        Path("ncu.csv").write_text(
            '"ID","Process ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
            '"0","7","gemm","gpu__time_duration.sum","nsecond","1000"\n'
        )
        run("./app", env=user | {"GPUPROF_OUTPUT": "run.gpuprof"})
        for name in ["old", "new", "app.host.1", *(f"{run}/run" for run in RUN_FOLDERS)]:
            Path(name).parent.mkdir(exist_ok=True)
            shutil.copy("run.gpuprof", f"{name}.gpuprof")
        for name, ranks in {
            "traces": 8,
            "job": 2,
            "n1": 1,
            "n2": 2,
            "n4": 4,
            "n8": 8,
        }.items():
            for rank in range(ranks):
                rank_env = {"RANK": str(rank), "WORLD_SIZE": str(ranks)}
                run("./app", env=user | rank_env | {"GPUPROF_OUTPUT": name})
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_example(line, env):
    """Runs one command beside a server, whose process id replaces the manual's 4711.

    The server is tests/programs/server.cc, which gives `gpuprof ctl` a process to
    control. `gpuprof monitor` is limited to one sample, and gets a free port.
    `gpuprof view` gets one too, and is ended once it has printed its address.
    """
    if line.startswith("gpuprof view"):
        line = (
            f"coproc {{ exec {line.replace('8700', str(free_port()))}; }}; pid=$!; "
            "read -r first <&$COPROC; kill $pid; wait $pid; [[ $first == Open* ]]"
        )
    if line.startswith("gpuprof monitor"):
        line = line.replace("monitor", "monitor -n 1", 1).replace("9400", str(free_port()))
    if line.startswith(("gpuprof monitor", "gpuprof doctor")):
        env = env | machine(gpus=8)
    controlled = env | {"GPUPROF_CONTROL": "on", "GPUPROF_RING": "1M"}
    with running(BIN / "server", "start", env=controlled) as server:
        assert server.stdout.readline() == "ready\n"
        run("bash", "-eo", "pipefail", "-c", line.replace("4711", str(server.pid)), env=env)


def help_examples():
    """Yields the example commands at the end of each --help."""
    for command in [[], *([name] for name in commands())]:
        text = gpuprof(*command, "--help").stdout
        yield from re.findall(r"^  (\S.*)", text[text.index("\nExample") :], re.MULTILINE)


def page_examples():
    """Yields the manual's commands that can run on their own.

    Those are all commands of the reference pages, and the `gpuprof ctl` commands of the
    guides, which need the server of run_example().
    """
    for page in PAGES:
        for line in (
            line for block in blocks(page, "sh") for line in runnable_lines(block)
        ):
            if page in REFERENCE or line.startswith("gpuprof ctl"):
                yield line


@pytest.mark.parametrize("line", sorted({*help_examples(), *page_examples()}))
def test_an_example_command_succeeds(line, user, example_inputs):
    shutil.copytree(example_inputs, ".", dirs_exist_ok=True)
    run_example(line, user)


def test_the_code_snippets_compile_and_run(user):
    flags = compiler_flags(user)
    # By language: the compiler, the file extension, and the program around a fragment.
    toolchains = {
        "cpp": (
            "g++",
            "cc",
            "#include <gpuprof/gpuprof.hpp>\n#include <iostream>\nint main() {\n%s}",
        ),
        "c": (
            "gcc",
            "c",
            "#include <gpuprof/gpuprof.h>\n#include <stdio.h>\nint main(void) {\n%s}",
        ),
        "fortran": ("gfortran", "f90", "%send\nsubroutine solve\nend\n"),
    }
    for language, (compiler, extension, template) in toolchains.items():
        snippets = [block for page in REFERENCE for block in blocks(page, language)]
        assert snippets
        for snippet in snippets:
            # Declare the variables that the Fortran fragment assumes.
            code = snippet.replace(":: scope\n", ":: scope\ninteger :: step, steps = 2\n")
            source = Path(f"snippet.{extension}")
            source.write_text(code if file_name_of(snippet) else template % code)
            module = ["-lgpuprof_fortran"] if language == "fortran" else []
            run(compiler, source, *module, *flags)
            run("./a.out", env=user)


def test_the_sql_query_runs(example_inputs):
    gpuprof("export", example_inputs / "run.gpuprof", "-o", "run.sqlite")
    (query,) = blocks(DOCS / "export.md", "sql")
    # The query has a row for each kernel name, with its count. ./app launches one kernel.
    assert [row[1] for row in sqlite3.connect("run.sqlite").execute(query)] == [1]


@needs("cuda_program")
def test_the_guide_for_mpi_and_cuda(user):
    write_app()
    follow(DOCS / "guide-mpi-cuda.md", user)
    scopes = by_name("scopes", "job")
    assert scopes["relax"]["gpu_ops"] == scopes["MPI_Allreduce"]["count"] == 400


def test_the_guide_for_a_server(user):
    page = DOCS / "guide-server.md"
    assert [file_name_of(block) for block in blocks(page, "cpp")] == ["server.cc"]
    follow(page, user, skip="gpuprof ctl")
    assert "request" in report("overview", "incidents")[0]["snapshot_reason"]
    assert report("os-scopes", "why")[0]["scope"] == "query"
