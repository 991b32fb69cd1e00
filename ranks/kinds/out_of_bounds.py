"""An access reaches outside the allocation that its pointer came from, or a memory is full.

Hardware would often carry on, and damage a neighbour. The finding gives the elements that were touched, and the
allocation's size.

Check the units: pointers count elements, but a block copy's lengths and gaps count 32-byte blocks, and one
repeat of a vector instruction covers 256 bytes unless a mask says less. Round buffers up, or use a byte copy
for a tail. A full window needs a higher --window-bytes.
"""

import numpy as np

from commsim import Pointer, Rank, cce


def load_row(source: Pointer) -> None:
    row = cce.alloc_ub(64, np.float32)
    cce.copy_gm_to_ubuf(row, source, 0, 1, 64, 0, 0)  # fix: cce.copy_gm_to_ubuf(row, source, 0, 1, 8, 0, 0)


def main(rank: Rank) -> None:
    source = rank.zeros(64, np.float32)
    rank.launch(load_row, source)
