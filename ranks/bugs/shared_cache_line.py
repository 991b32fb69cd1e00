"""Different words, one cache line.

A scalar store stays in its core's data cache, which writes back all 64 bytes of the line. Each core thus puts
back the other's word as it was. The fix gives each core a line of its own.

Source: hw-native-sys/pypto, pull request 2513.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import Params, expect

CORES = 2


def report(counts: Pointer, pitch: int) -> None:
    core = cce.get_block_idx()
    counts[core * pitch] = core + 1


def main(rank: Rank, params: Params) -> None:
    pitch = 64 // 4 if params.fixed else 1
    counts = rank.zeros((CORES, pitch), np.int32)
    rank.launch(report, counts, pitch, blocks=CORES)
    expect(rank, "counts", counts, np.pad([[1], [2]], ((0, 0), (0, pitch - 1))))
