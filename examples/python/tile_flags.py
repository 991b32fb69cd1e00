"""Exchanges counts with the helpers of pypto's tile operators."""

import numpy as np

import commsim
from commsim import cce, tileop


def count_tokens(flags, me, ranks):
    """Each rank sends all ranks a block: a flag in word 0, and a count in word 1."""
    signal = cce.alloc_ub(8, np.int32)
    blocks = cce.alloc_ub(8 * ranks, np.int32)
    scratch = cce.alloc_ub(tileop.scratch_words(ranks), np.int32)
    tileop.clear_flag_buf(signal, 8)
    signal[0], signal[1] = 1, 10 * me
    cce.pipe_barrier(cce.PIPE_ALL)
    for peer in range(ranks):
        cce.copy_ubuf_to_gm(cce.map_virtual_addr(flags + 128 * me, peer), signal, 0, 1, 1, 0, 0)
    tileop.wait_flags(blocks, flags, ranks, scratch)
    signal[0] = tileop.gather_mask_and_sum(blocks, ranks, scratch, word=1)
    tileop.dev_win_log(signal, 4)


def main(rank):
    flags = rank.world.alloc((rank.world.size, 128), np.int32, window="status")
    rank.launch(count_tokens, flags, rank.id, rank.world.size)
    return int(rank.world.read_window("debug", np.int32, 1)[0])


if __name__ == "__main__":
    result = commsim.run(main, ranks=4)
    assert result.ok and result.outputs == [60] * 4
