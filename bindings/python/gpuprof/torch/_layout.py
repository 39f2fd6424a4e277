"""Measures where the installed PyTorch keeps the fields that the native callbacks read.

PyTorch's C++ classes have no stable layout. So a few operators run on known tensors, and
their records are searched for the known values. The search reads memory through a system
call, and so cannot crash. What it does not find is not recorded, with a warning.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .. import _core

_WORD_BYTES = 8
_VALUE_BYTES = 16  # c10::IValue: a payload and a tag.
# How much of an at::RecordFunction or a c10::TensorImpl is searched.
_SEARCHED_BYTES = 512
# The members of at::RecordFunctionCallback that torch_operators.cc fills in.
_CALLBACK_MEMBERS = re.compile(
    r"private:\s*StartCallback start_;\s*EndCallback end_;\s*double sampling_prob_[^;]*;"
    r"\s*std::array<bool, [^;]*NUM_SCOPES\)> scopes_[^;]*;\s*bool needs_inputs_"
)
_START_CALLBACK = "std::unique_ptr<ObserverContext> (*)(const RecordFunction&)"
_SCOPES = {
    0: "FUNCTION",
    1: "BACKWARD_FUNCTION",
    2: "TORCHSCRIPT_FUNCTION",
    7: "USER_SCOPE",
}
_MAX_SCOPES = 32
# The versions that need no header to show that they have those members, and 10 scopes.
_KNOWN_VERSIONS = ((2, 6), (2, 16))
_DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32
    float64 complex64 complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
    float8_e8m0fnu float4_e2m1fn_x2""".split()


@dataclasses.dataclass
class Problems:
    """Why each part cannot be recorded, or an empty string if it can."""

    callbacks: str = ""
    shapes: str = ""
    autograd_nodes: str = ""


@functools.cache
def measure() -> Problems:
    """Passes the layout to gpuprof._core."""
    try:
        undefined_tensor = _core.load_torch(_count_scopes())
    except RuntimeError as error:
        return Problems(str(error), str(error), str(error))
    problems = Problems()

    def search() -> None:
        try:
            inputs = _measure_inputs(undefined_tensor)
        except Exception as error:
            problems.shapes = problems.autograd_nodes = f"{error}"
            return
        try:
            _measure_nodes(inputs)
        except Exception as error:
            problems.autograd_nodes = f"{error}"

    # A new thread is free of the program's modes, such as no_grad() and other profilers.
    thread = threading.Thread(target=search)
    thread.start()
    thread.join()
    return problems


def _read_header() -> str:
    try:
        path = Path(torch.__file__).parent / "include/ATen/record_function.h"
        return re.sub(r"//.*", "", path.read_text(errors="replace"))
    except OSError:
        return ""


def _count_scopes() -> int:
    """Returns RecordScope::NUM_SCOPES, or raises if callbacks have another form.

    A callback of the wrong form would crash, so its form cannot be found by trial.
    """
    header = _read_header()
    if not header:
        version = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
        if _KNOWN_VERSIONS[0] <= version <= _KNOWN_VERSIONS[1]:
            return 10
        raise RuntimeError("it lacks the header ATen/record_function.h")
    listed = re.search(r"RecordScope : uint8_t \{(.*?)NUM_SCOPES", header, re.DOTALL)
    scopes = re.findall(r"[A-Z_]{2,}", listed[1]) if listed else []
    if (
        not _CALLBACK_MEMBERS.search(header)
        or _START_CALLBACK not in header
        or len(scopes) > _MAX_SCOPES
        or any(scopes[value : value + 1] != [name] for value, name in _SCOPES.items())
    ):
        raise RuntimeError("its RecordFunction callbacks have an unknown form")
    return len(scopes)


def _words(address: int, size: int = _SEARCHED_BYTES) -> list[int]:
    data = _core.read_memory(address, size)
    return list(struct.unpack_from(f"{len(data) // _WORD_BYTES}Q", data))


def _offset_of(values: list[int], address: int, what: str) -> int:
    """Returns the offset from `address` at which those words follow each other."""
    words = _words(address)
    for index in range(len(words)):
        if words[index : index + len(values)] == values:
            return index * _WORD_BYTES
    raise LookupError(f"{what} were not found")


def _offset_of_array(tensors: list[torch.Tensor], address: int, what: str) -> int:
    """Returns the offset of the pointer to IValues that hold those tensors."""
    expected = [tensor._cdata for tensor in tensors]
    for index, word in enumerate(_words(address)):
        if _words(word, len(tensors) * _VALUE_BYTES)[::2] == expected:
            return index * _WORD_BYTES
    raise LookupError(f"{what} were not found")


def _inspect(name: str, work: Callable[[], object], read: Callable[[int, int], Any]) -> Any:
    """Returns read(record's address, thread id) for the first operator called `name`."""
    results: list[Any] = []

    def on_operator(operator: str, address: int, thread_id: int) -> None:
        if operator == name and not results:
            try:
                results.append(read(address, thread_id))
            except LookupError as error:
                results.append(error)

    _core.probe_operators(work, on_operator)
    if not results:
        raise LookupError(f"a callback did not see {name}")
    if isinstance(results[0], LookupError):
        raise results[0]
    return results[0]


def _tensor(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.zeros(shape, dtype=dtype, device="cpu")


def _measure_inputs(undefined_tensor: int) -> int:
    """Returns the offset of the inputs in at::RecordFunction."""
    pair = [_tensor(3, 5, 7), _tensor(3, 5, 7)]
    tag_mask = 0xFFFFFFFF

    def read_tensors(call: int, _thread_id: int) -> tuple[int, int]:
        offset = _offset_of_array(pair, call, "an operator's inputs")
        first, count = _words(call + offset, 2 * _WORD_BYTES)
        if count != len(pair):
            raise LookupError("the number of an operator's inputs was not found")
        return offset, _words(first)[1] & tag_mask

    inputs, tensor_tag = _inspect("aten::mul", lambda: torch.mul(*pair), read_tensors)

    def read_list(call: int, _thread_id: int) -> tuple[int, int]:
        payload, tag = _words(_words(call + inputs)[0])[:2]
        offset = _offset_of_array(pair, payload, "a list's tensors")
        begin, end = _words(payload + offset, 2 * _WORD_BYTES)
        if end - begin != len(pair) * _VALUE_BYTES:
            raise LookupError("the length of a list was not found")
        return tag & tag_mask, offset

    list_tag, list_items = _inspect("aten::cat", lambda: torch.cat(pair), read_list)

    def read_scalars(call: int, _thread_id: int) -> tuple[int, int]:
        # The inputs are a tensor, the list [2], and True.
        _, _, axes, axes_tag, keep, bool_tag = _words(_words(call + inputs)[0])[:6]
        axis, int_tag = _words(_words(axes + list_items)[0])[:2]
        if (axes_tag & tag_mask, axis, keep & 0xFF) != (list_tag, 2, 1):
            raise LookupError("an operator's integers were not found")
        return int_tag & tag_mask, bool_tag & tag_mask

    scalar_tags = _inspect("aten::amax", lambda: pair[0].amax([2], True), read_scalars)

    sizes = _offset_of([3, 3, 5, 7], pair[0]._cdata, "a tensor's sizes")
    # Up to five sizes are stored in the tensor, and more behind a pointer.
    five, six = _tensor(2, 3, 4, 5, 6), _tensor(2, 3, 4, 5, 6, 7)
    count, pointer = _words(six._cdata + sizes)[:2]
    if _words(five._cdata + sizes)[:6] != [5, *five.shape] or (
        [count, *_words(pointer)[:6]] != [6, *six.shape]
    ):
        raise LookupError("a tensor's sizes were not found")
    # The type follows the storage offset and the number of elements.
    dtype = _offset_of([0, pair[0].numel()], pair[0]._cdata + sizes, "a tensor's types")
    dtype += sizes + 2 * _WORD_BYTES
    int_tag, bool_tag = scalar_tags
    tags = (tensor_tag, list_tag, int_tag, bool_tag)
    layout = (inputs, *tags, list_items, sizes, dtype, undefined_tensor)
    _core.set_input_layout(*layout, _dtype_names(dtype))
    return int(inputs)


def _dtype_names(offset: int) -> list[str]:
    """Returns the names of the types, by the index that a tensor stores at `offset`."""
    names: dict[int, str] = {}
    for name in _DTYPES:
        # Older versions lack some of the types.
        with contextlib.suppress(AttributeError, RuntimeError):
            tensor = torch.empty(0, dtype=getattr(torch, name), device="cpu")
            index = _words(tensor._cdata + offset)[0] & 0xFFFF
            if names.setdefault(index, name) != name:
                raise LookupError("a tensor's types were not found")
    return [names.get(index, "other") for index in range(max(names) + 1)]


def _measure_nodes(inputs: int) -> None:
    """Finds an autograd node's sequence number, and the thread that created the node."""
    result = _tensor(1).requires_grad_()
    # A number that is unlikely to be in the record by chance.
    for _ in range(43):
        result = result.neg()
    node: Any = result.grad_fn

    def read(call: int, thread_id: int) -> tuple[int, int]:
        what = "an autograd node's numbers"
        # The id follows the inputs, the keyword inputs and the outputs, which are empty.
        outputs = _offset_of([0, 0, 0, thread_id], call + inputs, what) + inputs
        return _offset_of([node._sequence_nr()], call, what), outputs + 3 * _WORD_BYTES

    # backward() would start autograd's threads, after which the program could not fork.
    _core.set_node_layout(*_inspect(node.name(), lambda: node(_tensor(1)), read))
