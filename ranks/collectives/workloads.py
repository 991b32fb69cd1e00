"""What pypto's collective cases compute: one collective, or two with arithmetic in between.

Tensors have the names that they have in upstream's golden folders.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from commsim import InputError, Pointer, Rank, Setup
from commsim.shmem import Tensor

from . import reference
from .compute import Product, double, multiply
from .protocols import Collective, Layout

Arrays = dict[str, NDArray[Any]]
Shapes = dict[str, tuple[int, ...]]
Step = Callable[[dict[str, Pointer]], None]
STATUS_BYTES = 1 << 20


class Workload(ABC):
    layouts: list[Layout]
    """One for each set of windows."""
    inputs: Shapes
    outputs: Shapes

    @property
    def dtype(self) -> np.dtype:
        return self.layouts[0].dtype

    @property
    def window_bytes(self) -> int:
        return sum(layout.window_bytes for layout in self.layouts)

    @abstractmethod
    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        """Every rank's outputs, by the NumPy reference."""

    @abstractmethod
    def _bind(self, rank: Rank) -> Step:
        """Allocate the windows, and return what fills the outputs from the inputs."""

    def check(self, setup: Setup) -> None:
        if self.window_bytes > setup.window_bytes:
            raise InputError(
                f"the collective needs a window of {self.window_bytes} bytes, and has {setup.window_bytes}; "
                f"run with --window-bytes {self.window_bytes} (on an NPU, HCCL_BUFFSIZE={-(-self.window_bytes >> 20)})"
            )
        if (signals := sum(layout.status_bytes for layout in self.layouts)) > STATUS_BYTES:
            raise InputError(
                f"the signals take {signals} bytes, but the status window has {STATUS_BYTES}; lower `blocks`"
            )

    def open(self, rank: Rank) -> Callable[[Arrays], Arrays]:
        """On every rank. The result runs the workload, and may be called again on the same windows."""
        step = self._bind(rank)

        def run(inputs: Arrays) -> Arrays:
            tensors = {name: rank.to_device(inputs[name], name=name) for name in self.inputs}
            tensors |= {name: rank.empty(shape, self.dtype, name=name) for name, shape in self.outputs.items()}
            step(tensors)
            return {name: rank.to_host(tensors[name]) for name in self.outputs}

        return run


class Single(Workload):
    def __init__(self, layout: Layout) -> None:
        if layout.kind == "reduce-scatter":
            _require_even("the number of rows", layout.shape[0], layout.ranks)
        self.layouts, self.inputs, self.outputs = [layout], {"input": layout.shape}, {"output": layout.output}

    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        results = reference.COLLECTIVES[self.layouts[0].kind]([each["input"] for each in inputs])
        return [{"output": result} for result in results]

    def _bind(self, rank: Rank) -> Step:
        collective = Collective(rank, rank.world, self.layouts[0])
        return lambda tensors: collective(tensors["input"], tensors["output"])


class ReduceTwice(Workload):
    """AllReduce, double, and AllReduce again on the same windows."""

    def __init__(self, layout: Layout) -> None:
        self.layouts, self.inputs, self.outputs = [layout], {"input": layout.shape}, {"out": layout.shape}

    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        return [{"out": result} for result in reference.reduce_twice([each["input"] for each in inputs])]

    def _bind(self, rank: Rank) -> Step:
        (layout,) = self.layouts
        all_reduce = Collective(rank, rank.world, layout)
        summed = rank.empty(layout.shape, layout.dtype)
        doubled = rank.empty(layout.shape, layout.dtype)

        def step(tensors: dict[str, Pointer]) -> None:
            all_reduce(tensors["input"], summed)
            rank.launch(double, summed, doubled, layout.shape[0] * layout.shape[1], blocks=layout.blocks)
            all_reduce(doubled, tensors["out"])

        return step


@dataclass(frozen=True)
class Heads:
    """The sizes of the attention case."""

    batch: int
    seq: int
    heads: int
    lora: int
    value: int
    hidden: int


class Attention(Workload):
    """AllGather, a product for each head, the output projection, and ReduceScatter."""

    def __init__(self, sizes: Heads, ranks: int, dtype: np.dtype, blocks: int) -> None:
        if dtype.kind == "i":
            raise InputError(f"the dtype is {dtype}, but the attention case multiplies floats; use bfloat16")
        self._sizes, tokens = sizes, sizes.batch * sizes.seq
        _require_even("the batch size times the sequence length", tokens, ranks)
        gather = Layout("all-gather", ranks, (tokens * sizes.heads // ranks, sizes.lora), dtype, None, blocks)
        scatter = replace(gather, kind="reduce-scatter", shape=(tokens, sizes.hidden))
        self.layouts, self.outputs = [gather, scatter], {"rs_out": scatter.output}
        self.inputs = {
            "ag_in": gather.shape,
            "w_lora": (sizes.heads, sizes.lora, sizes.value),
            "w_out": (sizes.heads * sizes.value, sizes.hidden),
        }

    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        by_name = ([each[name] for each in inputs] for name in self.inputs)
        return [{"rs_out": result} for result in reference.attention(self._sizes.batch, *by_name)]

    def _bind(self, rank: Rank) -> Step:
        gather, scatter = self.layouts
        all_gather = Collective(rank, rank.world, gather, "gather_block")
        reduce_scatter = Collective(rank, rank.world, scatter, "sum_block")
        joined_shape = (scatter.shape[0], self._sizes.heads * self._sizes.value)
        gathered = rank.empty(gather.output, self.dtype)
        joined = rank.empty(joined_shape, self.dtype)
        projected = rank.empty(scatter.shape, self.dtype)
        on_cubes = partial(rank.launch, multiply, blocks=gather.blocks, kind="cube")

        def step(tensors: dict[str, Pointer]) -> None:
            all_gather(tensors["ag_in"], gathered)
            on_cubes(self._head_products(gathered, tensors["w_lora"], joined))
            weight = Tensor(tensors["w_out"], self.inputs["w_out"])
            on_cubes([Product(Tensor(projected, scatter.shape), Tensor(joined, joined_shape), weight)])
            reduce_scatter(projected, tensors["rs_out"])

        return step

    def _head_products(self, gathered: Pointer, weights: Pointer, joined: Pointer) -> list[Product]:
        """`gathered` is [batch, heads, seq, lora], and `joined` is [batch, seq, heads, value].

        One product takes a head's rows along the batch or along the sequence, whichever is longer.
        """
        s = self._sizes
        batch = (s.batch, s.heads * s.seq * s.lora, s.seq * s.heads * s.value)
        seq = (s.seq, s.lora, s.heads * s.value)
        (times, a_step, c_step), (rows, a_pitch, c_pitch) = sorted([batch, seq])
        return [
            Product(
                Tensor(joined + head * s.value + i * c_step, (rows, s.value), c_pitch),
                Tensor(gathered + head * s.seq * s.lora + i * a_step, (rows, s.lora), a_pitch),
                Tensor(weights + head * s.lora * s.value, (s.lora, s.value)),
            )
            for head in range(s.heads)
            for i in range(times)
        ]


def _require_even(what: str, rows: int, ranks: int) -> None:
    if rows % ranks:
        raise InputError(f"{what} is {rows}, which {ranks} ranks cannot share evenly; make it a multiple of {ranks}")
