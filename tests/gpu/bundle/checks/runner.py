"""Runs the bundle's steps within one deadline, and writes the archive of results.

A step is a function that takes the Runner. It makes one or more checks, each in a `with
runner.check(...)` block, and each check is a row of the final table.

run.py creates the Runner, and calls run_all() with the steps of the other modules in this
folder. The bundle is the folder that scripts/make_gpu_bundle.sh builds, to be run on a
machine with a GPU.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parents[1]
PACKAGE = BUNDLE / "python" / "gpuprof"
BIN = PACKAGE / "bin"

# Size limits: for all files together, for one file, and for the tail of a log. They apply
# before compression, so the archive stays under 16 MiB whatever it holds.
MAX_ARCHIVE_BYTES = 15 << 20
MAX_FILE_BYTES = 2 << 20
MAX_LOG_BYTES = 128 << 10


class CheckError(Exception):
    """A check failed."""


class SkipError(Exception):
    """The machine lacks something that a check needs."""


class OutOfTimeError(Exception):
    """The deadline for the whole run has passed."""


@dataclasses.dataclass
class Result:
    """One row of the table."""

    check: str
    # "held" (passed), "measured", "skipped", "FAILED" or "NOT RUN". The upper-case values
    # make the run fail.
    verdict: str = "held"
    detail: str = ""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


def need_module(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise SkipError(f"this Python has no {name}")


def wheel_folders() -> list[Path]:
    """Returns the folders in which NVIDIA's pip wheels may have installed CUPTI."""
    spec = importlib.util.find_spec("nvidia")
    roots = spec.submodule_search_locations if spec else None
    return [
        Path(root, wheel, "lib") for root in roots or [] for wheel in ["cu13", "cuda_cupti"]
    ]


class Runner:
    """Runs commands in a temporary folder, and collects results, logs and traces."""

    def __init__(self, archive: Path, seconds: float, rehearsal: bool) -> None:
        # Whether this is a run on the simulator (--rehearsal).
        self.rehearsal = rehearsal
        # Measurements to save in results.json.
        self.figures: dict[str, Any] = {}
        self._archive = archive.resolve()
        self._deadline = time.monotonic() + seconds
        self._results: list[Result] = []
        self._commands = 0
        self._scratch = tempfile.TemporaryDirectory(prefix="gpu-results.")
        self.folder = Path(self._scratch.name)

    def run_all(self, steps: Sequence[Callable[[Runner], None]]) -> bool:
        """Runs the steps and prints the table. Returns whether nothing failed."""
        with self._scratch:
            for step in steps:
                # Catches errors that a step raises outside its own checks.
                with self.check(step.__name__, quiet=True):
                    step(self)
        print(f"\n{self._table()}\nThe logs, traces and figures are in {self._archive}.")
        return all(result.verdict.islower() for result in self._results)

    @contextlib.contextmanager
    def check(self, name: str, quiet: bool = False) -> Iterator[Result]:
        """Records the block's outcome as one row of the table.

        An exception ends the block, but the step continues. With `quiet`, a block that
        passes adds no row.
        """
        result = Result(name)
        try:
            yield result
        except SkipError as error:
            result.verdict, result.detail = "skipped", str(error)
        except OutOfTimeError:
            result.verdict, result.detail = "NOT RUN", "the time ran out"
        except CheckError as error:
            result.verdict, result.detail = "FAILED", str(error)
        except Exception:
            result.verdict, result.detail = "FAILED", traceback.format_exc(limit=-1)
        if not quiet or result.verdict != "held":
            self._results.append(result)
            print(f"{result.verdict:9}{name}", flush=True)
        # After the deadline, do not rewrite the archive for each remaining check.
        if result.verdict != "NOT RUN" or quiet:
            self._write_archive()

    def run(
        self,
        *command: object,
        seconds: float = 60,
        status: int = 0,
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Runs a command, requires the exit status `status`, and returns its stdout.

        The command is killed after `seconds`, or at the run's deadline if that is
        earlier.
        """
        remaining = self._deadline - time.monotonic()
        if remaining < 1:
            raise OutOfTimeError
        self._commands += 1
        words = [str(word) for word in command]
        log = self.folder / f"{self._commands:03}.log"
        log.write_text(f"$ {' '.join(words)}\n")
        # Output goes to files, because a pipe stays open as long as any child lives.
        with log.open("a") as errors, tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                words,
                cwd=self.folder,
                env={**self._environment(), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(min(seconds, remaining))
            returncode = process.returncode
            # Do not wait after the kill: a process stuck in the driver may never exit.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            text = output.read().decode(errors="replace")
            errors.write(text)
        require(returncode is not None, f"the command timed out; see {log.name}")
        require(
            returncode == status,
            f"the command's exit status was {returncode}; see {log.name}",
        )
        return text

    def job(
        self, name: str, *arguments: object, under: Sequence[object] = (), **options: Any
    ) -> Any:
        """Runs jobs/NAME.py, and returns the last JSON object that it printed.

        `under` is a command prefix, such as a profiler.
        """
        if self.rehearsal and name == "pytorch":
            # PyTorch cannot run on the simulator.
            options["env"] = {"LD_LIBRARY_PATH": "", "BUNDLE_DEVICE": "cpu"}
        script = BUNDLE / "jobs" / f"{name}.py"
        stdout = self.run(*under, sys.executable, script, *arguments, **options)
        lines = [line for line in stdout.splitlines() if line.startswith("{")]
        return json.loads(lines[-1]) if lines else {}

    def program(self, name: str, *arguments: object, **options: Any) -> str:
        """Runs a bundled program, with pip's CUPTI on its library path."""
        path = os.pathsep.join(map(str, self.library_folders()))
        return self.run(BIN / name, *arguments, env={"LD_LIBRARY_PATH": path}, **options)

    def library_folders(self) -> list[Path]:
        """Returns the folders of LD_LIBRARY_PATH, then those of pip's CUPTI."""
        given = self._environment()["LD_LIBRARY_PATH"].split(os.pathsep)
        return [*map(Path, given), *wheel_folders()]

    def report(self, name: str, trace: str) -> list[dict[str, Any]]:
        """Returns the rows of one report of `gpuprof stats`."""
        stdout = self.run(BIN / "gpuprof", "stats", "-r", name, "-f", "json", trace)
        rows: list[dict[str, Any]] = json.loads(stdout)[name]
        return rows

    def by_name(self, name: str, trace: str) -> dict[str, dict[str, Any]]:
        return {row["name"]: row for row in self.report(name, trace)}

    def _environment(self) -> dict[str, str]:
        """Returns the commands' environment: the bundled gpuprof, without user options."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GPUPROF_") or name == "GPUPROF_CUPTI_LIBRARY"
        }

        def extended(variable: str, folder: Path) -> str:
            return os.pathsep.join(filter(None, [kept.get(variable), str(folder)]))

        return {
            **kept,
            # The bundle's library folder comes last, so that the caller can put another
            # CUDA runtime or CUPTI first.
            "LD_LIBRARY_PATH": extended("LD_LIBRARY_PATH", PACKAGE / "lib"),
            "PYTHONPATH": str(PACKAGE.parent),
            "PYTHONUNBUFFERED": "1",
            "GPUPROF_OVERWRITE": "1",
            # Makes the scripts in jobs/ do less work.
            "BUNDLE_SHORT": "1" if self.rehearsal else "",
        }

    def _table(self) -> str:
        width = max((len(result.check) for result in self._results), default=0) + 2
        return "".join(
            textwrap.fill(
                result.detail or " ",
                width=width + 80,
                initial_indent=f"{result.verdict:9}{result.check:{width}}",
                subsequent_indent=" " * (width + 9),
                drop_whitespace=bool(result.detail),
            ).rstrip()
            + "\n"
            for result in self._results
        )

    def _write_archive(self) -> None:
        (self.folder / "table.txt").write_text(self._table())
        summary = {
            "rehearsal": self.rehearsal,
            "results": [dataclasses.asdict(result) for result in self._results],
            "figures": self.figures,
        }
        (self.folder / "results.json").write_text(json.dumps(summary, indent=1))
        files = [file for file in self.folder.iterdir() if file.is_file()]
        # After results.json, add the smallest files first, so that only large traces are
        # left out when the archive is full.
        files.sort(key=lambda file: (file.name != "results.json", file.stat().st_size))
        bytes_left = MAX_ARCHIVE_BYTES
        partial = self._archive.with_name(self._archive.name + ".part")
        with tarfile.open(partial, "w:gz", compresslevel=1) as archive:
            for file in files:
                entry = archive.gettarinfo(file, f"gpu-results/{file.name}")
                skipped = max(entry.size - MAX_LOG_BYTES, 0) if file.suffix == ".log" else 0
                entry.size -= skipped
                if entry.size > min(bytes_left, MAX_FILE_BYTES):
                    continue
                bytes_left -= entry.size + 2048  # Allow for the tar header and padding.
                with file.open("rb") as content:
                    content.seek(skipped)
                    archive.addfile(entry, content)
        partial.replace(self._archive)
