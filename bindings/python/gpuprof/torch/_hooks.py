"""Hooks into PyTorch to report the stages of an unmodified training loop to an Observer.

_profile.py implements the Observer and calls install(). The scopes (named, timed blocks)
of data loading and of the backward pass are recorded here.
"""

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
    """The callbacks. before_gradients() precedes both zero_grad() and a backward pass."""

    def before_data(self) -> None: ...
    def before_module(self, module: torch.nn.Module) -> None: ...
    def after_module(self, module: torch.nn.Module, output: object) -> None: ...
    def before_gradients(self) -> None: ...
    def after_backward(self) -> None: ...
    def before_optimizer(self, optimizer: torch.optim.Optimizer) -> None: ...
    def after_optimizer(self, optimizer: torch.optim.Optimizer) -> None: ...


def _safe_hook(callback: Callable[..., None]) -> Callable[..., None]:
    """Wraps a callback so that it never raises and is invisible to torch.compile."""

    def guarded(*args: Any) -> None:
        try:
            callback(*args)
        except Exception as error:
            warnings.warn(f"gpuprof has missed some scopes: {error!r}", stacklevel=1)

    # Otherwise torch.compile would trace the callback into the model, or compile it
    # separately.
    uncompiled = torch.compiler.disable(guarded)

    def hook(*args: Any) -> None:
        if not torch.compiler.is_compiling():
            uncompiled(*args)

    return hook


def _hook_modules(observer: Observer, undo: contextlib.ExitStack) -> Callable[[], None]:
    """Registers global forward hooks, and removes them while torch.compile is compiling.

    torch.compile would otherwise trace the hooks into the model, and recompile when the
    profile ends. Returns a function that asks torch.compile to remove the hooks before each
    compilation and to add them back afterwards. The caller must call that function.
    """
    before = _safe_hook(lambda module, _: observer.before_module(module))
    after = _safe_hook(lambda module, _, output: observer.after_module(module, output))
    hooks = contextlib.ExitStack()

    def add(*_: object) -> None:
        hooks.enter_context(modules.register_module_forward_pre_hook(before))
        hooks.enter_context(modules.register_module_forward_hook(after, always_call=True))

    def remove(*_: object) -> None:
        hooks.close()

    add()
    undo.callback(remove)

    def subscribe() -> None:
        for callbacks, callback in (
            (callback_handler.start_callbacks, remove),
            (callback_handler.end_callbacks, add),
        ):
            callbacks.append(callback)
            undo.callback(_discard, callbacks, callback)

    return subscribe


def _discard(items: list[Any], item: object) -> None:
    if item in items:  # torch.compiler.reset() empties the list.
        items.remove(item)


def install(observer: Observer) -> contextlib.ExitStack:
    """Installs all hooks. Closing the returned stack removes them."""
    undo = contextlib.ExitStack()

    def patch(
        owner: object,
        method: str,
        name: str | None,
        before: Callable[[], None] = lambda: None,
        after: Callable[[], None] = lambda: None,
    ) -> None:
        """Patches `owner.method` to run between `before` and `after`.

        Each call is also recorded as a scope called `name`, unless `name` is None.
        """
        original = getattr(owner, method)

        @functools.wraps(original)
        def timed(*args: Any, **kwargs: Any) -> Any:
            before()
            with scope(name) if name else contextlib.nullcontext():
                result = original(*args, **kwargs)
            after()
            return result

        def restore() -> None:
            # Leave the method alone if another tool has wrapped it in the meantime.
            if getattr(owner, method) is timed:
                setattr(owner, method, original)

        setattr(owner, method, timed)
        undo.callback(restore)

    before_data = _safe_hook(observer.before_data)
    patch(dataloader.DataLoader, "__iter__", "DataLoader start", before_data)
    patch(dataloader._BaseDataLoaderIter, "__next__", "DataLoader", before_data)
    before_gradients = _safe_hook(observer.before_gradients)
    # Both backward() and grad() call _engine_run_backward.
    patch(
        torch.autograd,
        "_engine_run_backward",
        "backward",
        before_gradients,
        _safe_hook(observer.after_backward),
    )
    patch(optimizers.Optimizer, "zero_grad", None, before_gradients)
    subscribe = _hook_modules(observer, undo)
    subscribe()
    # torch.compiler.reset() drops all of torch.compile's callbacks.
    patch(callback_handler, "clear", None, after=subscribe)
    for handle in (
        optimizers.register_optimizer_step_pre_hook(
            _safe_hook(lambda optimizer, *_: observer.before_optimizer(optimizer))
        ),
        optimizers.register_optimizer_step_post_hook(
            _safe_hook(lambda optimizer, *_: observer.after_optimizer(optimizer))
        ),
    ):
        undo.callback(handle.remove)
    return undo
