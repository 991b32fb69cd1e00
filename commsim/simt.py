"""The 950's SIMT programming model, by the vendor's names.

A SIMT function is written for one thread, in plain Python, and `asc_vf_call` runs it on a block of them. Its arguments
are pointers and plain values. Threads reach UB, private GM and windows through `p[i]`.

commsim reads the source of the function and of all that it calls, and runs a block's threads together as NumPy lanes.
So it must be in a file or a notebook, and keep to these rules:

- It may have assignments, `if`, `while`, `for`, `break`, `continue`, `return`, `assert` and `raise`. There is no `try`,
  `with`, `match`, inner `def` or `*rest` target. As in C++, `p[i] += f()` calls before it loads.
- Numbers, pointers of one type, and tuples and lists of those may differ between threads.
- A list is each thread's own array: write `[np.float32(0)] * 4`, not `np.zeros(4)`. `append` and the like need all
  threads that have the list. `+=` makes a new list, and a slice has the same bounds in all threads.
- Types convert as in C. A Python number takes the type of the other operand if it fits, and is otherwise int32, int64
  or float32. Convert with `np.int64(x)`.
- `//` and `%` round down as in Python, and `/` on integers gives float32. An integer division by zero is a `crash`.
- `min`, `max`, `abs`, `sum`, `any`, `all`, NumPy's element-wise functions and the common ones of `math` run on all
  threads at once. Others, `print` among them, are called for each thread, which is slow.
- List comprehensions and generator expressions are loops that run to their end. Comprehensions of sets and dicts,
  properties and generator functions run once for all threads, and cannot branch on a value that differs.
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
