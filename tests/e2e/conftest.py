"""Runs the built programs as a user would, each test in an empty folder."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "browser", "installed", "nvml", "perfetto", "recordings", "training"
)

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUPROF_TEST_BUILD", SOURCE / "build" / "dev"))
BIN = BUILD / "bin"
CUPTI_VERSIONS = ["12.1", "12.8", "13.0", "13.5"]
SANITIZE = os.environ.get("GPUPROF_TEST_SANITIZE")
NEEDS = {"mpi", "browser", "tools", "python"}
SPEEDS = {"slow", "timed", "soak"}

unsanitized = pytest.mark.skipif(
    bool(SANITIZE),
    reason="a sanitizer changes how the library links and allocates",
)


def pytest_collection_modifyitems(config, items):
    """Keeps the tests all of whose labels are among those that ./dev asks for."""
    if "GPUPROF_TEST_LABELS" not in os.environ:
        return
    wanted = set(os.environ["GPUPROF_TEST_LABELS"].split())

    def is_wanted(item):
        labels = {mark.name for mark in item.iter_markers()} & (NEEDS | SPEEDS)
        return (labels if labels & NEEDS else labels | {"core"}) <= wanted

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_sessionfinish(session, exitstatus):
    """A file may have no test with the labels that were asked for."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and reporter.stats.get(
        "deselected"
    ):
        session.exitstatus = pytest.ExitCode.OK


def run(*command, status=0, env=None, timeout=500, cwd=None):
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def gpuprof(*arguments, **options):
    return run(BIN / "gpuprof", *arguments, **options)


def profile(*arguments, **options):
    """`gpuprof run`, into run.gpuprof."""
    return gpuprof("run", "-o", "run.gpuprof", *arguments, **options)


def counts(trace="run.gpuprof"):
    return column(by_name("scopes", trace), "count")


def build(compiler, source, *flags, libraries=()):
    """Compiles a program of tests/unchanged, and returns its path."""
    run(
        compiler,
        "-g",
        "-O1",
        "-c",
        *flags,
        SOURCE / "tests/unchanged" / source,
        "-o",
        "p.o",
    )
    # A sanitized libgpuprof.so needs the sanitizer's runtime in the program.
    linker = ["clang++-22", f"-fsanitize={SANITIZE}"] if SANITIZE else ["gcc"]
    run(*linker, "p.o", *libraries, "-o", "program")
    return Path("program").resolve()


def nvcc():
    """The one that the build found, which need not be on the PATH."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    found = re.search(r"^CMAKE_CUDA_COMPILER:\w+=(/.*)", cache, re.MULTILINE)
    return found and Path(found[1]).resolve()


def write(content, path="trace.json"):
    """Saves bytes or text exactly, and anything else as JSON."""
    if not isinstance(content, (str, bytes)):
        content = json.dumps(content)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def until(condition):
    """Polls it. Two minutes mean never."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)


def line_of(source, remark, folder="unchanged"):
    lines = (SOURCE / "tests" / folder / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {remark}"))
    return f"{source}:{number}"


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def report(name, *traces):
    text = gpuprof("stats", "--report", name, "--format", "json", *traces).stdout
    return json.loads(text, parse_constant=refuse_constant)[name]


def findings(*traces):
    text = gpuprof("advise", "--format", "json", *traces).stdout
    rows = json.loads(text, parse_constant=refuse_constant)["findings"]
    return {row["rule"]: row for row in rows}


def all_reports():
    lines = gpuprof("stats", "--help").stdout.split("Reports:\n")[1].split("\n\n")[0]
    return ",".join(line.split()[0] for line in lines.splitlines())


def commands():
    listed = gpuprof("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listed, re.MULTILINE)


def flags_of(command):
    listed = gpuprof(command, "--help").stdout.split("Options:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (-\S+)", listed, re.MULTILINE)
    return {flag for some in names for flag in some.split(",")}


def table(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def by_name(name, *traces):
    return {row.get("name", row.get("kind")): row for row in report(name, *traces)}


def column(rows, key):
    return {name: row[key] for name, row in rows.items()}


def simulator(cupti="13.0", **settings):
    """The variables that put the simulated libraries in the place of NVIDIA's."""
    folders = f"{BUILD}/sim/driver:{BUILD}/sim/cupti-{cupti}"
    return {
        "LD_LIBRARY_PATH": folders,
        "NVSIM_DRIVER_VERSION": cupti.replace(".", "0") + "0",
        "GPUPROF_GPU": "on",
        **settings,
    }


def needs(program):
    return pytest.mark.skipif(
        not (BIN / program).exists(), reason=f"{program} was not built"
    )


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        option = name.startswith("GPUPROF_") and not name.startswith("GPUPROF_TEST_")
        if option or "RANK" in name or name == "SLURM_PROCID":
            monkeypatch.delenv(name)
    # The same results on a machine with a GPU.
    monkeypatch.setenv("GPUPROF_GPU", "off")
