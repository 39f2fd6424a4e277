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
    _ExperimentalConfig,
)


class Operators:
    """For the calling thread, and those to which PyTorch hands its work."""

    def __init__(self, shapes: bool) -> None:
        self._shapes = shapes
        self._on = False
        self._unwrap = contextlib.ExitStack()

    def turn_on(self) -> None:
        if self._on:
            return
        if torch.version.cuda is None:
            _warn("this PyTorch was built without CUDA, and so without NVTX")
        elif torch._C._autograd._profiler_type() != ActiveProfilerType.NONE:
            _warn("another profiler has them")
        else:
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
                torch._C._autograd._enable_profiler(config, set())
                self._on = True
                self._make_way_for_other_profilers()
            except (AttributeError, RuntimeError, TypeError) as error:
                _warn(f"PyTorch {torch.__version__} refuses: {error}")

    def turn_off(self) -> None:
        if self._on and torch._C._autograd._profiler_type() == ActiveProfilerType.NVTX:
            torch._C._autograd._disable_profiler()
        self._on = False
        self._unwrap.close()

    def _make_way_for_other_profilers(self) -> None:
        """PyTorch allows one profiler on a thread, and raises an error for a second."""
        module: Any = torch.autograd.profiler
        enable = module._enable_profiler
        own_thread = threading.get_ident()

        def enable_in_our_place(*args: Any, **kwargs: Any) -> Any:
            if self._on and threading.get_ident() == own_thread:
                self.turn_off()
                _warn("another profiler has taken them")
            return enable(*args, **kwargs)

        def restore() -> None:
            # Another tool may have wrapped it since.
            if module._enable_profiler is enable_in_our_place:
                module._enable_profiler = enable

        module._enable_profiler = enable_in_our_place
        self._unwrap.callback(restore)


def _warn(why: str) -> None:
    warnings.warn(f"gpuprof records no operators: {why}", stacklevel=1)
