"""Runs the gpuprof command, which does all reading of traces.

A separate process keeps gpuprof's protobuf runtime from conflicting with that of PyTorch,
TensorFlow or pyarrow, and keeps a large trace's memory out of the program.
"""

from __future__ import annotations

import contextlib
import datetime
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Union

AnyPath = Union[str, "os.PathLike[str]"]

_WARNING = "gpuprof: warning: "


class Error(RuntimeError):
    """A trace could not be read or written."""


class TraceWarning(UserWarning):
    """Something is missing from a trace, such as dropped events or a rank."""


def prefix() -> Path:
    """The folder with gpuprof's bin, include and lib, for building against this copy."""
    package = Path(__file__).parent
    # A wheel has those folders inside the package. Other installations say where they are.
    pointer = package / "prefix.txt"
    return (
        (package / pointer.read_text().strip()).resolve() if pointer.exists() else package
    )


COMMAND = prefix() / "bin" / "gpuprof"


def format_value(value: object) -> str:
    """Formats a Python value for a recording option or a command-line flag."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, (list, tuple, set, range)):
        return ",".join(map(format_value, value))
    return str(value)


def format_flags(values: Mapping[str, object]) -> list[str]:
    """Formats `values` as --name=value arguments, and skips values that are None."""
    arguments = []
    for name, value in values.items():
        if value is None:
            continue
        # The gpuprof command would treat an empty value, as from rank=[], as "all".
        if not format_value(value):
            raise Error(f"{name} is empty; omit it to select everything")
        # A condition or a pattern may contain a comma, so each needs a flag of its own.
        is_repeated = name in ("where", "kernel_class", "graph_capture")
        items = value if is_repeated and isinstance(value, (list, tuple)) else [value]
        flag = name.replace("_", "-")
        arguments += [f"--{flag}={format_value(item)}" for item in items]
    return arguments


def unrecorded_environment() -> dict[str, str]:
    """Returns this process's environment without GPUPROF_*, for a subprocess.

    Under `gpuprof run`, those variables would cause the subprocess to be recorded too.
    """
    return {
        name: value for name, value in os.environ.items() if not name.startswith("GPUPROF_")
    }


@contextlib.contextmanager
def open_output(arguments: Sequence[str], *, warn: bool = True) -> Iterator[IO[bytes]]:
    """Runs the command and yields its standard output as a stream.

    Afterwards, raises Error if the command failed. With `warn`, each warning that the
    command printed becomes a TraceWarning.
    """
    with tempfile.TemporaryFile() as stderr_file:
        with subprocess.Popen(
            [COMMAND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr_file,
            env=unrecorded_environment(),
        ) as process:
            assert process.stdout is not None
            try:
                yield process.stdout
            except BaseException:
                process.terminate()
                raise
        stderr_file.seek(0)
        lines = stderr_file.read().decode(errors="replace").splitlines()
    if process.returncode != 0:
        # Drop the hint "Run with --help", which is of no use to a Python caller.
        messages = [
            line.removeprefix("gpuprof: ") for line in lines if "--help" not in line
        ]
        raise Error(
            "\n".join(messages) or f"gpuprof ended with status {process.returncode}"
        )
    for line in lines:
        if warn and line.startswith(_WARNING):
            warnings.warn(line.removeprefix(_WARNING), TraceWarning, stacklevel=6)


def run(arguments: Sequence[str], *, warn: bool = True) -> bytes:
    """Like open_output(), but returns the whole standard output."""
    with open_output(arguments, warn=warn) as output:
        return output.read()
