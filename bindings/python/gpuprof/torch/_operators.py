"""Adds and removes the native callbacks that record operators and autograd nodes."""

from __future__ import annotations

import torch

from .. import _core
from .._patching import warn
from . import _layout


class OperatorCallbacks:
    """The callbacks apply to all threads, and work beside those of torch.profiler.

    `modules` asks for each module's scope in the backward pass.
    """

    def __init__(self, *, operators: bool, shapes: bool, modules: bool) -> None:
        self._handles: list[int] = []
        self._operators = operators
        self._shapes = operators and shapes
        self._is_needed = operators or modules
        if not self._is_needed:
            return
        problems = _layout.measure()
        for is_wanted, what, problem in [
            (operators, "operators", problems.callbacks),
            (self._shapes and not problems.callbacks, "shapes", problems.shapes),
            (modules, "modules in the backward pass", problems.autograd_nodes),
        ]:
            if is_wanted and problem:
                warn(f"gpuprof records no {what} in PyTorch {torch.__version__}: {problem}")
        self._is_needed = not problems.callbacks
        self._shapes &= not problems.shapes

    def turn_on(self) -> None:
        if self._is_needed and not self._handles:
            self._handles = _core.add_operator_callbacks(self._operators, self._shapes)

    def turn_off(self) -> None:
        while self._handles:
            _core.remove_operator_callback(self._handles.pop())
