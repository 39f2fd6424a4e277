"""Gives each process group an id, and numbers its operations as its other members do.

The members must agree without communicating, whenever each of them begins to record.
"""

from __future__ import annotations

import collections
import hashlib
import json
from typing import Any

import torch
from torch.distributed import distributed_c10d as c10d

from .. import _core

# How many groups this process has seen with each name and list of ranks. A name is used
# again after destroy_process_group(), and the new group's numbers start again.
_generations: collections.Counter[tuple[str, tuple[int, ...]]] = collections.Counter()


def _hash(*parts: object) -> int:
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") | 1


class Identity:
    """Who belongs to a group. It does not change while the group exists."""

    def __init__(self, group: Any) -> None:
        self.name: str = group.group_name
        self.ranks = tuple(c10d.get_process_group_ranks(group))
        self.member: int = group.rank()
        self.ranks_id = _core.torch_ranks(self.ranks)
        _generations[self.name, self.ranks] += 1
        self.id = _hash(self.name, self.ranks, _generations[self.name, self.ranks])


class History:
    """What PyTorch's flight recorder remembers. It is read once, on demand."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}  # By backend and group.

    def collectives_of(self, backend_name: str, group_name: str) -> int | None:
        """Returns how many collectives a group has had, or None if that is unknown."""
        if backend_name not in self._counts:
            self._counts[backend_name] = self._read(backend_name)
        return self._counts[backend_name].get(group_name)

    @staticmethod
    def _read(backend_name: str) -> dict[str, int]:
        module: Any = torch._C._distributed_c10d
        try:
            dump = json.loads(module._dump_fr_trace_json(True, False, backend_name))
            return {
                entry["process_group"][0]: entry["collective_seq_id"]
                for entry in dump["entries"]
            }
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            return {}


def _counter_of(backend: Any) -> int | None:
    """Returns the backend's count of operations, or None if it keeps none."""
    try:
        return int(backend._get_sequence_number_for_group())
    except (AttributeError, RuntimeError):
        return None


class Numbering:
    """Numbers the operations of one backend of a group. A number is 0 if it is unknown.

    NCCL's backend counts the collectives itself. Gloo's counter includes this rank's
    messages, so for any other backend the count continues that of the flight recorder.

    What PyTorch has not counted, such as the messages between two ranks, is counted from
    the creation of this object. The communicator id then includes how far the group had
    got, so that ranks that began to count at different places match nothing.
    """

    def __init__(
        self, identity: Identity, backend: Any, history: History | None, is_alone: bool
    ) -> None:
        """`history` is None if the group has had no operations yet.

        `is_alone` says that the group has no other backend. The flight recorder has one
        count for all backends of a group.
        """
        name = backend.name()
        self.is_gloo = name == "gloo"
        self.counts_messages = True
        self.collective_id = _hash(identity.id, name)
        self._is_nccl = name == "nccl"
        self._messages: collections.Counter[tuple[bool, int, int]] = collections.Counter()
        self._collectives: int | None = 0
        # The last monitored barrier: the collectives before it, and its place in a row.
        self._barriers: tuple[int | None, int] = (None, 0)
        counter = _counter_of(backend)
        if self._is_nccl:
            self._collectives = counter
        elif history is not None and counter != 0:
            self._collectives = (
                history.collectives_of(name, identity.name) if is_alone else None
            )
            if self._collectives is None and counter is not None:
                self._collectives = 0
                self.collective_id = _hash(self.collective_id, counter)
        self.message_id = _hash(self.collective_id, "messages", self._collectives)

    def next_collective(self, backend: Any) -> int:
        """Returns the number of the collective that is about to be issued."""
        if self._is_nccl:
            self._collectives = _counter_of(backend)
        if self._collectives is None:
            return 0
        self._collectives += 1
        return self._collectives

    def next_monitored_barrier(self) -> tuple[int, int]:
        """Returns a communicator id and a number.

        The flight recorder does not count these barriers. They are numbered by the
        collective before them, with another communicator for each further one in a row.
        """
        after, count = self._barriers
        count = count + 1 if after == self._collectives else 1
        self._barriers = (self._collectives, count)
        number = 0 if self._collectives is None else self._collectives + 1
        return _hash(self.collective_id, "monitored barriers", count), number

    def next_message(self, sends: bool, peer: int, tag: int) -> int:
        self._messages[sends, peer, tag] += 1
        return self._messages[sends, peer, tag] if self.counts_messages else 0
