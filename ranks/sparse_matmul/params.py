"""The scenario's parameters, their checks, and upstream's tiling."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from commsim import InputError, Setup

MOST_ELEMENTS, MOST_PRODUCTS = 1 << 24, 1 << 23
_TYPES = {"fp32": "float32", "fp16": "float16"}
_LEAST_OUTPUT_PER_CORE = 4096


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    """y[m, p] = A[m, n] @ X[n, p], where A is sparse."""

    m: int = 192
    """Any of the three sizes may be 0."""
    n: int = 160
    p: int = 48
    nnz: int | None = None
    """How many entries A has, drawn with repeats; by default a twentieth of its size."""
    indices: list[tuple[int, int]] | None = None
    """A's entries as `[row, column]` pairs, in place of drawn ones. One outside the shape is refused."""
    dtype: Literal["fp32", "fp16", "int32", "float32", "float16"] = "fp32"
    """Or `int32`, or `fp16`, which is summed in float32."""
    index_dtype: Literal["int32", "int64"] = "int32"
    """Or `int64`."""
    adjoint_a: bool = False
    """Whether A is stored transposed."""
    adjoint_b: bool = False
    threads: int = 2048
    """In a block."""
    data_seed: int = 0

    def __post_init__(self) -> None:
        limits = dict.fromkeys(("m", "n", "p", "nnz"), (0, MOST_ELEMENTS)) | {
            "threads": (1, 2048),
            "data_seed": (0, 1 << 63),
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise InputError(f"`{name}` is {value}, but must be from {least} to {most}")
        if self.indices is not None and self.nnz not in (None, len(self.indices)):
            raise InputError(f"`nnz` is {self.nnz}, but `indices` has {len(self.indices)} entries; leave `nnz` out")


@dataclass(frozen=True)
class Plan:
    params: Params
    nnz: int
    dtype: np.dtype
    sparse_shape: tuple[int, int]
    """As A is stored."""
    output_cores: int
    """These clear y, and convert it from float32 if it is float16; each has `share` consecutive elements."""
    share: int
    tile: int
    compute_cores: int

    @property
    def blocks(self) -> int:
        return max(self.output_cores, self.compute_cores, 1)


def prepare(params: Params, setup: Setup) -> Plan:
    m, n, p, cores = params.m, params.n, params.p, setup.chip.vector_cores
    nnz = len(params.indices) if params.indices is not None else -(-m * n // 20) if params.nnz is None else params.nnz
    shape = (n, m) if params.adjoint_a else (m, n)
    for number, index in enumerate(params.indices or ()):
        if not all(0 <= each < size for each, size in zip(index, shape, strict=True)):
            raise InputError(
                f"`indices`[{number}] is {list(index)}, which is outside the sparse shape {list(shape)}; indices count "
                "from 0, and are swapped under `adjoint_a`"
            )
    if nnz > m * n:
        raise InputError(f"`nnz` is {nnz}, but a sparse matrix of {m} x {n} has at most {m * n} entries")
    sizes = {"m * p": (m * p, MOST_ELEMENTS), "n * p": (n * p, MOST_ELEMENTS), "nnz * p": (nnz * p, MOST_PRODUCTS)}
    for name, (size, most) in sizes.items():
        if size > most:
            raise InputError(f"{name} is {size}, but at most {most} is emulated; lower `p` or the other")
    output_cores = min(-(-m * p // _LEAST_OUTPUT_PER_CORE), cores)
    share = -(-m * p // max(output_cores, 1))
    tile = min(share, (setup.chip.ub - 65536) // 128 * 8)
    dtype = np.dtype(_TYPES.get(params.dtype, params.dtype))
    return Plan(params, nnz, dtype, shape, output_cores, share, tile, min(-(-nnz * p // params.threads), cores))
