"""An operand is one that the hardware refuses, or ranks disagree on an allocation.

Examples are a count too large for its field, a dtype that the instruction lacks, a pointer into the wrong
memory, and an instruction that this chip or kind of core does not have. The message names the operand.

Split a long copy or repeat into a loop, and convert the data first where the dtype is the trouble. Make the same
group.alloc calls on every member, in the same order and with the same sizes.
"""

import numpy as np

from commsim import Pointer, Rank, cce


def load_row(source: Pointer) -> None:
    row = cce.alloc_ub(8, np.int32)
    cce.copy_gm_to_ubuf(source, row, 0, 1, 1, 0, 0)  # fix: cce.copy_gm_to_ubuf(row, source, 0, 1, 1, 0, 0)


def main(rank: Rank) -> None:
    rank.launch(load_row, rank.zeros(8, np.int32))
