"""Makes PyTorch emit an NVTX range for each operator, which gpuprof records.

This uses the same callbacks as torch.profiler, and needs no build against PyTorch.
"""

from __future__ import annotations

import contextlib
import threading
import warnings
from typing import Any

import torch
from torch._C._profiler import (
    ActiveProfilerType,
    ProfilerConfig,
    ProfilerState,
    RecordScope,
    _ExperimentalConfig,
)


class _ThreadState(threading.local):
    # The OperatorRanges whose pause() has left this thread's PyTorch profiler enabled.
    # turn_on() first turns that profiler off, because a thread can have only one.
    paused: OperatorRanges | None = None


_thread = _ThreadState()


class OperatorRanges:
    """Turns the operators' NVTX ranges on and off, by enabling PyTorch's NVTX profiler.

    This affects the calling thread, and the threads that PyTorch uses on its behalf.
    _profile.py calls turn_on() for the training steps that it times, pause() for the
    others, and turn_off() at the end. With `shapes`, ranges include the inputs' shapes.
    """

    def __init__(self, shapes: bool) -> None:
        self._shapes = shapes
        self._enabled = False
        self._undo_patch = contextlib.ExitStack()

    def turn_on(self) -> None:
        if _thread.paused is not None:
            _thread.paused.turn_off()
        if self._enabled:
            return
        if torch.version.cuda is None:
            _warn("this PyTorch was built without CUDA, so it has no NVTX")
        elif torch._C._autograd._profiler_type() != ActiveProfilerType.NONE:
            _warn("another profiler is already recording them")
        else:
            self._enable(set())

    def pause(self) -> None:
        """Stops the ranges, but keeps a PyTorch profiler enabled.

        PyTorch fails an assertion if a range ends after its profiler is disabled. So the
        profiler is restricted to a RecordScope that never occurs in training.
        """
        if not self._enabled or _thread.paused is self:
            return
        self.turn_off()
        if torch._C._autograd._profiler_type() == ActiveProfilerType.NONE:
            self._enable({RecordScope.LITE_INTERPRETER})
            _thread.paused = self

    def turn_off(self) -> None:
        if self._enabled and torch._C._autograd._profiler_type() == ActiveProfilerType.NVTX:
            torch._C._autograd._disable_profiler()
        if _thread.paused is self:
            _thread.paused = None
        self._enabled = False
        self._undo_patch.close()

    def _enable(self, kinds: set[RecordScope]) -> None:
        """Enables the NVTX profiler for `kinds`. An empty set means all kinds."""
        autograd: Any = torch._C._autograd
        try:
            # emit_nvtx does the same, but also initialises CUDA and waits for the GPU.
            # The four False turn off memory profiling, stacks, FLOPs and module names.
            config = ProfilerConfig(
                ProfilerState.NVTX,
                self._shapes,
                False,
                False,
                False,
                False,
                _ExperimentalConfig(),
            )
            autograd._enable_profiler(config, set(), kinds)
            self._enabled = True
            self._yield_to_other_profilers()
        except (AttributeError, RuntimeError, TypeError) as error:
            _warn(f"PyTorch {torch.__version__} cannot enable its NVTX profiler: {error}")

    def _yield_to_other_profilers(self) -> None:
        """Patches PyTorch so that starting another profiler turns this one off.

        PyTorch allows one profiler per thread, and would raise an error for the second.
        """
        module: Any = torch.autograd.profiler
        enable = module._enable_profiler
        own_thread = threading.get_ident()

        def enable_instead(*args: Any, **kwargs: Any) -> Any:
            if self._enabled and threading.get_ident() == own_thread:
                if _thread.paused is not self:
                    _warn("another profiler has taken over")
                self.turn_off()
            return enable(*args, **kwargs)

        def restore() -> None:
            # Leave the function alone if another tool has wrapped it in the meantime.
            if module._enable_profiler is enable_instead:
                module._enable_profiler = enable

        module._enable_profiler = enable_instead
        self._undo_patch.callback(restore)


def _warn(why: str) -> None:
    warnings.warn(f"gpuprof records no operators: {why}", stacklevel=1)
