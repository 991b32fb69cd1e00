"""The job of the fixture with SIMT threads. Of two words, only the first is fenced before its flag."""

import numpy as np

from commsim import simt


def publish(words, flags, seen):
    if simt.blockIdx.x == 0:
        words[0] = 7
        simt.asc_threadfence()
        simt.asc_atomic_add(flags, 1)
        words[64] = 8
        flags[64] = 1
    else:
        while simt.volatile(flags)[0] < 1:
            pass
        seen[0] = simt.volatile(words)[0]
        while simt.volatile(flags)[64] != 1:
            pass
        seen[1] = simt.volatile(words)[64]


def main(rank):
    words, flags, seen = rank.zeros(128, np.int32), rank.zeros(128, np.int32), rank.zeros(2, np.int32)
    rank.launch(simt.asc_vf_call, publish, 1, words, flags, seen, blocks=2)
    return rank.to_host(seen)
