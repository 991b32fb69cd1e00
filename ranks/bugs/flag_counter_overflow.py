"""A cross-core flag is set more than 15 times.

The two vector cores of a block tell each other of every expert that they have finished, and wait only at the
end. The flag's counter holds 15. The fix moves to the next flag id after every 15 sets.

Source: vllm-project/vllm-ascend, pull request 6416. The cause is inferred from the fix.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE3

from .common import ROW, Params, expect, rows_of, staged

EXPERTS = 32
BOTH_VECTOR_CORES = 1


def swap_halves(x: Pointer, workspace: Pointer, y: Pointer, fixed: bool) -> None:
    if cce.is_cube():
        return
    mine, other = cce.get_subblockid() * EXPERTS * ROW, (1 - cce.get_subblockid()) * EXPERTS * ROW
    flag_ids = [expert // 15 if fixed else 0 for expert in range(EXPERTS)]
    for expert, flag_id in enumerate(flag_ids):
        cce.copy_ubuf_to_gm(workspace + mine + expert * ROW, staged(x + mine + expert * ROW), 0, 1, 8, 0, 0)
        cce.ffts_cross_core_sync(PIPE_MTE3, 1 | BOTH_VECTOR_CORES << 4 | flag_id << 8)
    for flag_id in flag_ids:
        cce.wait_flag_dev(flag_id)
    cce.copy_ubuf_to_gm(y + mine, staged(workspace + other, EXPERTS), 0, 1, EXPERTS * 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(0, 2 * EXPERTS))
    workspace = rank.empty((2 * EXPERTS, ROW), np.int32)
    y = rank.empty((2 * EXPERTS, ROW), np.int32)
    rank.launch(swap_halves, x, workspace, y, params.fixed, kind="mix")
    expect(rank, "y", y, np.roll(rows_of(0, 2 * EXPERTS), EXPERTS, axis=0))
