"""The wait, warmup and active schedule that decides which training steps are recorded."""

from __future__ import annotations

import dataclasses
import enum
import math


class Phase(enum.Enum):
    """WAIT skips a step, WARM_UP prepares to record, and ACTIVE records it.

    OVER follows the last cycle.
    """

    WAIT = enum.auto()
    WARM_UP = enum.auto()
    ACTIVE = enum.auto()
    OVER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The fields mean the same as the arguments of torch.profiler.schedule."""

    wait: int
    warmup: int
    active: int | None  # None for all remaining steps.
    repeat: int  # Zero for no limit.

    def __post_init__(self) -> None:
        if min(self.wait, self.warmup, self.repeat) < 0:
            raise ValueError("wait, warmup and repeat cannot be negative")
        if self.active is not None and self.active < 1:
            raise ValueError("active must be at least 1, or None for all remaining steps")

    def phase_at(self, step: int) -> Phase:
        """Returns the phase of `step`, which counts from zero."""
        if self.active is not None:
            cycle, step = divmod(step, self.wait + self.warmup + self.active)
            if 0 < self.repeat <= cycle:
                return Phase.OVER
        if step < self.wait:
            return Phase.WAIT
        return Phase.WARM_UP if step < self.wait + self.warmup else Phase.ACTIVE

    def next_change(self, step: int) -> float:
        """Returns the first later step that may have another phase, or infinity."""
        cycle = self.wait + self.warmup + (self.active or math.inf)
        within = step % cycle
        ends = self.wait, self.wait + self.warmup, cycle
        return step - within + min(end for end in ends if end > within)
