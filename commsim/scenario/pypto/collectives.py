"""pypto's collective cases, as workloads of `commsim.ranks.collectives`."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...runtime.host import Rank
from ...runtime.job import Setup
from .case import Case
from .operation import Arrays, Operation, Tensor, Unsupported

if TYPE_CHECKING:  # a type checker knows the folder by its place in the checkout, and not by its installed name
    from ranks.collectives import DTYPES, protocols, workloads
else:
    from ...ranks.collectives import DTYPES, protocols, workloads

_BLOCKS = 2
_HEAD_COLUMNS = ("batch_size", "seq_len", "num_heads", "kv_lora_rank", "value_head_dim", "output_hidden_size")


class _Collective(Operation):
    tolerance = 1e-3

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        if case.dtype not in DTYPES.values():
            raise Unsupported(f"symmetric tensors are of int32, float32, float16 or bfloat16, and not {case.dtype}")
        self._workload = workload = self._read()
        output = workload.layouts[-1].output
        if (stated := case.shape("output_shape", output)) != output:
            raise InputError(f"`output_shape` is {list(stated)}, but these inputs give {list(output)}")
        tolerance = 0 if case.dtype == np.int32 else self.tolerance
        self.inputs = [Tensor(name, shape, case.dtype) for name, shape in workload.inputs.items()]
        self.outputs = [Tensor(name, shape, case.dtype, tolerance) for name, shape in workload.outputs.items()]

    @abstractmethod
    def _read(self) -> workloads.Workload: ...

    def _layout(self, kind: protocols.Kind) -> protocols.Layout:
        case, shape = self.case, self.case.shape("input_shape")
        return protocols.Layout(kind, case.ranks, shape, case.dtype, case.shape("tile_shape", shape), _BLOCKS)

    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        return self._workload.expect(inputs)

    def prepare(self, inputs: list[Arrays], setup: Setup) -> None:
        self._workload.check(setup)

    def run(self, rank: Rank, inputs: Arrays) -> Arrays:
        return self._workload.open(rank)(inputs)


class _AllGather(_Collective):
    tolerance = 0

    def _read(self) -> workloads.Workload:
        return workloads.Single(self._layout("all-gather"))


class _ReduceScatter(_Collective):
    def _read(self) -> workloads.Workload:
        return workloads.Single(self._layout("reduce-scatter"))


class _AllReduce(_Collective):
    def _read(self) -> workloads.Workload:
        return workloads.Single(self._layout("all-reduce-two-shot" if self.case.flag("use_two_shot") else "all-reduce"))


class _AllReduceAddAllReduce(_Collective):
    def _read(self) -> workloads.Workload:
        return workloads.ReduceTwice(self._layout("all-reduce"))


class _AllGatherAttnPostReduceScatter(_Collective):
    tolerance = 0.1

    def _read(self) -> workloads.Workload:
        return workloads.Attention(
            workloads.Heads(*map(self.case.number, _HEAD_COLUMNS)), self.case.ranks, self.case.dtype, _BLOCKS
        )


OPERATIONS: dict[str, type[Operation]] = {
    "AllGather": _AllGather,
    "ReduceScatter": _ReduceScatter,
    "AllReduce": _AllReduce,
    "AllReduceAddAllReduce": _AllReduceAddAllReduce,
    "AllGatherAttnPostReduceScatter": _AllGatherAttnPostReduceScatter,
}
