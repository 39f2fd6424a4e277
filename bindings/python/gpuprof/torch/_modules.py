"""Scopes for modules, on the way forward and backward."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

import torch
from torch.nn import Module

from .._core import scope

# Under these names DistributedDataParallel and the like keep the real model.
_WRAPPED = ("module", "_orig_mod", "_fsdp_wrapped_module")


class Names:
    """A module is named by its path from the outermost one that was called."""

    def __init__(self) -> None:
        self._names: weakref.WeakKeyDictionary[Module, str] = weakref.WeakKeyDictionary()
        self._models: weakref.WeakValueDictionary[str, Module] = (
            weakref.WeakValueDictionary()
        )

    def of(self, module: Module) -> str:
        if module not in self._names:
            self._add_model(module)
        return self._names[module]

    def _add_model(self, model: Module) -> None:
        name = kind = type(model).__name__
        if any(True for _ in model.children()):
            others = (f"{kind} ({number})" for number in itertools.count(2))
            name = next(n for n in itertools.chain([kind], others) if n not in self._models)
            self._models[name] = model
        self._names[model] = name
        for path, module in model.named_modules():
            if path in _WRAPPED and module not in self._names:
                self._add_model(module)
            self._names.setdefault(module, f"{name}.{path}")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[tuple[Module, str, scope | None]] = []
        self.forward: scope | None = None
        self.outermost: FrameType | None = None  # That of the first of the calls.
        # Autograd numbers the nodes as it makes them. From each of these numbers on, they
        # are the work of the module with that name.
        self.numbers: list[int] = []
        self.owners: list[str] = []


class Modules:
    def __init__(self, each: bool) -> None:
        """Without `each`, there is only the scope "forward"."""
        self._each = each
        self._names = Names()
        self._thread = _Thread()

    @property
    def inside(self) -> bool:
        return bool(self._thread.calls)

    def end_abandoned(self) -> None:
        """PyTorch calls no hook for a module that Ctrl-C has left."""
        thread = self._thread
        if thread.outermost is not None and thread.outermost not in _frames_of_modules():
            while thread.calls:
                self.end(thread.calls[0][0], None)

    def begin(self, module: Module) -> None:
        thread = self._thread
        name = self._names.of(module) if self._each else ""
        if not thread.calls:
            thread.numbers, thread.owners = [], []
            thread.outermost = next(_frames_of_modules(), None)
            # Neither a loss, nor what a checkpoint computes again.
            if torch._C._current_graph_task_id() < 0 and any(
                True for _ in module.parameters()
            ):
                thread.forward = _entered("forward")
        self._note_owner(name)
        thread.calls.append((module, name, _entered(name) if self._each else None))

    def end(self, module: Module, output: object) -> bool:
        """Returns whether that ends a forward pass."""
        thread = self._thread
        if all(call[0] is not module for call in reversed(thread.calls)):
            return False
        called = None
        while called is not module:
            called, _, timed = thread.calls.pop()
            if timed is not None:
                timed.__exit__(None, None, None)
        if thread.calls:
            self._note_owner(thread.calls[-1][1])
            return False
        forward, thread.forward, thread.outermost = thread.forward, None, None
        if forward is not None:
            forward.__exit__(None, None, None)
        if self._each and torch.is_grad_enabled():
            self._time_backward(output)
        return forward is not None

    def _note_owner(self, name: str) -> None:
        if self._each:
            self._thread.numbers.append(torch._C._autograd._get_sequence_nr())
            self._thread.owners.append(name)

    def _time_backward(self, output: object) -> None:
        """A module's backward hooks would change the graph, and forbid in-place work."""
        numbers, owners = self._thread.numbers, self._thread.owners
        end = torch._C._autograd._get_sequence_nr()
        nodes: list[Any] = [tensor.grad_fn for tensor in _tensors_in(output)]
        while nodes:
            node = nodes.pop()
            if (
                node is None
                or not numbers[0] <= node._sequence_nr() < end
                or "gpuprof" in node.metadata
            ):
                continue
            node.metadata["gpuprof"] = True
            timed = scope(
                owners[bisect.bisect_right(numbers, node._sequence_nr()) - 1] + " backward"
            )
            node.register_prehook(lambda _, timed=timed: timed.__enter__())
            node.register_hook(lambda _, __, timed=timed: timed.__exit__(None, None, None))
            nodes.extend(before for before, _ in node.next_functions)


def _frames_of_modules() -> Iterator[FrameType]:
    """Of the calls that this thread is in, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name == "_call_impl":
            yield frame
        frame = frame.f_back


def _entered(name: str) -> scope:
    timed = scope(name)
    timed.__enter__()
    return timed


def _tensors_in(value: Any, levels: int = 4) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif levels > 0:
        if isinstance(value, Mapping):
            value = list(value.values())
        elif dataclasses.is_dataclass(value):
            value = [
                getattr(value, field.name, None) for field in dataclasses.fields(value)
            ]
        if isinstance(value, (list, tuple)):
            for item in value:
                yield from _tensors_in(item, levels - 1)
