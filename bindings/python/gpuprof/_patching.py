"""Changes other packages for a while, without importing them."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
import threading
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any


def warn(message: str) -> None:
    """Issues a warning. Does not raise even if the program turns warnings into errors."""
    try:
        warnings.warn(message, stacklevel=1)
    except Warning:
        print(message, file=sys.stderr)


class Patches(contextlib.ExitStack):
    """A set of changes, which close() undoes."""

    def replace(self, owner: object, name: str, replacement: object) -> None:
        """Sets an attribute of a module, class or object."""
        missing = object()
        original = vars(owner).get(name, missing)

        def restore() -> None:
            # Leave the attribute alone if another tool has changed it in the meantime.
            if vars(owner).get(name) is not replacement:
                return
            if original is missing:
                delattr(owner, name)
            else:
                setattr(owner, name, original)

        setattr(owner, name, replacement)
        self.callback(restore)

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Turns each call of `owner.name` into wrapper(original function, arguments...)."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        self.replace(owner, name, wrapped)

    def when_imported(self, name: str, patch: Callable[[Any], object]) -> None:
        """Calls patch(module) now, or else when the program has imported that module.

        If the module is not as `patch` expects, the program gets a warning.
        """

        def patch_or_warn(module: object) -> None:
            try:
                patch(module)
            except Exception as error:
                warn(f"gpuprof does not record this version of {name}: {error!r}")

        if name in sys.modules:
            patch_or_warn(sys.modules[name])
        else:
            self.callback(_watcher.add(name, patch_or_warn))


class _ImportWatcher:
    """An entry of sys.meta_path that calls functions after modules have been executed."""

    def __init__(self) -> None:
        self._callbacks: dict[str, list[Callable[[object], None]]] = {}
        self._searching: set[tuple[int, str]] = set()  # Threads and module names.

    def add(self, name: str, callback: Callable[[object], None]) -> Callable[[], None]:
        """Returns a function that removes the callback."""

        def remove() -> None:
            self._callbacks[name].remove(callback)
            if not any(self._callbacks.values()):
                # A new list, because another thread may be iterating over the old one.
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

        self._callbacks.setdefault(name, []).append(callback)
        if self not in sys.meta_path:
            sys.meta_path = [self, *sys.meta_path]
        return remove

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        search = (threading.get_ident(), name)
        if not self._callbacks.get(name) or search in self._searching:
            return None
        self._searching.add(search)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(search)
        # Only a file's loader belongs to one module.
        loader: Any = spec and spec.loader
        if getattr(loader, "name", None) == name:
            execute = loader.exec_module

            def execute_and_notify(module: object) -> None:
                del loader.exec_module
                execute(module)
                for callback in list(self._callbacks[name]):
                    callback(module)

            loader.exec_module = execute_and_notify
        return spec


_watcher = _ImportWatcher()
