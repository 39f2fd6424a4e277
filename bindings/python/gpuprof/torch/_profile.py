"""Follows a training loop's steps, and records those that the schedule names."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from typing import Any

import torch

from .. import _core, _recording
from .._command import AnyPath
from . import _hooks
from ._memory import count_memory
from ._modules import Modules
from ._operators import Operators
from ._schedule import Phase, Schedule


class Profile(_recording.Profile):
    """Records modules, backward passes, operators, optimizers, data loading and memory.

    Of each wait + warmup + active steps the last are recorded, `repeat` times or for ever.
    A step ends after the optimizer's; with auto_step=False, only at step().
    Other options are those of gpuprof.start().
    """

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
        **options: object,
    ) -> None:
        if "schedule" in options:
            raise TypeError(
                "give wait=, warmup=, active= and repeat= in place of schedule="
            )
        super().__init__(output, tensorboard=tensorboard, **options)
        self.step_number = 0
        self._schedule = Schedule(wait, warmup, active, repeat)
        self._auto_step = auto_step
        self._operators = Operators(shapes) if operators else None
        self._loop = _Loop(self, Modules(each=modules), memory)
        self._installed = contextlib.ExitStack()
        self._phase = Phase.OVER
        self._owner = (0, 0)
        self._was_active = False

    def __enter__(self) -> Profile:
        self._owner = (os.getpid(), threading.get_ident())
        self._installed = _hooks.install(self._loop)
        _recording.ends_of_profiles.append(self.stop)
        self._begin_step()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ValueError):
            _recording.ends_of_profiles.remove(self.stop)
        self._loop.end_step_if_due(last=True)
        if self._phase is not Phase.OVER and not self._was_active:
            print(
                f"gpuprof: nothing was recorded: it ended after {self.step_number} "
                "steps, before its first active one. Lower wait= and warmup=; or, in a "
                "loop without an optimizer, call its step()",
                file=sys.stderr,
            )
        self._enter_phase(Phase.OVER)
        if self._operators is not None:
            self._operators.turn_off()
        super().__exit__()

    def stop(self) -> None:
        """Ends what gpuprof.torch.start() began."""
        atexit.unregister(self.stop)
        if self._owner[0] == os.getpid():
            self.__exit__()

    def step(self) -> None:
        """Ends a step. From the first call on, nothing else does."""
        self._auto_step = False
        self._next_step()

    def _is_on_own_thread(self) -> bool:
        return self._owner == (os.getpid(), threading.get_ident())

    def _next_step(self, last: bool = False) -> None:
        if self._phase is Phase.OVER:
            return
        self._loop.optimized = False
        if self._phase is Phase.ACTIVE:
            self._loop.count_memory()
            _core.step()
        self.step_number += 1
        if not last:
            self._begin_step()

    def _begin_step(self) -> None:
        self._enter_phase(self._schedule.phase_of(self.step_number))

    def _enter_phase(self, phase: Phase) -> None:
        if phase is self._phase:
            return
        if phase is Phase.ACTIVE:
            self._was_active = True
            self._open_window()
            if not self.status:
                phase = Phase.OVER
        was_warming_up = self._phase is Phase.WARM_UP
        self._phase = phase
        self._loop.timing = phase in (Phase.WARM_UP, Phase.ACTIVE)
        if self._operators is not None:
            (self._operators.turn_on if self._loop.timing else self._operators.pause)()
        if phase is Phase.ACTIVE:
            _core.counter("next step", self.step_number)
            _core.step()
        else:
            self._close_window()
        if phase is Phase.WARM_UP:
            self._warm_up()
        if phase is Phase.OVER:
            if was_warming_up:
                _core.end_warm_up()
            self._installed.close()


class _Loop:
    """The observer of _hooks.

    A step ends not in the optimizer but at the next batch or forward pass, when no
    scope of ours is open, and when a second optimizer has had its turn. Where
    torch.compile hides both, it ends at zero_grad() or else at the next backward pass.
    """

    def __init__(self, profile: Profile, modules: Modules, memory: bool) -> None:
        self.timing = False
        self.optimized = False
        self._profile = profile
        self._modules = modules
        self._memory = memory
        self._sees_step_starts = False  # A batch, or a module outside compiled code.
        self._optimizers: dict[int, _core.scope] = {}

    def end_step_if_due(self, last: bool = False) -> None:
        self._modules.end_abandoned()
        profile = self._profile
        if (
            self.optimized
            and profile._auto_step
            and profile._is_on_own_thread()
            and not self._modules.inside
            and not self._optimizers
        ):
            profile._next_step(last)

    def count_memory(self) -> None:
        if self._memory and _core.is_recording():
            count_memory()

    def before_data(self) -> None:
        self._sees_step_starts = True
        self.end_step_if_due()

    def before_module(self, module: torch.nn.Module) -> None:
        self.end_step_if_due()
        self._sees_step_starts = True
        if self.timing:
            self._modules.begin(module)

    def after_module(self, module: torch.nn.Module, output: object) -> None:
        if self._modules.end(module, output):
            self.count_memory()

    def before_gradients(self) -> None:
        if not self._sees_step_starts:
            self.end_step_if_due()

    def after_backward(self) -> None:
        self.count_memory()

    def before_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        # It takes the place of one that an exception has left, which then ends.
        self._optimizers.pop(id(optimizer), None)
        timed = self._optimizers[id(optimizer)] = _core.scope(
            f"{type(optimizer).__name__}.step"
        )
        timed.__enter__()

    def after_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        if timed := self._optimizers.pop(id(optimizer), None):
            timed.__exit__(None, None, None)
        self.optimized = True


profile = Profile


def start(output: AnyPath | None = None, **options: Any) -> Profile:
    """Takes what Profile takes, and goes on until its stop() or the program's end."""
    started = Profile(output, **options).__enter__()
    atexit.register(started.stop)
    return started
