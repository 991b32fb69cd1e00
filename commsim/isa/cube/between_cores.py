"""The 950's copies between the L1 of a cube core and the UB of its vector cores."""

from ..._engine import Operand, block_bursts
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.neighbours import Neighbours, write_to
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import strided
from ..definition import MTE1, MTE3, Issued, instruction
from ..dma import BYTE


@instruction(MTE3, spaces={"dst": "l1"}, chips="950")
def copy_ubuf_to_cbuf(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """From a vector core to the L1 of its cube core. The operands are those of `copy_gm_to_ubuf`."""
    owner = core.unit(Neighbours).other(core)
    return _send(core, MTE3, owner, (dst, "l1"), (src, "ub"), block_bursts(n_burst, len_burst, src_gap, dst_gap))


@instruction(MTE1, spaces={"src": "l1"}, chips="950")
def copy_cbuf_to_ubuf(
    core: Core, dst: Pointer, src: Pointer, sub_block: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """From a cube core to the UB of its vector core `sub_block`. The rest is as in `copy_gm_to_ubuf`."""
    owner = core.unit(Neighbours).other(core, field("sub_block", sub_block, 1))
    return _send(core, MTE1, owner, (dst, "ub"), (src, "l1"), block_bursts(n_burst, len_burst, src_gap, dst_gap))


def _send(
    core: Core, pipe: int, owner: Core, dst: tuple[Pointer, str], src: tuple[Pointer, str], bursts: tuple[int, ...]
) -> Issued:
    number, length, src_pitch, dst_pitch = bursts
    if not number or not length:
        return None
    target = core.operand("dst", dst[0], strided(1, (number, dst_pitch), (length, 1)), dst[1])
    source = core.operand("src", src[0], strided(1, (number, src_pitch), (length, 1)), src[1])
    return Op(pipe, (source,), (), _deliver, (owner, target, source))


def _deliver(core: Core, step: Step, owner: Core, target: Operand, source: Operand) -> None:
    write_to(owner, core, step, target, source.get(BYTE), core.uninit.of(source))
