"""The 950's copies between GM and UB that have more than one loop."""

from itertools import product
from typing import NamedTuple

import numpy as np

from .._engine import Derived, Operand, Source, byte_copy_in
from ..diagnostics import origins
from ..errors import Fault
from ..log.recorder import Step
from ..machine.core import Core
from ..machine.local_memory import BLOCK
from ..machine.op import Op
from ..machine.operand_errors import field
from ..machine.pointer import Pointer
from ..memory.arena import align
from ..memory.pattern import Array, dense, strided
from .definition import MTE2, MTE3, Issued, instruction, variant
from .dma import BYTE, pad_bytes
from .region import Axis, Region
from .settings import Settings, fields, setter
from .vector.element_types import type_of

_MOST_BURSTS, _MOST_BYTES, _MOST_PITCH = 4095, (1 << 21) - 1, (1 << 40) - 1
_ONCE = 1 << 21 | 1
_SIZES = "The turns of two loops around each {}: `inner | outer << 21`. Both start as 1."
_STRIDES = "The pitches of the {} loop of `{}`, in bytes: `in GM | in UB << 40`."
_IN, _OUT = "copy_gm_to_ubuf_align_v2", "copy_ubuf_to_gm_align_v2"

set_loop_size_outtoub = setter("in", _SIZES.format(f"`{_IN}`"), chips="950")
set_loop1_stride_outtoub = setter("in 1", _STRIDES.format("inner", _IN), chips="950")
set_loop2_stride_outtoub = setter("in 2", _STRIDES.format("outer", _IN), chips="950")
set_loop_size_ubtoout = setter("out", _SIZES.format(f"`{_OUT}`"), chips="950")
set_loop1_stride_ubtoout = setter("out 1", _STRIDES.format("inner", _OUT), chips="950")
set_loop2_stride_ubtoout = setter("out 2", _STRIDES.format("outer", _OUT), chips="950")


def _turns(core: Core, way: str, gm: Pointer, ub: Pointer) -> list[tuple[Pointer, Pointer]]:
    settings = core.unit(Settings)
    inner, outer = fields(settings.get(way, _ONCE), 21, 21)
    (gm1, ub1), (gm2, ub2) = (fields(settings.get(f"{way} {loop}", 0), 40, 21) for loop in (1, 2))
    return [
        (gm.view(BYTE) + (i * gm1 + j * gm2), (ub.view(BYTE) + (i * ub1 + j * ub2)).view(ub.dtype))
        for j, i in product(range(outer), range(inner))
    ]


def _bursts(n_burst: int, len_burst: int, ub_pitch: int) -> tuple[int, int, bool]:
    """Their number and length, and whether they follow each other in UB with no filler between them."""
    number, length = field("n_burst", n_burst, _MOST_BURSTS), field("len_burst", len_burst, _MOST_BYTES)
    if number > 1 and ub_pitch != length and ub_pitch % BLOCK:
        raise Fault("ub-pitch", pitch=ub_pitch, length=length)
    return number, length, number > 1 and ub_pitch == length


@instruction(MTE2, spaces={"src": "gm"}, chips="950")
def copy_gm_to_ubuf_align_v2(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, left_pad: int, right_pad: int,
    is_pad: bool, l2_mode: int, src_pitch: int, dst_pitch: int,
) -> None:  # fmt: skip
    """As `copy_gm_to_ubuf_align_b8`, in the loops of `set_loop_size_outtoub`. Pitches run from start to start.

    With `is_pad`, the filler has the value of `set_mov_pad_val` even where there are no pads. If `dst_pitch` is
    `len_burst`, the bursts are packed and have no pads, and only the last is filled up to a block.
    """
    bursts = n_burst, len_burst, src_pitch, dst_pitch
    load_bursts(core, "ub", _turns(core, "in", src, dst), bursts, (left_pad, right_pad), is_pad)


def load_bursts(
    core: Core, space: str, turns: list[tuple[Pointer, Pointer]], bursts: tuple[int, int, int, int],
    pads: tuple[int, int], is_pad: bool,
) -> None:  # fmt: skip
    n_burst, len_burst, src_pitch, dst_pitch = bursts
    number, length, is_packed = _bursts(n_burst, len_burst, dst_pitch)
    field("src_pitch", src_pitch, _MOST_PITCH, -_MOST_PITCH)
    for gm, ub in turns if number and length else ():
        size = type_of("dst", ub).itemsize
        form, gap = (size, space, bool(is_pad)), (dst_pitch - align(length + size * sum(pads), BLOCK)) // BLOCK
        if is_packed:
            target = core.operand("dst", ub, dense(1, align(number * length, BLOCK)), space)
            lowest = gm + min(0, (number - 1) * src_pitch)
            source = Region(core, "src", lowest, length, Axis(number, abs(src_pitch)))
            pad = pad_bytes(core, ub.dtype, size) if is_pad else None
            core.issue(Op(MTE2, (), (target,), _load_packed, (target, source, src_pitch < 0, pad)))
        elif number > 1 and src_pitch >= length and gap >= 0:
            byte_copy_in(*form)(core, ub, gm, 0, number, length, *pads, src_pitch - length, gap)
        else:
            for i in range(number):
                row = (ub.view(BYTE) + i * dst_pitch).view(ub.dtype), gm + i * src_pitch
                byte_copy_in(*form)(core, *row, 0, 1, length, *pads, 0, 0)


def _load_packed(core: Core, step: Step, target: Operand, source: Region, descends: bool, pad: Array | None) -> Source:
    data, loaded_tags, loaded = source.load(core, step)
    order = slice(None, None, -1 if descends else 1)
    values = np.resize(np.zeros(1, BYTE) if pad is None else pad, target.pattern.span)
    tags = np.zeros(len(values), np.uint32)
    values[: data.size] = data[0, order].ravel()
    if loaded_tags is not None:
        tags[: data.size] = loaded_tags[0, order].ravel()
    if pad is None and data.size < len(values):
        tags[data.size :] = core.uninit.source(origins.PADDING.format(_IN), step)
    target.put(values, tags if tags.any() else None)
    return loaded


@instruction(MTE3, spaces={"dst": "gm"}, chips="950")
def copy_ubuf_to_gm_align_v2(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, l2_mode: int,
    dst_pitch: int, src_pitch: int,
) -> None:  # fmt: skip
    """In the current atomic mode, and the loops of `set_loop_size_ubtoout`. See `copy_gm_to_ubuf_align_v2`."""
    number, length, _ = _bursts(n_burst, len_burst, field("src_pitch", src_pitch, _MOST_BYTES))
    dst_pitch = field("dst_pitch", dst_pitch, _MOST_PITCH, -_MOST_PITCH)
    for gm, ub in _turns(core, "out", dst, src) if number and length else ():
        lowest = (gm + min(0, (number - 1) * dst_pitch)).view(dst.dtype)
        target = Region(core, "dst", lowest, length, Axis(number, abs(dst_pitch))).as_destination(core)
        source = core.operand("src", ub, strided(1, (number, src_pitch), (length, 1)))
        core.issue(Op(MTE3, (source,), (), _store_bursts, (target, source, -1 if dst_pitch < 0 else 1)))


def _store_bursts(core: Core, step: Step, target: Region, source: Operand, direction: int) -> None:
    tags = core.uninit.of(source)
    target.store(core, step, source.get(BYTE)[::direction], None if tags is None else tags[::direction])


_NDDMA = "The pitches of this loop of `nddma_out_to_ub_b8`, in elements: `in UB | in GM << 20`."
set_loop0_stride_nddma = setter("nddma 0", _NDDMA, chips="950")
set_loop1_stride_nddma = setter("nddma 1", _NDDMA, chips="950")
set_loop2_stride_nddma = setter("nddma 2", _NDDMA, chips="950")
set_loop3_stride_nddma = setter("nddma 3", _NDDMA, chips="950")
set_loop4_stride_nddma = setter("nddma 4", _NDDMA, chips="950")
set_pad_cnt_nddma = setter("nddma pads", "The left and the right pad of loops 1 to 4, a byte each.", chips="950")
set_pad_val_nddma = setter("nddma value", "The bits of a constant pad of `nddma_out_to_ub_b8`.", chips="950")


class _Loop(NamedTuple):
    number: int
    left: int
    right: int
    dst_pitch: int
    src_pitch: int


def _nddma(
    size: int, core: Core, dst: Pointer, src: Pointer, sid: int, size0: int, size1: int, size2: int, size3: int,
    size4: int, left_pad: int, right_pad: int, pads_with_constant: bool, l2_mode: int,
) -> Issued:  # fmt: skip
    """GM to UB, element by element in five loops, of which loop 0 is the innermost and has the pads given here.

    A pad has the value of `set_pad_val_nddma`, or else that of the nearest element. The unit's cache is not modelled.
    """
    settings = core.unit(Settings)
    pads = [field("left_pad", left_pad, 255), field("right_pad", right_pad, 255)]
    pads += fields(settings.get("nddma pads", 0), *[8] * 8)
    loops: list[_Loop] = []
    for i, number in enumerate((size0, size1, size2, size3, size4)):
        ub, gm = fields(settings.get(f"nddma {i}", 0), 20, 40)
        count = field(f"size{i}", number, (1 << 20) - 1)
        loops.insert(0, _Loop(count, pads[2 * i], pads[2 * i + 1], size * ub, size * gm))
    if not all(loop.number for loop in loops):
        return None
    written = strided(size, *((each.left + each.number + each.right, each.dst_pitch) for each in loops))
    target = core.operand("dst", dst, written, alignment=size)
    # A region has two strided axes, and a third if its elements are consecutive. The other loops are unrolled.
    order = sorted(range(5), key=lambda axis: (loops[axis].src_pitch == size, loops[axis].number))
    axes = [Axis(loops[axis].number, loops[axis].src_pitch) for axis in order]
    length = size * axes.pop().number if axes[-1].pitch == size else size
    starts = (sum(each) for each in product(*([pitch * i for i in range(number)] for number, pitch in axes[:-2])))
    sources = [Region(core, "src", src.view(BYTE) + start, length, axes[-1], axes[-2]) for start in starts]
    constant = settings.get("nddma value", 0) & (1 << 8 * size) - 1 if pads_with_constant else None
    return Op(MTE2, (), (target,), _load_elements, (target, sources, loops, order, constant))


def _load_elements(
    core: Core, step: Step, target: Operand, sources: list[Region], loops: list[_Loop], order: list[int],
    constant: int | None,
) -> Source:  # fmt: skip
    def padded(cells: Array, value: int) -> Array:
        cells = cells.reshape([loops[axis].number for axis in order]).transpose(np.argsort(order))
        widths = [(loop.left, loop.right) for loop in loops]
        if constant is None:
            return np.pad(cells, widths, "edge")
        return np.pad(cells, widths, constant_values=np.array(value, cells.dtype))

    size, parts = target.pattern.itemsize, [source.load(core, step) for source in sources]
    tags = None
    if any(part.tags is not None for part in parts):
        by_byte = np.stack([np.zeros(each.data.shape, np.uint32) if each.tags is None else each.tags for each in parts])
        tags = padded(by_byte.reshape(-1, size).max(axis=1), 0)
    target.put(padded(np.stack([part.data for part in parts]).view(f"u{size}"), constant or 0), tags)
    return Derived([whole for part in parts for whole in part.loads])


nddma_out_to_ub_b8 = variant(_nddma, 1, MTE2, "8-bit elements.", spaces={"src": "gm"}, chips="950")
nddma_out_to_ub_b16 = variant(_nddma, 2, MTE2, "16-bit elements.", spaces={"src": "gm"}, chips="950")
nddma_out_to_ub_b32 = variant(_nddma, 4, MTE2, "32-bit elements.", spaces={"src": "gm"}, chips="950")
nddma_out_to_ub_b64 = variant(_nddma, 8, MTE2, "64-bit elements.", spaces={"src": "gm"}, chips="950")
