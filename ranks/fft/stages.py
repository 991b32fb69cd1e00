"""The vector cores' part of the FFT: splitting the input, twiddling between steps, and combining the output."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from commsim import Pointer, cce
from commsim.cce import EVENT_ID0, EVENT_ID1, PIPE_MTE2, PIPE_MTE3, PIPE_V

from ..matmul.outputs import Place, Taker
from ..matmul.pingpong import PingPong
from ..matmul.problem import Item, Matmul, cut, up
from ..matmul.rows import load_rows, set_count, store_rows
from .planner import Step
from .tables import PART_FLOATS

_EVEN_LANES, _ODD_LANES = 1, 2
_CONTIGUOUS = (1, 1, 1, 1, 8, 8, 8)  # the repeat and the strides of an instruction with two sources


class Parts(NamedTuple):
    """Complex numbers in UB. The imaginary parts follow the real ones at a fixed distance."""

    real: Pointer
    imag: Pointer

    @staticmethod
    def of(buffer: Pointer, half: int) -> "Parts":
        start = buffer + 2 * PART_FLOATS * half
        return Parts(start, start + PART_FLOATS)


class Share(NamedTuple):
    """What one vector core takes of an item. In UB its matrices lie one after another, each `len(ks)` rows."""

    item: Item
    first_row: int
    """Within the item."""
    ks: range

    @property
    def columns(self) -> int:
        return len(self.item.columns)

    @property
    def matrix_floats(self) -> int:
        """Of one part of one matrix."""
        return len(self.ks) * up(self.columns)

    @property
    def part_floats(self) -> int:
        return len(self.item.matrices) * self.matrix_floats


class Stages:
    """One vector core. Loads, arithmetic and stores overlap through two ping-pong buffers, which fill UB."""

    def __init__(self) -> None:
        self._data = cce.alloc_ub(4 * PART_FLOATS, np.float32)
        self._table = cce.alloc_ub(4 * PART_FLOATS, np.float32)
        self._result = cce.alloc_ub(4 * PART_FLOATS, np.float32)
        self._inputs = PingPong(PIPE_MTE2, PIPE_V, (EVENT_ID0, EVENT_ID1))  # guards the data and the table
        self._outputs = PingPong(PIPE_V, PIPE_MTE3, (EVENT_ID0, EVENT_ID1))

    def drain(self) -> None:
        self._inputs.drain()
        self._outputs.drain()

    def split(self, step: Step, problem: Matmul, x: Pointer, panels: Pointer) -> None:
        """From interleaved input to the first step's panels. Pieces go round all vector cores of the launch."""
        strips, bands = cut(step.after, problem.tile_n), cut(step.radix, PART_FLOATS // problem.tile_n)
        me = cce.get_block_idx() * cce.get_subblockdim() + cce.get_subblockid()
        cores = cce.get_block_num() * cce.get_subblockdim()
        for transform, qs, js in islice(product(range(problem.batch), strips, bands), me, None, cores):
            data, _, result = self._halves()
            start, width = (transform * step.radix + js.start) * step.after + qs.start, up(2 * len(qs)) // 2
            with self._inputs.filling():
                load_rows(data.real, x + 2 * start, 2 * step.after, len(js), 2 * len(qs))
            with self._inputs.reading(), self._outputs.filling():
                set_count(2 * len(js) * width)
                for part, lanes in zip(result, (_EVEN_LANES, _ODD_LANES), strict=True):
                    cce.vreducev2(part, data.real, data.real, 1, 1, lanes, 8, 0)
            with self._outputs.reading():
                for part, row in zip(result, (js.start, step.half + js.start), strict=True):
                    to = panels + problem.b_offset(transform, row, qs.start)
                    store_rows(to, part, problem.tile_n, len(js), len(qs), width)

    def twiddle(self, step: Step, taker: Taker, twiddles: Pointer, following: Step, target: Pointer) -> None:
        """Multiply each item by its twiddles, and store it as the following step's B.

        The last step multiplies the padding of its B by zeros, so that padding is stored too: as zeros.
        """
        pitch = following.half * following.after
        for share in _shares(taker):
            data, table, result = self._halves()
            factors = Place(twiddles, step.after, 0).at(0, 2 * share.ks.start, share.item.columns.start)
            with self._inputs.filling():
                self._fetch(taker, share, data)
                _load(table, factors, share)
            with self._inputs.reading(), self._outputs.filling():
                _multiply(result, data, table, share.part_floats)
            with self._outputs.reading():
                columns = up(share.columns) if following.is_last else share.columns
                for t, matrix in enumerate(share.item.matrices):
                    transform, p = divmod(matrix, step.before)
                    sequence = (transform * step.radix + share.ks.start) * step.before + p
                    for index, part in enumerate(result):
                        to = target + (2 * sequence + index) * pitch + share.item.columns.start
                        store_rows(to, part + t * share.matrix_floats, 2 * step.before * pitch, len(share.ks), columns)

    def combine(self, step: Step, taker: Taker, offsets: Pointer, y: Pointer) -> None:
        """Interleave each item of the last step. Its rows and columns are already in the output's order."""
        for share in _shares(taker):
            data, table, result = self._halves()
            with self._inputs.filling():
                self._fetch(taker, share, data)
                cce.copy_gm_to_ubuf(table.real, offsets, 0, 1, 2 * share.part_floats // 8, 0, 0)
            with self._inputs.reading(), self._outputs.filling():
                set_count(2 * share.part_floats)
                cce.vgather(result.real, table.real.view(np.uint32), int(data.real), 8, 1)
            with self._outputs.reading():
                for t, transform in enumerate(share.item.matrices):
                    to = y + 2 * ((transform * step.radix + share.ks.start) * step.before + share.item.columns.start)
                    rows, width = result.real + 2 * t * share.matrix_floats, 2 * up(share.columns)
                    store_rows(to, rows, 2 * step.before, len(share.ks), 2 * share.columns, width)

    def _halves(self) -> tuple[Parts, Parts, Parts]:
        half = self._inputs.half
        return Parts.of(self._data, half), Parts.of(self._table, half), Parts.of(self._result, self._outputs.half)

    def _fetch(self, taker: Taker, share: Share, data: Parts) -> None:
        with taker.borrowing() as slot:
            _load(data, slot.at(0, share.first_row, 0), share)


def _shares(taker: Taker) -> Iterator[Share]:
    for item, rows in taker.shares():
        first = (item.rows.start + rows.start) // 2
        yield Share(item, rows.start, range(first, first + len(rows) // 2))


def _load(parts: Parts, source: Place, share: Share) -> None:
    """From matrices whose rows are real and imaginary in turn."""
    for t, (row, part) in product(range(len(share.item.matrices)), enumerate(parts)):
        start = source.at(t, row, 0).start
        load_rows(part + t * share.matrix_floats, start, 2 * source.row_pitch, len(share.ks), share.columns)


def _multiply(result: Parts, data: Parts, factors: Parts, count: int) -> None:
    """The factors are used up."""
    set_count(count)
    cce.vmul(result.real, data.real, factors.real, *_CONTIGUOUS)
    cce.vmul(result.imag, data.real, factors.imag, *_CONTIGUOUS)
    cce.pipe_barrier(PIPE_V)
    cce.vmul(factors.real, data.imag, factors.real, *_CONTIGUOUS)
    cce.vmul(factors.imag, data.imag, factors.imag, *_CONTIGUOUS)
    cce.pipe_barrier(PIPE_V)
    cce.vsub(result.real, result.real, factors.imag, *_CONTIGUOUS)
    cce.vadd(result.imag, result.imag, factors.real, *_CONTIGUOUS)
