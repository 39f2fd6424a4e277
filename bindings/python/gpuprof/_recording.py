"""Starting and stopping."""

from __future__ import annotations

import collections
import dataclasses
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from . import _core, _distributed, _follower
from ._command import AnyPath, Error, flags, run, spell
from ._trace import Trace

_Profile = TypeVar("_Profile", bound="Profile")

_stops_with_worker = 0  # The id of the process for which that is arranged.
_recordings: collections.Counter[str] = collections.Counter()  # The windows of each trace.
# How to end each profile of gpuprof.torch that is running.
ends_of_profiles: list[Callable[[], None]] = []
os.register_at_fork(after_in_child=ends_of_profiles.clear)


@dataclasses.dataclass(frozen=True)
class Status:
    """True on success. A failure has also been printed on standard error."""

    code: int = 0
    message: str = ""

    def __bool__(self) -> bool:
        return self.code == 0


def _status(result: tuple[int, bytes]) -> Status:
    return Status(result[0], result[1].decode(errors="replace"))


def _stop_with_worker() -> None:
    """A worker of multiprocessing ends by os._exit(), and one of a Pool by SIGTERM.

    Either would lose the last events.
    """
    global _stops_with_worker
    if "multiprocessing" not in sys.modules or _stops_with_worker == os.getpid():
        return
    import multiprocessing.util

    if multiprocessing.parent_process() is not None:
        _stops_with_worker = os.getpid()
        multiprocessing.util.Finalize(None, stop, exitpriority=-100)
        _core.save_on_sigterm()


def _pinned(output: AnyPath | None) -> str | None:
    """Or the same name would go on with the same trace, also after a change of folder."""
    if not output:
        return None
    variable = re.match(r"%q\{(.*?)}", os.fsdecode(output))
    if variable and os.path.isabs(os.environ.get(variable[1], "")):
        return os.fspath(output)
    try:
        return os.path.join(os.getcwd().replace("%", "%%"), output)
    except OSError:
        return os.fspath(output)


def _leave_cupti_to_torch_profiler() -> None:
    """While torch.profiler runs, CUPTI would let us take its records away from it."""
    profiler = sys.modules.get("torch.autograd.profiler")
    _core.set_torch_profiler_running(bool(getattr(profiler, "_is_profiler_enabled", False)))


def _encoded(options: dict[str, object]) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), os.fsencode(spell(value)))
        for name, value in options.items()
        if value is not None
    ]


def start(
    output: AnyPath | None = None, *, tensorboard: AnyPath | None = None, **options: object
) -> Status:
    """Begins recording. If that fails, the program runs on unrecorded.

    `options` are the GPUPROF_* variables in lower case, as in buffer="16M".
    `tensorboard` is a folder that gets counters, step times and GPU use as scalars.
    """
    _leave_cupti_to_torch_profiler()
    _distributed.follow_rank()
    status = _status(_core.start(_encoded({"output": _pinned(output), **options})))
    if status:
        _recordings[str(output_path())] += 1
        _stop_with_worker()
        if tensorboard is not None:
            _follower.follow(output_path(), tensorboard)
    return status


def stop() -> Status:
    """Ends recording, and returns once all is written. Harmless when stopped.

    It also ends a profile of gpuprof.torch, with its hooks and its schedule.
    """
    for end in ends_of_profiles[::-1]:
        end()
    return _stop_window()


def _stop_window() -> Status:
    _distributed.follow_rank()
    return _status(_core.stop())


def flush() -> Status:
    """Returns once everything recorded so far is written."""
    return _status(_core.flush())


def snapshot(path: AnyPath = "") -> Status:
    """Saves the trace so far, or the ring, as a new file."""
    return _status(_core.snapshot(os.fsencode(path)))


def output_path() -> Path | None:
    """Where the latest trace or snapshot went."""
    path = _core.output_path()
    return Path(os.fsdecode(path)).absolute() if path else None


class Profile(Trace):
    """Records a with block, and then reads as its trace. It stops only what it started."""

    def __init__(
        self,
        output: AnyPath | None = None,
        *,
        tensorboard: AnyPath | None = None,
        **options: object,
    ) -> None:
        super().__init__([])
        self.status = Status()
        self.path: Path | None = None
        self._output = _pinned(output)
        self._tensorboard = tensorboard
        self._options = options
        self._recording_in = 0  # A forked child must leave it alone.
        self._began_unix_ns: int | None = None
        self._ended_unix_ns = 0
        self._windows = 0
        # Unlike output_path(), it is not changed by a snapshot. A ring has none.
        self._file: Path | None = None

    def __enter__(self: _Profile) -> _Profile:
        self._open_window()
        return self

    def __exit__(self, *_: object) -> None:
        self._close_window()
        _follower.finish(self.path)

    @property
    def _recording(self) -> bool:
        return self._recording_in == os.getpid()

    def _warm_up(self) -> None:
        """Starts CUPTI, which can take seconds, ahead of the next window."""
        _leave_cupti_to_torch_profiler()
        _core.warm_up(_encoded(self._options))

    def _open_window(self) -> None:
        now_ns = time.time_ns()
        self.status = start(self._output, tensorboard=self._tensorboard, **self._options)
        if self.status:
            self._recording_in = os.getpid()
            self._began_unix_ns = self._began_unix_ns or now_ns
            self._windows += 1
            self._file = output_path() if _core.is_recording() else None

    def _close_window(self) -> None:
        if self._recording:
            self._recording_in = 0
            self.status = _stop_window()
            self._ended_unix_ns = time.time_ns()
            self.path = self._file or output_path()

    def _paths(self) -> list[str]:
        if self._recording:
            flush()
            self.path = self._file or output_path()
        if self.path is None:
            why = self.status.message or "nothing was recorded, or only into a ring"
            raise Error(f"there is no trace: {why}")
        return [str(self.path)]

    def _arguments(self, command: str, /, **options: object) -> list[str]:
        paths = self._paths()
        return [command, *flags({**self._own_time(paths), **options}), *paths]

    def _own_time(self, paths: list[str]) -> dict[str, str]:
        """The filters that leave out other blocks with the same output."""
        if _recordings[paths[0]] <= self._windows:
            return {}
        said = run(["stats", "--format=json", "--report=overview", *paths], warn=False)
        start_ns = json.loads(said)["overview"][0]["start_unix_ns"]
        own = {"from": f"{max((self._began_unix_ns or 0) - start_ns, 0)}ns"}
        if not self._recording:
            own["to"] = f"{self._ended_unix_ns - start_ns}ns"
        return own


profile = Profile
