"""Tracks pending torch.distributed operations, and records the waits that complete them.

An operation in progress is called a request, as in MPI. PyTorch represents it by a Work.
To complete a request means to record its completion event, inside a scope named "wait".
"""

from __future__ import annotations

import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from .. import _core
from ._events import Event, Kind, name_id

# With more pending collectives than this, finished collectives are recorded as completed
# even if the program may still wait for them. This bounds the memory that their Works hold.
_MAX_COLLECTIVES = 256


class _Collective:
    """A collective that has been issued, and whose completion is not yet recorded."""

    __slots__ = ("backward", "request", "thread", "work")

    def __init__(self, request: int, work: Any) -> None:
        self.request = request
        self.work = work
        self.thread = threading.get_ident()
        # The id of the backward pass that issued it, or -1.
        self.backward: int = torch._C._current_graph_task_id()

    def _references(self) -> int:
        return sys.getrefcount(self.work)

    def is_held(self) -> bool:
        """Whether the program has the Work, and so can call its wait()."""
        return self._references() > _UNHELD_REFERENCES

    def has_result(self) -> bool:
        """Whether the Work's future is done. Gloo marks the Work as completed only later.

        DDP waits for the future, so its wait can end before is_completed() is true.
        """
        try:
            return bool(self.work.get_future().done())
        except RuntimeError:  # The backend has no futures.
            return False


# The reference count of a Work that only its _Collective refers to.
_UNHELD_REFERENCES = _Collective(0, object())._references()


class Wait:
    """An open scope named "wait". The destructor also ends it, as after an exception."""

    __slots__ = ("_scope", "_thread")

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._scope: int | None = _core.torch_begin(name_id("wait"))

    def end(self, events: list[Event]) -> None:
        scope, self._scope = self._scope, None
        if scope is not None and self._thread == threading.get_ident():
            _core.torch_end(scope, events)

    def __del__(self) -> None:
        if self._scope and not sys.is_finalizing():
            self.end([])


class Region:
    """A stretch of C++ code that waits for collectives without Python's Work.wait().

    The thread counts as waiting from the time at which one of its collectives is in
    progress, until it issues another or leaves the region.
    """

    __slots__ = ("__weakref__", "wait")

    def __init__(self) -> None:
        self.wait: Wait | None = None


class _ThreadState(threading.local):
    # The reference is weak, so that a region ends with the backward pass that owns it.
    region: Callable[[], Region | None] = staticmethod(lambda: None)


class Requests:
    """The requests of all threads. The GIL protects each single change of a dictionary."""

    def __init__(self, guard: Callable[[Callable[..., None]], Callable[..., None]]) -> None:
        """`guard` wraps the callbacks that are handed to PyTorch."""
        self._numbers = itertools.count()
        self._collectives: dict[int, _Collective] = {}  # By id(work).
        # A message's Work must not be kept alive, because Gloo finishes it only in wait().
        # Each value is a function that returns the message's completion event.
        self._messages: weakref.WeakKeyDictionary[Any, Callable[[Any], Event]] = (
            weakref.WeakKeyDictionary()
        )
        self._thread = _ThreadState()
        self._guard = guard
        self._hooked_backward = -1

    def new_number(self) -> int:
        """Returns a request id from 1 to 2**32 - 2. Zero means "no request"."""
        return next(self._numbers) % 0xFFFFFFFE + 1

    def clear(self) -> None:
        self._collectives.clear()
        self._messages.clear()

    def before_issue(self) -> None:
        """Completes the collectives that have finished, and whose wait was not seen."""
        region = self._thread.region()
        if region is not None:
            self._end_wait(region)
        elif self._collectives:
            # DDP waits for the collectives of a backward pass at the end of that pass.
            backward = torch._C._current_graph_task_id()
            if events := self._take_finished(except_backward=backward):
                Wait().end(events)

    def add_collective(self, request: int, work: Any) -> None:
        if work is None:  # The backend has finished it.
            Wait().end([Event(Kind.COMPLETED, request=request)])
            return
        collective = self._collectives[id(work)] = _Collective(request, work)
        if (region := self._thread.region()) is not None:
            region.wait = region.wait or Wait()
        elif collective.backward not in (-1, self._hooked_backward):
            self._hooked_backward = collective.backward
            self._queue_callback(self._begin_end_of_backward)

    def add_message(self, work: Any, complete: Callable[[Any], Event]) -> None:
        self._messages[work] = complete

    def begin_wait(self, work: Any) -> Wait | None:
        """Begins a "wait" scope for `work`. Returns None unless `work` is pending."""
        if id(work) not in self._collectives and work not in self._messages:
            return None
        if (region := self._thread.region()) is not None:
            self._end_wait(region, except_work=work)
        return Wait()

    def end_wait(self, wait: Wait, work: Any) -> None:
        """Ends `wait` and completes `work`. Call it only if Work.wait() has succeeded."""
        if collective := self._collectives.pop(id(work), None):
            wait.end([Event(Kind.COMPLETED, request=collective.request)])
        elif complete := self._messages.pop(work, None):
            wait.end([complete(work)])

    def begin_region(self, waits_at_once: bool) -> Region | None:
        """Begins a Region on this thread. Returns None inside another region.

        With `waits_at_once`, the region waits for collectives that were issued before it.
        """
        if self._thread.region() is not None:
            return None
        region = Region()
        self._thread.region = weakref.ref(region)
        if waits_at_once and self._collectives:
            region.wait = Wait()
        return region

    def end_region(self, region: Region) -> None:
        del self._thread.region
        self._end_wait(region)

    def _end_wait(self, region: Region, except_work: Any = None) -> None:
        wait, region.wait = region.wait, None
        if wait is not None:
            wait.end(self._take_finished(except_work=except_work, has_waited=True))

    def _take_finished(
        self, except_backward: int = -1, except_work: Any = None, has_waited: bool = False
    ) -> list[Event]:
        """Completes the finished collectives for which Python code cannot wait."""
        is_full = len(self._collectives) > _MAX_COLLECTIVES
        thread = threading.get_ident()
        events = []
        for key, collective in self._collectives.copy().items():
            if (
                collective.backward == except_backward != -1
                or collective.work is except_work
            ):
                continue
            # A backward pass may run on several threads.
            is_own = collective.thread == thread or collective.backward != -1
            if (
                (is_full or (is_own and not collective.is_held()))
                and (
                    collective.work.is_completed()
                    or (has_waited and collective.has_result())
                )
                and self._collectives.pop(key, None)
            ):
                events.append(Event(Kind.COMPLETED, request=collective.request))
        return events

    def _queue_callback(self, callback: Callable[[], None]) -> None:
        engine: Any = torch.autograd.Variable._execution_engine
        engine.queue_callback(self._guard(callback))

    def _begin_end_of_backward(self) -> None:
        """Runs after a backward pass, before the callback in which DDP waits.

        DDP queues its callback only after it has issued its last all-reduce, so this
        method runs first. The callback queued here runs after DDP's, so the region between
        the two covers DDP's wait.
        """
        if all(collective.is_held() for collective in self._collectives.copy().values()):
            return
        if region := self.begin_region(waits_at_once=True):
            self._queue_callback(lambda: self.end_region(region))
