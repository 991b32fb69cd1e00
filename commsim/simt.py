"""The 950's SIMT programming model, by the vendor's names.

A SIMT function is written for one thread, in plain Python, and `asc_vf_call` runs it on a block of them. See
docs/ascend-950.md.
"""

from .frontends.simt.block import asc_syncthreads
from .frontends.simt.fences import (
    asc_atomic_add,
    asc_atomic_and,
    asc_atomic_cas,
    asc_atomic_dec,
    asc_atomic_exch,
    asc_atomic_inc,
    asc_atomic_max,
    asc_atomic_min,
    asc_atomic_or,
    asc_atomic_sub,
    asc_atomic_xor,
    asc_dcci_entire,
    asc_dcci_single,
    asc_ldcg,
    asc_threadfence,
    asc_threadfence_block,
    volatile,
)
from .frontends.simt.vf_call import asc_vf_call, blockDim, blockIdx, clock, gridDim, simt_vf, threadIdx
from .frontends.simt.warps import (
    asc_activemask,
    asc_all,
    asc_any,
    asc_ballot,
    asc_reduce_add,
    asc_reduce_max,
    asc_reduce_min,
    asc_shfl,
    asc_shfl_down,
    asc_shfl_up,
    asc_shfl_xor,
)
from .log.thread_steps import WARP_SIZE
from .machine.simt.thread_context import dim3

__all__ = [
    "WARP_SIZE",
    "asc_activemask",
    "asc_all",
    "asc_any",
    "asc_atomic_add",
    "asc_atomic_and",
    "asc_atomic_cas",
    "asc_atomic_dec",
    "asc_atomic_exch",
    "asc_atomic_inc",
    "asc_atomic_max",
    "asc_atomic_min",
    "asc_atomic_or",
    "asc_atomic_sub",
    "asc_atomic_xor",
    "asc_ballot",
    "asc_dcci_entire",
    "asc_dcci_single",
    "asc_ldcg",
    "asc_reduce_add",
    "asc_reduce_max",
    "asc_reduce_min",
    "asc_shfl",
    "asc_shfl_down",
    "asc_shfl_up",
    "asc_shfl_xor",
    "asc_syncthreads",
    "asc_threadfence",
    "asc_threadfence_block",
    "asc_vf_call",
    "blockDim",
    "blockIdx",
    "clock",
    "dim3",
    "gridDim",
    "simt_vf",
    "threadIdx",
    "volatile",
]
