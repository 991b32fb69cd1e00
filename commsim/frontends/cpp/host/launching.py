"""Carrying out a planned call on a rank: its buffers, its groups' contexts, and its launch."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ....machine.device import Device
from ....machine.pointer import Pointer
from ....memory.address import MAX_GROUPS
from ....memory.arena import align
from ....memory.pattern import Array
from .call_arguments import CallArguments, GroupHandle, Input, shape_of
from .hccl_context import Pieces, make_context
from .host_half import HostHalf, Plan
from .op_def import TensorParameter
from .operator_kernel import OperatorKernel
from .requests import Tensor
from .tensor_types import TYPES

_TILING_UNIT = 4096  # the vendor's buffer has room for the largest struct, whichever one the tiling fills


class RankHandle(Protocol):
    """What is needed here of a `Rank`."""

    _contexts: list[Pointer]

    @property
    def _device(self) -> Device: ...
    @property
    def hccl_context(self) -> Pointer: ...
    def to_device(self, array: Any, *, name: str | None = None) -> Pointer: ...
    def empty(self, shape: Any, dtype: Any, *, name: str | None = None) -> Pointer: ...
    def _zeros_with(self, size: int, pieces: Pieces, name: str) -> Pointer: ...
    def _free_after(self, ptr: Pointer, stream: Any) -> None: ...
    def launch(self, kernel: Any, *args: Any, blocks: int = 1, kind: Any = "vector", stream: Any = None) -> None: ...


_contexts: WeakKeyDictionary[RankHandle, dict[tuple[OperatorKernel, int], Pointer]] = WeakKeyDictionary()


def launch(
    rank: RankHandle, host: HostHalf, arguments: CallArguments, plan: Plan, stream: Any, only_builds: bool
) -> dict[str, Any]:
    """Returns each output that is present: a pointer, or a list of them."""
    definition, kernel, tiling = host.definition.on(plan.variant.chip), host.kernel(plan.variant), plan.tiling
    inputs, buffers = _uploaded(rank, arguments.inputs), _uploaded(rank, arguments.buffers)
    outputs = {
        each.name: buffers.get(each.name)
        or inputs.get(each.name)
        or [_output(rank, each, tensor) for tensor in tensors]
        for each, tensors in zip(definition.outputs, plan.outputs, strict=True)
    }
    passed = [_argument(rank, each, inputs[each.name]) for each in definition.inputs]
    passed += [_argument(rank, each, outputs[each.name]) for each in definition.outputs]
    workspace = rank.empty(tiling.workspace, np.uint8, name="workspace")
    data = np.frombuffer(tiling.data.ljust(align(len(tiling.data) + 1, _TILING_UNIT), b"\0"), np.uint8)
    groups = [*arguments.groups, *[None] * MAX_GROUPS][:MAX_GROUPS]
    contexts = [part for group in groups for part in _group_arguments(rank, kernel, group)]
    passed += [workspace, _constant(rank, data, "tiling")]
    if not only_builds:
        rank.launch(kernel, *passed, *contexts, blocks=tiling.blocks, kind=kernel.kind, stream=stream)
    rank._free_after(workspace, stream)
    present = [each for each in definition.outputs if outputs[each.name]]
    return {each.name: outputs[each.name] if each.is_list else outputs[each.name][0] for each in present}


def _uploaded(rank: RankHandle, tensors: Mapping[str, Sequence[Input]]) -> dict[str, list[Pointer]]:
    return {
        name: [each if isinstance(each, Pointer) else rank.to_device(each, name=name) for each in values]
        for name, values in tensors.items()
    }


def _output(rank: RankHandle, parameter: TensorParameter, tensor: Tensor) -> Pointer:
    dtype = TYPES[tensor.type].numpy
    if parameter.initial is None:
        return rank.empty(tensor.shape, dtype, name=parameter.name)
    return rank.to_device(np.full(tensor.shape, parameter.initial, dtype), name=parameter.name)


def _argument(rank: RankHandle, parameter: TensorParameter, tensors: Sequence[Pointer]) -> Pointer | None:
    """A list is passed as the table that ListTensorDesc reads: where its addresses start, its shapes, its addresses."""
    if not parameter.is_list or not tensors:
        return tensors[0] if tensors else None
    shapes = [shape_of(each) or (1,) for each in tensors]
    words = [word for shape in shapes for word in (len(shape) | len(tensors) << 32, *shape)]
    table = np.array([8 * (1 + len(words)), *words, *map(int, tensors)], np.uint64)
    return _constant(rank, table, f"{parameter.name}_list")


def _group_arguments(
    rank: RankHandle, kernel: OperatorKernel, group: GroupHandle | None
) -> tuple[Pointer | None, Pointer | None, int]:
    """A `commsim::GroupContext`."""
    if group is None:
        return None, None, 0
    known, key = _contexts.setdefault(rank, {}), (kernel, group.index)
    if key not in known:
        windows = rank._device.space.groups[group.index]
        known[key] = make_context(rank._device, windows, kernel.contexts, partial(_sparse_constant, rank))
    _ = rank.hccl_context  # which makes a CommContext for each group
    return known[key], rank._contexts[group.index], group.index


def _sparse_constant(rank: RankHandle, size: int, pieces: Pieces, name: str) -> Pointer:
    pointer = rank._zeros_with(size, pieces, name)
    rank._device.contexts.add(pointer._buffer)
    return pointer


def _constant(rank: RankHandle, data: Array, name: str) -> Pointer:
    """Memory that only the host writes, so that reading it is no wait and needs no place in the log."""
    pointer = rank.to_device(data, name=name)
    rank._device.contexts.add(pointer._buffer)
    return pointer
