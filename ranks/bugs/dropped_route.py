"""Combine waits for routes that are marked -1.

A token's ids are (3, -1), so one row comes back, but its owner waits for K = 2. The fix waits for the valid
routes only, and leaves the others out of the sum.

Source: sgl-project/sgl-kernel-npu, pull request 313. The cause is inferred from the fix.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, add, expect, for_ranks, on, peek, rows_of, staged

prepare = for_ranks(2)
EXPERT_IDS = (3, -1)
VALID = [k for k, expert in enumerate(EXPERT_IDS) if expert >= 0]
OWNER = 0


def send_back(x: Pointer, slots: Pointer, returned: Pointer) -> None:
    for k in VALID:
        cce.copy_ubuf_to_gm(on(slots, OWNER) + k * ROW, staged(x), 0, 1, 8, 0, 0)
        add(on(returned, OWNER), 1)


def combine(y: Pointer, slots: Pointer, returned: Pointer, fixed: bool) -> None:
    routes = VALID if fixed else range(len(EXPERT_IDS))
    while peek(on(returned, OWNER)) < len(routes):
        pass
    cce.set_atomic_s32()
    for k in routes:
        cce.copy_ubuf_to_gm(y, staged(on(slots, OWNER) + k * ROW), 0, 1, 8, 0, 0)
    cce.set_atomic_none()


def main(rank: Rank, params: Params) -> None:
    slots = rank.world.alloc((len(EXPERT_IDS), ROW), np.int32)
    returned = rank.world.alloc(FLAG, np.int32)
    if rank.id == OWNER:
        y = rank.zeros(ROW, np.int32)
        rank.launch(combine, y, slots, returned, params.fixed)
        expect(rank, "y", y, rows_of(1))
    else:
        x = rank.to_device(rows_of(1))
        rank.launch(send_back, x, slots, returned)
