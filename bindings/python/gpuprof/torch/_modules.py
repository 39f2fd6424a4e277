"""Records a scope for each nn.Module in the forward pass and in the backward pass.

A scope is a named, timed block. _profile.py owns a ModuleScopes, and calls it from
PyTorch's global forward hooks.
"""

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

# The attributes in which DistributedDataParallel, torch.compile and FSDP keep the model
# that they wrap.
_WRAPPED = ("module", "_orig_mod", "_fsdp_wrapped_module")


class ModuleNames:
    """Names each module by its attribute path from the outermost module that was called."""

    def __init__(self) -> None:
        self._names: weakref.WeakKeyDictionary[Module, str] = weakref.WeakKeyDictionary()
        self._models: weakref.WeakValueDictionary[str, Module] = (
            weakref.WeakValueDictionary()
        )

    def name_of(self, module: Module) -> str:
        if module not in self._names:
            self._add_model(module)
        return self._names[module]

    def _add_model(self, model: Module) -> None:
        """Names `model` after its class, and its submodules as in "Net.layers.0".

        A second live model of the same class becomes "Net (2)". A module without children
        is not numbered. A wrapped model is named after its own class, not its wrapper.
        """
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


class _ThreadState(threading.local):
    def __init__(self) -> None:
        # The stack of running module calls: the module, its name and its open scope.
        self.calls: list[tuple[Module, str, scope | None]] = []
        self.forward: scope | None = None  # The open "forward" scope.
        self.outermost: FrameType | None = None  # The Python frame of calls[0].
        # Autograd gives each graph node a sequence number when it creates the node. The
        # nodes from numbers[i] up to numbers[i + 1] belong to the module named owners[i].
        self.numbers: list[int] = []
        self.owners: list[str] = []


class ModuleScopes:
    """Opens and closes the scopes. begin() and end() are called from the forward hooks."""

    def __init__(self, per_module: bool) -> None:
        """Without `per_module`, only one scope, "forward", covers the whole model."""
        self._per_module = per_module
        self._names = ModuleNames()
        self._thread = _ThreadState()

    @property
    def in_module(self) -> bool:
        return bool(self._thread.calls)

    def end_abandoned(self) -> None:
        """Ends the calls that KeyboardInterrupt aborted, for which PyTorch runs no hook.

        The calls were aborted if the frame of the outermost one has left the Python stack.
        """
        thread = self._thread
        if thread.outermost is not None and thread.outermost not in _module_frames():
            while thread.calls:
                self.end(thread.calls[0][0], None)

    def begin(self, module: Module) -> None:
        thread = self._thread
        name = self._names.name_of(module) if self._per_module else ""
        if not thread.calls:
            thread.numbers, thread.owners = [], []
            thread.outermost = next(_module_frames(), None)
            # A loss module (no parameters) is not a forward pass, and neither is the
            # recomputation of a checkpoint during the backward pass. The graph task id is
            # negative outside a backward pass.
            if torch._C._current_graph_task_id() < 0 and any(
                True for _ in module.parameters()
            ):
                thread.forward = _enter_scope("forward")
        self._set_owner(name)
        thread.calls.append(
            (module, name, _enter_scope(name) if self._per_module else None)
        )

    def end(self, module: Module, output: object) -> bool:
        """Closes the module's scope. Returns whether that ends a forward pass."""
        thread = self._thread
        # begin() was not called for a module that started before timing did.
        if all(call[0] is not module for call in reversed(thread.calls)):
            return False
        called = None
        while called is not module:
            called, _, timer = thread.calls.pop()
            if timer is not None:
                timer.__exit__(None, None, None)
        if thread.calls:
            self._set_owner(thread.calls[-1][1])
            return False
        forward, thread.forward, thread.outermost = thread.forward, None, None
        if forward is not None:
            forward.__exit__(None, None, None)
        if self._per_module and torch.is_grad_enabled():
            self._hook_backward(output)
        return forward is not None

    def _set_owner(self, name: str) -> None:
        """Attributes the autograd nodes that are created from now on to module `name`."""
        if self._per_module:
            self._thread.numbers.append(torch._C._autograd._get_sequence_nr())
            self._thread.owners.append(name)

    def _hook_backward(self, output: object) -> None:
        """Hooks the autograd nodes of this forward pass, so that each runs in a scope.

        Module backward hooks would change the graph and forbid in-place operations.
        """
        numbers, owners = self._thread.numbers, self._thread.owners
        end = torch._C._autograd._get_sequence_nr()
        # Walk the graph back from the outputs. Stop at nodes from outside this forward
        # pass, and at those that the key "gpuprof" marks as hooked.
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
            timer = scope(
                owners[bisect.bisect_right(numbers, node._sequence_nr()) - 1] + " backward"
            )
            node.register_prehook(lambda _, timer=timer: timer.__enter__())
            node.register_hook(lambda _, __, timer=timer: timer.__exit__(None, None, None))
            nodes.extend(parent for parent, _ in node.next_functions)


def _module_frames() -> Iterator[FrameType]:
    """Yields the Python frames of this thread's running module calls, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name == "_call_impl":
            yield frame
        frame = frame.f_back


def _enter_scope(name: str) -> scope:
    timer = scope(name)
    timer.__enter__()
    return timer


def _tensors_in(value: Any, depth: int = 4) -> Iterator[torch.Tensor]:
    """Yields the tensors in a module's output, through up to `depth` nested containers."""
    if isinstance(value, torch.Tensor):
        yield value
    elif depth > 0:
        if isinstance(value, Mapping):
            value = list(value.values())
        elif dataclasses.is_dataclass(value):
            value = [
                getattr(value, field.name, None) for field in dataclasses.fields(value)
            ]
        if isinstance(value, (list, tuple)):
            for item in value:
                yield from _tensors_in(item, depth - 1)
