"""Small tools of every kernel here: sharing out work, ordering pipes, and moving bytes. Sizes are in bytes."""

from collections.abc import Iterator, Sequence

import numpy as np

from commsim import Pointer, cce
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_S

__tracebackhide__ = True  # findings show the line that asked for a copy

BLOCK = 32
WORD = 4
BYTE = np.dtype(np.uint8)


def align(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def share(items: int, core: int | None = None, cores: int | None = None) -> range:
    """This core's part of `items`. The parts are contiguous, and the first cores take one more."""
    core = cce.get_block_idx() if core is None else core
    each, more = divmod(items, cce.get_block_num() if cores is None else cores)
    first = core * each + min(core, more)
    return range(first, first + each + (core < more))


def pieces(whole: range, most: int) -> Iterator[range]:
    return (whole[first : first + most] for first in range(0, len(whole), most))


def sync(first: cce.Pipe, then: cce.Pipe) -> None:
    """What pipe `then` does next follows all that pipe `first` has been given. PIPE_S holds back every pipe."""
    cce.set_flag(first, then, EVENT_ID0)
    cce.wait_flag(first, then, EVENT_ID0)


def load(ub: Pointer, gm: Pointer, size: int, rows: int = 1, pitch: int = 0) -> None:
    """On MTE2: `rows` runs of `size` bytes, `pitch` apart in GM. In UB each starts a new block."""
    cce.copy_gm_to_ubuf_align_b8(ub, gm, 0, rows, size, 0, 0, max(pitch - size, 0), 0)


def store(gm: Pointer, ub: Pointer, size: int, rows: int = 1, pitch: int = 0) -> None:
    """On MTE3: the reverse of `load`."""
    cce.copy_ubuf_to_gm_align_b8(gm, ub, 0, rows, size, 0, 0, 0, max(pitch - size, 0))


class Scalars:
    """The scalar unit's way to tables in GM: through UB, so that no data cache can show it a stale line."""

    _BYTES = 8192

    def __init__(self) -> None:
        self._table = cce.alloc_ub(self._BYTES, BYTE, name="table")

    def read(self, source: Pointer, count: int, pitch: int = 0) -> list[int]:
        """`count` integers of the pointer's type, packed or else `pitch` bytes apart."""
        table, size = self._table.view(source.dtype), source.dtype.itemsize
        step = BLOCK // size if pitch else 1
        values: list[int] = []
        for part in pieces(range(count), self._BYTES // (step * size)):
            if pitch:
                load(table, source + part.start * pitch // size, size, len(part), pitch)
            else:
                load(table, source + part.start, len(part) * size)
            sync(PIPE_MTE2, PIPE_S)
            values += [table[i * step] for i in range(len(part))]
        return values

    def read_floats(self, source: Pointer, count: int) -> list[np.float32]:
        return list(np.array(self.read(source.view(np.int32), count), np.int32).view(np.float32))

    def write(self, target: Pointer, values: Sequence[float | np.float32]) -> None:
        table, size = self._table.view(target.dtype), target.dtype.itemsize
        for part in pieces(range(len(values)), self._BYTES // size):
            for i, index in enumerate(part):
                table[i] = values[index]
            sync(PIPE_S, PIPE_MTE3)
            store(target + part.start, table, len(part) * size)
            sync(PIPE_MTE3, PIPE_S)  # the table is free again
