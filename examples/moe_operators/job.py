"""Three MoE layers on two operators in CANN's layout. Combine has a race, unless FIXED=1 is set.

commsim run -n 4 examples/moe_operators/job.py
"""

import os
from pathlib import Path

import numpy as np

from commsim import cann

TOKENS, HIDDEN, TOP_K, LOCAL_EXPERTS = 4, 64, 2, 2

defines = {"FIXED": 1} if os.environ.get("FIXED") else {}
dispatch = cann.load(Path(__file__).parent, "TinyDispatch")
combine = cann.load(Path(__file__).parent, "TinyCombine", defines=defines)


def main(rank):
    experts = LOCAL_EXPERTS * rank.world.size
    group = {"group_ep": rank.world, "ep_world_size": rank.world.size, "ep_rank_id": rank.id, "moe_expert_num": experts}
    random = np.random.default_rng(rank.id)
    for layer in range(3):
        x = random.standard_normal((TOKENS, HIDDEN)).astype(np.float16)
        ids = np.array([random.permutation(experts)[:TOP_K] for _ in range(TOKENS)], np.int32)
        weights = random.random((TOKENS, TOP_K), np.float32)

        sent = dispatch(rank, x=x, expert_ids=ids, **group)
        returned = combine(  # each expert returns its rows as they are
            rank,
            expand_x=sent["expand_x"],
            expert_ids=ids,
            assist_info_for_combine=sent["assist_info_for_combine"],
            ep_send_counts=sent["ep_recv_count"],
            expert_scales=weights,
            **group,
        )

        expected = sum(x * weights[:, [k]] for k in range(TOP_K)).astype(np.float16)
        if not np.array_equal(rank.to_host(returned["x"]), expected):
            rank.mismatch("x", f"layer {layer} gives other rows than NumPy")
