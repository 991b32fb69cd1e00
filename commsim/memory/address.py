"""Upstream's virtual addresses and CommContext, bit for bit."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from .._engine import MAX_GROUPS as MAX_GROUPS

RDMA_QUEUES = range(0xDEAD0000, 0xDEAE0000)
"""Where HCCL's context says that they are. No memory is there, so a kernel that uses RDMA is refused by name."""
_TILES, _GROUP, _MEM_TYPE, _MARK = 42, 54, 56, 58  # where each field starts


class Window(IntEnum):
    """The three windows that a rank has in each of its groups. The value is upstream's memType."""

    DATA = 0
    STATUS = 1
    DEBUG = 2


class VirtualAddress(NamedTuple):
    """An offset in a window. It has no rank: one address names the same bytes on every member."""

    offset: int
    group: int
    mem_type: int
    max_tile_num: int = 0

    def encode(self) -> int:
        return (
            1 << _MARK | self.mem_type << _MEM_TYPE | self.group << _GROUP | self.max_tile_num << _TILES | self.offset
        )

    @classmethod
    def decode(cls, address: int) -> "VirtualAddress":
        offset, tiles = address & (1 << _TILES) - 1, address >> _TILES & 0xFFF
        fields = offset, address >> _GROUP & 3, address >> _MEM_TYPE & 3, tiles
        return tuple.__new__(cls, fields)  # in half the time that the constructor takes


def is_virtual(address: int) -> bool:
    return address >> _MARK == 1


def comm_context(rank_id: int, sizes: Sequence[int], bases: Sequence[Sequence[int]]) -> list[int]:
    """The 64-bit words of a CommContext, from each window's size and its base on every member."""
    members = len(bases[Window.DATA])
    header = [rank_id, members, 0, members, 2 * members, *sizes, 3 * members]
    return header + [base for window in bases for base in window]
