"""Passes rows to the next rank through one of pypto's symmetric tensors."""

import numpy as np

import commsim
from commsim import shmem


def pass_rows(x, y, inbox):
    me = shmem.my_symbolic_pe(inbox.group)
    peer = (me + 1) % inbox.group.size
    put = shmem.shmem_put(shmem.Tensor(x, (4, 64)), (0, 0), inbox, peer)
    shmem.shmem_signal(inbox, 0, 1, target_pe=peer, pred=[put])  # without `pred`, a race
    arrived = shmem.shmem_wait_until(inbox, 0, 1)
    shmem.shmem_get(inbox, me, out=y, pred=[arrived])


def main(rank):
    x = rank.to_device(np.full((4, 64), rank.id, np.float32))
    y = rank.empty((4, 64), np.float32)
    inbox = shmem.create_shmem_tensor(rank.world, np.float32, (4, 64), tile=(2, 64), name="inbox")
    rank.launch(pass_rows, x, y, inbox)
    return rank.to_host(y)


if __name__ == "__main__":
    result = commsim.run(main, ranks=3)
    assert not result.findings and [set(each.flat) for each in result.outputs] == [{2}, {0}, {1}]
