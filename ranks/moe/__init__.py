"""Mixture-of-experts dispatch and combine, under three protocols.

It sends each rank's tokens to their experts, runs a stand-in for the experts, and combines the results. Each expert
multiplies its rows by a gain of its own, so a mixed-up slot changes the result. Every rank compares its tensors with
NumPy, bit for bit.

All protocols deliver the same rows in the same order: by local expert, source rank, token and k. All sum in fp32 with k
ascending, and round after each multiplication and addition. At a tie, the last rounding of `fused` goes away from zero,
and that of the others to even.

They depart from upstream in these ways:

- `fused` and `shmem` clear their flags, and alternate between two sets. Upstream's are good for one call on a window.
- A slot's (rank, token, k) is written and read at one offset: the first block after the row.
- Rows are sent in one pass and their signals in the next, with one barrier between. `shmem` adds to a signal once for
  many rows.
- `v2` quantises in a launch of its own, reads counts from the flags, and sends no probes while it waits.

Start reading at `fused.py`. A kernel's Python lists stand for the scalar unit's local arrays.
"""

from .operators import npu_moe_distribute_combine_v2, npu_moe_distribute_dispatch_v2
from .params import Params
from .plan import prepare
from .program import main
from .summary import summarize

__all__ = ["Params", "main", "npu_moe_distribute_combine_v2", "npu_moe_distribute_dispatch_v2", "prepare", "summarize"]
