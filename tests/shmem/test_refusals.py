"""A misused call is a finding at the caller's line, which names the argument."""

from types import SimpleNamespace

import numpy as np
import pytest

import commsim
from commsim import cce, shmem
from commsim.shmem import Tensor

MISUSES = {
    "does not fit in `block`, which is 10 x 8": lambda s: shmem.shmem_put(s.rows, (9, 0), s.block, 0),
    "does not fit in its view": lambda s: shmem.shmem_view(s.block, (2, 2), (0, 0), valid_shape=(3, 2)),
    "`offsets[0]` is -1": lambda s: shmem.shmem_get(s.block, 0, (1, 1), (-1, 0), out=s.x),
    "two dimensions": lambda s: shmem.shmem_view(s.block, (1, 1, 1), (0, 0)),
    "float16 is put into `block`": lambda s: shmem.shmem_put(Tensor(s.x.view("fp16"), (1, 8)), (0, 0), s.block, 0),
    "but `out` of int32": lambda s: shmem.shmem_get(s.block, 0, (1, 8), out=s.x.view(np.int32)),
    "`src` is of type Pointer": lambda s: shmem.shmem_put(s.x, (0, 0), s.block, 0),
    "rows 0 to 4 of `block`": lambda s: shmem.shmem_signal(s.block, 0, 1, (5, 8), target_pe=0),
    "`src_pe` is 99": lambda s: shmem.shmem_wait_until(s.block, 99),
    "mapped to rank 99": lambda s: shmem.shmem_signal(s.block, 0, 1, target_pe=99),
    "equality only": lambda s: shmem.shmem_wait_until(s.block, 0, cmp=shmem.GE),
    "signals only": lambda s: shmem.shmem_view(s.gate, (1, 8), (0, 0)),
    "`pred` is of type Token": lambda s: shmem.shmem_barrier_all(s.gate, shmem.shmem_clear_data(s.block)),
    "20 bytes apart": lambda s: shmem.shmem_load(s.block, 0, (2, 5), out=cce.alloc_ub(16, np.float32)),
    "`dst` must be a symmetric address": lambda s: shmem.aclshmem_put(s.x, s.heap, 1, 0),
    "but `src` to float32": lambda s: shmem.aclshmem_put(s.heap, s.x, 1, 0),
    "touches heap[0:9]": lambda s: shmem.aclshmem_putmem(s.heap, s.x, 36, 0),
    "`count` is 1.5": lambda s: shmem.aclshmem_putmem(s.heap, s.x, 1.5, 0),
    "aclshmem_float_p is given": lambda s: shmem.aclshmem_float_p(s.heap, 1, 0),
    "`sig_op` is <Cmp.EQ": lambda s: shmem.aclshmemx_signal_op(s.heap, 1, shmem.EQ, 0),
    "`sig_addr` points to float32": lambda s: shmem.aclshmem_signal_wait_until(s.x, shmem.EQ, 0),
    "no atomic add of int64": lambda s: shmem.aclshmem_atomic_inc(s.heap.view(np.int64), 0),
    "st_atomic has no element type": lambda s: cce.st_atomic(1, s.x),
    "have not been set up": lambda s: shmem.aclshmem_barrier_all(),
}


@pytest.fixture(scope="module")
def findings():
    """One misuse a rank."""

    def main(rank):
        x = rank.zeros(64, np.float32)
        scene = SimpleNamespace(
            x=x,
            rows=Tensor(x, (2, 8)),
            block=shmem.create_shmem_tensor(rank.world, np.float32, (10, 8), tile=(4, 8), name="block"),
            gate=shmem.create_shmem_signal(rank.world),
            heap=rank.world.alloc(8, np.int32, name="heap"),
        )
        rank.launch(list(MISUSES.values())[rank.id], scene)

    return commsim.run(main, ranks=len(MISUSES)).findings


@pytest.mark.parametrize("message", MISUSES)
def test_misuse(findings, message):
    (finding,) = [each for each in findings if message in each.sites[0].source]
    assert finding.kind in ("invalid", "out-of-bounds")
    assert message in finding.message
    assert finding.fix
