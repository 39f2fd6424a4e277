"""Defines the communication events that describe a torch.distributed operation.

An event, such as a send, a collective or a completion, is stored in the trace inside a
scope (a named, timed block). The analysis matches the events of different ranks.
"""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

from .. import _core

NONE = 0xFFFFFFFF  # For an id or rank that is absent or unknown.


class Kind(enum.IntEnum):
    """Values of Exchanges.Kind in proto/trace.proto."""

    SEND = 1
    RECEIVE_POSTED = 2
    RECEIVED = 3
    COMPLETED = 5
    COLLECTIVE = 6


class Collective(enum.IntEnum):
    """Values of Exchanges.Collective in proto/trace.proto."""

    OTHER = 0
    BARRIER = 1
    BROADCAST = 2
    REDUCE = 3
    GATHER = 4
    SCATTER = 5
    ALL_REDUCE = 6
    ALL_GATHER = 7
    REDUCE_SCATTER = 8
    ALL_TO_ALL = 9
    UNEVEN = 11


class Event(NamedTuple):
    """A gpuprof_detail_torch_event of gpuprof/detail/torch.h."""

    kind: int
    collective: int = 0
    nccl: int = 0
    name: int = NONE
    peer: int = NONE
    tag: int = NONE
    member: int = NONE
    members: int = NONE
    request: int = 0
    communicator: int = 0
    sequence: int = 0
    bytes: int = 0


name_id = functools.cache(_core.torch_name)


def record(name: str, event: Event) -> None:
    """Records a short scope that holds `event`."""
    _core.torch_end(_core.torch_begin(name_id(name)), (event,))
