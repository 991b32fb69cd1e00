"""Load3D: a feature map in L1 becomes the matrix that a convolution multiplies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._engine import Operand
from ...diagnostics import origins
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.arena import align
from ...memory.pattern import Array, indexed
from ..addressing import pointer_at
from ..definition import MTE1, variant
from ..dma import BYTE
from ..settings import Settings, fields, setter
from ..small_types import unpacked
from .fractals import FRACTAL, SIDE, element_bits, grid, put_elements

_PADDED, _UNDEFINED = -1, -2  # in place of the number of a line
_LEAST_RING = 1024
_MAP = "`width | height << 16`, and from bit 32 a byte each for its left, right, top and bottom pad."

set_fmatrix = setter("set_fmatrix", f"The feature map of `img2colv2_cbuf_to_ca`: {_MAP}")
set_fmatrix_b = setter("set_fmatrix_b", "The feature map of a load with `fmatrix_ctrl`; see `set_fmatrix`.")
set_padding = setter("set_padding", "The bits of each element in a feature map's pads.")
set_l1_3d_size = setter(
    "set_l1_3d_size",
    """Makes the first so many bytes of L1 a ring for `img2colv2_cbuf_to_ca`, which must then start in it.

    What lies beyond is read from the start of L1. It is 0 for no ring, or else 1024 or more, in whole blocks.
    """,
    chips="before 950",
)
set_l3d_rpt = setter(
    "set_l3d_rpt",
    """The repeats of `img2colv2_cbuf_to_ca`: `stride | repeats << 16 | along_k << 24 | dst_stride << 32`.

    A repeat starts `stride` fractals after the one before. `dst_stride` is the 950's pitch of columns of fractals.
    """,
)


class _Sliding(NamedTuple):
    """How a filter moves along one axis of the feature map."""

    size: int
    before: int
    after: int
    taps: int
    stride: int
    dilation: int

    @property
    def places(self) -> int:
        return (self.before + self.size + self.after - (self.taps - 1) * self.dilation - 1) // self.stride + 1

    def pixel(self, place: Array, tap: Array) -> Array:
        return np.asarray(place * self.stride + tap * self.dilation - self.before)


def _lines(height: _Sliding, width: _Sliding, groups: int, rows: Array, columns: Array) -> Array:
    """For each of these rows and columns of lines in the matrix, the line of the feature map that goes there."""
    down, across = np.divmod(rows[:, None], width.places)
    group, tap = np.divmod(columns, height.taps * width.taps)
    y, x = height.pixel(down, tap // width.taps), width.pixel(across, tap % width.taps)
    is_inside = (y >= 0) & (y < height.size) & (x >= 0) & (x < width.size)
    lines = np.where(is_inside, (group * height.size + y) * width.size + x, _PADDED)
    return np.where((down < height.places) & (group < groups), lines, _UNDEFINED)


def _img2col(
    space: str, core: Core, dst: Pointer, src: Pointer, k_extension: int, m_extension: int, k_start: int, m_start: int,
    stride_w: int, stride_h: int, filter_w: int, filter_h: int, dilation_w: int, dilation_h: int,
    wide_filter: bool, tall_filter: bool, transpose: bool, fmatrix_ctrl: bool, channels: int,
) -> None:  # fmt: skip
    """Load3D. The source is in NC1HWC0, with the sizes of `set_fmatrix`, and `channels` fills whole lines.

    The matrix has a row for each place of the filter, and its columns run over (C1, filter row, filter column, C0).
    `m_extension` by `k_extension` elements of it are loaded, in the layout that `mad` reads. They are transposed with
    `transpose`, and always on the way to L0B. `wide_filter` and `tall_filter` add 256 to the filter's sizes.
    """
    settings, bits, register = core.unit(Settings), element_bits(src), "set_fmatrix" + "_b" * bool(fmatrix_ctrl)
    if register not in settings:
        raise Fault("fixpipe-register-unset", setter=register, argument="...")
    w, h, left, right, top, bottom = fields(settings[register], 16, 16, 8, 8, 8, 8)
    taps_w, taps_h = (
        field("filter_w", filter_w, 255) + 256 * wide_filter,
        field("filter_h", filter_h, 255) + 256 * tall_filter,
    )
    m, k, line = field("m_extension", m_extension, 65535), field("k_extension", k_extension, 65535), 8 * BLOCK // bits
    if not (m and k and w and h and taps_w and taps_h and channels):
        return
    width = _Sliding(
        w, left, right, taps_w, field("stride_w", stride_w, 63, 1), field("dilation_w", dilation_w, 255, 1)
    )
    height = _Sliding(
        h, top, bottom, taps_h, field("stride_h", stride_h, 63, 1), field("dilation_h", dilation_h, 255, 1)
    )
    if min(width.places, height.places) < 1:
        raise Fault("filter-too-large")
    if channels % line or k_start % line:
        raise Fault("partial-channels", name="channels" if channels % line else "k_start", line=line)
    stride, repeats, along_k, dst_stride = fields(settings.get("set_l3d_rpt", 1 << 16), 16, 8, 8, 16)
    is_transposed, is_950 = bool(transpose) or space == "l0b", core.device.chip.family == "950"
    rows, columns = (
        (-(-k // SIDE), align(m, max(SIDE, line)) // line) if is_transposed else (-(-m // SIDE), -(-k // line))
    )
    if is_950:
        pitches = 1, field("dst_stride", dst_stride, 65535, int(columns > 1), instruction="set_l3d_rpt")
    else:
        pitches = (columns, 1) if space == "l0a" else (1, rows)
    written = grid(bits, (rows, pitches[0]), (columns, pitches[1]))
    advance = rows * columns if not is_950 else columns * dst_stride if bool(along_k) != is_transposed else rows
    for repeat in range(repeats):
        first_row, first_column = (
            m_start + SIDE * stride * repeat * (not along_k),
            k_start // line + stride * repeat * along_k,
        )
        lines = _lines(
            height, width, channels // line, first_row + np.arange(m), first_column + np.arange(-(-k // line))
        )
        target = core.operand("dst", dst.view(BYTE) + FRACTAL * advance * repeat, written, space, FRACTAL)
        reads = [*_reads(core, src, lines, written.itemsize, settings.get("set_l1_3d_size", 0))]
        pad = settings.get("set_padding", 0) & (1 << bits) - 1
        sources = tuple(source for source, _ in reads)
        core.issue(Op(MTE1, sources, (target,), _unfold, (target, reads, lines, bits, pad, is_transposed)))


def _reads(core: Core, src: Pointer, lines: Array, size: int, ring: int) -> Iterator[tuple[Operand, Array]]:
    """The parts of the source, each with the lines of the matrix that it fills."""
    if ring and (ring < _LEAST_RING or ring % BLOCK or int(src) >= ring):
        raise Fault("l1-ring", ring=ring, start=int(src), least=_LEAST_RING)
    addresses = int(src) + BLOCK * lines
    is_wrapped = (lines >= 0) & (addresses >= ring) & bool(ring)
    for wraps, which in enumerate([(lines >= 0) & ~is_wrapped, is_wrapped]):
        if len(used := addresses[which] % ring if wraps else addresses[which]):
            lowest = int(used.min())
            first = pointer_at(core, lowest, BYTE, "l1") if wraps else src.view(BYTE) + (lowest - int(src))
            read = indexed(size, (used - lowest)[:, None] // size + np.arange(BLOCK // size))
            yield core.operand("src", first, read, "l1"), which


def _unfold(
    core: Core, step: Step, target: Operand, reads: list[tuple[Operand, Array]], lines: Array, bits: int, pad: int,
    is_transposed: bool,
) -> None:  # fmt: skip
    unsigned, line = np.dtype(f"u{target.pattern.itemsize}"), 8 * BLOCK // bits
    undefined = core.uninit.source(origins.OUTSIDE_FEATURE_MAP, step)
    values, tags = np.full((*lines.shape, line), pad, unsigned), np.zeros((*lines.shape, line), np.uint32)
    tags[lines == _UNDEFINED] = undefined
    for source, which in reads:
        values[which] = unpacked(source.get(unsigned)) if bits == 4 else source.get(unsigned)
        if (found := core.uninit.of(source)) is not None:
            tags[which] = found.repeat(1 + (bits == 4), axis=1)

    def in_fractals(cells: Array, filler: int) -> Array:
        matrix = cells.reshape(len(cells), -1).T if is_transposed else cells.reshape(len(cells), -1)
        rows, _, columns, _ = target.pattern.shape
        whole = np.full((rows * SIDE, columns * line), filler, cells.dtype)
        matrix = matrix[: len(whole)]
        whole[: matrix.shape[0], : matrix.shape[1]] = matrix
        return whole

    put_elements(target, bits, in_fractals(values, 0), in_fractals(tags, undefined))


img2colv2_cbuf_to_ca = variant(_img2col, "l0a", MTE1, "To L0A.", spaces={"dst": "l0a", "src": "l1"})
img2colv2_cbuf_to_cb = variant(_img2col, "l0b", MTE1, "To L0B.", spaces={"dst": "l0b", "src": "l1"})
