"""Data that is its own flag crosses a 512-byte block.

A3 delivers an aligned block of 512 bytes whole, so the receiver checks only a row's first word. Rank 1's row
covers bytes 384 to 767, and its first word says nothing of the second block. The fix pads rows to 512 bytes.
On chips that deliver 32 bytes at a time, both forms race.

Source: vllm-project/vllm-ascend, pull request 6156.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3

from .common import Params, expect, for_ranks, on, peek, sync

prepare = for_ranks(2)
COUNTS = np.arange(1, 97, dtype=np.int32)
BLOCKS = COUNTS.nbytes // 32


def send(x: Pointer, slot: Pointer) -> None:
    row = cce.alloc_ub(COUNTS.size, np.int32)
    cce.copy_gm_to_ubuf(row, x, 0, 1, BLOCKS, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(on(slot, 0), row, 0, 1, BLOCKS, 0, 0)


def receive(y: Pointer, slot: Pointer) -> None:
    while peek(on(slot, 0)) == 0:
        pass
    row = cce.alloc_ub(COUNTS.size, np.int32)
    cce.copy_gm_to_ubuf(row, on(slot, 0), 0, 1, BLOCKS, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(y, row, 0, 1, BLOCKS, 0, 0)


def main(rank: Rank, params: Params) -> None:
    pitch = 512 // 4 if params.fixed else COUNTS.size
    table = rank.world.alloc((2, pitch), np.int32)
    if rank.id == 1:
        x = rank.to_device(COUNTS)
        rank.launch(send, x, table + pitch)
    else:
        y = rank.empty(COUNTS.size, np.int32)
        rank.launch(receive, y, table + pitch)
        expect(rank, "y", y, COUNTS)
