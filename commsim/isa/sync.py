"""Flags and barriers, within a core and between the cores of a launch."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations
from typing import overload

from ..errors import Fault
from ..machine.core import Core
from ..machine.crosscore import SYNC_ALL, SYNC_VECTORS, Signals
from ..machine.current import issuing_core
from ..machine.events import EVENT_IDS, Flag
from ..machine.local_memory import LocalBuffer
from ..machine.operand_errors import field, not_a_pointer, on_950, wrong_space
from ..machine.pointer import Pointer
from ..memory.buffer import GM
from ..pipes import Pipe, Timeline

__all__ = [
    "CACHELINE_ALL",
    "CACHELINE_ATOMIC",
    "CACHELINE_OUT",
    "CACHELINE_UB",
    "DSB_ALL",
    "DSB_DDR",
    "DSB_SEQ",
    "DSB_UB",
    "ENTIRE_DATA_CACHE",
    "EVENT_ID0",
    "EVENT_ID1",
    "EVENT_ID2",
    "EVENT_ID3",
    "EVENT_ID4",
    "EVENT_ID5",
    "EVENT_ID6",
    "EVENT_ID7",
    "PIPE_ALL",
    "PIPE_FIX",
    "PIPE_M",
    "PIPE_MTE1",
    "PIPE_MTE2",
    "PIPE_MTE3",
    "PIPE_S",
    "PIPE_V",
    "SINGLE_CACHE_LINE",
    "Pipe",
    "dcci",
    "dsb",
    "ffts_cross_core_sync",
    "pipe_barrier",
    "polling",
    "set_flag",
    "set_intra_block",
    "sync_all",
    "wait_flag",
    "wait_flag_dev",
    "wait_intra_block",
]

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
_LANES = {kind: {int(pipe): int(Timeline[pipe.name]) for pipe in pipes} for kind, pipes in _PIPES.items()}
_FLAGS = {
    kind: {
        (int(source), int(target), event_id): Flag(_LANES[kind][source], _LANES[kind][target], event_id)
        for source, target in permutations(pipes, 2)
        if {source, target} != {Pipe.M, Pipe.MTE3}
        for event_id in range(EVENT_IDS)
    }
    for kind, pipes in _PIPES.items()
}


def set_flag(src: Pipe, dst: Pipe, event_id: int) -> None:
    """Raise a flag for pipe `dst` once pipe `src` has finished its earlier instructions."""
    core = issuing_core()
    flag = _FLAGS[core.placement.kind].get((src, dst, event_id)) or _unusual_flag(core, "set_flag", src, dst, event_id)
    core.events.set(flag, core.locate())


def wait_flag(src: Pipe, dst: Pipe, event_id: int) -> None:
    """Hold pipe `dst` until the flag is up, and lower it. A wait on PIPE_S holds every pipe."""
    core = issuing_core()
    flag = _FLAGS[core.placement.kind].get((src, dst, event_id)) or _unusual_flag(core, "wait_flag", src, dst, event_id)
    core.events.wait(flag)


def pipe_barrier(pipe: Pipe) -> None:
    """Finish a pipe's earlier instructions before its later ones start; with PIPE_ALL, those of every pipe."""
    core = issuing_core()
    if (lane := _LANES[core.placement.kind].get(pipe)) and lane not in core.queues.stalled:
        core.order.pipe_barrier(lane)
    elif pipe == PIPE_ALL:
        core.drain()
    elif pipe == PIPE_S:
        raise Fault("invalid", "pipe_barrier(PIPE_S) is not supported by the hardware", "use a flag from PIPE_S")
    elif pipe in _LANES[core.placement.kind] or pipe not in list(Pipe):  # the other kind's pipes are idle here
        stalled = _lane(core, "pipe_barrier", pipe)
        core.queues.defer(stalled, lambda: core.order.pipe_barrier(stalled))


def sync_all(vector_only: bool = False) -> None:
    """Drain every pipe, then wait until all cores of the launch have got here. It flushes no data cache.

    With `vector_only`, the cube cores of a `mix` launch take no part.
    """
    core = issuing_core()
    if vector_only and core.placement.kind == "cube":
        return
    core.drain()
    signals, flag_id = core.units[Signals], SYNC_VECTORS if vector_only else SYNC_ALL
    signals.set(core, signals.route(core.placement, 0, flag_id), Timeline.S)
    signals.wait(core, flag_id)


def ffts_cross_core_sync(pipe: Pipe, config: int) -> None:
    """Set a cross-core flag once `pipe` has finished its earlier work; `config` is `1 | mode << 4 | id << 8`.

    Mode 0 joins all cores of this kind, mode 1 the two vector cores of a block, and mode 2 a block's cube core
    with both of its vector cores. The 950's mode 4 is `set_intra_block`.
    """
    core = issuing_core()
    config = field("ffts_cross_core_sync", "config", config, (1 << 64) - 1)
    if config >> 4 & 15 == 4:
        on_950("a mode 4 flag", core.device.chip)
        _set_intra_block(core, "ffts_cross_core_sync", pipe, config >> 8 & 31)
        return
    mode = field("ffts_cross_core_sync", "mode", config >> 4 & 15, 2)
    if pipe in (Pipe.S, Pipe.ALL):
        raise Fault(
            "invalid",
            f"a cross-core flag cannot be set on PIPE_{Pipe(pipe).name}",
            "name the pipe whose work the flag announces, such as PIPE_MTE3",
        )
    signals = core.units[Signals]
    signals.set(core, signals.route(core.placement, mode, config >> 8 & 15), _lane(core, "ffts_cross_core_sync", pipe))


@overload
def wait_flag_dev(flag_id: int) -> None: ...
@overload
def wait_flag_dev(pipe: Pipe, flag_id: int, /) -> None: ...
def wait_flag_dev(pipe: int = PIPE_S, flag_id: int | None = None) -> None:  # type: ignore[misc]
    """Stop issuing until the core's counter for a cross-core flag is above 0, and subtract 1.

    The 950 also has the form `wait_flag_dev(pipe, flag_id)`, which holds that pipe alone.
    """
    core = issuing_core()
    if flag_id is None:
        pipe, flag_id = PIPE_S, pipe
    elif pipe != PIPE_S:
        on_950("a cross-core wait that names a pipe", core.device.chip)
    lane = _lane(core, "wait_flag_dev", pipe)
    core.units[Signals].wait(core, field("wait_flag_dev", "flag_id", flag_id, (1 << 64) - 1) & 15, lane)


def set_intra_block(pipe: Pipe, flag_id: int) -> None:
    """The 950's mode 4: signal one core of this block, once `pipe` has finished its earlier work.

    On the cube core, ids 0 to 15 name a flag of vector core 0, and 16 to 31 the same flags of vector core 1.
    """
    core = issuing_core()
    on_950("set_intra_block", core.device.chip)
    _set_intra_block(core, "set_intra_block", pipe, flag_id)


def wait_intra_block(pipe: Pipe, flag_id: int) -> None:
    """Hold `pipe` until the peer's `set_intra_block`, whose ids it shares. A wait on PIPE_S holds every pipe."""
    name, core = "wait_intra_block", issuing_core()
    on_950(name, core.device.chip)
    core.units[Signals].wait(core, _intra_block_id(core, name, flag_id), _lane(core, name, pipe))


def _set_intra_block(core: Core, name: str, pipe: Pipe, flag_id: int) -> None:
    signals = core.units[Signals]
    signals.set(core, signals.route(core.placement, 4, _intra_block_id(core, name, flag_id)), _lane(core, name, pipe))


def _intra_block_id(core: Core, name: str, flag_id: int) -> int:
    return field(name, "flag_id", flag_id, 31 if core.placement.kind == "cube" else 15)


def dcci(address: Pointer, extent: int = SINGLE_CACHE_LINE, target: int = CACHELINE_ALL) -> None:
    """Write back and invalidate the scalar unit's cache line at `address`, or with ENTIRE_DATA_CACHE all."""
    core = issuing_core()
    if field("dcci", "target", target, CACHELINE_ATOMIC) == CACHELINE_UB:
        return
    if field("dcci", "extent", extent, ENTIRE_DATA_CACHE) == ENTIRE_DATA_CACHE:
        core.cache.flush_all()
    elif type(address) is not Pointer:
        raise not_a_pointer("dcci", "address", address)
    elif address._buffer.space == GM:
        core.cache.flush(int(address))
    elif not isinstance(address._buffer, LocalBuffer):  # scalar accesses to UB are not cached
        raise wrong_space("dcci", "address", address, GM)


def dsb(scope: int = DSB_ALL) -> None:
    """Wait for the write-backs that `dcci` has started. It replaces no flag from PIPE_S."""
    core = issuing_core()
    if field("dsb", "scope", scope, DSB_SEQ) in (DSB_ALL, DSB_DDR):
        core.order.dsb()


@contextmanager
def polling() -> Iterator[None]:
    """Declare the loads from GM inside a `with` block to be polls. Ordinary wait loops need no declaration."""
    port = issuing_core().port
    before, port.is_polling = port.is_polling, True
    try:
        yield
    finally:
        port.is_polling = before


def _lane(core: Core, instruction: str, pipe: int) -> int:
    lanes = _LANES[core.placement.kind]
    if pipe not in lanes:
        given = f"PIPE_{pipe.name}" if isinstance(pipe, Pipe) else repr(pipe)
        raise Fault(
            "invalid",
            f"{instruction} names {given}, which is no pipe of a {core.placement.kind} core",
            "use one of " + ", ".join(f"PIPE_{each.name}" for each in _PIPES[core.placement.kind]),
        )
    return lanes[pipe]


def _unusual_flag(core: Core, instruction: str, src: Pipe, dst: Pipe, event_id: int) -> Flag:
    """The hardware keeps the low three bits of an id."""
    source, target = Timeline(_lane(core, instruction, src)), Timeline(_lane(core, instruction, dst))
    flag = _FLAGS[core.placement.kind].get((src, dst, field(instruction, "event_id", event_id, (1 << 32) - 1) & 7))
    if flag is None:
        raise Fault(
            "invalid",
            f"{instruction}: there is no flag from PIPE_{source.name} to PIPE_{target.name}",
            f"use cce.pipe_barrier(PIPE_{source.name})" if src == dst else "pass the order on through PIPE_MTE2",
        )
    return flag
