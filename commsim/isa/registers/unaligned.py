"""Loads and stores of registers at any address. UB still works in blocks, so an `UnalignReg` holds the part of one."""

import numpy as np

from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...machine.vector_registers import EVERYWHERE, VECTOR_REG_WIDTH, Lineage, RegTensor
from ..definition import V, instruction
from .load_store import EACH_BYTE, Place, load_bytes, place_of, store_bytes
from .rearranging import Squeezed
from .register_checks import common_type, require
from .vector_function import Function, running

EXPORTS = ["UnalignReg"]


class UnalignReg:
    """For one run of unaligned loads, or of stores."""

    def __init__(self) -> None:
        self._block = -1
        """For loads: the number of the block that it holds."""
        self._held: list[tuple[Place, RegTensor, int, int]] = []
        """For stores: registers, each with the range of its bytes that has yet to reach UB."""


def _operands(core: Core, state: UnalignReg, name: str, pointer: Pointer) -> tuple[Function, Place]:
    require("state", state, UnalignReg)
    return running(core), place_of(core, name, pointer, pointer.dtype.itemsize if isinstance(pointer, Pointer) else 1)


@instruction(V, chips="950")
def LoadUnAlignPre(core: Core, state: UnalignReg, src: Pointer) -> None:
    """Start a run of loads at `src`."""
    state._block = _operands(core, state, "src", src)[1].start // BLOCK


@instruction(V, chips="950")
def LoadUnAlign(core: Core, dst: RegTensor, state: UnalignReg, src: Pointer, stride: int | None = None) -> None:
    """Fill a register from `src`. The run goes on `stride` elements further, or else after this register."""
    function, at = _operands(core, state, "src", src)
    common_type((), dst=dst)
    if at.start % BLOCK and state._block != at.start // BLOCK:
        raise Fault("unaligned-load-unprimed")
    step = VECTOR_REG_WIDTH if stride is None else field("stride", stride, (1 << 32) - 1) * src.dtype.itemsize
    state._block = (at.start + step) // BLOCK
    function.run(load_bytes, at, EACH_BYTE, dst, Lineage(), [dst])


@instruction(V, chips="950")
def StoreUnAlign(core: Core, dst: Pointer, src: RegTensor, state: UnalignReg, count: int) -> None:
    """Store the first `count` elements. What lies beyond the last whole block waits for the next store of the run."""
    function, at = _operands(core, state, "dst", dst)
    size = common_type((), src=src).itemsize
    function.run(_append, at, src, state, size * field("count", count, VECTOR_REG_WIDTH // size))


@instruction(V, chips="950")
def StoreSqueezed(core: Core, dst: Pointer, src: RegTensor, state: UnalignReg, advances: bool = True) -> None:
    """`StoreUnAlign` of the lanes that the last `Squeeze` counted, after those that AR counted before them.

    Unless it `advances`, AR goes back to that place.
    """
    function, at = _operands(core, state, "dst", dst)
    common_type((), src=src)
    function.run(_append_squeezed, at, src, state, advances)


@instruction(V, chips="950")
def StoreUnAlignPost(core: Core, state: UnalignReg) -> None:
    """End a run of stores, and store what still waits."""
    require("state", state, UnalignReg)
    running(core).run(_flush, state, 1 << 62)


def _append_squeezed(function: Function, at: Place, src: RegTensor, state: UnalignReg, advances: bool) -> None:
    squeezed = function.core.unit(Squeezed)
    _append(function, at._replace(start=at.start + squeezed.total - squeezed.last), src, state, squeezed.last)
    if not advances:
        squeezed.total -= squeezed.last
        squeezed.publish(function.core)


def _append(function: Function, at: Place, src: RegTensor, state: UnalignReg, length: int) -> None:
    if state._held and (last := state._held[-1])[0].start + last[3] != at.start:
        raise _fault(Fault("unaligned-store-interrupted", instruction=at.instruction), at)
    if length:
        copy = RegTensor(src.dtype)
        function.write(copy, *function.read(src, at.site))
        copy._cell.accesses = src._cell.accesses
        state._held.append((at, copy, 0, length))
    _flush(function, state, (at.start + length) // BLOCK * BLOCK)
    if waiting := sum(high - low for _, _, low, high in state._held):
        function.unfinished[state] = _fault(Fault("unaligned-store-unfinished", bytes=waiting), at)


def _flush(function: Function, state: UnalignReg, end: int) -> None:
    """Store the bytes that lie before the address `end`."""
    held, state._held = state._held, []
    function.unfinished.pop(state, None)
    for at, register, low, high in held:
        cut = min(max(end - at.start, low), high)
        places = np.where((low <= EACH_BYTE) & (cut > EACH_BYTE), EACH_BYTE, -1)
        store_bytes(function, at, places, register, EVERYWHERE, Lineage(), [register])
        state._held += [(at, register, cut, high)] * (cut < high)


def _fault(fault: Fault, at: Place) -> Fault:
    fault.site, fault.pipe = at.site, V
    return fault
