"""Shared fixtures and helpers of the end-to-end tests.

The tests run the built programs as a user would, each test in an empty folder. Most of
them record or build a trace, and then check the JSON output of `gpuprof stats` through
report() or of `gpuprof advise` through findings().

BIN holds the gpuprof command and the test programs. "The simulator" is tests/sim, which
replaces NVIDIA's libraries on a machine without a GPU. A report is one table of `gpuprof
stats`.
"""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "browser",
    "installed",
    "nvml",
    "perfetto",
    "raw_buffers",
    "recordings",
    "training",
    "watching",
)

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUPROF_TEST_BUILD", SOURCE / "build" / "dev")).absolute()
BIN = BUILD / "bin"
# The CUDA releases whose CUPTI the simulator in tests/sim is built for.
CUPTI_VERSIONS = ["12.1", "12.8", "13.0", "13.5"]
# The build's -fsanitize= value, or empty.
SANITIZE = os.environ.get("GPUPROF_TEST_SANITIZE")
# Test labels, as pytest markers. A test without a dependency label counts as "core". A
# "timed" test depends on real times and runs alone. A "soak" test is long-running.
DEPENDENCY_LABELS = {"mpi", "browser", "tools", "python"}
SPEED_LABELS = {"slow", "timed", "soak"}

# A marker that skips a test in a build with a sanitizer.
unsanitized = pytest.mark.skipif(
    bool(SANITIZE),
    reason="a sanitizer changes how the library links and allocates",
)


def pytest_collection_modifyitems(config, items):
    """Deselects each test that has a label which is not in GPUPROF_TEST_LABELS."""
    if "GPUPROF_TEST_LABELS" not in os.environ:
        return
    wanted = set(os.environ["GPUPROF_TEST_LABELS"].split())

    def is_wanted(item):
        """Returns whether all of the test's labels, or its implied "core", are wanted."""
        labels = {mark.name for mark in item.iter_markers()} & (
            DEPENDENCY_LABELS | SPEED_LABELS
        )
        return (labels if labels & DEPENDENCY_LABELS else labels | {"core"}) <= wanted

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_sessionfinish(session, exitstatus):
    """Treats a file whose tests were all deselected as a success."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and reporter.stats.get(
        "deselected"
    ):
        session.exitstatus = pytest.ExitCode.OK


def run(*command, status=0, env=None, timeout=500, cwd=None):
    """Runs a command, asserts its exit status and returns the CompletedProcess.

    `env` is added to this process's environment. `timeout` is in seconds.
    """
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def gpuprof(*arguments, **options):
    """Runs the gpuprof command. `options` are those of run()."""
    return run(BIN / "gpuprof", *arguments, **options)


def profile(*arguments, **options):
    """Runs `gpuprof run`, with run.gpuprof as its output."""
    return gpuprof("run", "-o", "run.gpuprof", *arguments, **options)


def scope_counts(trace="run.gpuprof"):
    """Returns {scope name: number of completed instances}.

    A scope is a named, timed block of code, such as an NVTX range. Python's garbage
    collections are left out, because they can happen at any time.
    """
    counts = column(by_name("scopes", trace), "count")
    counts.pop("garbage collection", None)
    return counts


def build(compiler, source, *flags, libraries=()):
    """Compiles a program from tests/unchanged, and returns the executable's path."""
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
    """Returns the path of the nvcc that CMake found, or None. It may not be on PATH."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    found = re.search(r"^CMAKE_CUDA_COMPILER:\w+=(/.*)", cache, re.MULTILINE)
    return found and Path(found[1]).resolve()


def write(content, path="trace.json"):
    """Writes bytes or text unchanged, and anything else as JSON. Returns the path."""
    if not isinstance(content, (str, bytes)):
        content = json.dumps(content)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def wait_until(condition):
    """Polls until condition() is true, and fails the test after two minutes."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.1)


def line_of(source, comment, folder="unchanged"):
    """Returns "FILE:LINE" for the only line of `source` that ends in `// comment`."""
    lines = (SOURCE / "tests" / folder / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"{source}:{number}"


def python_line_of(path, comment):
    """Returns "FILE:LINE" for the only line of a Python file that ends in `# comment`."""
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return f"{Path(path).name}:{number}"


def reject_constant(name):
    """Rejects NaN and Infinity, which Python's parser accepts but JSON does not have."""
    raise ValueError(f"{name} is not JSON")


def report(name, *traces):
    """Returns the rows of one report of `gpuprof stats`. `traces` may include flags."""
    text = gpuprof("stats", "--report", name, "--format", "json", *traces).stdout
    return json.loads(text, parse_constant=reject_constant)[name]


def findings(*traces):
    """Returns {rule: finding} from `gpuprof advise`, in the order of its output."""
    text = gpuprof("advise", "--format", "json", *traces).stdout
    rows = json.loads(text, parse_constant=reject_constant)["findings"]
    return {row["rule"]: row for row in rows}


def all_reports():
    """Returns the names of all reports in `stats --help`, joined by commas."""
    lines = gpuprof("stats", "--help").stdout.split("Reports:\n")[1].split("\n\n")[0]
    return ",".join(line.split()[0] for line in lines.splitlines())


def commands():
    """Returns the subcommands that `gpuprof --help` lists."""
    listed = gpuprof("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listed, re.MULTILINE)


def flags_of(command):
    """Returns the long and short flags that a subcommand's --help lists."""
    listed = gpuprof(command, "--help").stdout.split("Options:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (-\S+)", listed, re.MULTILINE)
    return {flag for aliases in names for flag in aliases.split(",")}


def table(rows, *keys):
    """Returns one tuple per row, with the values of the given columns."""
    return [tuple(row[key] for key in keys) for row in rows]


def by_name(name, *traces):
    """Returns a report as {name: row}. Rows without a name are keyed by their kind."""
    return {row.get("name", row.get("kind")): row for row in report(name, *traces)}


def column(rows, key):
    """Turns {name: row} into {name: row[key]}."""
    return {name: row[key] for name, row in rows.items()}


def simulator(cupti="13.0", **settings):
    """Returns the environment that replaces NVIDIA's driver and CUPTI by tests/sim.

    `settings` are further environment variables.
    """
    folders = f"{BUILD}/sim/driver:{BUILD}/sim/cupti-{cupti}"
    return {
        "LD_LIBRARY_PATH": folders,
        # CUDA encodes a version as 1000 x major + 10 x minor, so 12.8 becomes 12080.
        "NVSIM_DRIVER_VERSION": cupti.replace(".", "0") + "0",
        "GPUPROF_GPU": "on",
        **settings,
    }


def needs(program):
    """Returns a marker that skips a test if `program` was not built."""
    return pytest.mark.skipif(
        not (BIN / program).exists(), reason=f"{program} was not built"
    )


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Runs each test in an empty folder, without inherited options or rank variables."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        option = name.startswith("GPUPROF_") and not name.startswith("GPUPROF_TEST_")
        if option or "RANK" in name or name == "SLURM_PROCID":
            monkeypatch.delenv(name)
    # Turn GPU recording off, so that a machine with a GPU gives the same results.
    # simulator() turns it on again.
    monkeypatch.setenv("GPUPROF_GPU", "off")
