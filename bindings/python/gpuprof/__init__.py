"""A profiler for GPU programs, cheap and safe enough to leave on.

    with gpuprof.profile(output="run.gpuprof") as p:
        with gpuprof.scope("forward"):
            ...
    print(p.summary())

gpuprof.torch does the same for a PyTorch job, and gpuprof.read() opens any trace.
"""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _c10d, _core, _distributed, _pauses, _recording
from ._command import Error, TraceWarning, prefix
from ._core import Domain, Range, counter, is_recording, mark, scope, set_thread_name, step
from ._recording import (
    Profile,
    Status,
    Total,
    flush,
    output_path,
    profile,
    set_metadata,
    snapshot,
    start,
    stop,
    totals,
)
from ._trace import Trace, read

if TYPE_CHECKING:
    from . import torch as torch

__all__ = [
    "Domain",
    "Error",
    "Profile",
    "Range",
    "Status",
    "Total",
    "Trace",
    "TraceWarning",
    "counter",
    "flush",
    "is_recording",
    "mark",
    "output_path",
    "prefix",
    "profile",
    "read",
    "scope",
    "set_metadata",
    "set_thread_name",
    "snapshot",
    "start",
    "step",
    "stop",
    "totals",
]
__version__ = ".".join(map(str, _core.VERSION))

# Records this process's torch.distributed rank in the trace. start() does so too, but under
# `gpuprof run` the program need not call start().
_distributed.track_rank()
_recording.note_versions()
if _core.wants_events():
    _c10d.acquire(start)
    _pauses.acquire("gpuprof run")


def __getattr__(name: str) -> ModuleType:
    # gpuprof.torch is imported lazily, because importing PyTorch takes seconds.
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
