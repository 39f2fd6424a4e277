"""Follows a training loop: finds its steps, and its evaluations and checkpoints.

_hooks.py reports what the loop does, and _profile.py is told when steps begin and end.
"""

from __future__ import annotations

import dataclasses
import functools
import time
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch.nn import Module
from torch.optim import Optimizer

from .. import _core
from . import _modules
from ._memory import record_memory
from ._updates import Updates

EVALUATION = "evaluation"
CHECKPOINT = "checkpoint"
MEMORY_INTERVAL_S = 0.05


class Steps(Protocol):
    def detects_steps(self) -> bool:
        """Whether the calling thread's work is to be divided into steps."""

    def begin_step(self) -> None:
        """Does nothing if a step is in progress."""

    def next_step(self) -> None: ...
    def skip_step(self) -> bool:
        """Counts a step, unless the schedule changes after it."""

    def end_step(self) -> None: ...
    def discard_step(self) -> None: ...


@dataclasses.dataclass
class _Model:
    """A module that has been called from outside any other."""

    module: weakref.ref[Module]
    has_parameters: bool
    is_trained: bool = False  # Whether it has run in training mode, with gradients.


def _enter(name: str) -> _core.scope:
    scope = _core.scope(name)
    scope.__enter__()
    return scope


class Loop:
    """A step ends at the first batch or forward pass after its optimizers have run.

    If the hooks see neither, as in a compiled function, the step ends at the next
    zero_grad() or backward pass. It also ends where an evaluation or a checkpoint begins.
    """

    def __init__(self, steps: Steps, memory: bool) -> None:
        self.is_timing = False  # Whether the schedule wants scopes.
        # While the Loop sleeps, the hooks call only count_update().
        self.is_asleep = False
        self._counted_optimizer: weakref.ref[Optimizer] | None = None
        self._steps = steps
        self.records_memory = memory
        self._next_memory_sample: dict[str, float] = {}  # By place.
        self._models: dict[int, _Model] = {}  # By id().
        self._updates = Updates()
        # Whether a batch, or a module call outside compiled code, has been seen.
        self.sees_step_starts = False
        self._has_trained = False  # Whether any optimizer has run.
        self._step_has_work = False  # Whether this step has run a model.
        # The running calls of optimizer.step(), by id(optimizer), and their scopes.
        self._optimizers: dict[int, _core.scope | None] = {}
        # An evaluation that was inferred from the models' modes.
        self._evaluation: _core.scope | None = None
        # Whether an evaluation has ended since the last training pass. The models may
        # then stay in eval mode until after the next training batch.
        self._has_evaluated = False
        # The evaluation or checkpoint of a function that is known to be one.
        self._phase: str | None = None

    @property
    def has_optimized(self) -> bool:
        return self._updates.has_any

    def lone_optimizer(self) -> weakref.ref[Optimizer] | None:
        return self._updates.lone_optimizer()

    def sleep(self, optimizer: weakref.ref[Optimizer] | None) -> None:
        """Makes steps outside the schedule cheap: each update by `optimizer` is a step."""
        self._counted_optimizer = optimizer
        self.is_asleep = True
        _core.pause_module_hook(True)

    def wake(self) -> None:
        self.is_asleep = False
        _core.pause_module_hook(False)

    def forget_step(self) -> None:
        self._updates.clear()
        self._step_has_work = False

    def record_memory(self, place: str) -> None:
        """Reading memory use is slow, so a place samples once per MEMORY_INTERVAL_S."""
        if self.records_memory and _core.is_recording():
            now = time.monotonic()
            if now >= self._next_memory_sample.get(place, now):
                self._next_memory_sample[place] = now + MEMORY_INTERVAL_S
                record_memory()

    def before_data(self) -> None:
        self.sees_step_starts = True
        if not self._is_between_calls() or _core.is_in_model():
            return
        trusts_mode = self._evaluation is not None or not self._has_evaluated
        if self._has_trained and (
            not torch.is_grad_enabled() or (trusts_mode and self._is_in_eval_mode())
        ):
            self._begin_evaluation()
        else:
            self._continue_training(self._updates.has_any)

    def after_last_batch(self) -> None:
        if self._steps.detects_steps():
            self.end_evaluation()

    def before_model(self, module: Module) -> bool:
        """Returns whether the call is a forward pass that is to have a scope."""
        has_gradients = torch.is_grad_enabled()
        # A checkpointed part of a model runs again during the backward pass.
        if torch._C._current_graph_task_id() >= 0:
            return False
        address = id(module)
        # Inference, as in generate(), calls the same model again and again.
        if not (has_gradients or self._has_trained) and self._updates.has_model(address):
            return self.is_timing
        model = self._models.get(address) or self._add_model(module)
        # A loss, or a graph of torch.compile, has no parameters and begins no step.
        self.sees_step_starts |= model.has_parameters
        is_training = has_gradients and module.training and model.has_parameters
        model.is_trained |= is_training
        if self._is_between_calls():
            if not has_gradients and self._has_trained and self._is_in_eval_mode():
                self._begin_evaluation()
            elif is_training or (self._evaluation is None and model.has_parameters):
                self._continue_training(self._updates.is_complete())
                self._step_has_work = True
                self._has_evaluated = False
                self._updates.add_model(model.module, address)
        return self.is_timing and model.has_parameters

    def before_zero_grad(self) -> None:
        """Ends a step in a loop whose batches and forward passes no hook sees."""
        if self._is_between_calls():
            self._continue_training(self._updates.has_any)

    def before_backward(self) -> None:
        if self._is_between_calls():
            self._continue_training(not self.sees_step_starts and self._updates.has_any)
            self._step_has_work = True
            self._has_evaluated = False

    def before_optimizer(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """Returns new arguments for a call that has a closure, which computes the loss.

        The optimizer's scope begins only when that closure has returned.
        """
        _modules.repair_hook()
        # An exception may have left the previous scope open. It ends when it is destroyed.
        self._optimizers.pop(id(optimizer), None)
        name = f"{type(optimizer).__name__}.step"
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if not callable(closure):
            self._optimizers[id(optimizer)] = _enter(name) if self.is_timing else None
            return None
        if self._is_between_calls():
            self._continue_training(self._updates.is_complete())
        self._optimizers[id(optimizer)] = None
        if not self.is_timing:
            return None
        timed = self._time_closure(closure, id(optimizer), name)
        if len(args) > 1:
            return (args[0], timed, *args[2:]), kwargs
        return args, {**kwargs, "closure": timed}

    def after_optimizer(self, optimizer: Optimizer, *_: object) -> None:
        if self.is_asleep:
            # A step with a closure may have begun before the sleep.
            self._optimizers.clear()
            self.count_update(optimizer)
        elif id(optimizer) in self._optimizers:
            if scope := self._optimizers.pop(id(optimizer)):
                scope.__exit__(None, None, None)
            self.count_update(optimizer)

    def count_update(self, optimizer: Optimizer) -> None:
        if self.is_asleep:
            counted = self._counted_optimizer
            if counted is None or not self._steps.detects_steps():
                return
            self._updates.clear()
            if counted() is optimizer and self._steps.skip_step():
                return
            self.wake()
        self._has_trained = True
        self._updates.add_optimizer(optimizer)

    def begin_phase(self, name: str) -> _core.scope | None:
        """Begins an evaluation or checkpoint. Pass a result to end_phase()."""
        if self._phase == name:
            return None
        if self._steps.detects_steps() and self._phase is None:
            if self._is_between_calls():
                self.end_evaluation()
                self._leave_step()
            self._phase = name
        return _enter(name)

    def end_phase(self, name: str, scope: _core.scope) -> None:
        scope.__exit__(None, None, None)
        if self._phase == name and self._steps.detects_steps():
            self._phase = None
            self._has_evaluated |= name == EVALUATION

    def end_evaluation(self) -> None:
        if self._evaluation is not None:
            self._evaluation.__exit__(None, None, None)
            self._evaluation = None
            self._has_evaluated = True

    def _time_closure(
        self, closure: Callable[..., Any], optimizer: int, name: str
    ) -> Callable[..., Any]:
        def timed(*args: Any, **kwargs: Any) -> Any:
            # L-BFGS calls the closure again, inside the optimizer's scope.
            if self._optimizers.get(optimizer):
                with _core.scope("closure"):
                    return closure(*args, **kwargs)
            loss = closure(*args, **kwargs)
            if optimizer in self._optimizers:
                self._optimizers[optimizer] = _enter(name)
            return loss

        return timed

    def _add_model(self, module: Module) -> _Model:
        forget = functools.partial(self._forget_model, id(module))
        model = _Model(weakref.ref(module, forget), any(True for _ in module.parameters()))
        self._models[id(module)] = model
        return model

    def _forget_model(self, address: int, _reference: object) -> None:
        if self._models.pop(address).has_parameters:
            self._updates.forget_model(address)

    def _is_between_calls(self) -> bool:
        """Whether a step can begin or end here."""
        return not self._optimizers and self._phase is None and self._steps.detects_steps()

    def _is_in_eval_mode(self) -> bool:
        """Whether eval() has been called on all models that were being trained."""
        trained = [m.module() for m in list(self._models.values()) if m.is_trained]
        return bool(trained) and not any(m is not None and m.training for m in trained)

    def _continue_training(self, ends_step: bool) -> None:
        if self._evaluation is not None:
            self.end_evaluation()
        if ends_step:
            self._steps.next_step()
        else:
            self._steps.begin_step()

    def _leave_step(self) -> None:
        """A step that still accumulates gradients goes on, and contains the phase."""
        if self._updates.has_any:
            self._steps.end_step()
        elif not self._step_has_work:
            self._steps.discard_step()

    def _begin_evaluation(self) -> None:
        if self._evaluation is None:
            self._leave_step()
            self._evaluation = _enter(EVALUATION)
