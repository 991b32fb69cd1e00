"""The few idioms that the gallery's programs share. None of them is at fault in any entry."""

from collections.abc import Callable

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from commsim import InputError, Pointer, Rank, Setup, cce
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_S

__tracebackhide__ = True  # findings show the entry's line, and not the helper's

ROW = 64
"""The int32 elements of a row: 8 blocks of a copy, and one repeat of a vector instruction."""
FLAG = 16
"""The int32 elements of a flag, of which the first counts: a whole cache line."""

on = cce.map_virtual_addr


class Params(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fixed: bool = False


def for_ranks(count: int) -> Callable[[Params, Setup], Params]:
    """The `prepare` of a program whose ranks have fixed parts."""

    def prepare(params: Params, setup: Setup) -> Params:
        if setup.ranks != count:
            raise InputError(f"`ranks` is {setup.ranks}, but this program is written for {count}; leave out -n")
        return params

    return prepare


def rows_of(seed: int, count: int = 1) -> NDArray[np.int32]:
    """Rows with no zero in them, which differ from seed to seed."""
    return 1000 * seed + np.arange(1, count * ROW + 1, dtype=np.int32).reshape(count, ROW)


def expect(rank: Rank, name: str, result: Pointer, expected: ArrayLike) -> None:
    """Report a mismatch unless `result` starts with the expected elements."""
    wanted = np.ravel(expected)
    found = rank.to_host(result, wanted.size)
    if (wrong := np.flatnonzero(found != wanted)).size:
        first = wrong[0]
        rank.mismatch(
            name, f"`{name}[{first}]` is {found[first]}, not {wanted[first]}; {wrong.size} of {wanted.size} are wrong"
        )


def sync(earlier: cce.Pipe, later: cce.Pipe) -> None:
    """Hold pipe `later` until pipe `earlier` has finished what it has been given."""
    cce.set_flag(earlier, later, EVENT_ID0)
    cce.wait_flag(earlier, later, EVENT_ID0)


def staged(source: Pointer, rows: int = 1) -> Pointer:
    """Rows of private GM, copied to UB and ready for MTE3."""
    local = cce.alloc_ub(rows * ROW, np.int32)
    cce.copy_gm_to_ubuf(local, source, 0, 1, rows * 8, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    return local


def deliver(result: Pointer, local: Pointer, rows: int = 1) -> None:
    """Copy rows that MTE2 is bringing into UB on to private GM."""
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(result, local, 0, 1, rows * 8, 0, 0)


def block_with(value: int) -> Pointer:
    """A block of UB that holds `value` and seven zeros, ready for MTE3."""
    block = cce.alloc_ub(8, np.int32)
    for i in range(8):
        block[i] = 0 if i else value
    sync(PIPE_S, PIPE_MTE3)
    return block


def signal(flag: Pointer, value: int) -> None:
    """Store a flag, once the core's earlier copies to GM are visible."""
    block = block_with(value)
    cce.pipe_barrier(PIPE_MTE3)
    cce.copy_ubuf_to_gm(flag, block, 0, 1, 1, 0, 0)


def add(counter: Pointer, value: int) -> None:
    """`signal`, but adding atomically."""
    cce.set_atomic_s32()
    signal(counter, value)
    cce.set_atomic_none()


def peek(flag: Pointer) -> int:
    """The word in GM, and not a copy that the data cache has kept."""
    cce.dcci(flag)
    return int(flag[0])
