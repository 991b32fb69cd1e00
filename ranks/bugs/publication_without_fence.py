"""A bucket's state can become visible before its key.

The winner of a bucket stores the key and then the state, for which the losers wait. A thread's stores to different
addresses are unordered, so a loser can read the old key, move on, and insert the same key a second time.

Source: the embedding hash table of hicann/ops-nn, with its `__threadfence` taken out.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from .common import Params, expect, for_ranks

prepare = for_ranks(1)


def claim(flag: Pointer, key: Pointer, state: Pointer, found: Pointer, fixed: bool) -> None:
    if simt.asc_atomic_cas(flag, 0, 1) == 0:
        key[0] = 7
        if fixed:
            simt.asc_threadfence()
        state[0] = 1
    while simt.volatile(state)[0] != 1:
        pass
    found[simt.blockIdx.x] = simt.volatile(key)[0] == 7


def main(rank: Rank, params: Params) -> None:
    flag = rank.zeros(1, np.int32)
    key = rank.to_device(np.array([-1], np.int64))
    state = rank.zeros(1, np.int32)
    found = rank.empty(2, np.int32)
    rank.launch(simt.asc_vf_call, claim, simt.dim3(1), flag, key, state, found, params.fixed, blocks=2)
    expect(rank, "found", found, [1, 1])
