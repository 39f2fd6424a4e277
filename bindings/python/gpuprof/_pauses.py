"""Records garbage collections, and compilations by torch.compile and JAX, as scopes.

The hooks are installed while at least one owner, such as a recording, has acquired them.
lib/analysis/names/pauses.h knows the scopes by their names and domain.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from typing import Any

from . import _core
from ._patching import Patches

_DOMAIN = _core.Domain("python")
# The stages in which JAX compiles a function, in order.
_JAX_STAGES = [
    f"/jax/core/compile/{stage}_duration"
    for stage in ["jaxpr_trace", "jaxpr_to_mlir_module", "backend_compile"]
]

_owners: set[object] = set()
_patches = Patches()


def acquire(owner: object) -> None:
    if not _owners:
        gc.callbacks.append(_core.on_garbage_collection)
        _patches.callback(_remove_garbage_collection_hook)
        _patches.when_imported("torch._dynamo.callback", _watch_torch_compile)
        _patches.when_imported("jax._src.monitoring", _watch_jax)
    _owners.add(owner)


def release(owner: object) -> None:
    _owners.discard(owner)
    if not _owners:
        _patches.close()


def _remove_garbage_collection_hook() -> None:
    gc.callbacks[:] = [f for f in gc.callbacks if f is not _core.on_garbage_collection]


class _Compilation(threading.local):
    """The compilation that a thread is in. Nested compilations are part of it."""

    depth = 0
    scope: _core.scope | None = None

    def begin(self, is_repeated: bool, **arguments: str) -> None:
        self.depth += 1
        if self.depth == 1:
            name = "recompilation" if is_repeated else "compilation"
            self.scope = _DOMAIN.scope(name, **arguments)
            self.scope.__enter__()
            _core.ignore_pytorch(True)

    def end(self) -> None:
        self.depth = max(self.depth - 1, 0)
        if self.depth == 0 and self.scope is not None:
            _core.ignore_pytorch(False)
            self.scope.__exit__(None, None, None)
            self.scope = None


_compilation = _Compilation()


def _watch_torch_compile(module: Any) -> None:
    """Wraps the handler's methods, because torch.compiler.reset() drops its callbacks."""
    handler = module.callback_handler

    def start(run: Callable[..., None], *arguments: Any) -> None:
        # The id "3/1" stands for the second compilation of the fourth function.
        compile_id = str(getattr(arguments[0], "compile_id", "")) if arguments else ""
        count = compile_id.partition("/")[2].partition("_")[0].rpartition("/")[2]
        run(*arguments)
        _compilation.begin(count not in ("", "0"), compiler="torch.compile")

    def end(run: Callable[..., None], *arguments: Any) -> None:
        _compilation.end()
        run(*arguments)

    _patches.wrap(handler, "run_start_callbacks", start)
    _patches.wrap(handler, "run_end_callbacks", end)
    _patches.callback(_compilation.end)


# The stages of JAX functions that have run so far. JAX identifies a function only by its
# name.
_jax_compiled: set[tuple[str, str]] = set()


def _watch_jax(monitoring: Any) -> None:
    """JAX reports the start of a stage as a scalar, and its end as a duration."""

    def start(event: str, _value: object, fun_name: str = "", **_: object) -> None:
        if event in _JAX_STAGES:
            is_repeated = (event, fun_name) in _jax_compiled and "<lambda>" not in fun_name
            if _compilation.depth == 0:
                _jax_compiled.add((event, fun_name))
            _compilation.begin(is_repeated, compiler="JAX", function=fun_name)

    def end(event: str, _seconds: float, **_: object) -> None:
        if event in _JAX_STAGES:
            _compilation.end()

    for listeners, listener in [
        ("_scalar_listeners", start),
        ("_event_duration_secs_listeners", end),
    ]:
        getattr(monitoring, listeners).append(listener)
        _patches.callback(_discard, getattr(monitoring, listeners), listener)


def _discard(items: list[Any], item: object) -> None:
    if item in items:
        items.remove(item)
