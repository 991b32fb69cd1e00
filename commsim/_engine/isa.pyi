"""The hot instructions, and the call path that all instructions share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..isa.vector.lanes import Layout
from ..machine.pipeline import Issuing
from ..memory.pattern import Array
from .machine import Core, Operand, Pointer

class Body:
    def __call__(self, core: Core, /, *operands: object) -> None: ...

class Instruction:
    issuing: Issuing
    def __init__(
        self,
        body: Callable[..., Any],
        bind: Callable[..., tuple[Any, ...]] | None,
        check_chip: Callable[[Any], None] | None,
        is_hardware: bool,
        issues: bool,
    ) -> None: ...
    def __call__(self, *operands: Any, **named: Any) -> Any: ...

set_flag: Body
wait_flag: Body
pipe_barrier: Body
set_vector_mask: Body
set_mask_count: Body
set_mask_norm: Body
block_copy_in: Body
block_copy_out: Body

def byte_copy_in(itemsize: int, space: str, always_pads: bool, /) -> Body: ...
def byte_copy_out(itemsize: int, /) -> Body: ...
def timeline_of(core: Core, pipe: int) -> int: ...
def block_bursts(n_burst: int, len_burst: int, src_gap: int, dst_gap: int, /) -> tuple[int, int, int, int]:
    """The number of bursts, and in bytes their length and their pitch in the source and the destination."""

class Elementwise:
    def __init__(self, row: object, operands: Sequence[str], reads_dst: bool, /) -> None: ...
    def body(self, has_scalar: bool, /) -> Body: ...
    def issue(
        self,
        core: Core,
        pointers: tuple[Pointer, ...],
        repeat: int,
        steps: tuple[int, ...],
        scalars: tuple[Any, ...] = (),
    ) -> None:
        """`steps` holds each operand's block stride, then each one's repeat stride."""
    def check(
        self, core: Core, pointers: tuple[Pointer, ...], repeat: int, steps: tuple[int, ...]
    ) -> tuple[list[Operand], tuple[Layout, ...]]:
        """The operands of a call and their layouts; none if no lane is enabled."""

def fold_rows(
    combine: np.ufunc, values: Array, count: int, width: int, neutral: Any, after_level: Callable[[Array], Array] | None
) -> Array: ...
def bf16_to_f32(values: Array, dtype: np.dtype, /) -> Array: ...
def f16_to_f32(values: Array, dtype: np.dtype, /) -> Array: ...
def f32_to_bf16_even(values: Array, dtype: np.dtype, /) -> Array: ...
def f32_to_bf16_away(values: Array, dtype: np.dtype, /) -> Array: ...
