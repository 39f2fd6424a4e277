"""The examples of the manual and of --help run."""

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
    lines_of,
    make_home,
    write_app,
    write_script,
)
from installed import compiler_flags, pkg_config_path
from nvml import machine, running

pytestmark = [pytest.mark.mpi, pytest.mark.tools, unsanitized]
DOCS = SOURCE / "docs"
REFERENCE = [page for page in PAGES if not page.name.startswith("guide-")]
RUNS = "traces job old new old1 old2 old3 new1 new2 new3 a b c".split()


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    env = make_home(home)
    for name, text in {
        "torchrun": "./app",
        "python": "./app",
        "flamegraph.pl": "cat",
    }.items():
        write_script(home / ".local/bin" / name, f"exec {text}")
    return env | pkg_config_path(home)


@pytest.fixture(scope="module")
def earlier_work(tmp_path_factory, user):
    """A folder with all that the examples take for granted."""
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
        for name in ["old", "new", "app.host.1", *(f"{run}/run" for run in RUNS[2:])]:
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
                place = {"RANK": str(rank), "WORLD_SIZE": str(ranks)}
                run("./app", env=user | place | {"GPUPROF_OUTPUT": name})
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_example(line, env):
    if line.startswith("gpuprof monitor"):
        line = line.replace("monitor", "monitor -n 1", 1).replace("9400", str(free_port()))
    if line.startswith(("gpuprof monitor", "gpuprof doctor")):
        env = env | machine(gpus=8)
    controlled = env | {"GPUPROF_CONTROL": "on", "GPUPROF_RING": "1M"}
    with running(BIN / "server", "start", env=controlled) as server:
        assert server.stdout.readline() == "ready\n"
        run("bash", "-eo", "pipefail", "-c", line.replace("4711", str(server.pid)), env=env)


def help_examples():
    for command in [[], *([name] for name in commands())]:
        text = gpuprof(*command, "--help").stdout
        yield from re.findall(r"^  (\S.*)", text[text.index("\nExample") :], re.MULTILINE)


def page_examples():
    for page in PAGES:
        for line in (line for block in blocks(page, "sh") for line in lines_of(block)):
            if page in REFERENCE or line.startswith("gpuprof ctl"):
                yield line


@pytest.mark.parametrize("line", sorted({*help_examples(), *page_examples()}))
def test_a_command(line, user, earlier_work):
    shutil.copytree(earlier_work, ".", dirs_exist_ok=True)
    run_example(line, user)


def test_the_pieces_of_code_compile(user):
    flags = compiler_flags(user)
    frames = {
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
    for language, (compiler, ending, frame) in frames.items():
        pieces = [block for page in REFERENCE for block in blocks(page, language)]
        assert pieces
        for piece in pieces:
            declared = piece.replace(":: scope\n", ":: scope\ninteger :: step, steps = 2\n")
            Path(f"piece.{ending}").write_text(frame % declared)
            module = ["-lgpuprof_fortran"] if language == "fortran" else []
            run(compiler, f"piece.{ending}", *module, *flags)
            run("./a.out", env=user)


def test_the_query(earlier_work):
    gpuprof("export", earlier_work / "run.gpuprof", "-o", "run.sqlite")
    (query,) = blocks(DOCS / "export.md", "sql")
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
