"""The window is too small for the batch.

The room that a dispatch needs grows with the tokens and with K, and nothing compares it with what there is.
The fix sizes the buffer from both.

Source: vllm-project/vllm-ascend, pull request 6130.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import ROW, Params, expect, on, rows_of, staged

TOKENS, TOP_K = 3, 2


def dispatch(x: Pointer, inbox: Pointer, peer: int) -> None:
    for token in range(TOKENS):
        row = staged(x + token * ROW)
        for k in range(TOP_K):
            cce.copy_ubuf_to_gm(on(inbox, peer) + (token * TOP_K + k) * ROW, row, 0, 1, 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    rows = TOKENS * TOP_K if params.fixed else 4
    x = rank.to_device(rows_of(rank.id, TOKENS))
    inbox = rank.world.alloc((rows, ROW), np.int32)
    rank.launch(dispatch, x, inbox, (rank.id + 1) % rank.world.size)
    rank.barrier()
    expect(rank, "inbox", inbox, rows_of((rank.id - 1) % rank.world.size, TOKENS).repeat(TOP_K, axis=0))
