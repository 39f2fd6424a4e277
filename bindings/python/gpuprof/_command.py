"""Runs the gpuprof command, which does all reading.

In a process of its own, its protobuf cannot meet that of PyTorch, TensorFlow or
pyarrow, and its memory is not the program's.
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
    return Path(__file__).parent


COMMAND = prefix() / "bin" / "gpuprof"


def spell(value: object) -> str:
    """A value as an option or a flag takes it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, (list, tuple, set, range)):
        return ",".join(map(spell, value))
    return str(value)


def flags(values: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in values.items():
        if value is None:
            continue
        # The command would take no value for all of them.
        if not spell(value):
            raise Error(f"{name} is empty; leave it out to have all")
        words.append(f"--{name}={spell(value)}")
    return words


def unrecorded_environment() -> dict[str, str]:
    """For a helper process, which `gpuprof run` must not take for part of the job."""
    return {
        name: value for name, value in os.environ.items() if not name.startswith("GPUPROF_")
    }


@contextlib.contextmanager
def output_of(arguments: Sequence[str], *, warn: bool = True) -> Iterator[IO[bytes]]:
    """Gives the standard output as it comes, and then raises or warns as it said."""
    with tempfile.TemporaryFile() as said:
        with subprocess.Popen(
            [COMMAND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=said,
            env=unrecorded_environment(),
        ) as process:
            assert process.stdout is not None
            try:
                yield process.stdout
            except BaseException:
                process.terminate()
                raise
        said.seek(0)
        lines = said.read().decode(errors="replace").splitlines()
    if process.returncode != 0:
        why = [line.removeprefix("gpuprof: ") for line in lines if "--help" not in line]
        raise Error("\n".join(why) or f"gpuprof ended with status {process.returncode}")
    for line in lines:
        if warn and line.startswith(_WARNING):
            warnings.warn(line.removeprefix(_WARNING), TraceWarning, stacklevel=6)


def run(arguments: Sequence[str], *, warn: bool = True) -> bytes:
    with output_of(arguments, warn=warn) as output:
        return output.read()
