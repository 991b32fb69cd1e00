"""A signal follows a non-blocking put with no quiet in between.

The put has only been started, so the signal can arrive first. The fix completes the put before it signals.

Source: the rules for non-blocking calls in the device headers of hicann/shmem.
"""

import numpy as np

from commsim import Pointer, Rank, shmem

from .common import FLAG, ROW, Params, expect, rows_of


def pass_row(x: Pointer, y: Pointer, inbox: Pointer, ready: Pointer, fixed: bool) -> None:
    me = shmem.aclshmem_my_pe()
    peer = (me + 1) % shmem.aclshmem_n_pes()
    shmem.aclshmem_put_nbi(inbox, x, ROW, peer)
    if fixed:
        shmem.aclshmem_quiet()
    shmem.aclshmemx_signal_op(ready, 1, shmem.SET, peer)

    shmem.aclshmem_signal_wait_until(ready, shmem.EQ, 1)
    shmem.aclshmem_quiet()  # the get uses the same staging area as the put
    shmem.aclshmem_get(y, inbox, ROW, me)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id))
    y = rank.empty(ROW, np.int32)
    inbox = rank.world.alloc(ROW, np.int32)
    ready = rank.world.alloc(FLAG, np.int32)
    rank.launch(pass_row, x, y, inbox, ready, params.fixed)
    expect(rank, "y", y, rows_of((rank.id - 1) % rank.world.size))
