"""Makes an unchanged Python program profile its training loop, for `gpuprof run --torch`.

That command puts this folder first on PYTHONPATH, so Python imports this module when it
starts. The module then runs the sitecustomize that it hides, if there is one.
"""

from __future__ import annotations

import importlib
import os
import sys
from importlib.util import find_spec


def _follow_torch(_module: object) -> None:
    profiles = importlib.import_module("gpuprof.torch._profile")
    profiles.follow_unchanged_program(os.environ["GPUPROF_TORCH"])


def _start() -> None:
    if find_spec("gpuprof") is not None:
        patches = importlib.import_module("gpuprof._patching").Patches()
        patches.when_imported("torch", _follow_torch)
    elif find_spec("torch") is not None:
        print(
            f"gpuprof: --torch needs the Python package gpuprof, which {sys.executable} "
            "does not have",
            file=sys.stderr,
        )


def _run_hidden_module() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this = sys.modules.pop(__name__)
    try:
        if find_spec(__name__) is not None:
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


try:
    _run_hidden_module()
finally:
    if "GPUPROF_TORCH" in os.environ:
        _start()
