"""An address lacks the alignment that its instruction needs.

Copies and vector instructions need UB addresses that are multiples of 32 bytes, and the cube's memories need
more. On hardware the core traps.

Pad each row to a multiple of 32 bytes, or move the odd offset to the GM side of a copy, which takes any.
"""

import numpy as np

from commsim import Pointer, Rank, cce

WIDTH = 6


def load_rows(source: Pointer) -> None:
    rows = cce.alloc_ub(16, np.float32)
    pitch = WIDTH  # fix: pitch = 8
    for row in range(2):
        cce.copy_gm_to_ubuf(rows + row * pitch, source + row * WIDTH, 0, 1, 1, 0, 0)


def main(rank: Rank) -> None:
    rank.launch(load_rows, rank.zeros(16, np.float32))
