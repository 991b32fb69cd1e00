"""The signatures of element-wise instructions. Calling a form defines one instruction that has it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, Protocol, Unpack

from ...machine.core import Core
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ..definition import AscendC, P, Traits, V, compiled, variant
from .element_types import ALL_TYPES, dtypes, type_of
from .elementwise import Elementwise


class Define(Protocol[P]):
    def __call__(self, row: Elementwise, meaning: str, **traits: Unpack[Traits]) -> Callable[P, None]: ...


def _in_engine(declared: Callable[P, None], has_scalar: bool = False) -> Define[P]:
    return lambda row, meaning, **traits: compiled(row.engine.body(has_scalar), V, meaning, **traits)(declared)


def _in_python(body: Callable[Concatenate[Elementwise, Core, P], None]) -> Define[P]:
    return lambda row, meaning, **traits: variant(body, row, V, meaning, **traits)


@dataclass(frozen=True)
class Form(Generic[P]):
    define: Define[P]
    operands: tuple[str, ...]
    family: str
    """Of its Ascend C calls."""

    def __call__(
        self, function: Callable[..., Any], types: str, meaning: str, ascend_c: str = "",
        on_950: str = "", sources: str = "", **traits: bool,
    ) -> Callable[P, None]:  # fmt: skip
        """`function` and `traits` are as `Elementwise` takes them. `ascend_c` names the call that issues it.

        The 950 also takes the types `on_950`. With no other types, the instruction is the 950's alone.
        """
        more = ALL_TYPES if on_950 == "all" else dtypes(on_950)
        row = Elementwise(function, self.operands, dtypes(types), more, dtypes(sources), **traits)
        meaning += " An f32 `dst` also takes f16 sources." * row.widens
        meaning += f" Types: {', '.join((types or on_950).split())}"
        meaning += f", from {' or '.join(sources.split())}" * bool(sources)
        meaning += f"; on the 950 also {', '.join(on_950.split())}" * bool(types and on_950) + "."
        taken = {name: row.sources if name != "dst" and sources else row.types or more for name in self.operands}
        call = AscendC(self.family, (ascend_c,)) if ascend_c else None
        return self.define(row, meaning, types=taken, ascend_c=call, chips="all" if types else "950")


def _binary(
    dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
) -> None:  # fmt: skip
    ...


def _narrowing(
    row: Elementwise, core: Core, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int, high: bool = False,
) -> None:  # fmt: skip
    """Lanes and the mask follow the sources, and the results are packed. `high` must be false."""
    field("high", high, 0)
    row.engine.issue(core, (dst, src0, src1), repeat, (dst_blk, src0_blk, src1_blk, dst_rep, src0_rep, src1_rep))


def _unary(
    dst: Pointer, src: Pointer, repeat: int,
    dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
) -> None:  # fmt: skip
    ...


def _with_scalar(
    dst: Pointer, src: Pointer, scalar: float, repeat: int,
    dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
) -> None:  # fmt: skip
    ...


def _shift(
    row: Elementwise, core: Core, dst: Pointer, src: Pointer, shift: int, repeat: int,
    dst_blk: int, src_blk: int, dst_rep: int, src_rep: int, round_en: bool = False,
) -> None:  # fmt: skip
    """`shift` is at most the type's width. `round_en` adds the last bit that a signed right shift drops."""
    shift = field("shift", shift, 8 * type_of("src", src).itemsize)
    row.engine.issue(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), (shift, bool(round_en)))


def _fill(
    dst: Pointer, scalar: float, repeat: int,
    dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
) -> None:  # fmt: skip
    """The two source strides have no effect."""


binary = Form(_in_engine(_binary), ("dst", "src0", "src1"), "BINARY")
narrowing = Form(_in_python(_narrowing), ("dst", "src0", "src1"), "")
unary = Form(_in_engine(_unary), ("dst", "src"), "UNARY")
with_scalar = Form(_in_engine(_with_scalar, has_scalar=True), ("dst", "src"), "WITH_SCALAR")
shift = Form(_in_python(_shift), ("dst", "src"), "WITH_SCALAR")
fill = Form(_in_engine(_fill, has_scalar=True), ("dst",), "")
