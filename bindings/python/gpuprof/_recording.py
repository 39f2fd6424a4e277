"""Controls recording: start(), stop(), snapshots and the profile() context manager.

A window is one period of recording, from a start() to its stop(). Starting again with the
same output adds a window to the same trace. With the option `ring`, events go to a ring
buffer in memory instead of a file, and a snapshot saves that buffer.
"""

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

from . import _c10d, _core, _distributed, _follower, _pauses
from ._command import AnyPath, Error, format_flags, format_value, run
from ._trace import Trace

_Profile = TypeVar("_Profile", bound="Profile")

# The pid for which _stop_at_worker_exit() has installed its hooks.
_worker_hooks_pid = 0
# How many recording windows this process has started, by trace path.
window_counts: collections.Counter[str] = collections.Counter()
# The stop() method of each running gpuprof.torch profile.
profile_stoppers: list[Callable[[], Status]] = []
os.register_at_fork(after_in_child=profile_stoppers.clear)
# The open profiles of a recording that a profile began.
_owners: set[Profile] = set()
os.register_at_fork(after_in_child=_owners.clear)


@dataclasses.dataclass(frozen=True)
class Status:
    """True on success. A failure has also been printed on standard error."""

    code: int = 0
    message: str = ""

    def __bool__(self) -> bool:
        return self.code == 0


def _status(result: tuple[int, bytes]) -> Status:
    return Status(result[0], result[1].decode(errors="replace"))


@dataclasses.dataclass(frozen=True)
class Total:
    """The scopes and ranges of one name that have ended so far, in all threads."""

    name: str
    domain: str
    count: int
    total_ns: int


def totals() -> list[Total]:
    """Returns the totals of this process, largest total time first."""
    return [
        Total(name.decode(errors="replace"), domain.decode(errors="replace"), count, ns)
        for name, domain, count, ns in _core.totals()
    ]


def set_metadata(key: str, value: object) -> Status:
    """Describes the run, as in set_metadata("commit", "9f37045"). None removes the key."""
    text = None if value is None else str(value).encode(errors="backslashreplace")
    return _status(_core.set_metadata(key.encode(errors="backslashreplace"), text))


def note_versions() -> None:
    """Adds the versions of Python and of the imported frameworks to the metadata."""
    _core.set_version("Python", sys.version.split()[0])
    for module, library in {"torch": "PyTorch", "jax": "JAX", "cupy": "CuPy"}.items():
        if version := getattr(sys.modules.get(module), "__version__", None):
            _core.set_version(library, str(version))


def _stop_at_worker_exit() -> None:
    """Makes a multiprocessing worker save its trace when it exits.

    A worker ends with os._exit(), or in a Pool by SIGTERM. Both skip the normal exit
    handlers, and so would lose the last events.
    """
    global _worker_hooks_pid
    if "multiprocessing" not in sys.modules or _worker_hooks_pid == os.getpid():
        return
    import multiprocessing.util

    if multiprocessing.parent_process() is not None:
        _worker_hooks_pid = os.getpid()
        multiprocessing.util.Finalize(None, stop, exitpriority=-100)
        _core.save_on_sigterm()


def _absolute_output(output: AnyPath | None) -> str | None:
    """Makes `output` absolute.

    Otherwise the same relative name would continue the same trace, even after a change
    of the working directory.
    """
    if not output:
        return None
    # libgpuprof expands %q{VAR} to the value of an environment variable, so a name that
    # starts with that placeholder may already be absolute. "%%" is a literal percent sign.
    variable = re.match(r"%q\{(.*?)}", os.fsdecode(output))
    if variable and os.path.isabs(os.environ.get(variable[1], "")):
        return os.fspath(output)
    try:
        return os.path.join(os.getcwd().replace("%", "%%"), output)
    except OSError:
        return os.fspath(output)


def _check_torch_profiler() -> None:
    """Tells libgpuprof whether torch.profiler is running.

    CUPTI delivers its records to only one client. While torch.profiler runs, gpuprof must
    not use CUPTI, or torch.profiler would lose its GPU records.
    """
    profiler = sys.modules.get("torch.autograd.profiler")
    _core.set_torch_profiler_running(bool(getattr(profiler, "_is_profiler_enabled", False)))


def _encode_options(options: dict[str, object]) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), os.fsencode(format_value(value)))
        for name, value in options.items()
        if value is not None
    ]


def start(
    output: AnyPath | None = None,
    *,
    tensorboard: AnyPath | None = None,
    distributed: bool = True,
    **options: object,
) -> Status:
    """Starts recording. If that fails, the program continues without being recorded.

    `options` are the GPUPROF_* variables in lower case, as in buffer="16M".
    `tensorboard` is a log folder for counters, step times and GPU utilization as scalars.
    `distributed` records the operations of torch.distributed, if that has been imported.
    """
    return _start(_core.start, output, tensorboard, distributed, options)


def _start(
    begin: Callable[[list[tuple[bytes, bytes]]], tuple[int, bytes]],
    output: AnyPath | None,
    tensorboard: AnyPath | None,
    distributed: bool,
    options: dict[str, object],
) -> Status:
    _check_torch_profiler()
    _distributed.track_rank()
    note_versions()
    # The hooks are installed first, so that the time that takes is not recorded.
    added_hooks = distributed and _c10d.acquire(start)
    status = _status(
        begin(_encode_options({"output": _absolute_output(output), **options}))
    )
    if status:
        window_counts[str(output_path())] += 1
        _stop_at_worker_exit()
        _pauses.acquire(start)
        if tensorboard is not None:
            _follower.follow(output_path(), tensorboard)
    elif added_hooks:
        _c10d.release(start)
    return status


def stop() -> Status:
    """Stops recording, and returns once everything is written. Safe to call when stopped.

    It also stops any gpuprof.torch profile, including its hooks and its schedule.
    """
    statuses = [stop_profile() for stop_profile in profile_stoppers[::-1]]
    statuses.append(_stop_window())
    return next((status for status in statuses if not status), Status())


def _release_hooks() -> None:
    _c10d.release(start)
    _pauses.release(start)


def _stop_window() -> Status:
    """Stops only the recording. A gpuprof.torch profile may open another window."""
    _distributed.track_rank()
    note_versions()
    _release_hooks()
    _owners.clear()
    return _status(_core.stop())


def flush() -> Status:
    """Returns once everything recorded so far is written."""
    return _status(_core.flush())


def snapshot(path: AnyPath = "") -> Status:
    """Saves the trace so far, or the contents of the ring buffer, as a new file.

    If `path` is empty, gpuprof chooses the name, and output_path() returns it.
    """
    return _status(_core.snapshot(os.fsencode(path)))


def output_path() -> Path | None:
    """Returns the path of the latest trace or snapshot, or None if there is none."""
    path = _core.output_path()
    return Path(os.fsdecode(path)).absolute() if path else None


class Profile(Trace):
    """A context manager that records its block, and can then be read as a Trace.

    Profiles may overlap. The first starts recording, and the others join it and ignore
    their options. A recording that a profile started ends with the last profile.
    """

    # Whether the profile can join another's recording.
    _can_join = True

    def __init__(
        self,
        output: AnyPath | None = None,
        *,
        tensorboard: AnyPath | None = None,
        distributed: bool = True,
        **options: object,
    ) -> None:
        super().__init__([])
        self.status = Status()
        self.path: Path | None = None
        self._output = _absolute_output(output)
        self._tensorboard = tensorboard
        self._distributed = distributed
        self._options = options
        # The pid that is recording, or zero. A forked child must not stop the recording.
        self._recording_pid = 0
        self._session = 0
        # When this profile's first window began and its latest window ended, and how many
        # windows it has opened.
        self._began_unix_ns: int | None = None
        self._ended_unix_ns = 0
        self._windows = 0
        # The trace file, or None with a ring buffer. Unlike output_path(), it does not
        # change with a snapshot.
        self._file: Path | None = None

    def __enter__(self: _Profile) -> _Profile:
        self._open_window()
        return self

    def __exit__(self, *_: object) -> None:
        self._close_window()
        _follower.finish(self.path)

    @property
    def _recording(self) -> bool:
        return self._recording_pid == os.getpid()

    def _warm_up(self) -> None:
        """Starts CUPTI, which can take seconds, ahead of the next window."""
        _check_torch_profiler()
        _core.warm_up(_encode_options(self._options))

    def _begin_session(self, options: list[tuple[bytes, bytes]]) -> tuple[int, bytes]:
        result, self._session = _core.session_begin(options)
        return result

    def _open_window(self) -> None:
        now_ns = time.time_ns()
        joins = self._can_join and _core.is_recording()
        begin = self._begin_session if self._can_join else _core.start
        self.status = _start(
            begin, self._output, self._tensorboard, self._distributed, self._options
        )
        if self.status:
            if _owners or not joins:
                _owners.add(self)
            self._recording_pid = os.getpid()
            self._began_unix_ns = self._began_unix_ns or now_ns
            self._windows += 1
            # start() can succeed without recording yet, as with the option `delay`.
            # _paths() and _close_window() then fall back on output_path().
            self._file = output_path() if _core.is_recording() else None

    def _end_session(self) -> Status:
        _distributed.track_rank()
        note_versions()
        if _owners == {self}:
            _release_hooks()
        _owners.discard(self)
        return _status(_core.session_end(self._session))

    def _close_window(self) -> None:
        if self._recording:
            self._recording_pid = 0
            self.status = self._end_session() if self._can_join else _stop_window()
            self._ended_unix_ns = time.time_ns()
            self.path = self._file or output_path()

    def _paths(self) -> list[str]:
        """Overrides Trace._paths(). While recording, first writes the pending events."""
        if self._recording:
            flush()
            self.path = self._file or output_path()
        if self.path is None:
            why = self.status.message or "nothing was recorded, or only into a ring buffer"
            raise Error(f"there is no trace: {why}")
        return [str(self.path)]

    def _arguments(self, command: str, /, **options: object) -> list[str]:
        paths = self._paths()
        return [command, *format_flags({**self._time_filters(paths), **options}), *paths]

    def _time_filters(self, paths: list[str]) -> dict[str, str]:
        """Returns time filters that exclude other Profile objects' parts of the trace.

        None are needed if all windows of the trace are this profile's. The flags --from and
        --to count from the start of the trace, which the report "overview" gives.
        """
        if window_counts[paths[0]] <= self._windows:
            return {}
        overview = run(["stats", "--format=json", "--report=overview", *paths], warn=False)
        start_ns = json.loads(overview)["overview"][0]["start_unix_ns"]
        filters = {"from": f"{max((self._began_unix_ns or 0) - start_ns, 0)}ns"}
        if not self._recording:
            filters["to"] = f"{self._ended_unix_ns - start_ns}ns"
        return filters


profile = Profile
