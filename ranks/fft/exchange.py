"""Scattering the batch from rank 0 and gathering it again, through one mailbox in each rank's window.

A mailbox holds its rank's input and later its output. The signal in a peer's row 0 says that the input is there,
and the one in rank 0's row `peer` that the output is.
"""

from collections.abc import Iterator

from commsim import Pointer, shmem

from ..matmul.problem import share

ROOT = 0


def scatter(mailbox: shmem.ShmemTensor, x: Pointer, batch: int) -> None:
    """On rank 0. Its own share comes first, and stays where it is."""
    for peer, rows in _peers(mailbox, x, batch):
        sent = shmem.shmem_put(rows, (0, 0), mailbox, peer)
        shmem.shmem_signal(mailbox, ROOT, 1, target_pe=peer, pred=[sent])


def receive(mailbox: shmem.ShmemTensor, x: shmem.Tensor) -> None:
    shmem.shmem_wait_until(mailbox, ROOT, 1)
    shmem.shmem_get(mailbox, mailbox.group.rank_id, x.shape, out=x)


def reply(mailbox: shmem.ShmemTensor, y: shmem.Tensor) -> None:
    me = mailbox.group.rank_id
    stored = shmem.shmem_put(y, (0, 0), mailbox, me)
    shmem.shmem_signal(mailbox, me, 1, target_pe=ROOT, pred=[stored])


def gather(mailbox: shmem.ShmemTensor, y: Pointer, batch: int) -> None:
    """On rank 0."""
    for peer, rows in _peers(mailbox, y, batch):
        shmem.shmem_wait_until(mailbox, peer, 1)
        shmem.shmem_get(mailbox, peer, rows.shape, out=rows)


def _peers(mailbox: shmem.ShmemTensor, whole: Pointer, batch: int) -> Iterator[tuple[int, shmem.Tensor]]:
    """Each other rank that has a share, and that share of `whole`."""
    ranks, floats = mailbox.group.size, mailbox.shape[1]
    for peer in range(1, min(ranks, batch)):
        rows = share(batch, peer, ranks)
        yield peer, shmem.Tensor(whole + rows.start * floats, (len(rows), floats))
