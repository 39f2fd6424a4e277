"""gpuprof.torch.Profile, which detects training steps and records the scheduled ones.

Each run of consecutive active steps is one window, a period of recording from start() to
stop(). All windows of a profile go into the same trace.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from typing import Any

import torch

from .. import _c10d, _core, _recording
from .._command import AnyPath
from . import _hooks
from ._memory import record_memory
from ._modules import ModuleScopes
from ._operators import OperatorRanges
from ._schedule import Phase, Schedule


class Profile(_recording.Profile):
    """Records modules, backward passes, operators, optimizers, data loading and memory.

    A cycle has `wait` + `warmup` + `active` steps, of which the active ones are recorded.
    There are `repeat` cycles, or no limit if it is zero. A step ends after
    optimizer.step(), or with auto_step=False only when Profile.step() is called.

    Without `modules`, the forward pass is one scope (a named, timed block) instead of one
    per module. `operators` records PyTorch's operators, `shapes` their input shapes, and
    `memory` host and GPU memory use. Other options are those of gpuprof.start().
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
        modules: bool = True,
        operators: bool = True,
        shapes: bool = True,
        memory: bool = True,
        tensorboard: AnyPath | None = None,
        distributed: bool = True,
        **options: object,
    ) -> None:
        if "schedule" in options:
            raise TypeError(
                "give wait=, warmup=, active= and repeat= in place of schedule="
            )
        super().__init__(
            output, tensorboard=tensorboard, distributed=distributed, **options
        )
        self.step_number = 0
        self._schedule = Schedule(wait, warmup, active, repeat)
        self._auto_step = auto_step
        self._operators = OperatorRanges(shapes) if operators else None
        self._loop = _LoopObserver(self, ModuleScopes(per_module=modules), memory)
        self._undo_hooks = contextlib.ExitStack()
        self._phase = Phase.OVER
        self._owner = (0, 0)  # The pid and thread that started the profile.
        self._was_active = False

    def __enter__(self) -> Profile:
        self._owner = (os.getpid(), threading.get_ident())
        self._undo_hooks = _hooks.install(self._loop)
        # Keep the torch.distributed hooks installed between the windows too, because the
        # sequence numbers of messages must count every message.
        if self._distributed:
            _c10d.acquire(self)
            self._undo_hooks.callback(_c10d.release, self)
        _recording.profile_stoppers.append(self.stop)
        self._begin_step()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ValueError):
            _recording.profile_stoppers.remove(self.stop)
        self._loop.end_step_if_due(last=True)
        if self._phase is not Phase.OVER and not self._was_active:
            print(
                "gpuprof: nothing was recorded: the profile ended after "
                f"{self.step_number} steps, before the first active step. Lower wait= and "
                "warmup=, or call the profile's step() if the loop has no optimizer",
                file=sys.stderr,
            )
        self._enter_phase(Phase.OVER)
        if self._operators is not None:
            self._operators.turn_off()
        super().__exit__()

    def stop(self) -> _recording.Status:
        """Stops a profile that gpuprof.torch.start() started, and returns its status."""
        atexit.unregister(self.stop)
        if self._owner[0] == os.getpid():
            self.__exit__()
        return self.status

    def step(self) -> None:
        """Ends a step. The first call turns off the automatic detection of steps."""
        self._auto_step = False
        self._next_step()

    def _is_on_own_thread(self) -> bool:
        return self._owner == (os.getpid(), threading.get_ident())

    def _next_step(self, last: bool = False) -> None:
        """Ends the current step and, unless it is the `last`, begins the next."""
        if self._phase is Phase.OVER:
            return
        self._loop.has_optimized = False
        if self._phase is Phase.ACTIVE:
            self._loop.record_memory()
            _core.step()
        self.step_number += 1
        if not last:
            self._begin_step()

    def _begin_step(self) -> None:
        self._enter_phase(self._schedule.phase_at(self.step_number))

    def _enter_phase(self, phase: Phase) -> None:
        """Switches recording, scopes and hooks to what `phase` needs.

        Only ACTIVE records. WARM_UP starts CUPTI and runs the scopes and operator ranges,
        so that their one-time costs fall outside the recording. OVER removes the hooks, and
        is also entered if recording fails to start.
        """
        if phase is self._phase:
            return
        if phase is Phase.ACTIVE:
            self._was_active = True
            self._open_window()
            if not self.status:
                phase = Phase.OVER
        was_warming_up = self._phase is Phase.WARM_UP
        self._phase = phase
        self._loop.is_timing = phase in (Phase.WARM_UP, Phase.ACTIVE)
        if self._operators is not None:
            (self._operators.turn_on if self._loop.is_timing else self._operators.pause)()
        if phase is Phase.ACTIVE:
            # The reports take the number of the step that begins here from the special
            # counter "next step". Without it, they would count only the recorded steps.
            _core.counter("next step", self.step_number)
            _core.step()
        else:
            self._close_window()
        if phase is Phase.WARM_UP:
            self._warm_up()
        if phase is Phase.OVER:
            if was_warming_up:
                _core.end_warm_up()
            self._undo_hooks.close()


class _LoopObserver:
    """The _hooks.Observer that records the loop's scopes and detects the end of a step.

    After optimizer.step(), the training step ends when the loop next fetches a batch or
    begins a forward pass. By then this class has no scope open, and any second optimizer
    has run. If the hooks see neither batches nor forward passes, as under torch.compile,
    the step ends at the next zero_grad() or backward pass, whichever comes first.
    """

    def __init__(self, profile: Profile, modules: ModuleScopes, memory: bool) -> None:
        self.is_timing = False  # Whether modules and operators get scopes.
        self.has_optimized = False  # Whether an optimizer has run in this step.
        self._profile = profile
        self._modules = modules
        self._memory = memory
        # Whether a batch, or a module call outside compiled code, has been seen.
        self._sees_step_starts = False
        # The open scope of each running optimizer.step(), by id(optimizer).
        self._optimizers: dict[int, _core.scope] = {}

    def end_step_if_due(self, last: bool = False) -> None:
        """Ends the step if an optimizer has run, and no module or optimizer is running.

        This happens only with automatic step detection, and on the profile's own thread.
        """
        self._modules.end_abandoned()
        profile = self._profile
        if (
            self.has_optimized
            and profile._auto_step
            and profile._is_on_own_thread()
            and not self._modules.in_module
            and not self._optimizers
        ):
            profile._next_step(last)

    def record_memory(self) -> None:
        if self._memory and _core.is_recording():
            record_memory()

    def before_data(self) -> None:
        self._sees_step_starts = True
        self.end_step_if_due()

    def before_module(self, module: torch.nn.Module) -> None:
        self.end_step_if_due()
        self._sees_step_starts = True
        if self.is_timing:
            self._modules.begin(module)

    def after_module(self, module: torch.nn.Module, output: object) -> None:
        if self._modules.end(module, output):
            self.record_memory()

    def before_gradients(self) -> None:
        if not self._sees_step_starts:
            self.end_step_if_due()

    def after_backward(self) -> None:
        self.record_memory()

    def before_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        # An exception may have left the previous scope open. A scope object ends its open
        # scope when it is destroyed.
        self._optimizers.pop(id(optimizer), None)
        timer = self._optimizers[id(optimizer)] = _core.scope(
            f"{type(optimizer).__name__}.step"
        )
        timer.__enter__()

    def after_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        if timer := self._optimizers.pop(id(optimizer), None):
            timer.__exit__(None, None, None)
        self.has_optimized = True


profile = Profile


def start(output: AnyPath | None = None, **options: Any) -> Profile:
    """Starts a Profile with these arguments. It runs until its stop() or until exit."""
    started = Profile(output, **options).__enter__()
    atexit.register(started.stop)
    return started
