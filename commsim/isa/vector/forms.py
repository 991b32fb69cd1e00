"""The signatures of element-wise instructions."""

from collections.abc import Sequence
from typing import Any

from ...machine.core import Core
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from .element_types import scalar_of, type_of, vector_core
from .elementwise import BINARY_STRIDES, Elementwise


class Binary(Elementwise):
    operands = ("dst", "src0", "src1")
    most_strides = BINARY_STRIDES

    def __call__(
        self, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
        dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
    ) -> None:  # fmt: skip
        self.run(vector_core(), (dst, src0, src1), repeat, (dst_blk, src0_blk, src1_blk, dst_rep, src0_rep, src1_rep))


class Unary(Elementwise):
    def __call__(
        self, dst: Pointer, src: Pointer, repeat: int, dst_blk: int, src_blk: int, dst_rep: int, src_rep: int
    ) -> None:
        core = vector_core()
        self.run(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), self.settings(core))

    def settings(self, core: Core) -> Sequence[Any]:
        """What else `function` takes from the core, at issue."""
        return ()


class WithScalar(Elementwise):
    def __call__(
        self, dst: Pointer, src: Pointer, scalar: float, repeat: int,
        dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
    ) -> None:  # fmt: skip
        core = vector_core()
        value = scalar_of(self.name, scalar, type_of(self.name, "src", src))
        self.run(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), (value,))


class Shift(Elementwise):
    def __call__(
        self, dst: Pointer, src: Pointer, shift: int, repeat: int,
        dst_blk: int, src_blk: int, dst_rep: int, src_rep: int, round_en: bool = False,
    ) -> None:  # fmt: skip
        """`shift` is at most the type's width. `round_en` adds the last bit that a signed right shift drops."""
        core = vector_core()
        shift = field(self.name, "shift", shift, 8 * type_of(self.name, "src", src).itemsize)
        self.run(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), (shift, bool(round_en)))

    def is_bitwise(self, *scalars: Any) -> bool:
        """Unless it rounds, which carries."""
        _, rounds = scalars
        return not rounds


class Fill(Elementwise):
    operands = ("dst",)

    def __call__(
        self, dst: Pointer, scalar: float, repeat: int, dst_blk: int, src_blk: int, dst_rep: int, src_rep: int
    ) -> None:
        """The two source strides have no effect."""
        core = vector_core()
        value = scalar_of(self.name, scalar, type_of(self.name, "dst", dst))
        self.run(core, (dst,), repeat, (dst_blk, dst_rep), (value,))
