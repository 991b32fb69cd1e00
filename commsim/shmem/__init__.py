"""One-sided communication for kernels, by upstream's names: pypto's `shmem_*` and the `aclshmem_*` device calls.

All of it is built on `commsim.cce`, and checked like the caller's own code. See docs/shmem.md.
"""

from ._tasks import (
    complete,
    shmem_barrier_all,
    shmem_clear_data,
    shmem_clear_signal,
    shmem_get,
    shmem_load,
    shmem_put,
    shmem_signal,
    shmem_store,
    shmem_wait_until,
)
from ._tensors import (
    ShmemTensor,
    Tensor,
    Token,
    create_shmem_signal,
    create_shmem_tensor,
    my_symbolic_pe,
    shmem_view,
)
from ._words import Cmp, Op

SET, ADD = Op
EQ, NE, GT, GE, LT, LE = Cmp

__all__ = [
    "ADD",
    "EQ",
    "GE",
    "GT",
    "LE",
    "LT",
    "NE",
    "SET",
    "ShmemTensor",
    "Tensor",
    "Token",
    "complete",
    "create_shmem_signal",
    "create_shmem_tensor",
    "my_symbolic_pe",
    "shmem_barrier_all",
    "shmem_clear_data",
    "shmem_clear_signal",
    "shmem_get",
    "shmem_load",
    "shmem_put",
    "shmem_signal",
    "shmem_store",
    "shmem_view",
    "shmem_wait_until",
]
