"""Records in the trace the rank that torch.distributed assigns to this process.

Workers of torch.multiprocessing.spawn need this: their environment contains no rank.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any

from . import _core


def _report_rank(c10d: Any) -> None:
    """`c10d` is the module torch.distributed.distributed_c10d."""
    with contextlib.suppress(AttributeError, RuntimeError, ValueError, TypeError):
        if c10d.is_initialized():
            _core.set_rank(c10d.get_rank(), c10d.get_world_size())


def track_rank() -> None:
    """Reports the rank now if it is known, and whenever init_process_group() sets it."""
    # Look the module up instead of importing it, because importing PyTorch takes seconds.
    c10d: Any = sys.modules.get("torch.distributed.distributed_c10d")
    if c10d is None:
        return
    _report_rank(c10d)
    # init_process_group() calls this private function to install the default group. The
    # attribute "gpuprof" marks the wrapper, so that the function is wrapped only once.
    update = getattr(c10d, "_update_default_pg", None)
    if update is None or hasattr(update, "gpuprof"):
        return

    @functools.wraps(update)
    def update_and_report(*args: Any, **kwargs: Any) -> Any:
        result = update(*args, **kwargs)
        _report_rank(c10d)
        return result

    vars(update_and_report)["gpuprof"] = True
    c10d._update_default_pg = update_and_report
