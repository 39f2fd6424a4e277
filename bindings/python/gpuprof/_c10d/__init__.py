"""Records the operations of torch.distributed, whose C++ library is called c10d.

The hooks are installed while at least one owner, such as a profile, has acquired them.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import sys
import warnings

_owners: set[object] = set()
_undo = contextlib.ExitStack()


def acquire(owner: object) -> bool:
    """Installs the hooks if the program has imported PyTorch. Never raises.

    Returns whether `owner` is a new owner.
    """
    if owner in _owners or "torch.distributed.distributed_c10d" not in sys.modules:
        return False
    _owners.add(owner)
    if len(_owners) == 1:
        try:
            from . import _hooks

            _hooks.install(_undo)
        except Exception as error:
            _undo.close()
            _warn(f"gpuprof does not record torch.distributed: {error!r}")
    return True


def release(owner: object) -> None:
    """Removes the hooks if `owner` is their last owner."""
    _owners.discard(owner)
    if not _owners:
        _undo.close()


@functools.cache
def _warn(message: str) -> None:
    """Issues each warning once."""
    # The program may have turned warnings into errors.
    with contextlib.suppress(Warning):
        warnings.warn(message, stacklevel=1)


# A process group that is destroyed after the interpreter must not hold Python hooks.
atexit.register(_undo.close)
