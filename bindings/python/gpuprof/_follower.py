"""Has another process turn a growing trace into TensorBoard's scalars."""

from __future__ import annotations

import atexit
import contextlib
import importlib.util
import os
import subprocess
import sys
import warnings
from pathlib import Path

from ._command import AnyPath, prefix, unrecorded_environment
from ._core import flush

# After so long it goes on alone.
_LAST_PASS_S = 30

_followers: dict[Path | None, subprocess.Popen[bytes]] = {}


def follow(trace: Path | None, folder: AnyPath) -> None:
    if trace in _followers:
        return
    try:
        if importlib.util.find_spec("tensorboard") is None:
            raise OSError("it needs `pip install tensorboard`")
        if trace is None:
            raise OSError("it needs a trace that is written from the start")
        environment = unrecorded_environment()
        paths = [str(prefix().parent), environment.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        arguments = [f"--with-parent={os.getpid()}", "--", str(trace), os.fspath(folder)]
        _followers[trace] = subprocess.Popen(
            [sys.executable, "-m", "gpuprof.tensorboard", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment,
            # Ctrl-C must not cost the last pass.
            start_new_session=True,
        )
    except OSError as error:
        warnings.warn(f"gpuprof writes nothing for TensorBoard: {error}", stacklevel=3)


def finish(trace: Path | None) -> None:
    if follower := _followers.pop(trace, None):
        with contextlib.suppress(subprocess.TimeoutExpired):
            follower.communicate(b"\n", timeout=_LAST_PASS_S)


@atexit.register
def _finish_all() -> None:
    if _followers:
        flush()
    for trace in list(_followers):
        finish(trace)


os.register_at_fork(after_in_child=_followers.clear)
