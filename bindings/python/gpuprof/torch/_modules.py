"""Names modules for the native hook in torch_modules.cc, and installs that hook."""

from __future__ import annotations

import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch.nn import Module

from .. import _core
from .._patching import Patches

# The attributes in which DistributedDataParallel, torch.compile and FSDP keep the model
# that they wrap.
_WRAPPED = ("module", "_orig_mod", "_fsdp_wrapped_module")


class ModuleNames:
    """Names each module by its attribute path from the model that owns it."""

    def __init__(self) -> None:
        # By id(module). A reference's callback removes the entry.
        self._names: dict[int, tuple[str, weakref.ref[Module]]] = {}
        self._models: weakref.WeakValueDictionary[str, Module] = (
            weakref.WeakValueDictionary()
        )

    def announce(self, module: Module) -> None:
        """Tells the native hook the name of a module that is being called."""
        if id(module) not in self._names:
            self._add_model(_owner_of(module, sys._getframe().f_back))
        _core.set_module_name(id(module), self._names[id(module)][0])

    def clear(self) -> None:
        for address in list(self._names):
            self._forget(address)

    def _forget(self, address: int, _reference: object = None) -> None:
        self._names.pop(address, None)
        _core.forget_module(address)

    def _set(self, module: Module, name: str) -> None:
        if id(module) not in self._names:
            forget = functools.partial(self._forget, id(module))
            self._names[id(module)] = (name, weakref.ref(module, forget))
            _core.hook_module_class(type(module), True)

    def _add_model(self, model: Module) -> None:
        """Names `model` after its class, and its submodules as in "Net.layers.0".

        A second live model of the same class becomes "Net (2)". A module without children
        is not numbered. A wrapped model is named after its own class, not its wrapper.
        """
        name = kind = type(model).__name__
        if id(model) in self._names:
            name = self._names[id(model)][0]
        elif any(True for _ in model.children()):
            others = (f"{kind} ({number})" for number in itertools.count(2))
            name = next(n for n in itertools.chain([kind], others) if n not in self._models)
            self._models[name] = model
        self._set(model, name)
        for path, module in model.named_modules():
            if path in _WRAPPED and id(module) not in self._names:
                self._add_model(module)
            self._set(module, f"{name}.{path}")


def _owner_of(module: Module, caller: FrameType | None) -> Module:
    """Returns the model whose method calls `module`, or else `module` itself.

    Such a model is not called itself, as with Lightning's training_step().
    """
    if caller is None or caller.f_code.co_argcount == 0:
        return module
    owner = caller.f_locals.get(caller.f_code.co_varnames[0])
    if isinstance(owner, Module) and any(part is module for part in owner.modules()):
        return owner
    return module


def _hook_all_classes(hooked: bool) -> None:
    classes: list[type] = [Module]
    while classes:
        kind = classes.pop()
        _core.hook_module_class(kind, hooked)
        classes.extend(type.__subclasses__(kind))


def repair_hook() -> None:
    """Python resets all classes when Module.__call__ is assigned, as torch.fx does."""
    if _core.hook_module_class(Module, True):
        _hook_all_classes(True)


def install_hook(patches: Patches) -> None:
    """Hooks all Module classes, and those that are defined until `patches` is closed."""
    is_installed = [True]

    def init_subclass(kind: type, /, **arguments: object) -> None:
        super(Module, kind).__init_subclass__(**arguments)  # type: ignore[misc]
        _core.hook_module_class(kind, True)

    def trace(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        finally:
            if is_installed:
                repair_hook()

    _hook_all_classes(True)
    patches.callback(_hook_all_classes, False)
    patches.callback(is_installed.clear)
    if "__init_subclass__" not in vars(Module):
        patches.replace(Module, "__init_subclass__", classmethod(init_subclass))
    patches.wrap(torch.fx.Tracer, "trace", trace)
