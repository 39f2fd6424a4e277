"""Hooks into PyTorch and its trainers, to report what an unchanged loop does to a Loop."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.optim import optimizer as optimizers
from torch.utils.data import dataloader

from .. import _core
from .._patching import Patches, warn
from . import _modules
from ._loop import CHECKPOINT, EVALUATION, Loop

_Function = Callable[..., Any]

_LIGHTNING = ["lightning.pytorch", "pytorch_lightning"]
# The functions that are phases of their own: module, class or None, function, and phase.
_PHASES = [
    # torch.save() calls this, under whatever name the program has imported it.
    ("torch.serialization", None, "_save", CHECKPOINT),
    ("torch.distributed.checkpoint", None, "save", CHECKPOINT),
    ("torch.distributed.checkpoint", None, "async_save", CHECKPOINT),
    ("safetensors.torch", None, "save_file", CHECKPOINT),
    ("transformers.modeling_utils", "PreTrainedModel", "save_pretrained", CHECKPOINT),
    ("transformers.trainer", "Trainer", "_save_checkpoint", CHECKPOINT),
    ("transformers.trainer", "Trainer", "evaluate", EVALUATION),
    *(
        (f"{p}.trainer.trainer", "Trainer", "save_checkpoint", CHECKPOINT)
        for p in _LIGHTNING
    ),
    *(
        (f"{p}.loops.evaluation_loop", "_EvaluationLoop", "run", EVALUATION)
        for p in _LIGHTNING
    ),
]


def _guarded(callback: _Function) -> _Function:
    """Wraps a callback so that it never raises, and torch.compile never compiles it."""
    native: Any = torch._C
    return _core.guarded(
        native._dynamo.eval_frame.set_eval_frame,
        callback,
        lambda error: warn(f"gpuprof has missed some scopes: {error!r}"),
    )


def _hook(loop: Loop, callback: _Function) -> _Function:
    """Like _guarded(), for a caller that torch.compile may trace.

    Traced code must not read `loop`, or it would be compiled again when that changes.
    """
    guarded = _guarded(callback)
    return lambda *args: None if is_dynamo_compiling() or loop.is_asleep else guarded(*args)


def _in_scope(name: str, function: _Function, /, *args: Any, **kwargs: Any) -> Any:
    if is_dynamo_compiling():
        return function(*args, **kwargs)
    with _core.scope(name):
        return function(*args, **kwargs)


def install(loop: Loop, patches: Patches) -> None:
    """Installs all hooks. Closing `patches` removes them."""
    names = _modules.ModuleNames()
    patches.callback(names.clear)
    after_model = _guarded(lambda _: loop.record_memory("forward"))
    _core.set_module_callbacks(
        _guarded(loop.before_model),
        after_model if loop.records_memory else None,
        _guarded(names.announce),
    )
    _modules.install_hook(patches)
    _hook_data_loader(loop, patches)
    _hook_gradients(loop, patches)
    _hook_optimizers(loop, patches)
    _hook_phases(loop, patches)


def _hook_data_loader(loop: Loop, patches: Patches) -> None:
    before, after_last = _hook(loop, loop.before_data), _hook(loop, loop.after_last_batch)

    def start(original: _Function, loader: object) -> Any:
        before()
        return _in_scope("DataLoader start", original, loader)

    def fetch(original: _Function, iterator: object) -> Any:
        before()
        try:
            return _in_scope("DataLoader", original, iterator)
        except StopIteration:
            after_last()
            raise

    patches.wrap(dataloader.DataLoader, "__iter__", start)
    patches.wrap(dataloader._BaseDataLoaderIter, "__next__", fetch)


def _hook_gradients(loop: Loop, patches: Patches) -> None:
    before_backward = _guarded(loop.before_backward)
    after_backward = _guarded(loop.record_memory)
    before_zero_grad = _guarded(loop.before_zero_grad)

    def backward(original: _Function, /, *args: Any, **kwargs: Any) -> Any:
        # torch.compile runs backward passes to trace them.
        if is_dynamo_compiling() or loop.is_asleep or torch.compiler.is_compiling():
            return original(*args, **kwargs)
        before_backward()
        with _core.scope("backward"):
            result = original(*args, **kwargs)
        if loop.records_memory:
            after_backward("backward")
        return result

    def zero_grad(original: _Function, /, *args: Any, **kwargs: Any) -> Any:
        if not (is_dynamo_compiling() or loop.sees_step_starts or loop.is_asleep):
            before_zero_grad()
        return original(*args, **kwargs)

    # Both backward() and grad() call _engine_run_backward.
    patches.wrap(torch.autograd, "_engine_run_backward", backward)
    patches.wrap(optimizers.Optimizer, "zero_grad", zero_grad)


def _hook_optimizers(loop: Loop, patches: Patches) -> None:
    after = _guarded(loop.after_optimizer)
    update_count = 0

    def after_step(*args: Any) -> None:
        nonlocal update_count
        if not is_dynamo_compiling():
            update_count += 1
            after(*args)

    for handle in (
        optimizers.register_optimizer_step_pre_hook(_hook(loop, loop.before_optimizer)),
        optimizers.register_optimizer_step_post_hook(after_step),
    ):
        patches.callback(handle.remove)

    @_guarded
    def count_skipped(optimizer: optimizers.Optimizer) -> None:
        if not loop.has_optimized:
            loop.count_update(optimizer)

    # A GradScaler skips the optimizer if the gradients overflow. The step still ends.
    def scaled_step(original: _Function, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return original(*args, **kwargs)
        count_before = update_count
        result = original(*args, **kwargs)
        if update_count == count_before:
            count_skipped(args[1] if len(args) > 1 else kwargs["optimizer"])
        return result

    patches.wrap(torch.amp.GradScaler, "step", scaled_step)


def _hook_phases(loop: Loop, patches: Patches) -> None:
    begin, end = _hook(loop, loop.begin_phase), _guarded(loop.end_phase)

    def in_phase(phase: str, original: _Function, /, *args: Any, **kwargs: Any) -> Any:
        scope = begin(phase)
        try:
            return original(*args, **kwargs)
        finally:
            if scope is not None:
                end(phase, scope)

    def wrap(kind: str | None, function: str, wrapper: _Function, module: object) -> None:
        patches.wrap(getattr(module, kind) if kind else module, function, wrapper)

    for module, kind, function, phase in _PHASES:
        wrapper = functools.partial(in_phase, phase)
        patches.when_imported(module, functools.partial(wrap, kind, function, wrapper))
    wrapper = functools.partial(_in_scope, "training_step")
    for package in _LIGHTNING:
        patches.when_imported(
            f"{package}.strategies.strategy",
            functools.partial(wrap, "Strategy", "training_step", wrapper),
        )
