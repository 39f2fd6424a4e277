"""Has PyTorch announce each operator as an NVTX range, which gpuprof records.

These are the very callbacks of torch.profiler, and need no build against PyTorch.
"""

from __future__ import annotations

import warnings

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
            except (AttributeError, RuntimeError, TypeError) as error:
                _warn(f"PyTorch {torch.__version__} refuses: {error}")

    def turn_off(self) -> None:
        if self._on and torch._C._autograd._profiler_type() == ActiveProfilerType.NVTX:
            torch._C._autograd._disable_profiler()
        self._on = False


def _warn(why: str) -> None:
    warnings.warn(f"gpuprof records no operators: {why}", stacklevel=1)
