"""One-sided communication for kernels, by upstream's names: pypto's `shmem_*` and the `aclshmem_*` device calls.

All of it is built on `commsim.cce`, and checked like the caller's own code. A missing `pred`, `quiet` or `fence` is a
race at the caller's line. Each call runs in a `cce.subroutine()`, so it takes none of the kernel's event ids, and
neither uses nor changes its mask and atomic mode.

The calls of one core share its pipes. So some are ordered here that upstream does not promise to order, and a race
between them can be missed:

- Completing a copy, by `pred` or by a blocking call, completes every copy that the core has started.
- A put, or a `SET` of `shmem_signal`, follows the loads of earlier gets and puts, though not their stores.
- A wait holds its core, so later calls follow it even if their `pred` leaves it out.
"""

from ._atomics import (
    aclshmem_atomic_add,
    aclshmem_atomic_compare_swap,
    aclshmem_atomic_fetch_add,
    aclshmem_atomic_inc,
    aclshmem_atomic_set,
    aclshmem_atomic_swap,
)
from ._copies import (
    aclshmem_g,
    aclshmem_get,
    aclshmem_get_nbi,
    aclshmem_getmem,
    aclshmem_getmem_nbi,
    aclshmem_iget,
    aclshmem_iput,
    aclshmem_p,
    aclshmem_put,
    aclshmem_put_nbi,
    aclshmem_put_signal,
    aclshmem_put_signal_nbi,
    aclshmem_putmem,
    aclshmem_putmem_nbi,
    aclshmem_putmem_signal,
    aclshmem_putmem_signal_nbi,
)
from ._heap import aclshmem_fence, aclshmem_my_pe, aclshmem_n_pes, aclshmem_ptr, aclshmem_quiet
from ._signals import (
    aclshmem_signal_wait_until,
    aclshmem_test,
    aclshmem_wait_until,
    aclshmem_wait_until_all,
    aclshmem_wait_until_any,
    aclshmem_wait_until_some,
    aclshmemx_signal_op,
)
from ._spellings import Call, spelled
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
from ._teams import (
    ACLSHMEM_TEAM_INVALID,
    ACLSHMEM_TEAM_WORLD,
    aclshmem_barrier,
    aclshmem_barrier_all,
    aclshmem_init,
    aclshmem_sync,
    aclshmem_sync_all,
    aclshmem_team_my_pe,
    aclshmem_team_n_pes,
    aclshmem_team_split_strided,
    aclshmem_team_translate_pe,
    aclshmemx_barrier_all_vec,
    aclshmemx_barrier_vec,
)
from ._tensors import ShmemTensor, Tensor, Token, create_shmem_signal, create_shmem_tensor, my_symbolic_pe, shmem_view
from ._words import Cmp, Op

SET, ADD = ACLSHMEM_SIGNAL_SET, ACLSHMEM_SIGNAL_ADD = Op
EQ, NE, GT, GE, LT, LE = Cmp
ACLSHMEM_CMP_EQ, ACLSHMEM_CMP_NE, ACLSHMEM_CMP_GT, ACLSHMEM_CMP_GE, ACLSHMEM_CMP_LT, ACLSHMEM_CMP_LE = Cmp

__all__ = [
    "ACLSHMEM_CMP_EQ",
    "ACLSHMEM_CMP_GE",
    "ACLSHMEM_CMP_GT",
    "ACLSHMEM_CMP_LE",
    "ACLSHMEM_CMP_LT",
    "ACLSHMEM_CMP_NE",
    "ACLSHMEM_SIGNAL_ADD",
    "ACLSHMEM_SIGNAL_SET",
    "ACLSHMEM_TEAM_INVALID",
    "ACLSHMEM_TEAM_WORLD",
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
    "aclshmem_atomic_add",
    "aclshmem_atomic_compare_swap",
    "aclshmem_atomic_fetch_add",
    "aclshmem_atomic_inc",
    "aclshmem_atomic_set",
    "aclshmem_atomic_swap",
    "aclshmem_barrier",
    "aclshmem_barrier_all",
    "aclshmem_fence",
    "aclshmem_g",
    "aclshmem_get",
    "aclshmem_get_nbi",
    "aclshmem_getmem",
    "aclshmem_getmem_nbi",
    "aclshmem_iget",
    "aclshmem_init",
    "aclshmem_iput",
    "aclshmem_my_pe",
    "aclshmem_n_pes",
    "aclshmem_p",
    "aclshmem_ptr",
    "aclshmem_put",
    "aclshmem_put_nbi",
    "aclshmem_put_signal",
    "aclshmem_put_signal_nbi",
    "aclshmem_putmem",
    "aclshmem_putmem_nbi",
    "aclshmem_putmem_signal",
    "aclshmem_putmem_signal_nbi",
    "aclshmem_quiet",
    "aclshmem_signal_wait_until",
    "aclshmem_sync",
    "aclshmem_sync_all",
    "aclshmem_team_my_pe",
    "aclshmem_team_n_pes",
    "aclshmem_team_split_strided",
    "aclshmem_team_translate_pe",
    "aclshmem_test",
    "aclshmem_wait_until",
    "aclshmem_wait_until_all",
    "aclshmem_wait_until_any",
    "aclshmem_wait_until_some",
    "aclshmemx_barrier_all_vec",
    "aclshmemx_barrier_vec",
    "aclshmemx_signal_op",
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


def __getattr__(name: str) -> Call:
    call = spelled(name, globals())
    if call is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return call
