"""Tells an observer what a training loop does, without changing it."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch._dynamo.callback import callback_handler
from torch.nn.modules import module as modules
from torch.optim import optimizer as optimizers
from torch.utils.data import dataloader

from .._core import scope


class Observer(Protocol):
    def before_data(self) -> None: ...
    def before_module(self, module: torch.nn.Module) -> None: ...
    def after_module(self, module: torch.nn.Module, output: object) -> None: ...
    def before_gradients(self) -> None: ...
    def after_backward(self) -> None: ...
    def before_optimizer(self, optimizer: torch.optim.Optimizer) -> None: ...
    def after_optimizer(self, optimizer: torch.optim.Optimizer) -> None: ...


def _harmless(tell: Callable[..., None]) -> Callable[..., None]:
    def guarded(*args: Any) -> None:
        try:
            tell(*args)
        except Exception as error:
            warnings.warn(f"gpuprof has missed some scopes: {error!r}", stacklevel=1)

    # torch.compile would take it for a part of the model, or compile it on its own.
    uncompiled = torch.compiler.disable(guarded)

    def hook(*args: Any) -> None:
        if not torch.compiler.is_compiling():
            uncompiled(*args)

    return hook


def _hook_modules(observer: Observer, undo: contextlib.ExitStack) -> None:
    """The hooks are taken away while torch.compile works.

    It would trace them into the model, and compile again when the profile ends.
    """
    before = _harmless(lambda module, _: observer.before_module(module))
    after = _harmless(lambda module, _, output: observer.after_module(module, output))
    hooks = contextlib.ExitStack()

    def add(*_: object) -> None:
        hooks.enter_context(modules.register_module_forward_pre_hook(before))
        hooks.enter_context(modules.register_module_forward_hook(after, always_call=True))

    def remove(*_: object) -> None:
        hooks.close()

    add()
    undo.callback(remove)
    for callbacks, callback in (
        (callback_handler.start_callbacks, remove),
        (callback_handler.end_callbacks, add),
    ):
        callbacks.append(callback)
        undo.callback(_discard, callbacks, callback)


def _discard(items: list[Any], item: object) -> None:
    if item in items:  # torch.compiler.reset() empties the list.
        items.remove(item)


def install(observer: Observer) -> contextlib.ExitStack:
    """Closing the result removes all."""
    undo = contextlib.ExitStack()

    def time(
        owner: object,
        method: str,
        name: str | None,
        before: Callable[[], None] = lambda: None,
        after: Callable[[], None] = lambda: None,
    ) -> None:
        original = getattr(owner, method)

        @functools.wraps(original)
        def timed(*args: Any, **kwargs: Any) -> Any:
            before()
            with scope(name) if name else contextlib.nullcontext():
                result = original(*args, **kwargs)
            after()
            return result

        def restore() -> None:
            # Another tool may have wrapped it since.
            if getattr(owner, method) is timed:
                setattr(owner, method, original)

        setattr(owner, method, timed)
        undo.callback(restore)

    before_data = _harmless(observer.before_data)
    time(dataloader.DataLoader, "__iter__", "DataLoader start", before_data)
    time(dataloader._BaseDataLoaderIter, "__next__", "DataLoader", before_data)
    before_gradients = _harmless(observer.before_gradients)
    # Both backward() and grad() end up in it.
    time(
        torch.autograd,
        "_engine_run_backward",
        "backward",
        before_gradients,
        _harmless(observer.after_backward),
    )
    time(optimizers.Optimizer, "zero_grad", None, before_gradients)
    _hook_modules(observer, undo)
    for handle in (
        optimizers.register_optimizer_step_pre_hook(
            _harmless(lambda own, *_: observer.before_optimizer(own))
        ),
        optimizers.register_optimizer_step_post_hook(
            _harmless(lambda own, *_: observer.after_optimizer(own))
        ),
    ):
        undo.callback(handle.remove)
    return undo
