"""The loser of a compare-and-swap waits for a winner in its own warp.

The two are on different sides of one branch, and a warp runs one side at a time. If the compiler puts the losers'
side first, they spin for ever while the winner is masked off. The fix lets the warp rejoin before anyone waits.

Source: lookup and import in the embedding hash table of hicann/ops-nn.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from .common import Params, expect, for_ranks

prepare = for_ranks(1)


def claim(flag: Pointer, key: Pointer, state: Pointer, found: Pointer, fixed: bool) -> None:
    if simt.asc_atomic_cas(flag, 0, 1) == 0:
        key[0] = 7
        simt.asc_threadfence()
        state[0] = 1
    elif not fixed:
        while simt.volatile(state)[0] != 1:
            pass
    while fixed and simt.volatile(state)[0] != 1:
        pass
    found[simt.threadIdx.x] = simt.volatile(key)[0]


def main(rank: Rank, params: Params) -> None:
    flag = rank.zeros(1, np.int32)
    key = rank.to_device(np.array([-1], np.int64))
    state = rank.zeros(1, np.int32)
    found = rank.empty(2, np.int64)
    rank.launch(simt.asc_vf_call, claim, simt.dim3(2), flag, key, state, found, params.fixed)
    expect(rank, "found", found, [7, 7])
