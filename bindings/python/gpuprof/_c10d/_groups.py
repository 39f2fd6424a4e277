"""Assigns ids to process groups, and sequence numbers to their operations.

The analysis matches the ranks' parts of a torch.distributed operation by communicator id
and sequence number. All members of a group must therefore compute the same values, without
communicating, even if they begin to record at different times.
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
    """Returns a non-zero 64-bit id that is the same in every process."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") | 1


class Identity:
    """A group's name, id and member ranks, which do not change while the group exists."""

    def __init__(self, group: Any) -> None:
        self.name: str = group.group_name
        self.ranks = tuple(c10d.get_process_group_ranks(group))
        self.member: int = group.rank()
        self.ranks_id = _core.torch_ranks(self.ranks)
        _generations[self.name, self.ranks] += 1
        self.id = _hash(self.name, self.ranks, _generations[self.name, self.ranks])


class History:
    """Each group's count of earlier collectives, read on demand and then cached.

    The counts come from PyTorch's flight recorder, a ring buffer of recent operations.
    """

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

    NCCL's backend counts the collectives itself. Gloo's counter also counts this rank's
    sends and receives, and so differs between ranks. Backends other than NCCL therefore
    continue from the flight recorder's count of collectives (see History).

    Operations that PyTorch does not count, such as the messages between two ranks, are
    counted from the creation of this object. The group's operation count at that time is
    hashed into the communicator id. Ranks that began counting at different points thus get
    different ids, and their operations stay unmatched instead of being matched wrongly.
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
        # For the last monitored barrier: the number of collectives before it, and the
        # number of monitored barriers since the last collective.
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
        """Returns the communicator id and the sequence number of a monitored_barrier().

        The flight recorder does not count these barriers. A barrier's number is therefore
        (number of the preceding collective) + 1. Consecutive barriers share that number,
        so the first, the second and so on each get a different communicator id.
        """
        after, count = self._barriers
        count = count + 1 if after == self._collectives else 1
        self._barriers = (self._collectives, count)
        number = 0 if self._collectives is None else self._collectives + 1
        return _hash(self.collective_id, "monitored barriers", count), number

    def next_message(self, sends: bool, peer: int, tag: int) -> int:
        self._messages[sends, peer, tag] += 1
        return self._messages[sends, peer, tag] if self.counts_messages else 0
