"""Manages followers: subprocesses that convert a growing trace to TensorBoard scalars.

Each follower runs `python -m gpuprof.tensorboard`, which reads the trace in repeated
passes. A line on its standard input asks it to make a last pass and exit. _recording.py
starts a follower for the option `tensorboard`.
"""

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

# How long to wait for a follower's last pass. After that, it finishes in the background.
_LAST_PASS_TIMEOUT_S = 30

# The running followers, by the path of their trace.
_followers: dict[Path | None, subprocess.Popen[bytes]] = {}


def follow(trace: Path | None, folder: AnyPath) -> None:
    """Starts a follower for `trace`, unless one is running. A failure is a warning.

    `folder` is TensorBoard's log folder. `trace` is None if the recording has no file yet,
    as when it goes to a ring buffer in memory. Nothing can be followed then.
    """
    if trace in _followers:
        return
    try:
        if importlib.util.find_spec("tensorboard") is None:
            raise OSError("tensorboard is missing; run `pip install tensorboard`")
        if trace is None:
            raise OSError("no trace file is written from the start of the recording")
        environment = unrecorded_environment()
        # Make the follower import this same copy of the package.
        paths = [str(prefix().parent), environment.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        arguments = [f"--with-parent={os.getpid()}", "--", str(trace), os.fspath(folder)]
        _followers[trace] = subprocess.Popen(
            [sys.executable, "-m", "gpuprof.tensorboard", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment,
            # Keep Ctrl-C from killing the follower before its last pass.
            start_new_session=True,
        )
    except OSError as error:
        warnings.warn(f"gpuprof writes nothing for TensorBoard: {error}", stacklevel=3)


def finish(trace: Path | None) -> None:
    """Asks the follower of `trace` for its last pass, and waits for it to exit."""
    if follower := _followers.pop(trace, None):
        with contextlib.suppress(subprocess.TimeoutExpired):
            follower.communicate(b"\n", timeout=_LAST_PASS_TIMEOUT_S)


@atexit.register
def _finish_all() -> None:
    if _followers:
        flush()
    for trace in list(_followers):
        finish(trace)


os.register_at_fork(after_in_child=_followers.clear)
