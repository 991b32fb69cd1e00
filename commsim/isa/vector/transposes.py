"""Transposes of sixteen blocks, and the registers that hold their addresses. The mask is ignored."""

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, strided
from ..definition import Issued, V, instruction, variant
from .element_types import BYTE, dtypes, type_of
from .lanes import MOST_REPEATS

CONSTANTS = {"ub_addr8_t": r"VA\d"}
VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 = range(8)
_SIDE = 16
_HALVES = dtypes("u16 s16 f16 bf16")


class _Addresses(dict[int, tuple[Pointer, ...]]):
    """By register."""


@instruction(V, types={"dst": _HALVES, "src": _HALVES})
def vtranspose(core: Core, dst: Pointer, src: Pointer) -> Issued:
    """Transpose 16 by 16 elements of 16 bits. It may work in place."""
    square = strided(2, (_SIDE, BLOCK), (_SIDE, 2))
    type_of("dst", dst, _HALVES), type_of("src", src, _HALVES)
    target, source = core.operand("dst", dst, square), core.operand("src", src, square)
    return Op(V, (source,), (target,), _transpose, (target, source))


def _transpose(core: Core, step: Step, target: Operand, source: Operand) -> None:
    tags = core.uninit.of(source)
    target.put(source.get(_HALVES[0]).T.copy(), None if tags is None else tags.T)


@instruction()
def set_va_reg_sb(
    core: Core, number: int,
    a0: Pointer, a1: Pointer, a2: Pointer, a3: Pointer, a4: Pointer, a5: Pointer, a6: Pointer, a7: Pointer,
) -> None:  # fmt: skip
    """Put the addresses of eight blocks into one of VA0 to VA7. In C++, they may also be one array of numbers."""
    core.unit(_Addresses)[field("number", number, VA7)] = a0, a1, a2, a3, a4, a5, a6, a7


def _across_blocks(
    size: int, core: Core, dst: int, src: int, repeat: int, dst_rep: int, src_rep: int,
    dst_high: bool = False, src_high: bool = False,
) -> Issued:  # fmt: skip
    """`dst` and `src` each name the first of two address registers, and so 16 blocks.

    Each element of the first source block, with the same element of the other 15, becomes a row of the result.
    Each further repeat moves on by the strides, which count blocks. A single repeat starts one stride on.
    """
    if not field("repeat", repeat, MOST_REPEATS):
        return None
    targets = _blocks(core, "dst", dst, size, repeat, dst_rep, dst_high)
    sources = _blocks(core, "src", src, size, repeat, src_rep, src_high)
    return Op(V, sources, targets, _exchange, (targets, sources, np.dtype(f"u{size}")))


def _blocks(
    core: Core, name: str, first: int, size: int, repeat: int, stride: int, is_high: bool
) -> tuple[Operand, ...]:
    registers, pitch = core.unit(_Addresses), BLOCK * field(f"{name}_rep", stride, 65535)
    numbers = field(name, first, VA6), first + 1
    if missing := [each for each in numbers if each not in registers]:
        raise Fault("address-register-unset", number=missing[0])
    length = _SIDE if size == 1 else BLOCK
    start = pitch * (repeat == 1) + _SIDE * (size == 1 and bool(is_high))
    pattern = strided(size, (repeat, pitch), (length // size, size))
    blocks = (block.view(BYTE) + start for number in numbers for block in registers[number])
    return tuple(core.operand(name, block, pattern, alignment=length) for block in blocks)


def _exchange(
    core: Core, step: Step, targets: tuple[Operand, ...], sources: tuple[Operand, ...], dtype: np.dtype
) -> None:
    def turned(blocks: list[Array]) -> Array:
        return np.stack(blocks, axis=2).reshape(len(blocks[0]), _SIDE, -1).swapaxes(0, 1)

    values, found = turned([each.get(dtype) for each in sources]), [core.uninit.of(each) for each in sources]
    tags = turned([np.zeros(sources[0].pattern.shape, np.uint32) if each is None else each for each in found])
    for target, block, block_tags in zip(targets, values, tags, strict=True):
        target.put(block, block_tags if block_tags.any() else None)


scatter_vnchwconv_b8 = variant(
    _across_blocks, 1, V, "8-bit elements, from and to the low or the high halves of blocks."
)
scatter_vnchwconv_b16 = variant(_across_blocks, 2, V, "16-bit elements.")
scatter_vnchwconv_b32 = variant(_across_blocks, 4, V, "32-bit elements; a row fills two blocks.")
