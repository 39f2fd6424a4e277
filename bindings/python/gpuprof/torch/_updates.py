"""Decides when a training step has updated all of its models."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Iterable

from torch.nn import Module
from torch.optim import Optimizer


class Updates:
    """The models and optimizers that have run in the current step.

    A GAN updates its discriminator, runs both models again, and updates its generator. So
    a step is complete only when no model that ran in it has an optimizer still to come.
    """

    def __init__(self) -> None:
        # Both are by id().
        self._models: dict[int, weakref.ref[Module]] = {}
        self._optimizers: dict[int, weakref.ref[Optimizer]] = {}
        self._repeats = False  # Whether an optimizer has run twice in this step.
        # Whether a step is complete, by the ids of its models and optimizers.
        self._verdicts: dict[frozenset[int], bool] = {}

    @property
    def has_any(self) -> bool:
        return bool(self._optimizers)

    def lone_optimizer(self) -> weakref.ref[Optimizer] | None:
        """Returns the optimizer, if only one has run, and only once."""
        is_lone = len(self._optimizers) == 1 and not self._repeats
        return next(iter(self._optimizers.values())) if is_lone else None

    def has_model(self, address: int) -> bool:
        return address in self._models

    def add_model(self, model: weakref.ref[Module], address: int) -> None:
        self._models[address] = model

    def forget_model(self, address: int) -> None:
        self._models.pop(address, None)
        self._verdicts.clear()

    def add_optimizer(self, optimizer: Optimizer) -> None:
        self._repeats |= id(optimizer) in self._optimizers
        self._optimizers[id(optimizer)] = weakref.ref(optimizer)

    def clear(self) -> None:
        self._models.clear()
        self._optimizers.clear()
        self._repeats = False

    def is_complete(self) -> bool:
        if not self._optimizers:
            return False
        # The loop makes a new optimizer for each step.
        for optimizer in self._optimizers.values():
            if optimizer() is None:
                return True
        key = frozenset((*self._models, *self._optimizers))
        # If an optimizer runs twice before the others, they do not run in every step.
        if self._repeats:
            self._verdicts[key] = True
        elif key not in self._verdicts:
            self._verdicts[key] = not self._awaits_an_optimizer()
        return self._verdicts[key]

    def _awaits_an_optimizer(self) -> bool:
        updated = _parameters_of(filter(None, (ref() for ref in self._optimizers.values())))
        waiting: set[int] = set()
        for model in (ref() for ref in self._models.values()):
            if model is not None:
                trainable = {id(p) for p in model.parameters() if p.requires_grad}
                if updated.isdisjoint(trainable):
                    waiting |= trainable
        # The search takes milliseconds, but only a step with several models needs it.
        return bool(waiting) and not waiting.isdisjoint(_parameters_of(_live_optimizers()))


def _parameters_of(optimizers: Iterable[Optimizer]) -> set[int]:
    return {
        id(parameter)
        for optimizer in optimizers
        for group in getattr(optimizer, "param_groups", [])
        for parameter in group["params"]
    }


def _live_optimizers() -> list[Optimizer]:
    """Each object refers to its class."""
    classes: list[type] = [Optimizer]
    for kind in classes:
        classes.extend(type.__subclasses__(kind))
    return [found for found in gc.get_referrers(*classes) if type(found) in classes]
