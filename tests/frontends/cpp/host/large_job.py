"""More rows than a small window holds."""

from pathlib import Path

import numpy as np

from commsim import cann

dispatch = cann.load(Path(__file__).parents[4] / "examples" / "moe_operators", "TinyDispatch")


def main(rank):
    x, ids = np.zeros((64, 8192), np.float16), np.zeros((64, 1), np.int32)
    dispatch(rank, x=x, expert_ids=ids, group_ep=rank.world, ep_world_size=1, ep_rank_id=0, moe_expert_num=1)
