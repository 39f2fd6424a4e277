"""The parts of gpuprof.scope that need not be fast."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, SupportsFloat

from ._core import scope, set_thread_name

AnyFunction = Callable[..., Any]


def name_this_thread() -> None:
    # Unlike current_thread(), this makes up no name for a thread of C++.
    for thread in threading.enumerate():
        if thread.ident == threading.get_ident() and thread is not threading.main_thread():
            set_thread_name(thread.name)


def decorate(function: AnyFunction, name: str | None, number: SupportsFloat | None) -> Any:
    if isinstance(function, (classmethod, staticmethod)):
        return type(function)(decorate(function.__func__, name, number))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"gpuprof.scope decorates functions, and {function!r} is none")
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
    return functools.wraps(function)(wrap(function, name, number))


def _wrap_function(
    function: AnyFunction, name: str, number: SupportsFloat | None
) -> AnyFunction:
    def timed(*args: Any, **kwargs: Any) -> Any:
        with scope(name, number):
            return function(*args, **kwargs)

    return timed


def _wrap_coroutine(
    function: AnyFunction, name: str, number: SupportsFloat | None
) -> AnyFunction:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        with scope(name, number):
            return await function(*args, **kwargs)

    return timed


# These two time each resumption, so that the consumer's time is left out.


def _wrap_generator(
    function: AnyFunction, name: str, number: SupportsFloat | None
) -> AnyFunction:
    def timed(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        resume, given = inner.send, None
        while True:
            try:
                with scope(name, number):
                    # In a list, so that no name here keeps a large item alive.
                    item = [resume(given)]
            except StopIteration as end:
                return end.value
            try:
                resume, given = inner.send, (yield item.pop())
            except GeneratorExit:
                inner.close()
                raise
            except BaseException as error:
                resume, given = inner.throw, error

    return timed


def _wrap_async_generator(
    function: AnyFunction, name: str, number: SupportsFloat | None
) -> AnyFunction:
    async def timed(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        resume, given = inner.asend, None
        while True:
            try:
                with scope(name, number):
                    item = [await resume(given)]
            except StopAsyncIteration:
                return
            try:
                resume, given = inner.asend, (yield item.pop())
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                resume, given = inner.athrow, error

    return timed
