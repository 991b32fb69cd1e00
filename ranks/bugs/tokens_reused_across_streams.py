"""The compute stream makes the next layer's tokens in a buffer that dispatch is still sending from.

Dispatch waits for the compute stream, but nothing waits for dispatch. An allocator that knows only the compute stream
hands the buffer out again in just this way. The fix makes the compute stream wait for dispatch before it writes.

Source: the reuse of memory that deepseek-ai/DeepEP guards against with `record_stream`; see its issues 131 and 455.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import ROW, Params, expect, for_ranks, on, rows_of, staged

prepare = for_ranks(2)


def make_tokens(x: Pointer, tokens: Pointer) -> None:
    cce.copy_ubuf_to_gm(tokens, staged(x), 0, 1, 8, 0, 0)


def dispatch(tokens: Pointer, slot: Pointer) -> None:
    cce.copy_ubuf_to_gm(slot, staged(tokens), 0, 1, 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    compute, communication = rank.stream(), rank.stream()
    x = rank.to_device(rows_of(rank.id, 2))
    tokens = rank.empty(ROW, np.int32)
    inbox = rank.world.alloc((2, ROW), np.int32)
    for at in (0, ROW):
        if params.fixed:
            compute.wait(communication.record())
        rank.launch(make_tokens, x + at, tokens, stream=compute)
        communication.wait(compute.record())
        rank.launch(dispatch, tokens, on(inbox + at, 1 - rank.id), stream=communication)
    rank.synchronize()
    rank.barrier()
    expect(rank, "inbox", inbox, rows_of(1 - rank.id, 2))
