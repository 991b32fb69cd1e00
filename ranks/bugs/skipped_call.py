"""A rank skips one call of the production MoE operators.

Rank 2 has no tokens in the first layer, so it expects nothing back and leaves out the combine. But its experts
hold the other ranks' rows. They wait for those, while it waits for them in the next dispatch. The fix makes
every call on every rank.

Source: MoeDistributeDispatchV2 and CombineV2 of hicann/ops-transformer. The effect is inferred from their code.
"""

import numpy as np

from commsim import Rank

from ..moe import npu_moe_distribute_combine_v2, npu_moe_distribute_dispatch_v2
from .common import Params, for_ranks

RANKS, HIDDEN = 4, 1024
TOKENS = ((2, 2, 0, 2), (2, 2, 2, 2))  # by layer and rank
prepare = for_ranks(RANKS)


def main(rank: Rank, params: Params) -> None:
    group, global_bs = (rank.world, RANKS, rank.id, RANKS), 2 * RANKS  # one expert a rank
    for batch in TOKENS:
        tokens = batch[rank.id]
        x = np.full((tokens, HIDDEN), rank.id + 1, np.float16)
        ids = np.arange(2 * tokens, dtype=np.int32).reshape(tokens, 2)
        weights = np.full((tokens, 2), 0.5, np.float32)
        rows, _, info, _, counts, _, _ = npu_moe_distribute_dispatch_v2(x, ids, *group, global_bs=global_bs)
        if tokens == 0 and not params.fixed:
            continue
        y = npu_moe_distribute_combine_v2(rows, ids, info, counts, weights, *group, global_bs=global_bs)
        if not np.array_equal(y, x):
            rank.mismatch("y", "the tokens have not come back as they were sent")
