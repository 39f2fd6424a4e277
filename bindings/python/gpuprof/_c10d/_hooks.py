"""Hooks into torch.distributed to see its operations, and the waits for them.

The hooks of a process group see every collective, also those that DDP issues in C++. They
see neither the tag of a message nor any wait, so some functions are wrapped as well.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.distributed import distributed_c10d as c10d

from . import _warn
from ._groups import History
from ._operations import CallState, GroupRecorder
from ._requests import Requests

_HOOK_ID = 0x67707570726F66  # Any number that no other tool uses.
# A thread whose innermost frame is in one of these folders may be issuing an operation.
_CALLERS = tuple(
    os.path.join(os.path.dirname(torch.__file__), name)
    for name in ("distributed", "autograd")
)

# An observer is called with the arguments of a wrapped function, before that function. It
# may return a callback, which is given the result unless the function raises an exception.
_Finish = Callable[[Any], None]
_Observer = Callable[..., "_Finish | None"]

_is_installed = False


def _never_compile(function: Any) -> None:
    """Keeps torch.compile out of `function` and its callees.

    torch.compiler.disable() does the same, but importing it takes seconds.
    """
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    function._torchdynamo_disable = True


def _guard(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `callback` so that it never raises, and does nothing after the profile."""

    def guarded(*args: Any, **kwargs: Any) -> Any:
        if not _is_installed:
            return None
        try:
            return callback(*args, **kwargs)
        except Exception as error:
            _warn(f"gpuprof has missed an operation of torch.distributed: {error!r}")
            return None

    _never_compile(guarded)
    return guarded


_call = CallState()
_requests = Requests(_guard)
_recorders: weakref.WeakKeyDictionary[Any, GroupRecorder] = weakref.WeakKeyDictionary()
_hooked_groups: weakref.WeakSet[Any] = weakref.WeakSet()


def _attach(group: Any, history: History | None = None) -> None:
    """Hooks into a group. `history` is None if the group has just been created."""
    # The fake backend stands in for other ranks while a model is traced or tested.
    if not isinstance(group, c10d.ProcessGroup) or group._get_backend_name() == "fake":
        return
    if group not in _recorders:
        _recorders[group] = GroupRecorder(group, _requests, _call)
    recorder = _recorders[group]
    if history is not None:
        recorder.restart(history)
    if group not in _hooked_groups:
        _hooked_groups.add(group)
        group.register_pre_hook(_HOOK_ID, _guard(recorder.before_operation))
        group.register_post_hook(_HOOK_ID, _guard(recorder.after_operation))


def _detach(group: Any) -> None:
    """Removes the hooks of a group, unless another thread may be using it.

    Removing a hook that another thread is about to call would crash the process. A hook
    that remains does nothing once the profile has ended.
    """
    if group not in _hooked_groups:
        return
    others = sys._current_frames()
    del others[threading.get_ident()]
    if _recorders[group].threads.isdisjoint(others) and not any(
        frame.f_code.co_filename.startswith(_CALLERS) for frame in others.values()
    ):
        _hooked_groups.discard(group)
        group.unregister_pre_hook(_HOOK_ID)
        group.unregister_post_hook(_HOOK_ID)


def _detach_all() -> None:
    global _is_installed
    _is_installed = False
    _requests.clear()
    for group in list(_hooked_groups):
        _detach(group)


@atexit.register
def _detach_at_exit() -> None:
    """Removes the hooks at exit, and leaks any group whose hooks cannot be removed.

    Destroying a group that has Python hooks would crash after the interpreter has shut
    down.
    """
    _detach_all()
    for group in list(_hooked_groups):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(group))


def _wrap(undo: contextlib.ExitStack, owner: Any, name: str, observer: _Observer) -> None:
    """Makes `observer` see the calls of `owner.name`, if that function exists."""
    original = getattr(owner, name, None)
    if original is None:
        return
    # For a method of a C++ class, getattr() strips the descriptor that binds `self`.
    stored = vars(owner).get(name, original)
    observe = _guard(observer)
    complete = _guard(lambda finish, result: finish(result))

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        finish = observe(*args, **kwargs)
        if finish is None:
            return original(*args, **kwargs)
        try:
            result = original(*args, **kwargs)
            complete(finish, result)
            return result
        finally:
            # A traceback keeps this frame alive. Drop `finish`, so that the "wait" scope
            # that it holds ends now.
            del finish
            _call.is_message = _call.is_even = False

    def restore() -> None:
        # Leave the function alone if another tool has wrapped it in the meantime.
        if vars(owner).get(name) is wrapper:
            setattr(owner, name, stored)

    _never_compile(wrapper)
    setattr(owner, name, wrapper)
    undo.callback(restore)


def _message_observer(sends: bool, has_peer: bool = True) -> _Observer:
    def observe(group: Any, *args: Any, **kwargs: Any) -> _Finish | None:
        names = ["tensors", "dstRank" if sends else "srcRank", "tag"]
        if not has_peer:
            del names[1]
        values = dict(zip(names, args), **kwargs)
        if group not in _recorders or values.keys() != set(names):
            return None
        peer = values[names[1]] if has_peer else None
        finish = _recorders[group].begin_message(
            sends, values["tensors"], peer, values["tag"]
        )
        _call.is_message = finish is not None
        return finish

    return observe


def _observe_all_to_all(_: Any, *args: Any, **kwargs: Any) -> _Finish:
    # The only lists among the arguments are the split sizes.
    _call.is_even = not any(
        isinstance(value, (list, tuple)) and value for value in (*args, *kwargs.values())
    )
    return lambda _: None


def _observe_monitored_barrier(group: Any, *_: Any, **__: Any) -> _Finish | None:
    return _recorders[group].begin_monitored_barrier() if group in _recorders else None


def _observe_wait(work: Any, *_: Any, **__: Any) -> _Finish | None:
    wait = _requests.begin_wait(work)
    return None if wait is None else lambda _: _requests.end_wait(wait, work)


def _region_observer(waits_at_once: bool) -> _Observer:
    def observe(*_: Any, **__: Any) -> _Finish | None:
        region = _requests.begin_region(waits_at_once)
        return None if region is None else lambda _: _requests.end_region(region)

    return observe


def _observe_new_group(_: str, group: Any) -> None:
    _attach(group)


def install(undo: contextlib.ExitStack) -> None:
    """Installs all hooks. Closing `undo` removes them."""
    global _is_installed
    group_class = c10d.ProcessGroup
    if not hasattr(group_class, "register_pre_hook"):
        if c10d.is_initialized():
            _warn(
                "gpuprof does not record torch.distributed's operations: PyTorch "
                f"{torch.__version__} has no ProcessGroup.register_pre_hook()"
            )
        return
    _is_installed = True
    undo.callback(_detach_all)
    wrap = functools.partial(_wrap, undo)
    wrap(c10d, "_register_process_group", _observe_new_group)
    # C++ code may keep a destroyed group, which Python then can no longer reach.
    wrap(group_class, "shutdown", _detach)
    wrap(group_class, "send", _message_observer(sends=True))
    wrap(group_class, "recv", _message_observer(sends=False))
    wrap(group_class, "recv_anysource", _message_observer(sends=False, has_peer=False))
    wrap(group_class, "all_to_all_single", _observe_all_to_all)
    wrap(group_class, "alltoall_base", _observe_all_to_all)
    wrap(group_class, "monitored_barrier", _observe_monitored_barrier)
    wrap(c10d.Work, "wait", _observe_wait)
    # DDP issues collectives in these functions, and waits for them there.
    issues_and_waits = _region_observer(waits_at_once=False)
    wrap(torch.distributed, "_broadcast_coalesced", issues_and_waits)
    wrap(torch.distributed, "_verify_params_across_processes", issues_and_waits)
    wrap(torch._C._distributed_c10d.Reducer, "_rebuild_buckets", issues_and_waits)
    waits = _region_observer(waits_at_once=True)
    wrap(torch._C.Future, "wait", waits)
    if functional := sys.modules.get("torch.distributed._functional_collectives"):
        wrap(functional.AsyncCollectiveTensor, "trigger_wait", waits)
        wrap(functional.AsyncCollectiveTensor, "wait", waits)
    history = History()
    for group in list(c10d._world.pg_map):
        _guard(_attach)(group, history)
