"""Calls the shipped MoE through torch_npu's two operators, on NumPy arrays."""

import numpy as np
from commsim.ranks.moe import npu_moe_distribute_combine_v2, npu_moe_distribute_dispatch_v2

import commsim


def main(rank):
    group = (rank.world, rank.world.size, rank.id, 4)  # group_ep, ep_world_size, ep_rank_id, moe_expert_num
    x = np.full((3, 1024), rank.id + 1, np.float16)
    expert_ids = np.array([[0, 3], [1, 2], [2, 0]], np.int32)
    weights = np.full((3, 2), 0.5, np.float32)

    expand_x, _, info, _, counts, _, _ = npu_moe_distribute_dispatch_v2(x, expert_ids, *group)
    out = npu_moe_distribute_combine_v2(2 * expand_x, expert_ids, info, counts, weights, *group)
    if not np.array_equal(out, 2 * x):
        rank.mismatch("out", "the tokens have not been doubled")


if __name__ == "__main__":
    result = commsim.run(main, ranks=2)
    assert result.ok, str(result)
