"""Mixture-of-experts dispatch and combine, under three protocols. See docs/moe.md.

Start reading at `fused.py`. The other protocols, `symmetric.py` and `v2.py`, are built from the same steps.
"""

from .operators import npu_moe_distribute_combine_v2, npu_moe_distribute_dispatch_v2
from .params import Params
from .plan import prepare
from .program import main
from .summary import summarize

__all__ = ["Params", "main", "npu_moe_distribute_combine_v2", "npu_moe_distribute_dispatch_v2", "prepare", "summarize"]
