"""Has PyTorch announce each operator as an NVTX range, which gpuprof records.

These are the very callbacks of torch.profiler, and need no build against PyTorch.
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


class _Thread(threading.local):
    paused: Operators | None = None


_thread = _Thread()


class Operators:
    """For the calling thread, and those to which PyTorch hands its work."""

    def __init__(self, shapes: bool) -> None:
        self._shapes = shapes
        self._on = False
        self._unwrap = contextlib.ExitStack()

    def turn_on(self) -> None:
        if _thread.paused is not None:
            _thread.paused.turn_off()
        if self._on:
            return
        if torch.version.cuda is None:
            _warn("this PyTorch was built without CUDA, and so without NVTX")
        elif torch._C._autograd._profiler_type() != ActiveProfilerType.NONE:
            _warn("another profiler has them")
        else:
            self._enable(set())

    def pause(self) -> None:
        """PyTorch fails an assertion if a range ends after its profiler is gone.

        So the profiler stays, for a kind of range that no training has.
        """
        if not self._on or _thread.paused is self:
            return
        self.turn_off()
        if torch._C._autograd._profiler_type() == ActiveProfilerType.NONE:
            self._enable({RecordScope.LITE_INTERPRETER})
            _thread.paused = self

    def turn_off(self) -> None:
        if self._on and torch._C._autograd._profiler_type() == ActiveProfilerType.NVTX:
            torch._C._autograd._disable_profiler()
        if _thread.paused is self:
            _thread.paused = None
        self._on = False
        self._unwrap.close()

    def _enable(self, kinds: set[RecordScope]) -> None:
        """An empty set stands for all kinds."""
        autograd: Any = torch._C._autograd
        try:
            # emit_nvtx does the same, but also initialises CUDA and waits for the GPU.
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
            self._on = True
            self._make_way_for_other_profilers()
        except (AttributeError, RuntimeError, TypeError) as error:
            _warn(f"PyTorch {torch.__version__} refuses: {error}")

    def _make_way_for_other_profilers(self) -> None:
        """PyTorch allows one profiler on a thread, and raises an error for a second."""
        module: Any = torch.autograd.profiler
        enable = module._enable_profiler
        own_thread = threading.get_ident()

        def enable_in_our_place(*args: Any, **kwargs: Any) -> Any:
            if self._on and threading.get_ident() == own_thread:
                if _thread.paused is not self:
                    _warn("another profiler has taken them")
                self.turn_off()
            return enable(*args, **kwargs)

        def restore() -> None:
            # Another tool may have wrapped it since.
            if module._enable_profiler is enable_in_our_place:
                module._enable_profiler = enable

        module._enable_profiler = enable_in_our_place
        self._unwrap.callback(restore)


def _warn(why: str) -> None:
    warnings.warn(f"gpuprof records no operators: {why}", stacklevel=1)
