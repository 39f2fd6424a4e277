"""The slow paths of gpuprof.scope: decorating functions and naming threads.

The extension module calls into this module. The context manager is in scope.cc.
"""

from __future__ import annotations

import functools
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._core import scope, set_thread_name

AnyFunction = Callable[..., Any]


def name_this_thread() -> None:
    """Gives the calling thread its Python name in the trace, unless it is the main one."""
    # current_thread() would invent a name for a thread that was created outside Python.
    for thread in threading.enumerate():
        if thread.ident == threading.get_ident() and thread is not threading.main_thread():
            set_thread_name(thread.name)


def decorate(function: AnyFunction, model: scope, name: str | None) -> Any:
    """Wraps `function` in a scope like `model`. The name defaults to the function's."""
    if isinstance(function, (classmethod, staticmethod)):
        return type(function)(decorate(function.__func__, model, name))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"gpuprof.scope can decorate only functions, not {function!r}")
    if name is None:
        name = getattr(function, "__qualname__", type(function).__qualname__)
    if inspect.iscoroutinefunction(function):
        wrap = _wrap_coroutine
    elif inspect.isasyncgenfunction(function):
        wrap = _wrap_async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _wrap_generator
    else:
        wrap = _wrap_function
    code = getattr(inspect.unwrap(function), "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else ("", 0)
    located = model._at(name, os.fsencode(file), line)
    return functools.wraps(function)(wrap(function, located._copy))


def _wrap_function(function: AnyFunction, new_scope: Callable[[], scope]) -> AnyFunction:
    def timed(*args: Any, **kwargs: Any) -> Any:
        with new_scope():
            return function(*args, **kwargs)

    return timed


def _wrap_coroutine(function: AnyFunction, new_scope: Callable[[], scope]) -> AnyFunction:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        with new_scope():
            return await function(*args, **kwargs)

    return timed


# The generator wrappers time each resumption separately, which excludes the consumer's
# time.


def _wrap_generator(function: AnyFunction, new_scope: Callable[[], scope]) -> AnyFunction:
    def timed(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        # This is `yield from inner`, written out: the next resumption passes on what the
        # consumer sent or threw.
        resume, value = inner.send, None
        while True:
            try:
                with new_scope():
                    # The item is kept in a list and popped, so that no local variable keeps
                    # a large item alive while the generator is suspended.
                    item = [resume(value)]
            except StopIteration as end:
                return end.value
            try:
                resume, value = inner.send, (yield item.pop())
            except GeneratorExit:
                inner.close()
                raise
            except BaseException as error:
                resume, value = inner.throw, error

    return timed


def _wrap_async_generator(
    function: AnyFunction, new_scope: Callable[[], scope]
) -> AnyFunction:
    async def timed(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        resume, value = inner.asend, None
        while True:
            try:
                with new_scope():
                    item = [await resume(value)]
            except StopAsyncIteration:
                return
            try:
                resume, value = inner.asend, (yield item.pop())
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                resume, value = inner.athrow, error

    return timed
