"""Passes a row to the next rank with aclshmem's calls."""

import numpy as np

import commsim
from commsim import shmem


def shift(x, y, inbox, ready):
    me = shmem.aclshmem_my_pe()
    peer = (me + 1) % shmem.aclshmem_n_pes()
    shmem.aclshmem_float_put_nbi(inbox, x, 64, peer)
    shmem.aclshmem_quiet()  # without this, a race
    shmem.aclshmemx_signal_op(ready, 1, shmem.ACLSHMEM_SIGNAL_SET, peer)
    shmem.aclshmem_signal_wait_until(ready, shmem.ACLSHMEM_CMP_EQ, 1)
    shmem.aclshmem_get(y, inbox, 64, me)


def main(rank):
    x = rank.to_device(np.full(64, rank.id, np.float32))
    y = rank.empty(64, np.float32)
    inbox = rank.world.alloc(64, np.float32)
    ready = rank.world.alloc(1, np.int32)
    rank.launch(shift, x, y, inbox, ready)
    return rank.to_host(y)


if __name__ == "__main__":
    result = commsim.run(main, ranks=3)
    assert not result.findings and [set(each.flat) for each in result.outputs] == [{2}, {0}, {1}]
