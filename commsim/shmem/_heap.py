"""aclshmem's symmetric heap, which is the world's windows, and the order of one core's operations on it.

The heap is what `rank.world.alloc` returns, and a PE is a rank's id.
"""

from contextvars import ContextVar

from .. import cce
from ..errors import Fault
from ..machine.pointer import Pointer
from ..memory.address import VirtualAddress, is_virtual
from . import _checks as checks

has_open_copies = ContextVar("has_open_copies", default=False)
"""Whether this core has started a non-blocking copy since its last quiet. Each core has a context of its own."""


def aclshmem_my_pe() -> int:
    """This rank's id."""
    return cce.get_rank_id()


def aclshmem_n_pes() -> int:
    """The number of ranks."""
    return cce.get_rank_num()


def aclshmem_ptr(ptr: Pointer, pe: int) -> Pointer:
    """The address of a symmetric object on one PE, for raw instructions."""
    return remote("ptr", ptr, pe)


def aclshmem_quiet() -> None:
    """Complete all that this core has started, scalar stores included, before anything later starts."""
    cce.pipe_barrier(cce.PIPE_ALL)
    flush_cache()
    has_open_copies.set(False)


def aclshmem_fence() -> None:
    """Order this core's earlier operations before its later ones. On this hardware it is `aclshmem_quiet`."""
    aclshmem_quiet()


def flush_cache() -> None:
    cce.dcci(None, cce.ENTIRE_DATA_CACHE)  # type: ignore[arg-type]
    cce.dsb(cce.DSB_DDR)


def remote(name: str, ptr: Pointer, pe: int) -> Pointer:
    address = int(checks.pointer(name, ptr))
    if not is_virtual(address) or VirtualAddress.decode(address).group:
        raise Fault("not-symmetric", name=name, pointer=repr(ptr))
    return cce.map_virtual_addr(ptr, pe)


def local(name: str, ptr: Pointer) -> Pointer:
    """Private GM, or this PE's copy of a symmetric object."""
    return remote(name, ptr, aclshmem_my_pe()) if is_virtual(int(checks.pointer(name, ptr))) else ptr
