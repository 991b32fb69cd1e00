"""AllGather, ReduceScatter, one-shot and two-shot AllReduce, and pypto's two composite cases, on `commsim.shmem`.

Upstream's collectives need fresh windows. These can be repeated: each call starts with a barrier that follows the
clearing of the block, and two-shot ends with one that follows the fetches. A core signals once for all its tiles, where
upstream signals each.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np
from ml_dtypes import bfloat16
from msgspec import Struct
from msgspec.structs import asdict

from commsim import InputError, Rank, Setup

from .protocols import Kind, Layout
from .workloads import Arrays, Attention, Heads, ReduceTwice, Single, Workload

MOST_BYTES = 4 << 30
"""Of the tensors of all ranks and repeats together."""
MOST_REPEATS = 1000
DTYPES: dict[str, np.dtype] = {
    "int32": np.dtype(np.int32),
    **dict.fromkeys(("fp32", "float32"), np.dtype(np.float32)),
    **dict.fromkeys(("fp16", "float16"), np.dtype(np.float16)),
    **dict.fromkeys(("bf16", "bfloat16"), np.dtype(bfloat16)),
}


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    """The tensors of all ranks and repeats may take 4 GiB. Too small a window is refused, with the size needed."""

    operation: Kind | Literal["all-reduce-add-all-reduce", "attention"] = "all-reduce"
    """Or `all-gather`, `reduce-scatter`, `all-reduce-two-shot`, `all-reduce-add-all-reduce` or `attention`."""
    rows: int = 64
    """With `columns`, each rank's input. For `reduce-scatter` they must divide evenly among the ranks."""
    columns: int = 256
    tile: tuple[int, int] | None = None
    """`[rows, columns]` of one put; by default a band for each core. It grows if it would give more than 1024 tiles."""
    dtype: str = "bf16"
    """`int32`, `fp32`, `fp16` or `bf16`. 16-bit floats are summed in fp32, and narrowed once, to nearest even."""
    repeats: int = 1
    """Calls on the same windows, with new data and no host barrier between them; up to 1000."""
    blocks: int = 2
    """The cores that share the tiles."""
    data_seed: int = 0
    batch: int = 8
    """This and the next five are the sizes of `attention`."""
    seq: int = 1
    heads: int = 4
    lora: int = 64
    value: int = 32
    hidden: int = 64

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"`dtype` is `{self.dtype}`; choose from int32, fp32, fp16, bf16")
        for key, value in asdict(self).items():
            least = 0 if key == "data_seed" else 1
            if not isinstance(value, str | None) and np.min(value) < least:
                raise InputError(f"`{key}` is {value}, but must be {least} or more")
        if self.repeats > MOST_REPEATS:
            raise InputError(f"`repeats` is {self.repeats}, but the limit is {MOST_REPEATS}")


@dataclass(frozen=True)
class Plan:
    params: Params
    workload: Workload
    inputs: list[list[Arrays]]
    """By repeat, and then by rank; and so is `expected`."""
    expected: list[list[Arrays]]


def prepare(params: Params, setup: Setup) -> Plan:
    """The inputs are small integers, whose sums are exact in any order, so results are compared exactly."""
    if params.blocks > setup.chip.vector_cores:
        raise InputError(f"`blocks` is {params.blocks}, but a {setup.chip.name} has {setup.chip.vector_cores} cores")
    workload = _workload(params, setup.ranks)
    tensors = sum(map(prod, [*workload.inputs.values(), *workload.outputs.values()])) * workload.dtype.itemsize
    if (size := setup.ranks * (params.repeats * tensors + workload.window_bytes)) > MOST_BYTES:
        raise InputError(f"the tensors take {size} bytes in all, but the limit is {MOST_BYTES}; lower their sizes")
    workload.check(setup)
    random, bound = np.random.default_rng(params.data_seed), 2 if params.operation == "attention" else 250

    def draw(shape: tuple[int, ...]) -> np.ndarray:
        return random.integers(-bound, bound + 1, shape, np.int16).astype(workload.dtype)

    inputs = [
        [{name: draw(shape) for name, shape in workload.inputs.items()} for _ in range(setup.ranks)]
        for _ in range(params.repeats)
    ]
    with np.errstate(all="ignore"):
        return Plan(params, workload, inputs, [workload.expect(each) for each in inputs])


def main(rank: Rank, plan: Plan) -> None:
    """Nothing but the collective's own signals keeps one repeat apart from the next."""
    run = plan.workload.open(rank)
    for repeat, (inputs, expected) in enumerate(zip(plan.inputs, plan.expected, strict=True)):
        for name, found in run(inputs[rank.id]).items():
            wanted = expected[rank.id][name]
            if len(wrong := np.argwhere((found != wanted) & ~(np.isnan(found) & np.isnan(wanted)))):
                at = tuple(wrong[0].tolist())
                rank.mismatch(
                    name, f"in repeat {repeat}, {name}{list(at)} is {found[at]}, not {wanted[at]}; {len(wrong)} differ"
                )


def summarize(plan: Plan, outputs: list[None]) -> dict[str, Any]:
    first = plan.workload.layouts[0]
    return {
        "operation": plan.params.operation,
        "repeats": plan.params.repeats,
        "tile": list(first.tiles()[0].shape),
        "window_bytes_needed": plan.workload.window_bytes,
    }


def _workload(params: Params, ranks: int) -> Workload:
    dtype, shape = DTYPES[params.dtype], (params.rows, params.columns)
    if params.operation == "attention":
        sizes = Heads(params.batch, params.seq, params.heads, params.lora, params.value, params.hidden)
        return Attention(sizes, ranks, dtype, params.blocks)
    if params.operation == "all-reduce-add-all-reduce":
        return ReduceTwice(Layout("all-reduce", ranks, shape, dtype, params.tile, params.blocks))
    return Single(Layout(params.operation, ranks, shape, dtype, params.tile, params.blocks))
