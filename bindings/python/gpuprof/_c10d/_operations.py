"""Records the collectives, sends and receives of one torch.distributed process group.

Each operation becomes a short scope (a named, timed block) that holds a communication
event (_events.py). _hooks.py calls GroupRecorder from PyTorch's hooks.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._events import NONE, Collective, Event, Kind, name_id, record
from ._groups import History, Identity, Numbering
from ._requests import Requests, Wait

# Maps the name of PyTorch's HookOpName to the scope's name and the kind of collective.
_COLLECTIVES = {
    "BARRIER": ("barrier", Collective.BARRIER),
    "BROADCAST": ("broadcast", Collective.BROADCAST),
    "REDUCE": ("reduce", Collective.REDUCE),
    "GATHER": ("gather", Collective.GATHER),
    "SCATTER": ("scatter", Collective.SCATTER),
    "ALLREDUCE": ("all_reduce", Collective.ALL_REDUCE),
    "ALLREDUCE_COALESCED": ("all_reduce", Collective.ALL_REDUCE),
    "ALLGATHER": ("all_gather", Collective.ALL_GATHER),
    "ALLGATHER_BASE": ("all_gather", Collective.ALL_GATHER),
    "ALLGATHER_COALESCED": ("all_gather", Collective.ALL_GATHER),
    "ALLGATHER_INTO_TENSOR_COALESCED": ("all_gather", Collective.ALL_GATHER),
    "REDUCE_SCATTER": ("reduce_scatter", Collective.REDUCE_SCATTER),
    "REDUCE_SCATTER_BASE": ("reduce_scatter", Collective.REDUCE_SCATTER),
    "REDUCE_SCATTER_TENSOR_COALESCED": ("reduce_scatter", Collective.REDUCE_SCATTER),
    "ALLTOALL": ("all_to_all", Collective.UNEVEN),
    "ALLTOALL_BASE": ("all_to_all", Collective.UNEVEN),
}
_CPU = torch.device("cpu")


class CallState(threading.local):
    """Facts about a thread's current call that PyTorch does not pass to the hooks."""

    is_message = False  # The call is a send or a receive, which is already recorded.
    is_even = False  # The call is an all-to-all without split sizes.
    request = 0  # The request that the pre-hook has started.


def _bytes(tensors: Sequence[torch.Tensor]) -> int:
    total = 0
    for tensor in tensors:
        dense = tensor._values() if tensor.is_sparse else tensor
        total += dense.numel() * dense.element_size()
    return total


class GroupRecorder:
    """Records one group. It does not keep the group or its backends alive."""

    def __init__(self, group: Any, requests: Requests, call: CallState) -> None:
        self._group = weakref.ref(group)
        self._requests = requests
        self._call = call
        self._identity: Identity | None = None
        self._numberings: dict[str, Numbering] = {}  # By the backend's name.
        self._by_device_type: dict[str, Numbering] = {}
        # The threads that have issued operations outside a backward pass.
        self.threads: set[int] = set()

    def restart(self, history: History) -> None:
        """Resets the sequence numbering, because the group may have run unrecorded."""
        self._numberings.clear()
        self._by_device_type.clear()
        group: Any = self._group()
        for device in group._device_types:
            self._find_numbering(device, history)

    def _find_numbering(
        self, device: torch.device, history: History | None = None
    ) -> tuple[Identity, Numbering, Any]:
        """Returns the group's identity, and the numbering and backend for `device`."""
        group: Any = self._group()
        backend = group._get_backend(device)
        if self._identity is None:
            self._identity = Identity(group)
        numbering = self._by_device_type.get(device.type)
        if numbering is None:
            if backend.name() not in self._numberings:
                names = {group._get_backend(each).name() for each in group._device_types}
                self._numberings[backend.name()] = Numbering(
                    self._identity, backend, history, is_alone=len(names) == 1
                )
            numbering = self._by_device_type[device.type] = self._numberings[backend.name()]
        return self._identity, numbering, backend

    def _begin(self, device: torch.device, numbering: Numbering) -> int:
        """Returns a new request, or 0 if the host will not wait for the operation."""
        if not numbering.is_gloo and device.type != "cpu":
            return 0
        self._requests.before_issue()
        return self._requests.new_number()

    def before_operation(self, arguments: Any) -> None:
        """The pre-hook. Its scope ends at once, so that NCCL's calls are not inside it."""
        self._call.request = 0
        if torch._C._current_graph_task_id() == -1:
            self.threads.add(threading.get_ident())
        if self._call.is_message or self._group() is None:
            return
        operation = arguments.name.name
        inputs, outputs = arguments.input_tensors, arguments.output_tensors
        if operation in ("SEND", "RECV"):
            # C++ code issued this message, so its tag is unknown. Messages are numbered per
            # tag, so no later message can be numbered.
            self._find_numbering((inputs or outputs)[0].device)[1].counts_messages = False
        elif operation in _COLLECTIVES:
            self._record_collective(arguments, *_COLLECTIVES[operation], inputs, outputs)

    def _record_collective(
        self,
        arguments: Any,
        name: str,
        collective: Collective,
        inputs: list[torch.Tensor],
        outputs: list[torch.Tensor],
    ) -> None:
        tensors = inputs or outputs
        device = tensors[0].device if tensors else arguments.device or _CPU
        identity, numbering, backend = self._find_numbering(device)
        members = len(identity.ranks)
        # If a buffer has one block for each member, record the size of a single block.
        receives_block = collective in (Collective.REDUCE_SCATTER, Collective.SCATTER)
        size = _bytes(outputs if receives_block else inputs)
        if collective is Collective.UNEVEN and self._call.is_even:
            collective, size = Collective.ALL_TO_ALL, size // members
        request = self._begin(device, numbering)
        root = arguments.root
        event = Event(
            Kind.COLLECTIVE,
            collective,
            nccl=int(request == 0),
            name=identity.ranks_id,
            peer=root if root >= 0 else NONE,
            member=identity.member,
            members=members,
            request=request,
            communicator=numbering.collective_id,
            sequence=numbering.next_collective(backend),
            bytes=size,
        )
        self._call.request = request
        record(name, event)

    def after_operation(self, arguments: Any) -> None:
        """The post-hook. PyTorch skips it if the operation raises an exception."""
        request, self._call.request = self._call.request, 0
        if request != 0:
            self._requests.add_collective(request, arguments.work)

    def begin_message(
        self, sends: bool, tensors: Sequence[torch.Tensor], member: int | None, tag: int
    ) -> Callable[[Any], None] | None:
        """Records a send or a receive. `member` is the peer, or None for any.

        Returns a callback for the operation's Work, or None if the peer or tag is invalid.
        """
        identity, numbering, _ = self._find_numbering(tensors[0].device)
        if tag < 0 or not (member is None or 0 <= member < len(identity.ranks)):
            return None
        request = self._begin(tensors[0].device, numbering)
        peer = NONE if member is None else identity.ranks[member]
        event = Event(
            Kind.SEND if sends else Kind.RECEIVE_POSTED,
            nccl=int(request == 0),
            peer=peer,
            tag=tag,
            request=request,
            communicator=numbering.message_id,
            sequence=0 if member is None else numbering.next_message(sends, peer, tag),
            bytes=_bytes(tensors),
        )
        record("send" if sends else "recv", event)

        def complete(work: Any) -> Event:
            if sends:
                return Event(Kind.COMPLETED, request=request)
            received = event._replace(kind=Kind.RECEIVED, name=name_id("recv"))
            if member is not None:
                return received
            sender = identity.ranks[work._source_rank()]
            sequence = numbering.next_message(False, sender, tag)
            return received._replace(peer=sender, sequence=sequence)

        def issued(work: Any) -> None:
            if request != 0 and work is not None:
                self._requests.add_message(work, complete)

        return issued

    def begin_monitored_barrier(self) -> Callable[[Any], None]:
        """Records the barrier, which blocks. Returns the function to call after it."""
        identity, numbering, _ = self._find_numbering(_CPU)
        request = self._begin(_CPU, numbering)
        communicator, sequence = numbering.next_monitored_barrier()
        event = Event(
            Kind.COLLECTIVE,
            Collective.BARRIER,
            name=identity.ranks_id,
            member=identity.member,
            members=len(identity.ranks),
            request=request,
            communicator=communicator,
            sequence=sequence,
        )
        record("monitored_barrier", event)
        wait = Wait()
        return lambda _: wait.end([Event(Kind.COMPLETED, request=request)])
