"""Signals between the cores of one launch: cross-core flags and `sync_all`.

A signal fires when each of its senders has set it once more. Those that span the launch then go through the hub;
those within one block resolve here.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from ..errors import Fault
from ..log.records import RecordKind, Stall, Sync, Wait
from ..pipes import Timeline
from .core import Core
from .device import Device
from .monitor import Monitor, Signal
from .neighbours import Clocks, Neighbours, join_into
from .pipeline import CorePlacement
from .queues import WaitCondition

SYNC_ALL, SYNC_VECTORS = -1, -2  # in place of a flag id
INTRA_BLOCK = 32
"""Added to a flag's id, it numbers the counter of mode 4, which is apart from that of modes 0 to 2."""
_S, _ACQUIRE, _RELEASE = int(Timeline.S), int(RecordKind.ACQUIRE), int(RecordKind.RELEASE)
_WHAT = int(Sync.CROSS_CORE_FLAG), int(Sync.SYNC_ALL)


@dataclass(frozen=True, eq=False)
class Route:
    """Who sets a signal, and whose counters it raises, as core numbers. A launch has one object for each."""

    flag_id: int
    senders: tuple[int, ...]
    receivers: tuple[int, ...]
    spans_launch: bool
    received_as: int


class _Firing(Struct):
    key: int
    horizon: int
    signal: Signal
    monitors: Sequence[Monitor]
    """Those of the last sender."""
    time: int
    """How many sets the launch had seen."""
    clocks: Clocks


class Signals:
    """Shared by the cores of one launch."""

    def __init__(self, device: Device, placements: Sequence[CorePlacement]) -> None:
        self._device = device
        self._placements = placements
        self._time = 0
        self._has_own_flags = False  # whether the kernel has set any, besides calling `sync_all`
        self._routes: dict[tuple[object, int, int], Route] = {}
        self._route = cache(Route)
        self._numbers = [(each.number, each.kind) for each in placements]
        self._sets: defaultdict[tuple[Route, int], int] = defaultdict(int)
        self._forming: dict[tuple[Route, int], _Firing] = {}
        self._counters: defaultdict[tuple[int, int], deque[_Firing]] = defaultdict(deque)

    def route(self, placement: CorePlacement, mode: int, flag_id: int) -> Route:
        key = (placement.number if mode else placement.kind, mode, flag_id)
        if key not in self._routes:
            self._routes[key] = self._find_route(placement, mode, flag_id)
        return self._routes[key]

    def set(self, core: Core, route: Route, pipe: int) -> None:
        """It fires once the pipe has finished its earlier work, and carries only that."""
        site, issued = core.locate(), core.order.at_issue
        core.waits.signalled()
        core.queues.submit(pipe, self._set, core, route, pipe, issued, site)

    def wait(self, core: Core, counter_id: int, pipe: int = _S) -> None:
        site, counter = core.locate(), self._counters[core.number, counter_id]
        condition = WaitCondition(counter.__len__, partial(self._stall, core, counter_id, site, pipe))
        core.wait_in(pipe, condition, self._acquire, core, counter_id, pipe, core.order.at_issue, site)

    def end(self, host: Core) -> None:
        """At the launch's end."""
        left = [
            (core, replace(counter[-1].signal, flag_id=_flag_id(id_)))
            for (core, id_), counter in self._counters.items()
            if counter
        ]
        for monitor in host.monitors:
            monitor.launch_ended(left, [firing.signal for firing in self._forming.values()])

    def _acquire(self, core: Core, counter_id: int, pipe: int, issued: int, site: int) -> None:
        firing, flag_id = self._counters[core.number, counter_id].popleft(), _flag_id(counter_id)
        if flag_id < 0 and self._has_own_flags:
            self._tell_of_own_flags(core, flag_id, firing.time)
        if pipe == _S:
            step = core.order.scalar_load(site)
        else:
            step = core.order.begin(pipe, issued, site)
            core.order.pipe_barrier(pipe)
        core.recorder.sync(_ACQUIRE, _WHAT[flag_id < 0], core.number, step, firing.key, flag_id)
        if firing.clocks:
            core.unit(Neighbours).tell(core, step, firing.clocks)
        core.port.horizon = max(core.port.horizon, firing.horizon)
        core.waits.passed_barrier()

    def _tell_of_own_flags(self, core: Core, barrier: int, time: int) -> None:
        """The vendor builds `SyncAll` from flags 11 to 14. `time` is when the last core arrived at this one."""
        is_of_both = barrier == SYNC_ALL and core.placement.is_mixed
        ids = ((11, 12) if core.placement.kind == "cube" else (13,)) if is_of_both else (14,)
        firings = [firing for id_ in ids for firing in self._counters.get((core.number, id_), ())]
        firings += [
            firing
            for (route, _), firing in self._forming.items()
            if route.received_as in ids and core.number in route.receivers
        ]
        if in_the_way := [firing.signal for firing in firings if firing.time < time]:
            for monitor in core.monitors:
                monitor.sync_all_passed(in_the_way)

    def _set(self, core: Core, route: Route, pipe: int, issued: int, site: int) -> None:
        device, number, flag_id, senders = self._device, core.number, route.flag_id, len(route.senders)
        generation = (route, self._sets[route, number])
        self._sets[route, number] += 1
        if (before := self._forming.get(generation)) is None:
            key, sets, clocks = device.new_number(), 1, Clocks()
        else:
            key, sets, clocks = before.key, before.signal.sets + 1, before.clocks
        self._time += 1
        self._has_own_flags |= flag_id >= 0
        signal = Signal(flag_id, sets, senders, site, number, pipe)
        firing = self._forming[generation] = _Firing(
            key, device.outbox.issued, signal, core.monitors, self._time, clocks
        )
        step = (pipe, core.order.count(pipe), core.order.release(pipe, issued), site)
        if core.is_950 and (neighbours := core.unit(Neighbours)).share_memory:
            join_into(clocks, neighbours.known(core, step[2]))
        core.recorder.sync(_RELEASE, _WHAT[flag_id < 0], number, step, key, flag_id)
        if sets < senders:
            return
        del self._forming[generation]
        if route.spans_launch:
            device.arrive(key, 1, partial(self._fire, route, firing))
        else:
            self._fire(route, firing)

    def _fire(self, route: Route, firing: _Firing) -> None:
        for receiver in route.receivers:
            counter = self._counters[receiver, route.received_as]
            counter.append(firing)
            for monitor in firing.monitors if route.flag_id >= 0 else ():
                monitor.signalled(firing.signal, len(counter))

    def _find_route(self, placement: CorePlacement, mode: int, flag_id: int) -> Route:
        if mode == 0:
            peers = tuple(number for number, kind in self._numbers if kind == placement.kind or flag_id == SYNC_ALL)
            return self._route(flag_id, peers, peers, True, flag_id)
        # In a vector launch, blocks 2i and 2i + 1 are the two vector cores of one group.
        is_mixed = any(s.kind != placement.kind for s in self._placements)
        group = [
            s
            for s in self._placements
            if (s.block == placement.block if is_mixed else s.block // 2 == placement.block // 2)
        ]
        vectors = tuple(s.number for s in group if s.kind == "vector")
        cube = tuple(s.number for s in group if s.kind == "cube")
        if mode == 1:
            peers = vectors if placement.kind == "vector" else (placement.number,)
            return self._route(flag_id, peers, peers, False, flag_id)
        if not is_mixed:
            raise Fault("flag-needs-mix", mode=mode, kind=placement.kind)
        if mode == 2:
            return self._route(
                flag_id, *((cube, vectors) if placement.kind == "cube" else (vectors, cube)), False, flag_id
            )
        if placement.kind == "cube":
            return self._route(flag_id, cube, (vectors[flag_id // 16],), False, INTRA_BLOCK + flag_id % 16)
        return self._route(flag_id, (placement.number,), cube, False, INTRA_BLOCK + flag_id + 16 * placement.subblock)

    def _stall(self, core: Core, counter_id: int, site: int, pipe: int) -> Stall:
        missing: tuple[int, ...] = ()
        for route, generation in self._forming:
            if route.received_as == counter_id and core.number in route.receivers and not missing:
                missing = tuple(n for n in route.senders if self._sets[route, n] <= generation)
        wait = Wait.SYNC_ALL if counter_id < 0 else Wait.CROSS_CORE_FLAG
        return Stall(wait, site, core.number, int(pipe), str(_flag_id(counter_id)), missing=missing)


def _flag_id(counter_id: int) -> int:
    return counter_id - INTRA_BLOCK * (counter_id >= INTRA_BLOCK)
