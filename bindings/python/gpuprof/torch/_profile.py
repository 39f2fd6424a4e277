"""gpuprof.torch.Profile, which records the training steps that its schedule selects.

Each run of consecutive active steps is one window, a period of recording from start() to
stop(). All windows of a profile go into the same trace.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import sys
import threading
from typing import Any

from .. import _c10d, _core, _pauses, _recording
from .._command import AnyPath
from .._patching import Patches
from . import _hooks
from ._loop import Loop
from ._operators import OperatorCallbacks
from ._schedule import Phase, Schedule

LEVELS = ("phases", "modules", "operators")

# The profile whose hooks are installed. There can be only one.
_running: list[Profile] = []
# The latest profile that has recorded into each output.
_by_output: dict[str | None, Profile] = {}


def _after_fork() -> None:
    _by_output.clear()
    for inherited in _running:
        inherited._step_thread = None


os.register_at_fork(after_in_child=_after_fork)


class Profile(_recording.Profile):
    """Records modules, backward passes, operators, optimizers, data loading and memory.

    A cycle has `wait` + `warmup` + `active` steps, of which the active ones are recorded.
    There are `repeat` cycles, or no limit if it is zero. A step ends after
    optimizer.step(), or with auto_step=False only when Profile.step() is called.

    `level` is "phases", which is cheap enough to leave on, "modules" or "operators". It
    gives the defaults of `modules` (a scope for each module), `memory` (host and GPU
    memory use) and `operators`. `shapes` records the operators' input shapes and types.
    Other options are those of gpuprof.start().
    """

    # A schedule needs a recording of its own.
    _can_join = False

    def __init__(
        self,
        output: AnyPath | None = None,
        *,
        wait: int = 0,
        warmup: int = 0,
        active: int | None = None,
        repeat: int = 0,
        auto_step: bool = True,
        level: str = "operators",
        modules: bool | None = None,
        operators: bool | None = None,
        shapes: bool = True,
        memory: bool | None = None,
        tensorboard: AnyPath | None = None,
        distributed: bool = True,
        **options: object,
    ) -> None:
        if "schedule" in options:
            raise TypeError(
                "give wait=, warmup=, active= and repeat= in place of schedule="
            )
        if level not in LEVELS:
            raise ValueError(f"level must be one of {', '.join(LEVELS)}, not {level!r}")
        super().__init__(
            output, tensorboard=tensorboard, distributed=distributed, **options
        )
        self.step_number = 0
        self._schedule = Schedule(wait, warmup, active, repeat)
        self._auto_step = auto_step
        # The thread whose steps are detected, if any.
        self._step_thread: int | None = None
        self._per_module = level != "phases" if modules is None else modules
        self._operators = OperatorCallbacks(
            operators=level == "operators" if operators is None else operators,
            shapes=shapes,
            modules=self._per_module,
        )
        self._loop = Loop(self, level != "phases" if memory is None else memory)
        self._patches = Patches()
        self._phase = Phase.OVER
        self._next_change = 0.0  # The step at which the phase may change.
        self._owner_pid = 0
        self._was_active = False
        self._is_in_step = False
        # Whether the trace must be told the number of the next step. Otherwise the reports
        # count on from the previous one.
        self._must_number_step = True

    def __enter__(self) -> Profile:
        self._install()
        self.begin_step()
        return self

    def _install(self) -> None:
        # A notebook cell that is run again starts a profile without stopping its last one.
        for earlier in list(_running):
            earlier.stop()
            earlier._remove_hooks()
        self._set_earlier_trace_aside()
        self._owner_pid = os.getpid()
        self._step_thread = threading.get_ident() if self._auto_step else None
        _running.append(self)
        self._patches.callback(_running.remove, self)
        self._patches.callback(self._set_timing, False)
        _hooks.install(self._loop, self._patches)
        # Keep these hooks installed between the windows too. The sequence numbers of
        # messages must count every message.
        for hooks in [_pauses, _c10d] if self._distributed else [_pauses]:
            hooks.acquire(self)
            self._patches.callback(hooks.release, self)
        _recording.profile_stoppers.append(self.stop)
        self._enter_phase(self._schedule.phase_at(self.step_number))

    def _remove_hooks(self) -> None:
        self._patches.close()

    def _set_earlier_trace_aside(self) -> None:
        """Renames an earlier profile's trace, which this one would otherwise continue."""
        earlier = _by_output.get(self._output)
        _by_output[self._output] = self
        if earlier in (None, self) or _core.wants_events():
            return
        assert earlier is not None
        if (path := earlier._file) is None or not path.exists():
            return
        names = (path.with_name(f"{path.name}.old-{n}") for n in itertools.count(1))
        with contextlib.suppress(OSError):
            earlier.path = earlier._file = path.rename(
                next(name for name in names if not name.exists())
            )
            del _recording.window_counts[str(path)]

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ValueError):
            _recording.profile_stoppers.remove(self.stop)
        self._loop.end_evaluation()
        if self._loop.has_optimized and self.detects_steps():
            self._finish_step(stays_open=False)
        elif self.step_number and self.detects_steps():
            self.discard_step()
        is_quiet = self._options.get("quiet")
        if self._phase is not Phase.OVER and not self._was_active and not is_quiet:
            print(
                "gpuprof: nothing was recorded: the profile ended after "
                f"{self.step_number} steps, before the first active step. Lower wait= and "
                "warmup=, or call the profile's step() if the loop has no optimizer",
                file=sys.stderr,
            )
        self._enter_phase(Phase.OVER)
        super().__exit__()

    def stop(self) -> _recording.Status:
        """Stops a profile that gpuprof.torch.start() started, and returns its status."""
        atexit.unregister(self.stop)
        if self._owner_pid == os.getpid():
            self.__exit__()
        return self.status

    def step(self) -> None:
        """Ends a step. The first call turns off the automatic detection of steps."""
        self._auto_step = False
        self._step_thread = None
        self._loop.end_evaluation()
        self.next_step()

    # The next six methods are for the Loop.

    def detects_steps(self) -> bool:
        return self._step_thread == threading.get_ident()

    def begin_step(self) -> None:
        if self._is_in_step:
            return
        self._is_in_step = True
        if self._phase is Phase.ACTIVE:
            if self._must_number_step:
                _core.counter("next step", self.step_number)
                self._must_number_step = False
            _core.step()

    def next_step(self) -> None:
        if self._phase is Phase.OVER:
            return
        optimizer = self._loop.lone_optimizer() if self._phase is Phase.WAIT else None
        self._finish_step(stays_open=True)
        if self.step_number >= self._next_change:
            self._enter_phase(self._schedule.phase_at(self.step_number))
        elif self._phase is Phase.WAIT and not self._auto_step:
            self._loop.sleep(None)
        elif optimizer is not None:
            self._loop.sleep(optimizer)
        self.begin_step()

    def skip_step(self) -> bool:
        if self.step_number + 1 >= self._next_change:
            return False
        self.step_number += 1
        return True

    def end_step(self) -> None:
        if self._phase is Phase.OVER:
            return
        self._finish_step(stays_open=False)
        self._enter_phase(self._schedule.phase_at(self.step_number))

    def discard_step(self) -> None:
        if self._is_in_step and self._phase is Phase.ACTIVE:
            _core.counter("step completed", 0)
        self._is_in_step = False
        self._must_number_step = True

    def _finish_step(self, stays_open: bool) -> None:
        """With `stays_open`, the mark that begins the next step can end this one."""
        self._loop.forget_step()
        if not self._is_in_step or self._phase is Phase.OVER:
            return
        self._is_in_step = False
        self.step_number += 1
        if self._phase is Phase.ACTIVE:
            if self._loop.records_memory:
                self._loop.record_memory("step")
            if not stays_open or (
                self.step_number >= self._next_change
                and self._schedule.phase_at(self.step_number) is not self._phase
            ):
                _core.counter("step completed", 1)

    def _set_timing(self, is_timing: bool) -> None:
        self._loop.is_timing = is_timing
        _core.record_each_module(is_timing and self._per_module)
        (self._operators.turn_on if is_timing else self._operators.turn_off)()

    def _enter_phase(self, phase: Phase) -> None:
        """Switches recording, scopes and hooks to what `phase` needs.

        Only ACTIVE records. WARM_UP starts CUPTI and runs the hooks, so that their one-time
        costs fall outside the recording. OVER removes the hooks, and is also entered if
        recording fails to start.
        """
        self._next_change = self._schedule.next_change(self.step_number)
        self._loop.wake()
        if phase is self._phase and phase is not Phase.OVER:
            return
        if phase is Phase.ACTIVE:
            self._was_active = self._must_number_step = True
            self._open_window()
            if not self.status:
                phase = Phase.OVER
        else:
            # The recorder infers the end of the step that the last mark begins. A discarded
            # step keeps it from doing so for a step that has already ended.
            if self._phase is Phase.ACTIVE and self.step_number and not self._is_in_step:
                _core.step()
                _core.counter("step completed", 0)
            self._close_window()
        was_warming_up = self._phase is Phase.WARM_UP
        self._phase = phase
        if phase is Phase.OVER:
            if was_warming_up:
                _core.end_warm_up()
            self._remove_hooks()
            return
        self._set_timing(phase is not Phase.WAIT)
        if phase is Phase.WARM_UP:
            self._warm_up()


class _UnchangedProgram(Profile):
    """The profile of `gpuprof run --torch`, which leaves it to that command to record.

    It records no event until the program uses PyTorch. So a launcher such as torchrun,
    which only imports PyTorch, writes no trace.
    """

    def _open_window(self) -> None:
        _recording.note_versions()


profile = Profile


def start(output: AnyPath | None = None, **options: Any) -> Profile:
    """Starts a Profile with these arguments. It runs until its stop() or until exit."""
    started = Profile(output, **options).__enter__()
    atexit.register(started.stop)
    return started


def follow_unchanged_program(level: str) -> None:
    """Step 0 begins with the first batch or forward pass."""
    started = _UnchangedProgram(level=level)
    started._install()
    atexit.register(started.stop)
