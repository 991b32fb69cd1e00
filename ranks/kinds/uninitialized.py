"""Data that nothing has written is used.

Core-local memory and rank.empty hold leftovers on hardware, often zeros in a first test. commsim follows such
bytes through copies. It is an error when scalar code or a thread reads them, or arithmetic on them reaches a result.
Padding that is only moved is at most a warning.

Fill the buffer first, allocate it with rank.zeros, or use a mask or a byte count that leaves the unwritten part
out. Accumulators and the tail of a last tile are the usual places.
"""

import numpy as np

from commsim import Pointer, Rank, cce


def count_up(counter: Pointer) -> None:
    words = cce.alloc_ub(8, np.int32)
    cce.copy_gm_to_ubuf(words, counter, 0, 1, 1, 0, 0)
    cce.pipe_barrier(cce.PIPE_ALL)
    words[0] = words[0] + 1


def main(rank: Rank) -> None:
    counter = rank.empty(8, np.int32)  # fix: counter = rank.zeros(8, np.int32)
    rank.launch(count_up, counter)
