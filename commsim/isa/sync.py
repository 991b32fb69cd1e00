"""Flags and barriers, within a core and between the cores of a launch."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._engine import (
    pipe_barrier as compiled_pipe_barrier,
    set_flag as compiled_set_flag,
    timeline_of,
    wait_flag as compiled_wait_flag,
)
from ..errors import Fault
from ..machine.core import Core, issuing_core
from ..machine.crosscore import INTRA_BLOCK, SYNC_ALL, SYNC_VECTORS, Signals
from ..machine.local_memory import LocalBuffer
from ..machine.monitor import EVENT_IDS
from ..machine.operand_errors import field, not_a_pointer, wrong_space
from ..machine.pointer import Pointer
from ..machine.queues import WaitCondition
from ..memory.buffer import GM
from ..pipes import GM_PIPES, Pipe, Timeline
from .definition import S, compiled, convenience, instruction, require_chip

EXPORTS = ["Pipe"]
CONSTANTS = {
    "pipe_t": r"PIPE_\w+",
    "event_t": r"EVENT_ID\d",
    "cache_line_t": "SINGLE_CACHE_LINE|ENTIRE_DATA_CACHE",
    "dcci_dst_t": r"CACHELINE_\w+",
    "mem_dsb_t": r"DSB_\w+",
}
PIPE_S = Pipe.S
PIPE_V = Pipe.V
PIPE_M = Pipe.M
PIPE_MTE1 = Pipe.MTE1
PIPE_MTE2 = Pipe.MTE2
PIPE_MTE3 = Pipe.MTE3
PIPE_FIX = Pipe.FIX
PIPE_ALL = Pipe.ALL
EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 = range(EVENT_IDS)
SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE = 0, 1
CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC = range(4)
DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ = range(4)

_PIPES = {
    "vector": (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3),
    "cube": (Pipe.S, Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.FIX),
}


@compiled(compiled_set_flag)
def set_flag(src: Pipe, dst: Pipe, event_id: int) -> None:
    """Raise a flag for pipe `dst` once pipe `src` has finished its earlier instructions."""


@compiled(compiled_wait_flag)
def wait_flag(src: Pipe, dst: Pipe, event_id: int) -> None:
    """Hold pipe `dst` until the flag is up, and lower it. A wait on PIPE_S holds every pipe."""


@compiled(compiled_pipe_barrier)
def pipe_barrier(pipe: Pipe) -> None:
    """Finish a pipe's earlier instructions before its later ones start; with PIPE_ALL, those of every pipe."""


def queue_barrier(core: Core, stalled: int) -> None:
    queued = core.unit(_QueuedBarriers).pipes if stalled in GM_PIPES else []
    queued.append(stalled)
    core.queues.submit(stalled, _queued_barrier, core, stalled, queued)


class _QueuedBarriers:
    def __init__(self) -> None:
        self.pipes: list[int] = []
        """Those that reach GM, and have a barrier in their queue."""


def _queued_barrier(core: Core, timeline: int, queued: list[int]) -> None:
    queued.remove(timeline)
    core.order.pipe_barrier(timeline)


@instruction()
def sync_all(core: Core, vector_only: bool = False) -> None:
    """Drain every pipe, then wait until all cores of the launch have got here. It flushes no data cache.

    With `vector_only`, the cube cores of a `mix` launch take no part. It uses cross-core flag 14, or 11 to 13 if
    both kinds of core take part, so the kernel may have none of those set.
    """
    if vector_only and core.placement.kind == "cube":
        return
    core.note_barrier(PIPE_ALL)
    core.drain()
    signals, flag_id = core.units[Signals], SYNC_VECTORS if vector_only else SYNC_ALL
    signals.set(core, signals.route(core.placement, 0, flag_id), S)
    signals.wait(core, flag_id)


@instruction()
def ffts_cross_core_sync(core: Core, pipe: Pipe, config: int) -> None:
    """Set a cross-core flag once `pipe` has finished its earlier work; `config` is `1 | mode << 4 | id << 8`.

    Mode 0 joins all cores of this kind, mode 1 the two vector cores of a block, and mode 2 a block's cube core
    with both of its vector cores. The 950's mode 4 is `set_intra_block`.
    """
    config = field("config", config, (1 << 64) - 1)
    if config >> 4 & 15 == 4:
        require_chip(core.device.chip, "950", instruction="a mode 4 flag")
        _set_intra_block(core, pipe, config >> 8 & 31)
        return
    mode = field("mode", config >> 4 & 15, 2)
    if pipe in (Pipe.S, Pipe.ALL):
        raise Fault("cross-core-flag-pipe", pipe=Pipe(pipe).name)
    signals = core.units[Signals]
    signals.set(core, signals.route(core.placement, mode, config >> 8 & 15), timeline_of(core, pipe))


@instruction()
def wait_flag_dev(core: Core, pipe: int = PIPE_S, flag_id: int | None = None) -> None:
    """Stop issuing until the core's counter for a cross-core flag is above 0, and subtract 1.

    The 950 also has the form `wait_flag_dev(pipe, flag_id)`, which holds that pipe alone.
    """
    if flag_id is None:
        pipe, flag_id = PIPE_S, pipe
    elif pipe != PIPE_S:
        require_chip(core.device.chip, "950", instruction="a cross-core wait that names a pipe")
    timeline = timeline_of(core, pipe)
    core.units[Signals].wait(core, field("flag_id", flag_id, (1 << 64) - 1) & 15, timeline)


@instruction()
def set_ffts_base_addr(core: Core, address: int) -> None:
    """Say where the cross-core flags lie. They work without it here, as in a kernel that the vendor's tools build."""
    field("address", address, (1 << 64) - 1)


@instruction(chips="950")
def set_intra_block(core: Core, pipe: Pipe, flag_id: int) -> None:
    """The 950's mode 4: signal one core of this block, once `pipe` has finished its earlier work.

    On the cube core, ids 0 to 15 name a flag of vector core 0, and 16 to 31 the same flags of vector core 1.
    """
    _set_intra_block(core, pipe, flag_id)


@instruction(chips="950")
def wait_intra_block(core: Core, pipe: Pipe, flag_id: int) -> None:
    """Hold `pipe` until the peer's `set_intra_block`, whose ids it shares. A wait on PIPE_S holds every pipe."""
    core.units[Signals].wait(core, INTRA_BLOCK + _intra_block_id(core, flag_id), timeline_of(core, pipe))


def _set_intra_block(core: Core, pipe: Pipe, flag_id: int) -> None:
    signals = core.units[Signals]
    signals.set(core, signals.route(core.placement, 4, _intra_block_id(core, flag_id)), timeline_of(core, pipe))


def _intra_block_id(core: Core, flag_id: int) -> int:
    return field("flag_id", flag_id, 31 if core.placement.kind == "cube" else 15)


@instruction(spaces={"address": "gm"})
def dcci(core: Core, address: Pointer, extent: int = SINGLE_CACHE_LINE, target: int = CACHELINE_ALL) -> None:
    """Write back and invalidate the scalar unit's cache line at `address`, or with ENTIRE_DATA_CACHE all."""
    if field("target", target, CACHELINE_ATOMIC) == CACHELINE_UB:
        return
    if field("extent", extent, ENTIRE_DATA_CACHE) == ENTIRE_DATA_CACHE:
        core.cache.flush_all()
    elif type(address) is not Pointer:
        raise not_a_pointer("address", address)
    elif address._buffer.space == GM:
        core.cache.flush(int(address))
    elif not isinstance(address._buffer, LocalBuffer):  # scalar accesses to UB are not cached
        raise wrong_space("address", address._buffer, GM)


@instruction()
def dsb(core: Core, scope: int = DSB_ALL) -> None:
    """Wait for the write-backs that `dcci` has started, and for the copies that a `pipe_barrier` of their pipe follows.

    It replaces no flag from PIPE_S.
    """
    if field("scope", scope, DSB_SEQ) in (DSB_ALL, DSB_DDR):
        if core.queues.stalled and (behind := core.unit(_QueuedBarriers).pipes):
            core.block(WaitCondition(lambda: not behind, lambda: core.queues.stalls()[0]))
        core.order.dsb()


@convenience
@contextmanager
def polling(core: Core) -> Iterator[None]:
    """Declare the loads from GM inside a `with` block to be polls. Ordinary wait loops need no declaration."""
    waits = issuing_core().waits
    before, waits.is_polling = waits.is_polling, True
    try:
        yield
    finally:
        waits.is_polling = before


def no_such_pipe(core: Core, pipe: object) -> Fault:
    given = f"PIPE_{pipe.name}" if isinstance(pipe, Pipe) else repr(pipe)
    choices = ", ".join(f"PIPE_{each.name}" for each in _PIPES[core.placement.kind])
    return Fault("no-such-pipe", given=given, kind=core.placement.kind, choices=choices)


def no_such_flag(source: int, target: int) -> Fault:
    code = "no-such-flag.same" if source == target else "no-such-flag"
    return Fault(code, source=Timeline(source).name, target=Timeline(target).name)
